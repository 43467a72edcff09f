//! Who is granted what.

use serde_json::{Value, json};

use super::queueing::Place;
use super::{Lease, Model, merged, status, timestamp};
use crate::core::model::operations::{Mode, Name, RunId, Scope, Terms};

/// Of holders, and of blocked slots.
const MOST_IN_A_DENIAL: usize = 10;
/// In seconds: when to look again at what time alone does not end.
pub const LONG_RETRY: i64 = 60;

impl Terms {
    pub(super) fn are_valid(&self) -> bool {
        let wants_slots = self.scope.mode == Mode::Semaphore || self.capacity > Some(1);
        !(wants_slots && self.scope.is_shared_or_has_paths())
            && (self.max_attempts.is_none() || self.once)
            && ((self.run.is_none() && self.supersede.is_none())
                || self.scope.is_whole_and_exclusive())
    }
}

impl Lease {
    fn is_of_a_semaphore(&self) -> bool {
        self.terms.scope.mode == Mode::Semaphore
    }
}

impl Model {
    /// One attempt. A waiter makes another whenever it would be decided.
    pub(super) fn acquire(&mut self, name: Name, terms: &Terms, waiter: Option<usize>) -> Value {
        if let Some(refusal) = self.needless(name, terms) {
            self.units += 1;
            if refusal["status"] == "EXHAUSTED" {
                self.record_exhaustion(name, terms);
            }
            return refusal;
        }
        let is_semaphore = terms.scope.mode == Mode::Semaphore;
        let resource = self.resources.entry(name).or_default();
        if let Some(asked) = terms.capacity
            && is_semaphore
            && resource.unpinned
            && resource.policy.capacity.is_none()
        {
            (resource.capacity, resource.unpinned) = (asked, false);
        }
        let stays_unpinned = resource.unpinned && terms.capacity.is_none() && is_semaphore;
        let place = self.place_of(waiter, terms);
        let capacity = match self.capacity_for(name, terms, place) {
            Ok(capacity) => capacity,
            Err(refusal) => return refusal,
        };
        let answer = if self.has_turn(name, &terms.scope, place) {
            let lease = self.grant(name, terms.clone(), capacity);
            self.resources.entry(name).or_default().unpinned = stays_unpinned;
            self.granted_with_hand_over(lease)
        } else if let Some(waiter) = waiter {
            if !self.is_in_use(name) {
                let resource = self.resources.entry(name).or_default();
                (resource.capacity, resource.is_semaphore) = (capacity, is_semaphore);
            }
            self.take_place(waiter, place)
        } else {
            return self.deny(name, &terms.scope);
        };
        self.dismiss_below(name, terms.supersede);
        answer
    }

    /// The refusal of work that need not be done.
    pub(super) fn needless(&self, name: Name, terms: &Terms) -> Option<Value> {
        let progress = self.progress(name, terms.run);
        let waiting = self
            .queue(name)
            .into_iter()
            .map(|waiter| waiter.terms.supersede);
        let highest = waiting
            .max()
            .flatten()
            .max(self.progress(name, None).supersede);
        if terms.once && progress.completed_at.is_some() {
            Some(json!({"status": "COMPLETED", "receipt": {"run_id": terms.run}}))
        } else if self.is_exhausted(name, terms.run, terms.max_attempts) {
            Some(json!({"status": "EXHAUSTED", "attempts": progress.attempts}))
        } else if terms.supersede.is_some() && highest > terms.supersede {
            Some(json!({"status": "SUPERSEDED", "superseded_by": highest}))
        } else {
            None
        }
    }

    pub(super) fn record_exhaustion(&mut self, name: Name, terms: &Terms) {
        self.settle(name);
        self.runs.entry((name, terms.run)).or_default().max_attempts = terms.max_attempts;
    }

    fn deny(&mut self, name: Name, scope: &Scope) -> Value {
        self.units += 1;
        let room_at = match scope.is_shared_or_has_paths() {
            true => self.rivals_leave_at(name, scope),
            false => self.room_at(name),
        };
        let denial = merged(
            self.denial(room_at),
            json!({"frozen": self.frozen_json(name)}),
        );
        let rivals: Vec<_> = self.rivals(name, scope).collect();
        match rivals.len() {
            ..=MOST_IN_A_DENIAL => merged(denial, self.holders_and_blocked(&rivals, None)),
            _ => denial,
        }
    }

    /// With no time, only waiters are in the way.
    pub(super) fn denial(&self, room_at: Option<i64>) -> Value {
        let retry_after = room_at.map_or(1, |room_at| room_at - self.now);
        json!({"status": "DENIED", "retry_after_seconds": retry_after, "pause": self.pause()})
    }

