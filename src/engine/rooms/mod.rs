//! Where a node's waiting calls sleep, without a database connection. Each resource has a room, and
//! each waiting call a seat in it.
//!
//! A room decides nothing. It wakes the calls that should try again: after a notification, at the next
//! expiry, or on a slow poll. One poll serves the whole room.

mod snapshots;
#[cfg(test)]
pub mod tests;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use snapshots::{Feed, PeekStatus};

use crate::db::{Db, Notification, Priority};
use crate::domain::Result;
use crate::domain::counts::Counts;

/// The time between polls while a free slot waits for another waiter to take it. It is shorter than any
/// TTL, so the room learns of the next lease before that lease can expire.
const RECHECK: Duration = Duration::from_millis(500);
const SLOW_POLL: Duration = Duration::from_secs(1);
/// Stretches the slow poll, so that a project's rooms together send at most 200 polls a second of each kind.
const SLOW_POLL_PER_ROOM: Duration = Duration::from_millis(5);

type RoomKey = (Uuid, String);

/// The answer of the SQL function `peek_queue`.
#[derive(serde::Deserialize)]
pub struct Peek {
    /// The seats whose next attempt would be granted or refused, and not told to wait.
    waiters: Vec<Uuid>,
    available: bool,
    /// The time until a slot frees by itself. `None` if a slot is free now, for the first in the queue.
    room_in_ms: Option<u64>,
}

/// Asks the database about a project's resource.
type PeekQueue = dyn Fn(RoomKey) -> BoxFuture<'static, Result<Peek>> + Send + Sync;

#[derive(Clone)]
pub struct Rooms {
    peek_queue: Arc<PeekQueue>,
    peek_status: Arc<PeekStatus>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    rooms: HashMap<RoomKey, Room>,
    /// How many rooms poll, by project and kind.
    polls: Counts<(Uuid, Poll)>,
    /// When a seat was last given up.
    used_at: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Poll {
    Queue,
    Status,
}

/// Counts a room's poll until it is dropped.
struct Polling(Rooms, (Uuid, Poll));

#[derive(Default)]
struct Room {
    seats: HashMap<Uuid, Arc<Notify>>,
    /// Whether a task polls for this room. It starts only when a call sleeps, so an immediate grant costs no poll.
    polled: bool,
    changed: Arc<Notify>,
    feed: Option<Box<Feed>>,
    closed: CancellationToken,
}

/// One waiting call. Take the seat before the first attempt, so that no wake-up is missed.
pub struct Seat {
    pub seat_id: Uuid,
    rooms: Rooms,
    key: RoomKey,
    signal: Arc<Notify>,
}

impl Rooms {
    pub fn polling(db: Db) -> Self {
        let status_db = db.clone();
        Self {
            peek_queue: Arc::new(move |(project_id, resource)| {
                let db = db.clone();
                Box::pin(async move {
                    let peek = db.project_function("peek_queue", project_id).bind(resource);
                    peek.priority(Priority::Waiter).fetch().await
                })
            }),
            peek_status: Arc::new(move |(project_id, resource), version| {
                let db = status_db.clone();
                Box::pin(async move {
                    let peek = db
                        .project_function("peek_status", project_id)
                        .bind(resource);
                    peek.bind(version).priority(Priority::Waiter).fetch().await
                })
            }),
            state: Arc::default(),
        }
    }

    /// Whether a call is waiting now, or was within this time.
    pub fn used_within(&self, time: Duration) -> bool {
        let state = self.state();
        !state.rooms.is_empty() || state.used_at.is_some_and(|at| at.elapsed() < time)
    }

    pub fn take_seat(&self, project_id: Uuid, resource: &str) -> Seat {
        let mut state = self.state();
        metrics::gauge!("fencepost_waiting_calls").increment(1);
        let key = (project_id, resource.to_owned());
        let (seat_id, signal) = (Uuid::new_v4(), Arc::<Notify>::default());
        state
            .rooms
            .entry(key.clone())
            .or_default()
            .seats
            .insert(seat_id, signal.clone());
        Seat {
            seat_id,
            rooms: self.clone(),
            key,
            signal,
        }
    }

