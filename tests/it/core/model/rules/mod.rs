//! The documented behaviour, with no database, no concurrency and whole seconds.

mod acquiring;
mod batches;
mod holding;
mod operating;
mod queueing;
mod resolving;
mod views;

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::operations::{Name, Operation, Policy, RunId, Terms};
use super::requests::UNKNOWN_LEASE;
use holding::{checkpointed, expired};
pub use queueing::{Waiter, is_told_to_wait};
pub use resolving::Endings;

#[derive(Clone, Default)]
pub struct Model {
    pub units: i64,
    /// The replies that granted the leases. The model takes only their ids and tokens from them.
    pub grants: Vec<Value>,
    /// Everyone who has sent a request that waits.
    pub waiters: Vec<Waiter>,
    /// Their numbers, in the order in which their calls ended.
    departures: Vec<usize>,
    /// How many places have been given out.
    arrivals: usize,
    now: i64,
    /// That of the call that is being decided.
    request_id: Option<u8>,
    paused_until: Option<i64>,
    leases: Vec<Lease>,
    resources: BTreeMap<Name, Resource>,
    runs: HashMap<(Name, RunId), Progress>,
    /// The request with its defaults filled in, and the leases that it granted.
    receipts: HashMap<u8, (Operation, Vec<usize>)>,
}

#[derive(Clone, Copy, Default)]
struct Resource {
    /// This and the next are set by each grant, and by the first to queue for an idle name.
    capacity: usize,
    is_semaphore: bool,
    /// Why, and since when.
    frozen: Option<(Option<&'static str>, i64)>,
    policy: Policy,
    /// A pin was removed, and no caller has named a capacity since.
    unpinned: bool,
    last_completed_at: Option<i64>,
    /// When an expected interval was first set, or the last completion before it was changed.
    expected_since: i64,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    checkpoint: Option<u8>,
    completed_at: Option<i64>,
    attempts: u32,
    /// The index of its lease.
    last_attempt: usize,
    max_attempts: Option<u32>,
    /// The highest that the name has been granted to. Only the run with no id has it.
    supersede: Option<u8>,
}

#[derive(Clone, Default)]
struct Lease {
    index: usize,
    resource: Name,
    terms: Terms,
    slot: usize,
    granted_at: i64,
    expires_at: i64,
    metadata: Option<u8>,
    sequence: Option<u8>,
    /// Once set, the clock no longer has a say.
    ended: Option<&'static str>,
    /// Of a lease that ended before its expiry.
    ended_at: Option<i64>,
    outcome: Option<&'static str>,
    /// When its slot is free, or became so.
    blocks_until: Option<i64>,
    vacated: bool,
    is_evicted: bool,
    attempt: Option<u32>,
    last_renewed_at: Option<i64>,
    /// Each call with its `request_id`.
    stale_attempts: Vec<(&'static str, Option<u8>)>,
}

pub fn timestamp(seconds: i64) -> String {
    fencepost_client::wire::Timestamp(
        time::macros::datetime!(2030-01-15 12:00 UTC) + time::Duration::seconds(seconds),
    )
    .to_string()
}

fn status(word: &str) -> Value {
    json!({"status": word})
}

/// An object with the fields of both.
fn merged(mut object: Value, more: Value) -> Value {
    for (name, value) in more.as_object().unwrap() {
        object[name] = value.clone();
    }
    object
}

impl Model {
    /// Returns the fields that the service's answer must have.
    pub fn apply(&mut self, operation: &Operation) -> Value {
        match *operation {
            Operation::Acquire {
                waiter: Some(number),
                ..
            } => self.start_waiting(number, operation),
            _ => self.replay_or_decide(operation),
        }
    }

    fn replay_or_decide(&mut self, operation: &Operation) -> Value {
        use Operation::*;
        let request_id = match *operation {
            Acquire { ref terms, .. } if !terms.are_valid() => return status("INVALID_REQUEST"),
            Acquire { request_id, .. } | Batch { request_id, .. } | Renew { request_id, .. } => {
                request_id
            }
            Release { request_id, .. } | Checkpoint { request_id, .. } => request_id,
            _ => None,
        };
        if let Some((original, granted)) = request_id.and_then(|id| self.receipts.get(&id).cloned())
        {
            return self.replay(operation, &original, &granted);
        }
        self.request_id = request_id;
        let first_new = self.leases.len();
        let answer = self.decide(operation);
        if let (Some(id), Some("GRANTED" | "RENEWED" | "RELEASED" | "SAVED" | "CLEARED")) =
            (request_id, answer["status"].as_str())
        {
            let capacity = answer["capacity"]
                .as_u64()
                .map(|capacity| capacity as usize);
            let filled = self.with_defaults(operation, capacity);
            self.receipts
                .insert(id, (filled, (first_new..self.leases.len()).collect()));
        }
        answer
    }

    fn with_defaults(&self, operation: &Operation, default_capacity: Option<usize>) -> Operation {
        let mut filled = operation.clone();
        match &mut filled {
            Operation::Acquire { terms, .. } => {
                terms.capacity = terms.capacity.or(default_capacity)
            }
            Operation::Renew { lease, ttl, .. } => {
                *ttl = ttl.or(Some(self.leases[*lease].terms.ttl))
            }
            _ => {}
        }
        filled
    }

