//! Each call gets a reply that it can have, and no statement fails behind a 503.

use std::collections::{HashMap, HashSet};

use fencepost_client::wire::Status;

use super::{Facts, Rule, Verdict};
use crate::faults::harness::reply::Reply;
use crate::faults::harness::request::{Kind, MAX_CAPACITY, Op};

/// Lock timeouts, interrupted vacuums, how a node learns that another has run a migration, and how it
/// learns that its server is now a standby.
const INTENDED_ERRORS: [&str; 3] = ["canceling", "migrations_pkey", "LISTEN during recovery"];

pub fn check(facts: &Facts, verdict: &mut Verdict) {
    for (call, reply) in facts.answered() {
        if !is_possible(&call.request.op, reply) {
            verdict.report(Rule::Errors, "a call got an unfitting reply", &[call]);
        }
    }

    // A unique index stops a second holder of a slot, and the client would see only a 503.
    for line in facts.ledger.postgres_log.lines() {
        let is_failure = line.contains("ERROR:") || line.contains("WARNING:  a call of");
        if is_failure && !INTENDED_ERRORS.iter().any(|words| line.contains(words)) {
            verdict.report(Rule::Errors, "a statement failed", &[&line]);
        }
    }
}

fn is_possible(op: &Op, reply: &Reply) -> bool {
    use Status::*;
    let statuses: &[Status] = match op {
        Op::Acquire { .. } | Op::Batch { .. } if reply.pause.is_some() => &[Denied],
        Op::Acquire { resource, .. } => match resource.kind {
            Kind::Semaphore | Kind::Pinned => &[Granted, Denied, Expired, CapacityConflict],
            Kind::Job | Kind::Recurring => &[Granted, Denied, Expired, Completed],
            Kind::Lock | Kind::Cold | Kind::Tree | Kind::Kept => &[Granted, Denied, Expired],
            Kind::Gated => &[Granted, Denied, Expired, Superseded, Cancelled],
            Kind::Solo => &[Granted, Expired],
        },
        Op::Batch { resources, .. } if resources[0].kind == Kind::Solo => &[Granted, Expired],
        Op::Batch { .. } => &[Granted, Denied, Expired],
        Op::Renew { .. } => &[Renewed, Expired, NotFound],
        Op::RenewMany { .. } => {
            return has_entries(op, reply, &[Renewed, Expired, NotFound, Unavailable]);
        }
        Op::ReleaseMany(_) => {
            return has_entries(op, reply, &[Released, NotActive, NotFound, Unavailable]);
        }
        Op::Checkpoint { .. } => &[Saved, Stale, NotFound],
        Op::Release { .. } => &[Released, NotActive, NotFound],
        Op::Revoke { .. } => &[Revoked, NotActive, NotFound],
        Op::Freeze(_) => &[Frozen],
        Op::Unfreeze(_) => &[Unfrozen],
        Op::Cancel(..) => &[Cancelled, NotFound],
        Op::Verify(_) => &[Current, Stale],
        Op::Inspect(_) => &[Active, Released, Expired, Revoked, NotFound],
        Op::Status(_) | Op::Wait(_) => &[Available, Busy],
        // A key may be lost with its commit, and `check_access` knows whether.
        Op::Trespass(_) | Op::UseKey { .. } | Op::RevokeKey(_) | Op::RotateKey(_) => {
            return reply.code < 500;
        }
        _ => return reply.code == 200,
    };
    let of_a_tree =
        matches!(op, Op::Status(resource) | Op::Wait(resource) if resource.kind == Kind::Tree);
    statuses.iter().any(|status| reply.is(*status)) && (of_a_tree || reply.active <= MAX_CAPACITY)
        || (op.has_request_id() && reply.is(RequestIdConflict))
}

/// One for each lease, in the order asked.
fn has_entries(op: &Op, reply: &Reply, statuses: &[Status]) -> bool {
    let (asked, entries) = (op.leases().iter(), || reply.leases.iter());
    asked
        .map(|lease| Some(lease.id))
        .eq(entries().map(|entry| entry.lease_id))
        && entries().all(|entry| statuses.iter().any(|status| entry.is(*status)))
}

pub fn check_access(facts: &Facts, verdict: &mut Verdict) {
    // A key's owner uses it, ends it and uses it again, one call after the other.
    let mut key_ends = HashMap::new();
    let made = facts.answered().filter_map(|(_, reply)| reply.key_id);
    let made: HashSet<_> = made.collect();
    for call in &facts.events.calls {
        let code = call.reply.as_ref().map(|reply| reply.code);
        let expected = match call.request.op {
            Op::RevokeKey(id) | Op::RotateKey(id) => {
                *key_ends.entry(id).or_insert(false) |= code == Some(200);
                match made.contains(&id) {
                    true => 200,
                    false => continue,
                }
            }
            Op::UseKey { id, .. } => match key_ends.get(&id) {
                // The commit that made it may have been lost.
                _ if !made.contains(&id) => continue,
                None => 200,
                Some(true) => 401,
                Some(false) => continue,
            },
            Op::Trespass(_) => 404,
            _ => continue,
        };
        if code.is_some_and(|code| code != expected) {
            let what = format!("a call should have got a {expected}");
            verdict.report(Rule::Access, &what, &[call]);
        }
    }
}
