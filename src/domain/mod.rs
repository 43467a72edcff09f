//! Names, keys, fields, durations and errors. No I/O.

pub mod answer;
#[cfg(feature = "server")]
pub mod api_key;
pub mod caller;
#[cfg(feature = "server")]
pub mod counts;
pub mod coverage;
pub mod duration;
pub mod error;
pub mod fields;
pub mod names;
pub mod paths;

pub use error::{Error, Fault, Result};
pub use fencepost_wire as wire;
