//! The Fencepost server and command line.
//!
//! This library exists for the binary and its tests, and is not a stable interface. Programs use
//! the HTTP API or the `fencepost-client` crate.
//!
//! Imports run one way: `cli → api | mcp | console → service → store → domain`.
#![doc(hidden)]

pub mod api;
pub mod cli;
pub mod console;
pub mod domain;
pub mod embedded;
pub mod mcp;
pub mod service;
pub mod store;
