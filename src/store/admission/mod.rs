//! Decides which calls get a connection next, and which are turned away.
//!
//! A call passes a gate for its resource, one for its project and one for the node. Each is
//! narrower than the next, so neither a stalled resource nor a flooded project can take every
//! connection. Holders have gates of their own, so they never queue behind acquires.

mod gate;

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;
use uuid::Uuid;

use gate::{Gate, Turn};

use crate::domain::names::ResourceTag;
use crate::domain::{Error, Result};

/// One call has the row's lock and the next is ready for it. More would only hold connections.
const RESOURCE_WIDTH: usize = 2;
const MAX_CALLS_PER_RESOURCE: usize = 2_048;
const MAX_CALLS_PER_PROJECT: usize = 4_096;
const MAX_CALLS_PER_NODE: usize = 8_192;
/// A statement is not sent with less time than this left, since giving up on it costs a connection.
const TIME_TO_EXECUTE: Duration = Duration::from_millis(700);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Priority {
    /// Renew, checkpoint and release, and the look-up of a key, which they may be waiting for.
    Holder,
    Ordinary,
}

/// Where a statement queues, and until when.
#[derive(Clone, Copy)]
pub struct Lane {
    pub project_id: Uuid,
    /// The resource whose row it locks, if any.
    pub resource: Option<ResourceTag>,
    pub priority: Priority,
    pub deadline: Instant,
}

pub struct Admission {
    resources: Gates<(Uuid, Priority, ResourceTag)>,
    projects: Gates<(Uuid, Priority)>,
    priorities: Gates<Priority>,
    connections: Arc<Gate>,
}

/// The right to use one connection.
pub struct Pass {
    _turns: Vec<Turn>,
    _places: Vec<Place>,
}

impl Admission {
    pub fn new(connections: usize) -> Self {
        Self {
            resources: Gates::new(RESOURCE_WIDTH, MAX_CALLS_PER_RESOURCE),
            projects: Gates::new((connections * 2).div_ceil(5), MAX_CALLS_PER_PROJECT),
            priorities: Gates::new((connections * 7).div_ceil(10), MAX_CALLS_PER_NODE),
            connections: Gate::new(connections),
        }
    }

    pub async fn admit(&self, lane: Lane) -> Result<Pass> {
        let Lane {
            project_id,
            priority,
            ..
        } = lane;
        let mut places = Vec::with_capacity(3);
        if let Some(tag) = lane.resource {
            places.push(self.resources.join((project_id, priority, tag))?);
        }
        places.push(self.projects.join((project_id, priority))?);
        places.push(self.priorities.join(priority)?);

        let give_up_at = lane.deadline - TIME_TO_EXECUTE;
        let mut turns = Vec::with_capacity(4);
        for gate in places
            .iter()
            .map(|place| &place.gate)
            .chain([&self.connections])
        {
            if priority == Priority::Ordinary && gate.is_swamped() {
                return Err(Error::overloaded("calls come faster than they are served"));
            }
            turns.push(gate.pass(give_up_at).await?);
        }
        Ok(Pass {
            _turns: turns,
            _places: places,
        })
    }
}

/// A gate for each key that has calls at it.
struct Gates<Key> {
    width: usize,
    max_calls: usize,
    open: Arc<Mutex<HashMap<Key, OpenGate>>>,
}

struct OpenGate {
    gate: Arc<Gate>,
    calls: usize,
}

/// Counts one call at a gate until it is dropped.
struct Place {
    gate: Arc<Gate>,
    leave: Box<dyn Fn() + Send + Sync>,
}

impl<Key: Copy + Eq + Hash + Send + Sync + 'static> Gates<Key> {
    fn new(width: usize, max_calls: usize) -> Self {
        Self {
            width,
            max_calls,
            open: Arc::default(),
        }
    }

    fn join(&self, key: Key) -> Result<Place> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let OpenGate { gate, calls } = open.entry(key).or_insert_with(|| OpenGate {
            gate: Gate::new(self.width),
            calls: 0,
        });
        if *calls >= self.max_calls {
            return Err(Error::overloaded("too many calls are queued"));
        }
        *calls += 1;
        let open = self.open.clone();
        let leave = move || {
            let mut open = open.lock().unwrap_or_else(PoisonError::into_inner);
            match open.get_mut(&key) {
                Some(gate) if gate.calls > 1 => gate.calls -= 1,
                _ => drop(open.remove(&key)),
            }
        };
        Ok(Place {
            gate: gate.clone(),
            leave: Box::new(leave),
        })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        (self.leave)();
    }
}
