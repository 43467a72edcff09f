//! Reads a resource's status once for all of a room's observers, which are the calls that wait for a
//! change. The room reads it after a notification, at the next expiry, and on the slow poll.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, Notify, broadcast};
use tokio::task::yield_now;
use tokio::time::{Instant, sleep_until};

use super::{Poll, Polling, RECHECK, RoomKey, Rooms, Seat};
use crate::domain::Result;
use crate::domain::answer::{Answer, Encoded};
use crate::domain::wire::{ResourceStatus, Role, Status};
use crate::ops::encode;

/// A busy resource is read no more often than this.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LARGE_BYTES: usize = 16 * 1024;

#[derive(serde::Deserialize)]
pub struct StatusPeek {
    /// The status as an admin key sees it. `None` if the version has not changed.
    status: Option<ResourceStatus>,
    expiry_in_ms: Option<u64>,
}

/// Asks the database whether a project's resource is still at a version.
pub type PeekStatus =
    dyn Fn(RoomKey, String) -> BoxFuture<'static, Result<StatusPeek>> + Send + Sync;

pub struct Snapshot {
    /// When the read began. The snapshot shows every change that was made before then.
    pub asked_at: Instant,
    pub status: Status,
    version: String,
    for_admins: Encoded,
    for_others: Encoded,
    turn: Mutex<()>,
}

pub type Snapshots = broadcast::Receiver<Arc<Snapshot>>;

/// The part of a room that only observers need.
pub struct Feed {
    /// A broadcast channel, which frees a snapshot once every observer has received it.
    latest: broadcast::Sender<Arc<Snapshot>>,
    pub changed: Arc<Notify>,
    is_polled: bool,
}

impl Default for Feed {
    fn default() -> Self {
        Self {
            latest: broadcast::Sender::new(1),
            changed: Arc::default(),
            is_polled: false,
        }
    }
}

impl Snapshot {
    fn new(mut status: ResourceStatus, asked_at: Instant) -> Self {
        let json = |status: &ResourceStatus| encode(status).expect("it was read from JSON");
        let for_admins = json(&status);
        (status.holders.iter_mut()).for_each(|holder| holder.lease_id = None);
        (status.blocked.iter_mut()).for_each(|slot| slot.lease_id = None);
        (status.frozen.iter_mut()).for_each(|freeze| freeze.by.id = None);
        Self {
            asked_at,
            status: status.status,
            for_admins,
            for_others: json(&status),
            version: status.version.unwrap_or_default(),
            turn: Mutex::default(),
        }
    }

    /// Hands out a large reply to one call at a time, and yields in between. MCP and TLS copy the reply
    /// for each caller, and a renewal should not wait for all that copying.
    pub async fn answer_for(&self, role: Role) -> Answer {
        let reply = match role {
            Role::Admin => &self.for_admins,
            _ => &self.for_others,
        };
        if reply.json.len() > LARGE_BYTES {
            let _turn = self.turn.lock().await;
            yield_now().await;
        }
        Answer {
            shared: Some(reply.clone()),
            ..Answer::default()
        }
    }
}

impl Seat {
    /// Call this before the first attempt, so that no change is missed.
    pub fn subscribe(&self) -> Snapshots {
        self.with_room(|room| room.feed.get_or_insert_default().latest.subscribe())
    }

    /// Waits for the next snapshot whose version differs from `version`.
    pub async fn next_snapshot(&self, snapshots: &mut Snapshots, version: &str) -> Arc<Snapshot> {
        self.with_room(|room| {
            let feed = room.feed.get_or_insert_default();
            if !std::mem::replace(&mut feed.is_polled, true) {
                let (latest, changed) = (feed.latest.clone(), feed.changed.clone());
                let poll = (self.rooms.clone()).poll_status(
                    self.key.clone(),
                    version.to_owned(),
                    latest,
                    changed,
                );
                tokio::spawn(room.closed.clone().run_until_cancelled_owned(poll));
            }
        });
        loop {
            // An error only means that a snapshot was skipped. The channel cannot close, since the room
            // outlives its seats.
            if let Ok(snapshot) = snapshots.recv().await
                && snapshot.version != version
            {
                return snapshot;
            }
        }
    }
}

impl Rooms {
    async fn poll_status(
        self,
        key: RoomKey,
        mut version: String,
        latest: broadcast::Sender<Arc<Snapshot>>,
        changed: Arc<Notify>,
    ) {
        let polling = Polling::start(&self, key.0, Poll::Status);
        loop {
            let (asked_at, mut delay) = (Instant::now(), RECHECK);
            if let Ok(peek) = (self.peek_status)(key.clone(), version.clone()).await {
                let expiry = peek
                    .expiry_in_ms
                    .map_or(Duration::MAX, Duration::from_millis);
                delay = expiry.min(polling.slow_poll());
                if let Some(status) = peek.status {
                    let snapshot = Snapshot::new(status, asked_at);
                    version.clone_from(&snapshot.version);
                    let _ = latest.send(Arc::new(snapshot));
                }
            }
            tokio::select! {
                () = sleep_until(Instant::now() + delay) => {}
                () = changed.notified() => {}
            }
            sleep_until(asked_at + SHORTEST_PAUSE).await;
        }
    }
}