    pub fn deliver(&self, notification: Notification) {
        let key = (notification.project_id, notification.resource);
        let state = self.state();
        match state.rooms.get(&key) {
            Some(room) if notification.changed => room.recheck_status(),
            Some(room) => {
                room.wake(&notification.waiters, notification.available);
                room.changed.notify_one();
            }
            None => {}
        }
    }

    /// Has every room poll soon, for when notifications may have been missed.
    pub fn recheck_all(&self) {
        for room in self.state().rooms.values() {
            room.changed.notify_one();
            room.recheck_status();
        }
    }

    /// Wakes every waiter after a change of server. The new server may lack their tickets, and each
    /// waiter's next attempt writes its ticket again.
    pub fn wake_all(&self) {
        for room in self.state().rooms.values() {
            room.wake(&[], true);
        }
    }

    async fn poll(self, key: RoomKey, changed: Arc<Notify>) {
        let polling = Polling::start(&self, key.0, Poll::Queue);
        loop {
            let mut delay = RECHECK;
            if let Ok(peek) = (self.peek_queue)(key.clone()).await {
                if let Some(room) = self.state().rooms.get(&key) {
                    room.wake(&peek.waiters, peek.available);
                }
                if let Some(ms) = peek.room_in_ms {
                    delay = Duration::from_millis(ms).min(polling.slow_poll());
                }
            }
            let next_poll = Instant::now() + delay;
            tokio::select! {
                () = sleep_until(next_poll) => {}
                () = changed.notified() => sleep_until(next_poll.min(Instant::now() + RECHECK)).await,
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Polling {
    fn start(rooms: &Rooms, project_id: Uuid, kind: Poll) -> Self {
        rooms.state().polls.raise((project_id, kind), 1);
        Self(rooms.clone(), (project_id, kind))
    }

    fn slow_poll(&self) -> Duration {
        SLOW_POLL.max(SLOW_POLL_PER_ROOM * self.0.state().polls.get(self.1) as u32)
    }
}

impl Drop for Polling {
    fn drop(&mut self) {
        self.0.state().polls.lower(self.1, 1);
    }
}

impl Room {
    fn recheck_status(&self) {
        if let Some(feed) = &self.feed {
            feed.changed.notify_one();
        }
    }

    /// Wakes the named waiters. If the resource is available even to a newcomer, it wakes every seat.
    fn wake(&self, waiters: &[Uuid], available: bool) {
        if available {
            self.seats.values().for_each(|signal| signal.notify_one());
        } else {
            waiters
                .iter()
                .filter_map(|id| self.seats.get(id))
                .for_each(|signal| signal.notify_one());
        }
    }
}

impl Seat {
    /// Sleeps until another attempt is worth making.
    pub async fn woken(&self) {
        self.with_room(|room| {
            if !std::mem::replace(&mut room.polled, true) {
                let poll = (self.rooms.clone()).poll(self.key.clone(), room.changed.clone());
                tokio::spawn(room.closed.clone().run_until_cancelled_owned(poll));
            }
        });
        self.signal.notified().await;
    }

    fn with_room<T>(&self, action: impl FnOnce(&mut Room) -> T) -> T {
        let mut state = self.rooms.state();
        action(
            state
                .rooms
                .get_mut(&self.key)
                .expect("a room outlives its seats"),
        )
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut state = self.rooms.state();
        state.used_at = Some(Instant::now());
        metrics::gauge!("fencepost_waiting_calls").decrement(1);
        if let Some(room) = state.rooms.get_mut(&self.key) {
            room.seats.remove(&self.seat_id);
            if room.seats.is_empty() {
                room.closed.cancel();
                state.rooms.remove(&self.key);
            }
        }
    }
}
