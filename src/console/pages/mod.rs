//! The handlers, each with its template's data.

pub mod account;
pub mod audit;
pub mod billing;
pub mod controls;
pub mod front;
pub mod handover;
pub mod incidents;
pub mod invitation;
pub mod keys;
pub mod members;
pub mod paths;
pub mod policy;
pub mod projects;
pub mod resource;
pub mod resources;
pub mod runs;
pub mod signing_in;
pub mod usage;
