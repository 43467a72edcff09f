//! The plain calls, one for each route.

mod leases;
mod project;
mod resources;

pub use project::NewProject;
