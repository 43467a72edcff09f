//! Keeps the sequences from passing because they reach nothing.

use std::collections::BTreeSet;

use serde_json::Value;

/// What the sequences must reach between them: a status, and then fields that are set or have a value.
/// `waiter:` marks the answer to a call that had queued.
#[rustfmt::skip]
const OUTCOMES: &[&str] = &[
    "GRANTED", "DENIED", "RENEWED", "EXPIRED", "RELEASED", "NOT_ACTIVE", "SAVED", "STALE", "CURRENT", "REVOKED",
    "COMPLETED", "CLEARED", "AVAILABLE", "BUSY", "CAPACITY_CONFLICT", "REQUEST_ID_CONFLICT", "INVALID_REQUEST",
    "GRANTED /replayed", "GRANTED /checkpoint", "RELEASED /outcome", "CLEARED /lease_id",
    "GRANTED /paths", "GRANTED /run_id", "GRANTED /previous/run_id", "COMPLETED /receipt/run_id",
    "DENIED /holders/0/paths", "DENIED /blocked/0/paths /blocked/0/reason=revoked", "DENIED /blocked/0/paths /blocked/0/reason=expired",
    "BUSY /blocked/0/reason=revoked", "GRANTED /run_id /checkpoint", "GRANTED /mode=shared", "BUSY /overdue", "BUSY /last_completed_at",
    "EXHAUSTED", "GRANTED /attempt", " /exhausted", " /completion", " /leases/0/recent_stale_attempts/0",
    "BUSY /holders/0/metadata", " /holders/0/paths", " /blocked/0", " /resources/0/overdue", " /leases/0/renewable",
    "waiter:GRANTED /mode=exclusive", "waiter:GRANTED /mode=semaphore", "waiter:GRANTED /mode=shared", "waiter:GRANTED /paths",
    "waiter:COMPLETED", "waiter:EXHAUSTED", "waiter:CANCELLED", "waiter:SUPERSEDED", "BUSY /waiters/2", "BUSY /waiters/1/priority=-1",
    "FROZEN", "UNFROZEN /was_frozen", "DENIED /frozen", "DENIED /frozen /busy", "BUSY /frozen /waiters/0",
    "CANCELLED /waiter_id", "CANCELLED /cancel_reason", "NOT_FOUND", "SUPERSEDED", "BUSY /supersede",
    "RELEASED /available_at", "DENIED /blocked/0/reason=released",
    "GRANTED /leases/1/attempt", "GRANTED /leases/0/run_id /leases/0/checkpoint", "GRANTED /leases/0/previous /replayed",
    "COMPLETED /exhausted", "COMPLETED /exhausted/0",
];

#[derive(Debug)]
pub struct Unseen(BTreeSet<&'static str>);

impl Unseen {
    pub fn all() -> Self {
        Self(OUTCOMES.iter().copied().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn note(&mut self, mark: &str, answer: &Value) {
        self.0.retain(|outcome| {
            !outcome
                .strip_prefix(mark)
                .is_some_and(|outcome| is_outcome(answer, outcome))
        });
    }
}

fn is_outcome(answer: &Value, outcome: &str) -> bool {
    let holds = |condition: &str| match condition.split_once('=') {
        Some((field, value)) => answer
            .pointer(field)
            .is_some_and(|found| found.to_string().trim_matches('"') == value),
        None => {
            (answer.pointer(condition)).is_some_and(|found| !found.is_null() && *found != false)
        }
    };
    let mut words = outcome.split(' ');
    words.next() == Some(answer["status"].as_str().unwrap_or_default()) && words.all(holds)
}
