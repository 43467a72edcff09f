//! Faults, overload, failover and upgrades.

mod bad_input;
mod bloat;
mod harness;
mod raw_http;
