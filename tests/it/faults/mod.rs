//! Faults, overload, failover and upgrades.

mod backup;
mod bad_input;
mod bloat;
mod clock_jump;
mod connections;
mod crowding;
mod durability;
mod failover;
mod faketime;
mod harness;
mod insist;
mod old_databases;
mod outage;
#[cfg(target_os = "linux")]
mod overload;
pub mod own_postgres;
mod pgbouncer;
mod raw_http;
mod recovery;
mod replication;
mod undelivered_grant;
