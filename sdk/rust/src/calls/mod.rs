//! The plain calls, one for each operation. Each takes its request from [`wire`](crate::wire), or just
//! the name or id where that is all that the request needs.

mod leases;
mod pages;
mod project;
mod resources;

pub use project::NewProject;