    fn replay(&mut self, operation: &Operation, original: &Operation, granted: &[usize]) -> Value {
        let capacity = match original {
            Operation::Acquire { terms, .. } => terms.capacity,
            _ => None,
        };
        if self.with_defaults(operation, capacity) != *original {
            return status("REQUEST_ID_CONFLICT");
        }
        let mut answer = match *operation {
            Operation::Renew { lease, .. } => self
                .witness_end(lease)
                .map_or_else(|| self.renewed(lease), expired),
            Operation::Release { outcome, .. } => json!({"status": "RELEASED", "outcome": outcome}),
            Operation::Checkpoint { data, .. } => checkpointed(data),
            _ => {
                for &lease in granted {
                    self.settle(self.leases[lease].resource);
                }
                match granted.iter().find_map(|&lease| self.leases[lease].ended) {
                    Some(reason) => expired(reason),
                    None => match *operation {
                        Operation::Batch { count, .. } => self.granted_together(granted, count),
                        _ => self.granted_with_hand_over(granted[0]),
                    },
                }
            }
        };
        answer["replayed"] = json!(true);
        answer
    }

    #[rustfmt::skip]
    fn decide(&mut self, operation: &Operation) -> Value {
        use Operation::*;
        match *operation {
            Acquire { resource, ref terms, waiter, .. } => self.acquire(resource, terms, waiter),
            HangUp { waiter } => self.hang_up(waiter),
            Cancel { waiter, .. } => self.cancel(waiter),
            Freeze(name, reason) => self.freeze(name, reason),
            Unfreeze(name) => self.unfreeze(name),
            Batch { ref resources, count: None, ref terms, .. } => self.take_all(resources, terms),
            Batch { ref resources, count: Some(count), ref terms, .. } => self.take_some(resources, count, terms),
            Renew { lease, ttl, metadata, .. } => {
                self.units += 1;
                self.renew(lease, ttl, metadata)
            }
            RenewMany { ref leases, ttl } => {
                self.units += 1;
                self.for_each(leases, |model, lease| model.renew(lease, ttl, None))
            }
            Release { lease, outcome, min_hold, .. } => self.release(lease, outcome, min_hold),
            ReleaseMany { ref leases } => self.for_each(leases, Self::release_among_many),
            Checkpoint { lease, data, sequence, .. } => self.checkpoint(lease, data, sequence),
            Revoke { lease, immediate } => self.revoke(lease, immediate),
            Get { lease } => {
                self.settle(self.leases[lease].resource);
                self.view(&self.leases[lease])
            }
            Verify { lease, ref paths } => self.verify(lease, paths.as_deref()),
            Conflicts { resource, ref scope, except_agent } => {
                self.units += 1;
                self.conflicts(resource, scope, except_agent)
            }
            Status(name, run) => {
                self.units += 1;
                self.full_status(name, run)
            }
            Progress(name, run) => {
                self.units += 1;
                self.full_progress(name, run)
            }
            Incidents => self.incidents(),
            History(name) => self.history(name),
            List => self.live_leases(),
            ListOverdue => self.overdue_resources(),
            Clear(name, run) => {
                self.settle(name);
                self.runs.remove(&(name, run));
                status("CLEARED")
            }
            SetPolicy(name, policy) => self.set_policy(name, policy),
            UpdatePolicy(name, changes, ref named) => self.update_policy(name, changes, named),
            StepClock(seconds) => {
                self.now += seconds;
                Value::Null
            }
            Sweep => {
                self.let_places_lapse();
                self.resources.clone().into_keys().for_each(|name| self.settle(name));
                Value::Null
            }
            Recover(pause) => self.recover(pause),
            StatusAs { .. } | AcquireAs { .. } | Enqueue { .. } | Repeat { .. } => unreachable!("it has been resolved"),
        }
    }

    /// A call for many leases does for each what the single call does.
    fn for_each(
        &mut self,
        leases: &[Option<usize>],
        single: impl Fn(&mut Self, usize) -> Value,
    ) -> Value {
        let entry = |lease: &Option<usize>| match *lease {
            Some(lease) => merged(
                single(self, lease),
                json!({"lease_id": self.grants[lease]["lease_id"]}),
            ),
            None => json!({"status": "NOT_FOUND", "lease_id": UNKNOWN_LEASE}),
        };
        json!({"leases": leases.iter().map(entry).collect::<Value>()})
    }

    fn resource(&self, name: Name) -> Resource {
        self.resources.get(name).copied().unwrap_or_default()
    }

    fn progress(&self, name: Name, run: RunId) -> Progress {
        self.runs.get(&(name, run)).copied().unwrap_or_default()
    }

    /// Oldest first.
    fn leases_of(&self, name: Name) -> impl DoubleEndedIterator<Item = &Lease> {
        self.leases
            .iter()
            .filter(move |lease| lease.resource == name)
    }

    fn end_of(&self, lease: &Lease) -> Option<&'static str> {
        lease
            .ended
            .or((lease.expires_at <= self.now).then_some("expired"))
    }

    /// A call that says a lease has ended makes it so for good.
    fn witness_end(&mut self, index: usize) -> Option<&'static str> {
        let reason = self.end_of(&self.leases[index])?;
        self.settle(self.leases[index].resource);
        Some(reason)
    }

    fn settle(&mut self, name: Name) {
        for index in 0..self.leases.len() {
            let lease = &self.leases[index];
            if let Some(reason) = self.end_of(lease).filter(|_| lease.resource == name) {
                let frees_at = self.frees_at(lease);
                let lease = &mut self.leases[index];
                (lease.ended, lease.blocks_until) = (Some(reason), Some(frees_at));
                lease.vacated |= frees_at <= self.now;
            }
        }
    }

    fn frees_at(&self, lease: &Lease) -> i64 {
        let lock_delay = self.resource(lease.resource).policy.lock_delay;
        lease
            .blocks_until
            .unwrap_or(lease.expires_at + lock_delay.unwrap_or(0))
    }

    /// The live leases, and the ended ones that still keep others out.
    fn occupants(&self, name: Name) -> impl Iterator<Item = &Lease> {
        (self.leases_of(name)).filter(|lease| !lease.vacated && self.frees_at(lease) > self.now)
    }
}
