//! Reads a resource's status for all of a room's calls that wait for it to change: on a
//! notification, at the next expiry, and on the slow poll.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};

use super::{RECHECK, RoomKey, Rooms, Seat};
use crate::domain::Result;
use crate::domain::answer::Answer;
use crate::domain::wire::{ResourceStatus, Role};

/// A busy resource is read no more often than this.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

#[derive(serde::Deserialize)]
pub struct StatusPeek {
    /// As an admin key sees it. `None` if the version is the one that was named.
    status: Option<ResourceStatus>,
    expiry_in_ms: Option<u64>,
}

/// Asks the database whether a project's resource is still at a version.
pub type PeekStatus =
    dyn Fn(RoomKey, String) -> BoxFuture<'static, Result<StatusPeek>> + Send + Sync;

pub struct Snapshot {
    /// It shows every change that had been made by then.
    pub asked_at: Instant,
    version: String,
    for_admins: String,
    for_others: String,
}

pub type Snapshots = watch::Receiver<Option<Arc<Snapshot>>>;

/// The part of a room that only calls that wait for a change need.
#[derive(Default)]
pub struct Feed {
    latest: watch::Sender<Option<Arc<Snapshot>>>,
    pub changed: Arc<Notify>,
    is_polled: bool,
}

impl Snapshot {
    fn new(mut status: ResourceStatus, asked_at: Instant) -> Self {
        let json =
            |status: &ResourceStatus| serde_json::to_string(status).expect("it was read from JSON");
        let for_admins = json(&status);
        (status.holders.iter_mut()).for_each(|holder| holder.lease_id = None);
        (status.blocked.iter_mut()).for_each(|slot| slot.lease_id = None);
        Self {
            asked_at,
            for_admins,
            for_others: json(&status),
            version: status.version.unwrap_or_default(),
        }
    }

    pub fn answer_for(&self, role: Role) -> Answer {
        let json = match role {
            Role::Admin => &self.for_admins,
            _ => &self.for_others,
        };
        Answer {
            json: Some(json.clone()),
            ..Answer::default()
        }
    }
}

impl Seat {
    /// Call it before the first attempt, so that no change is missed.
    pub fn subscribe(&self) -> Snapshots {
        self.with_room(|room| room.feed.get_or_insert_default().latest.subscribe())
    }

    /// The next one whose version is another than this.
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
            snapshots
                .changed()
                .await
                .expect("a room outlives its seats");
            if let Some(snapshot) = &*snapshots.borrow_and_update()
                && snapshot.version != version
            {
                return snapshot.clone();
            }
        }
    }
}

impl Rooms {
    async fn poll_status(
        self,
        key: RoomKey,
        mut version: String,
        latest: watch::Sender<Option<Arc<Snapshot>>>,
        changed: Arc<Notify>,
    ) {
        loop {
            let (asked_at, mut delay) = (Instant::now(), RECHECK);
            if let Ok(peek) = (self.peek_status)(key.clone(), version.clone()).await {
                let expiry = peek
                    .expiry_in_ms
                    .map_or(Duration::MAX, Duration::from_millis);
                delay = expiry.min(self.state().slow_poll());
                if let Some(status) = peek.status {
                    let snapshot = Snapshot::new(status, asked_at);
                    version.clone_from(&snapshot.version);
                    latest.send_replace(Some(Arc::new(snapshot)));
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
