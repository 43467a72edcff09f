//! Client for Fencepost, a lease service with fencing tokens.

pub mod wire;
