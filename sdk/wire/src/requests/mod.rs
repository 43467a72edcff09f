//! Each request of the API, with its limits. An absent field takes the server's default, and the server
//! checks the limits.
//!
//! Add a new field at the end of its request. See "Adding a field" in `docs/architecture.md`.

mod leases;
mod project;
mod resources;

pub use leases::*;
pub use project::*;
pub use resources::*;
