//! Names, limits, requests and errors. No I/O.

pub mod api_key;
pub mod caller;
mod canonical_json;
pub mod error;
pub mod fields;
pub mod key_inputs;
pub mod lease_inputs;
pub mod names;
pub mod operator;
pub mod page;
pub mod replay;
pub mod resource_inputs;

pub use error::{Error, Result};
pub use fencepost_client::wire;
