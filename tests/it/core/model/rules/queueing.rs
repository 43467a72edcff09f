//! Who waits, in which order, and how a wait ends.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::{Model, status};
use crate::core::model::operations::{Name, Operation, Terms};
use crate::core::model::requests::{CANCEL_REASON, metadata_json};

/// The lowest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    priority: Reverse<i32>,
    arrival: usize,
}

impl Place {
    pub const LAST: Self = Self::behind(i32::MIN);

    const fn behind(priority: i32) -> Self {
        Self {
            priority: Reverse(priority),
            arrival: usize::MAX,
        }
    }

    pub fn is_held(self) -> bool {
        self.arrival != usize::MAX
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Waiting,
    /// It is out of the queue, and has yet to be told why.
    Dismissed,
    /// Its call has ended, and its place is kept for a repeat.
    Away,
    Gone,
}

/// A request that waits, with its repeats.
#[derive(Clone)]
pub struct Waiter {
    pub resource: Name,
    /// As a status has shown it.
    pub id: Option<String>,
    pub(super) terms: Terms,
    pub(super) request_id: Option<u8>,
    pub(super) place: Place,
    presence: Presence,
    is_cancelled: bool,
}

impl Waiter {
    pub(super) fn is_open(&self) -> bool {
        matches!(self.presence, Presence::Waiting | Presence::Dismissed)
    }

    pub(super) fn has_place(&self) -> bool {
        matches!(self.presence, Presence::Waiting | Presence::Away)
    }

    fn leave(&mut self) {
        self.presence = match self.has_place() && self.request_id.is_some() {
            true => Presence::Away,
            false => Presence::Gone,
        };
    }

    pub(super) fn json(&self) -> Value {
        let terms = &self.terms;
        let mut shown = json!({
            "agent_id": terms.agent, "priority": terms.priority, "supersede": terms.supersede, "run_id": terms.run,
            "mode": terms.scope.mode.word(), "paths": terms.scope.paths, "metadata": metadata_json(terms.metadata),
        });
        if let Some(id) = &self.id {
            shown["waiter_id"] = json!(id);
        }
        shown
    }
}

/// The model's own status for a call that gets no answer yet.
const WAITING: &str = "WAITING";

pub fn is_told_to_wait(answer: &Value) -> bool {
    answer["status"] == WAITING
}

impl Model {
    pub(super) fn queue(&self, name: Name) -> Vec<&Waiter> {
        let is_queued =
            |waiter: &&Waiter| waiter.resource == name && waiter.presence == Presence::Waiting;
        let mut queue: Vec<_> = self.waiters.iter().filter(is_queued).collect();
        queue.sort_by_key(|waiter| waiter.place);
        queue
    }

    /// The numbers of those whose calls have not been answered.
    pub fn open_waiters(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.waiters.len()).filter(|number| self.waiters[*number].is_open())
    }

    pub(super) fn start_waiting(&mut self, number: usize, request: &Operation) -> Value {
        let Operation::Acquire {
            resource,
            ref terms,
            request_id,
            ..
        } = *request
        else {
            unreachable!("only an acquire waits");
        };
        if number == self.waiters.len() {
            self.waiters.push(Waiter {
                resource,
                id: None,
                terms: terms.clone(),
                request_id,
                place: Place::LAST,
                presence: Presence::Gone,
                is_cancelled: false,
            });
        }
        self.waiters[number].terms = terms.clone();
        let answer = self.attempt(number);
        if !is_told_to_wait(&answer) {
            self.note_departure(number);
        }
        answer
    }

    pub fn attempt(&mut self, number: usize) -> Value {
        let waiter = &self.waiters[number];
        if waiter.is_cancelled {
            self.waiters[number].presence = Presence::Gone;
            return json!({"status": "CANCELLED", "cancel_reason": CANCEL_REASON});
        }
        let answer = self.replay_or_decide(&Operation::Acquire {
            resource: waiter.resource,
            terms: waiter.terms.clone(),
            request_id: waiter.request_id,
            waiter: Some(number),
        });
        match answer["status"].as_str() {
            Some(WAITING) => {}
            Some("GRANTED") => self.waiters[number].presence = Presence::Gone,
            _ => self.waiters[number].leave(),
        }
        answer
    }

    /// Whether an open call's next attempt would be its last.
    pub fn is_due(&self, number: usize) -> bool {
        let Waiter {
            resource,
            ref terms,
            place,
            presence,
            ..
        } = self.waiters[number];
        presence == Presence::Dismissed
            || self.needless(resource, terms).is_some()
            || self.capacity_for(resource, terms, place).is_err()
            || self.has_turn(resource, &terms.scope, place)
    }

    /// A repeat with another priority goes to the back of that priority.
    pub(super) fn place_of(&self, waiter: Option<usize>, terms: &Terms) -> Place {
        let newcomers = Place::behind(terms.priority);
        (waiter.map(|number| &self.waiters[number]))
            .filter(|waiter| waiter.has_place() && waiter.place.priority == newcomers.priority)
            .map_or(newcomers, |waiter| waiter.place)
    }

    pub(super) fn take_place(&mut self, number: usize, mut place: Place) -> Value {
        self.arrivals += 1;
        place.arrival = place.arrival.min(self.arrivals);
        let waiter = &mut self.waiters[number];
        if !waiter.has_place() {
            waiter.id = None;
        }
        (waiter.place, waiter.presence) = (place, Presence::Waiting);
        status(WAITING)
    }

    /// Takes the ids from a status that has matched the model.
    pub fn note_waiter_ids(&mut self, status: &Value) {
        for shown in status["waiters"].as_array().unwrap() {
            let number = shown["metadata"]["port"].as_u64().unwrap() as usize;
            self.waiters[number].id = shown["waiter_id"].as_str().map(str::to_owned);
        }
    }

    pub fn note_departure(&mut self, number: usize) {
        self.departures.retain(|earlier| *earlier != number);
        self.departures.push(number);
    }

    pub(super) fn hang_up(&mut self, number: usize) -> Value {
        self.waiters[number].leave();
        self.note_departure(number);
        Value::Null
    }

    pub(super) fn cancel(&mut self, number: usize) -> Value {
        let waiter = &mut self.waiters[number];
        waiter.presence = match waiter.presence {
            Presence::Waiting => Presence::Dismissed,
            Presence::Away => Presence::Gone,
            _ => return status("NOT_FOUND"),
        };
        waiter.is_cancelled = true;
        json!({"status": "CANCELLED", "waiter_id": waiter.id})
    }

    pub(super) fn dismiss_below(&mut self, name: Name, number: Option<u8>) {
        for waiter in &mut self.waiters {
            let is_lower = waiter.terms.supersede.is_some() && waiter.terms.supersede < number;
            if is_lower && waiter.resource == name && waiter.presence == Presence::Waiting {
                waiter.presence = Presence::Dismissed;
            }
        }
    }

    pub(super) fn let_places_lapse(&mut self) {
        for waiter in self.waiters.iter_mut().filter(|waiter| !waiter.is_open()) {
            waiter.presence = Presence::Gone;
        }
    }
}
