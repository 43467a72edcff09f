//! The leases of the `run` commands that this process is inside.
//!
//! Leases are not re-entrant, so a command that waits for an enclosing lease waits for itself.

use std::env;

use fencepost_client::wire::{FencingToken, Grant, Holder, Refusal};

/// Holds the fencing tokens of the enclosing leases, outermost first, separated by spaces.
pub const VARIABLE: &str = "FENCEPOST_ENCLOSING_TOKENS";

/// The variable's value for a command that also runs under these grants.
pub fn with(grants: &[&Grant]) -> String {
    let outer = env::var(VARIABLE).into_iter();
    let own = grants.iter().map(|grant| grant.fencing_token.to_string());
    outer.chain(own).collect::<Vec<_>>().join(" ")
}

pub fn exists() -> bool {
    env::var_os(VARIABLE).is_some()
}

pub fn has_token(token: FencingToken) -> bool {
    let (tokens, token) = (env::var(VARIABLE).unwrap_or_default(), token.to_string());
    tokens.split(' ').any(|held| held == token)
}

pub fn includes(holder: &Holder) -> bool {
    has_token(holder.fencing_token)
}

/// Whether `holders` lists all `count` holders of a resource, and each of them is an enclosing `run`.
pub fn holds_alone(holders: &[Holder], count: u32) -> bool {
    count > 0 && holders.len() == count as usize && holders.iter().all(includes)
}

pub fn caused(denial: &Refusal) -> bool {
    let holders = denial.holders.as_deref().unwrap_or_default();
    holds_alone(holders, holders.len() as u32)
}

pub fn explanation(resource: &str) -> String {
    format!(
        "{resource} is held by a `fencepost run` that this command is inside, and which keeps it \
         until its own command ends; use that lease, or another name"
    )
}
