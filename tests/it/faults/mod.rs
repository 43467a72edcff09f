//! Faults, overload, failover and upgrades.

mod harness;
