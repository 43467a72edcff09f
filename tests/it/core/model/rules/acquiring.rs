//! Who is granted what.

use serde_json::{Value, json};

use super::{Lease, Model, merged, status, timestamp};
use crate::core::model::operations::{Mode, Name, RunId, Scope, Terms};

/// Of holders, and of blocked slots.
const MOST_IN_A_DENIAL: usize = 10;

impl Terms {
    pub(super) fn are_valid(&self) -> bool {
        let wants_slots = self.scope.mode == Mode::Semaphore || self.capacity > Some(1);
        !(wants_slots && self.scope.is_shared_or_has_paths())
            && (self.max_attempts.is_none() || self.once)
            && (self.run.is_none() || self.scope.is_whole_and_exclusive())
    }
}

impl Lease {
    pub(super) fn is_of_a_semaphore(&self) -> bool {
        self.terms.scope.mode == Mode::Semaphore
    }
}

impl Model {
    pub(super) fn acquire(&mut self, name: Name, terms: &Terms) -> Value {
        if terms.once && self.progress(name, terms.run).completed_at.is_some() {
            self.units += 1;
            return json!({"status": "COMPLETED", "receipt": {"run_id": terms.run}});
        }
        if self.is_exhausted(name, terms.run, terms.max_attempts) {
            self.units += 1;
            self.settle(name);
            let progress = self.runs.entry((name, terms.run)).or_default();
            progress.max_attempts = terms.max_attempts;
            return json!({"status": "EXHAUSTED", "attempts": progress.attempts});
        }
        let was_unpinned = self.resource(name).unpinned;
        let capacity = match self.capacity_for(name, terms) {
            Ok(capacity) => capacity,
            Err(refusal) => return refusal,
        };
        self.units += 1;
        let room_at = if terms.scope.is_shared_or_has_paths() {
            self.rivals_leave_at(name, &terms.scope)
        } else {
            self.room_at(name)
        };
        if let Some(room_at) = room_at {
            let denial = json!({"status": "DENIED", "retry_after_seconds": room_at - self.now, "pause": self.pause()});
            let rivals: Vec<_> = self.rivals(name, &terms.scope).collect();
            return match rivals.len() {
                ..=MOST_IN_A_DENIAL => merged(denial, self.holders_and_blocked(&rivals, None)),
                _ => denial,
            };
        }
        let lease = self.grant(name, terms.clone(), capacity);
        self.resources.entry(name).or_default().unpinned =
            was_unpinned && terms.scope.mode == Mode::Semaphore && terms.capacity.is_none();
        self.granted_alone(lease)
    }

    pub(super) fn is_exhausted(&self, name: Name, run: RunId, max_attempts: Option<u32>) -> bool {
        let progress = self.progress(name, run);
        max_attempts.is_some_and(|max| progress.attempts >= max)
            && progress.completed_at.is_none()
            && self.end_of(&self.leases[progress.last_attempt]).is_some()
    }

    fn capacity_for(&mut self, name: Name, terms: &Terms) -> Result<usize, Value> {
        let resource = self.resource(name);
        let pinned = resource.policy.capacity;
        if terms.scope.is_shared_or_has_paths() {
            let is_semaphore =
                pinned.is_some() || self.occupants(name).any(Lease::is_of_a_semaphore);
            return if is_semaphore {
                Err(status("CAPACITY_CONFLICT"))
            } else {
                Ok(1)
            };
        }
        let semaphore = terms.scope.mode == Mode::Semaphore;
        if let Some(asked) = terms
            .capacity
            .filter(|_| semaphore && resource.unpinned && pinned.is_none())
        {
            let resource = self.resources.entry(name).or_default();
            (resource.capacity, resource.unpinned) = (asked, false);
        }
        let in_force = self.capacity_in_force(name);
        let capacity = if semaphore {
            pinned.or(terms.capacity).or(in_force)
        } else {
            Some(1)
        };
        match capacity {
            None => Err(status("INVALID_REQUEST")),
            Some(capacity) if in_force.is_none_or(|in_force| in_force == capacity) => Ok(capacity),
            Some(_) => Err(json!({"status": "CAPACITY_CONFLICT", "capacity": in_force})),
        }
    }

