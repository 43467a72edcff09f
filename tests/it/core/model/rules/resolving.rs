//! Which call an operation stands for, and which calls are left out since a race would decide them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Model, status};
use crate::core::model::operations::{Name, Operation, Terms};
use crate::core::model::sequences::FIRST_WAITERS_ID;

/// On one name. Every order of their attempts is tried.
const MOST_WAITERS: usize = 5;

/// The answers to the waiters whose calls end, by their numbers. Of a grant it has only the status.
pub type Endings = BTreeMap<usize, Value>;

impl Model {
    /// The call, and the waits that it will end. `None` if it is left out.
    pub fn resolve(&self, operation: Operation) -> Option<(Operation, Endings)> {
        let call = self.call_for(operation).filter(|call| !self.races(call))?;
        let waits = matches!(
            call,
            Operation::Acquire {
                waiter: Some(_),
                ..
            }
        );
        if !waits && self.open_waiters().next().is_none() {
            return Some((call, Endings::new()));
        }
        let mut after = self.clone();
        after.apply(&call);
        let mut endings = Endings::new();
        let names = after
            .open_waiters()
            .map(|number| after.waiters[number].resource);
        for name in BTreeSet::from_iter(names) {
            endings.extend(after.endings(name)?);
        }
        Some((call, endings))
    }

    /// Waiters that are due try again in any order. `None` if that order changes who gets what.
    fn endings(&self, name: Name) -> Option<Endings> {
        let is_due =
            |number: &usize| self.waiters[*number].resource == name && self.is_due(*number);
        let mut outcomes = self.open_waiters().filter(is_due).map(|first| {
            let mut after = self.clone();
            let mut answer = after.attempt(first);
            if answer["status"] == "GRANTED" {
                answer = status("GRANTED");
            }
            let mut endings = after.endings(name)?;
            endings.insert(first, answer);
            Some(endings)
        });
        let outcome = outcomes.next().unwrap_or(Some(Endings::new()))?;
        outcomes
            .all(|other| other.as_ref() == Some(&outcome))
            .then_some(outcome)
    }

    /// A waiter may try again at any time, and then has its name's lock. Sweeps and calls for many
    /// leases pass over such a name. What a change of a pin does to waiters depends on when they try.
    fn races(&self, call: &Operation) -> bool {
        use Operation::*;
        let is_awaited = |lease: &usize| !self.queue(self.leases[*lease].resource).is_empty();
        let moves_pin = |name: Name, capacity| {
            capacity != self.resource(name).policy.capacity
                && (self.waiters.iter()).any(|waiter| waiter.resource == name && waiter.has_place())
        };
        match call {
            Sweep => self.open_waiters().next().is_some(),
            RenewMany { leases, .. } | ReleaseMany { leases } => {
                leases.iter().flatten().any(is_awaited)
            }
            SetPolicy(name, policy) => moves_pin(name, policy.capacity),
            UpdatePolicy(name, policy, named) => {
                named.contains(&"capacity") && moves_pin(name, policy.capacity)
            }
            _ => false,
        }
    }

    fn call_for(&self, operation: Operation) -> Option<Operation> {
        use Operation::*;
        let waiting = |back| self.open_waiters().rev().nth(back);
        let departed = |back| {
            let numbers = self.departures.iter().rev().copied();
            numbers
                .filter(|number| !self.waiters[*number].is_open())
                .nth(back)
        };
        Some(match operation {
            StatusAs { lease } => Status(self.leases[lease].resource, self.leases[lease].terms.run),
            AcquireAs { lease, once } => Acquire {
                resource: self.leases[lease].resource,
                terms: Terms {
                    once,
                    max_attempts: self.leases[lease].terms.max_attempts.filter(|_| once),
                    ..self.leases[lease].terms.clone()
                },
                request_id: None,
                waiter: None,
            },
            Enqueue {
                resource,
                terms,
                has_request_id,
            } => self.waiting_call(self.waiters.len(), resource, terms, has_request_id)?,
            Repeat { waiter, priority } => {
                let number = departed(waiter)?;
                let waiter = &self.waiters[number];
                let mut terms = waiter.terms.clone();
                terms.priority = priority.unwrap_or(terms.priority);
                waiter.request_id?;
                self.waiting_call(number, waiter.resource, terms, true)?
            }
            HangUp { waiter } => HangUp {
                waiter: waiting(waiter)?,
            },
            Cancel { waiter, has_left } => {
                let waiter = if has_left {
                    departed(waiter)
                } else {
                    waiting(waiter)
                }?;
                self.waiters[waiter].id.as_ref()?;
                Cancel { waiter, has_left }
            }
            call => call,
        })
    }

    /// Its metadata has its number.
    fn waiting_call(
        &self,
        number: usize,
        resource: Name,
        mut terms: Terms,
        has_request_id: bool,
    ) -> Option<Operation> {
        let small = u8::try_from(number).ok()?;
        terms.metadata = Some(small);
        (self.queue(resource).len() < MOST_WAITERS).then_some(Operation::Acquire {
            resource,
            terms,
            request_id: small
                .checked_add(FIRST_WAITERS_ID)
                .filter(|_| has_request_id),
            waiter: Some(number),
        })
    }
}