    /// Whether there is room for this caller, once those before it have had theirs.
    pub(super) fn has_turn(&self, name: Name, scope: &Scope, place: Place) -> bool {
        let queue = self.queue(name).into_iter();
        let mut ahead = queue.filter(|waiter| waiter.place < place);
        if scope.is_shared_or_has_paths() {
            self.rivals_leave_at(name, scope).is_none()
                && !ahead.any(|waiter| waiter.terms.scope.conflicts_with(scope))
        } else {
            self.closed_until(name).is_none()
                && self.occupants(name).count() + ahead.count() < self.slots(name)
        }
    }

    /// To a caller that passes nobody.
    pub(super) fn is_available(&self, name: Name) -> bool {
        self.has_turn(name, &Scope::default(), Place::LAST)
    }

    pub(super) fn is_exhausted(&self, name: Name, run: RunId, max_attempts: Option<u32>) -> bool {
        let progress = self.progress(name, run);
        max_attempts.is_some_and(|max| progress.attempts >= max)
            && progress.completed_at.is_none()
            && self.end_of(&self.leases[progress.last_attempt]).is_some()
    }

    pub(super) fn capacity_for(
        &self,
        name: Name,
        terms: &Terms,
        place: Place,
    ) -> Result<usize, Value> {
        let resource = self.resource(name);
        let pinned = resource.policy.capacity;
        if terms.scope.is_shared_or_has_paths() {
            // A waiter sits out a semaphore that has one slot.
            let is_in_the_way = resource.capacity > 1 || !place.is_held();
            let is_semaphore = resource.is_semaphore && self.is_in_use(name) && is_in_the_way;
            return match pinned.is_some() || is_semaphore {
                true => Err(status("CAPACITY_CONFLICT")),
                false => Ok(1),
            };
        }
        let semaphore = terms.scope.mode == Mode::Semaphore;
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

    pub(super) fn grant(&mut self, resource: Name, mut terms: Terms, capacity: usize) -> usize {
        self.units += 1;
        self.settle(resource);
        let entry = self.resources.entry(resource).or_default();
        (entry.capacity, entry.unpinned) = (capacity, false);
        entry.is_semaphore = terms.scope.mode == Mode::Semaphore;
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
        if terms.supersede.is_some() {
            self.runs.entry((resource, None)).or_default().supersede = terms.supersede;
        }
        self.leases.push(Lease {
            metadata: terms.metadata,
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

    pub(super) fn granted(&self, index: usize) -> Value {
        let lease = &self.leases[index];
        merged(
            lease.terms_json(),
            json!({
                "status": "GRANTED", "resource": lease.resource, "capacity": lease.terms.capacity,
                "expires_at": timestamp(lease.expires_at), "replayed": false, "attempt": lease.attempt,
            }),
        )
    }

    /// A whole exclusive lease is told where its predecessor stopped.
    pub(super) fn granted_with_hand_over(&self, index: usize) -> Value {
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

    fn is_in_use(&self, name: Name) -> bool {
        self.occupants(name).next().is_some() || !self.queue(name).is_empty()
    }

    pub(super) fn capacity_in_force(&self, name: Name) -> Option<usize> {
        let resource = self.resource(name);
        (resource.policy.capacity).or(self.is_in_use(name).then_some(resource.capacity))
    }

    /// A lock that is held has one, whatever has been pinned since.
    fn slots(&self, name: Name) -> usize {
        let has_slots = self.occupants(name).all(Lease::is_of_a_semaphore);
        self.capacity_in_force(name)
            .filter(|_| has_slots)
            .unwrap_or(1)
    }

    /// When a slot will be free. `None` if one is.
    pub(super) fn room_at(&self, name: Name) -> Option<i64> {
        let mut latest_first: Vec<_> = self
            .occupants(name)
            .map(|lease| self.frees_at(lease))
            .collect();
        latest_first.sort_by(|first, second| second.cmp(first));
        let slot_free_at = latest_first.get(self.slots(name) - 1).copied();
        slot_free_at.max(self.closed_until(name))
    }

    /// The same for a shared or path lease.
    fn rivals_leave_at(&self, name: Name, scope: &Scope) -> Option<i64> {
        let last_leaves_at = self
            .rivals(name, scope)
            .map(|lease| self.frees_at(lease))
            .max();
        last_leaves_at.max(self.closed_until(name))
    }

    pub(super) fn rivals(&self, name: Name, scope: &Scope) -> impl Iterator<Item = &Lease> {
        self.occupants(name)
            .filter(|lease| lease.terms.scope.conflicts_with(scope))
    }

    pub(super) fn pause(&self) -> Option<Value> {
        let pause = |until| json!({"cause": "operator", "until": super::timestamp(until)});
        self.pause_ends_at().map(pause)
    }

    /// By a pause or a freeze.
    pub(super) fn closed_until(&self, name: Name) -> Option<i64> {
        let frozen = self.resource(name).frozen;
        self.pause_ends_at()
            .max(frozen.map(|_| self.now + LONG_RETRY))
    }

    fn pause_ends_at(&self) -> Option<i64> {
        self.paused_until.filter(|until| *until > self.now)
    }
}
