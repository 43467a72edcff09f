//! The requests and replies of the HTTP API. The server reads and writes these same types.
//!
//! Later releases add fields and enum values, so all are `#[non_exhaustive]`. Make a request with its
//! `new`, and set each optional field with the method of that name.
#![forbid(unsafe_code)]

mod audit;
#[doc(hidden)]
pub mod clock;
mod deadlines;
#[doc(hidden)]
pub mod fields;
mod finite;
mod keys;
mod leases;
mod many;
mod refusal;
mod requests;
mod resources;
mod usage;
mod values;

pub use audit::*;
pub use keys::*;
pub use leases::*;
pub use many::*;
pub use refusal::*;
pub use requests::*;
pub use resources::*;
pub use usage::*;
pub use values::*;
