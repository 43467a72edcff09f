//! What a node does with a call, whichever front end it came through: who may make it, how often,
//! and how it waits. The database decides the rest.

mod call;
mod execute;
mod heartbeat;
mod keyring;
mod listening;
mod maintenance;
mod open_calls;
mod places;
mod rates;
mod rooms;
mod waiting;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use quick_cache::sync::Cache;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

pub use call::Checked;
pub use execute::Reply;
pub use keyring::new_key;
pub use maintenance::SweepSettings;
pub use open_calls::max_connections;

use crate::db::{Db, Topology};
use crate::domain::Result;

const STOP_TIMEOUT: Duration = Duration::from_secs(3);
const SPENDING_INTERVAL: Duration = Duration::from_secs(5);
const MAX_PROJECTS_OUT_OF_UNITS: usize = 10_000;

#[derive(Clone)]
pub struct Engine(Arc<Node>);

/// The state of one node. Losing it loses no lease.
pub struct Node {
    id: Uuid,
    db: Db,
    keyring: keyring::Keyring,
    rates: rates::Rates,
    /// The projects whose latest charged call found too few units.
    out_of_units: Cache<Uuid, ()>,
    open_calls: open_calls::OpenCalls,
    places: places::Places,
    rooms: rooms::Rooms,
    health: watch::Sender<heartbeat::Health>,
    stopping: CancellationToken,
    background: TaskTracker,
}

impl Deref for Engine {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl Engine {
    /// Until [`Self::start`] is called, the engine can serve only calls that do not wait.
    pub fn new(db: Db) -> Self {
        Self(Arc::new(Node {
            id: db.process_id(),
            keyring: keyring::Keyring::default(),
            rates: rates::Rates::default(),
            out_of_units: Cache::new(MAX_PROJECTS_OUT_OF_UNITS),
            open_calls: open_calls::OpenCalls::new(max_connections()),
            places: places::Places::default(),
            rooms: rooms::Rooms::polling(db.clone()),
            db,
            health: watch::Sender::default(),
            stopping: CancellationToken::new(),
            background: TaskTracker::new(),
        }))
    }

    /// Joins the cluster and starts the node's background work.
    pub async fn start(&self, sweep_settings: SweepSettings, topology: Topology) -> Result<()> {
        let heartbeat = self.start_heartbeat(topology);
        self.db.while_starting(heartbeat).await?;
        self.spawn_until_stop(self.clone().listen());
        self.spawn_until_stop(self.clone().keep_places());
        self.spawn_until_stop(self.clone().sweep(sweep_settings));
        self.spawn_until_stop(self.clone().collect_lease_ends(sweep_settings.interval));
        self.spawn_until_stop(self.clone().watch_backends(sweep_settings.interval));
        self.spawn_until_stop(self.clone().keep_writing_spending(sweep_settings.interval));
        Ok(())
    }

    async fn keep_writing_spending(self, sweep_interval: Duration) {
        loop {
            sleep(SPENDING_INTERVAL.min(sweep_interval)).await;
            if let Err(error) = self.db.write_spending(None).await {
                tracing::warn!("cannot write who spent the units: {error}");
            }
        }
    }

    /// Writes this node's usage counts for the project, so that the next read includes them. If that
    /// fails, the read lacks the last few seconds.
    pub async fn flush_spending(&self, project_id: Uuid) {
        let _ = timeout(
            Duration::from_secs(1),
            self.db.write_spending(Some(project_id)),
        )
        .await;
    }

    pub fn spawn_until_stop(&self, work: impl Future<Output = ()> + Send + 'static) {
        (self.background).spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    /// Answers the waiting calls and ends the background work. Other calls are still served.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.background.close();
        let _ = timeout(STOP_TIMEOUT, self.background.wait()).await;
    }

    /// Leaves the cluster. Call this after the last call is answered. If it fails, the other nodes
    /// treat this node as crashed.
    pub async fn check_out(&self) {
        let leave = futures_util::future::join(self.db.write_spending(None), self.db.check_out());
        let _ = timeout(STOP_TIMEOUT, leave).await;
    }
}
