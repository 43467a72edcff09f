//! The plain calls, one or two for each route.

mod audit;
mod checkpoints;
mod leases;
mod many;
mod project;
mod release;
mod resources;

pub use project::NewProject;