    pub(super) fn batch(&mut self, names: &[Name], ttl: i64) -> Value {
        if names
            .iter()
            .any(|name| self.capacity_in_force(name) > Some(1))
        {
            return status("CAPACITY_CONFLICT");
        }
        self.units += names.len() as i64;
        let busy: Vec<_> = names
            .iter()
            .filter(|name| self.room_at(name).is_some())
            .collect();
        if !busy.is_empty() {
            return json!({"status": "DENIED", "busy": busy, "pause": self.pause()});
        }
        let grant = |name: &Name| {
            let lease = self.grant(
                name,
                Terms {
                    ttl,
                    ..Terms::default()
                },
                1,
            );
            self.granted(lease)
        };
        json!({"status": "GRANTED", "leases": names.iter().map(grant).collect::<Value>()})
    }

    fn grant(&mut self, resource: Name, mut terms: Terms, capacity: usize) -> usize {
        self.settle(resource);
        let entry = self.resources.entry(resource).or_default();
        (entry.capacity, entry.unpinned) = (capacity, false);
        terms.capacity = Some(capacity);
        let max_hold = entry.policy.max_hold;
        let is_free = |slot: &usize| self.occupants(resource).all(|lease| lease.slot != *slot);
        let index = self.leases.len();
        let slot = (0..)
            .find(|slot| terms.scope.mode != Mode::Semaphore || is_free(slot))
            .unwrap();
        let attempt = terms.once.then(|| {
            let progress = self.runs.entry((resource, terms.run)).or_default();
            (progress.last_attempt, progress.max_attempts) = (index, terms.max_attempts);
            progress.attempts += 1;
            progress.attempts
        });
        self.leases.push(Lease {
            index,
            resource,
            slot,
            attempt,
            granted_at: self.now,
            expires_at: self.now + terms.ttl.min(max_hold.unwrap_or(terms.ttl)),
            terms,
            ..Lease::default()
        });
        index
    }

    fn granted(&self, index: usize) -> Value {
        let lease = &self.leases[index];
        merged(
            lease.terms_json(),
            json!({
                "status": "GRANTED", "resource": lease.resource, "capacity": lease.terms.capacity,
                "expires_at": timestamp(lease.expires_at), "replayed": false, "attempt": lease.attempt,
            }),
        )
    }

    /// Outside a batch, a whole exclusive lease is told where its predecessor stopped.
    pub(super) fn granted_alone(&self, index: usize) -> Value {
        let lease = &self.leases[index];
        let hands_over = lease.terms.scope.is_whole_and_exclusive();
        let previous = self
            .leases_of(lease.resource)
            .rfind(|earlier| earlier.index < index);
        let checkpoint = self.progress(lease.resource, lease.terms.run).checkpoint;
        merged(
            self.granted(index),
            json!({
                "previous": previous.filter(|_| hands_over).map(|previous| self.ending(previous)),
                "checkpoint": checkpoint.filter(|_| hands_over).map(|data| json!({"data": data})),
            }),
        )
    }

    fn capacity_in_force(&self, name: Name) -> Option<usize> {
        let resource = self.resource(name);
        (resource.policy.capacity).or(self.occupants(name).next().map(|_| resource.capacity))
    }

    /// `None` if a plain acquire would be granted now.
    pub(super) fn room_at(&self, name: Name) -> Option<i64> {
        let has_slots = self.occupants(name).all(Lease::is_of_a_semaphore);
        let capacity = self
            .capacity_in_force(name)
            .filter(|_| has_slots)
            .unwrap_or(1);
        let mut latest_first: Vec<_> = self
            .occupants(name)
            .map(|lease| self.frees_at(lease))
            .collect();
        latest_first.sort_by(|first, second| second.cmp(first));
        latest_first
            .get(capacity - 1)
            .copied()
            .max(self.pause_ends_at())
    }

    /// `None` if a shared or path lease would be granted now.
    fn rivals_leave_at(&self, name: Name, scope: &Scope) -> Option<i64> {
        let last_leaves_at = self
            .rivals(name, scope)
            .map(|lease| self.frees_at(lease))
            .max();
        last_leaves_at.max(self.pause_ends_at())
    }

    pub(super) fn rivals(&self, name: Name, scope: &Scope) -> impl Iterator<Item = &Lease> {
        self.occupants(name)
            .filter(|lease| lease.terms.scope.conflicts_with(scope))
    }

    pub(super) fn pause(&self) -> Option<Value> {
        let pause = |until| json!({"cause": "operator", "until": super::timestamp(until)});
        self.pause_ends_at().map(pause)
    }

    fn pause_ends_at(&self) -> Option<i64> {
        self.paused_until.filter(|until| *until > self.now)
    }
}
