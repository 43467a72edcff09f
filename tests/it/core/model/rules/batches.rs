//! Calls that ask for several names: all of them, or a count.

use serde_json::{Value, json};

use super::acquiring::LONG_RETRY;
use super::{Model, merged, status};
use crate::core::model::operations::{Name, Terms};

impl Model {
    pub(super) fn take_all(&mut self, names: &[Name], terms: &Terms) -> Value {
        if names
            .iter()
            .any(|name| self.capacity_in_force(name) > Some(1))
        {
            return status("CAPACITY_CONFLICT");
        }
        let busy: Vec<_> = names
            .iter()
            .filter(|name| !self.is_available(name))
            .collect();
        if busy.is_empty() {
            return self.grant_together(names, None, terms);
        }
        self.units += names.len() as i64;
        let room_at = busy.iter().filter_map(|name| self.room_at(name)).max();
        let frozen = busy
            .iter()
            .map(|name| self.frozen_json(name))
            .find(Value::is_object);
        merged(
            self.denial(room_at),
            json!({"busy": busy, "frozen": frozen}),
        )
    }

    pub(super) fn take_some(&mut self, names: &[Name], count: usize, terms: &Terms) -> Value {
        let mut unfinished = names.to_vec();
        unfinished.retain(|name| self.needless(name, terms).is_none());
        if unfinished.is_empty() {
            return self.nothing_left(names, terms);
        }
        let wanted = count.min(unfinished.len());
        let (mut free, busy): (Vec<Name>, Vec<Name>) = unfinished
            .iter()
            .partition(|name| self.busy_until(name).is_none());
        if free.len() < wanted {
            self.units += 1;
            let mut ends: Vec<_> = busy.iter().map(|name| self.busy_until(name)).collect();
            ends.sort();
            return merged(
                self.denial(ends[wanted - free.len() - 1]),
                json!({"busy": busy}),
            );
        }
        free.sort_by_key(|name| self.free_since(name));
        unfinished.retain(|name| free[..wanted].contains(name));
        self.grant_together(&unfinished, Some(count), terms)
    }

    fn nothing_left(&mut self, names: &[Name], terms: &Terms) -> Value {
        self.units += 1;
        let mut exhausted = names.to_vec();
        exhausted.retain(|name| self.is_exhausted(name, terms.run, terms.max_attempts));
        for name in &exhausted {
            self.record_exhaustion(name, terms);
        }
        json!({"status": "COMPLETED", "exhausted": exhausted})
    }

    /// `None` if a batch with a count can have the name now.
    fn busy_until(&self, name: Name) -> Option<i64> {
        let held = self.occupants(name).map(|lease| self.frees_at(lease)).max();
        let pinned =
            (self.resource(name).policy.capacity > Some(1)).then_some(self.now + LONG_RETRY);
        let awaited = self.queue(name).first().map(|_| self.now + 1);
        held.max(pinned).max(awaited).max(self.closed_until(name))
    }

    /// `None` for a new name.
    fn free_since(&self, name: Name) -> Option<i64> {
        let latest = self.leases_of(name).next_back()?;
        Some(self.frees_at(latest).min(self.now))
    }

    fn grant_together(&mut self, names: &[Name], count: Option<usize>, terms: &Terms) -> Value {
        let leases: Vec<_> = names
            .iter()
            .map(|name| self.grant(name, terms.clone(), 1))
            .collect();
        self.granted_together(&leases, count)
    }

    /// Only a batch with a count brings checkpoints.
    pub(super) fn granted_together(&self, leases: &[usize], count: Option<usize>) -> Value {
        let entry = |&lease: &usize| {
            let mut entry = match count {
                Some(_) => self.granted_with_hand_over(lease),
                None => merged(self.granted(lease), json!({"checkpoint": null})),
            };
            // A replay sets it.
            entry.as_object_mut().unwrap().remove("replayed");
            entry
        };
        json!({"status": "GRANTED", "replayed": false, "leases": leases.iter().map(entry).collect::<Value>()})
    }
}
