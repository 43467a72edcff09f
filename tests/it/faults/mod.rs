//! Faults, overload, failover and upgrades.
