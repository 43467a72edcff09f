//! A node's own statements: heartbeats and sweeps.

use std::time::Duration;

use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::connect::{Purpose, Session};
use super::install::{Installed, installed};
use super::pool::explain;
use super::{Store, database_error};
use crate::domain::Result;
use crate::domain::operator::Retention;

const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct Sweep(&'static str);

impl Sweep {
    /// Receipts go before history, since a receipt's replay needs its lease.
    pub const ALL: [Self; 5] = [
        Self("expiries"),
        Self("receipts"),
        Self("history"),
        Self("queues"),
        Self("projects"),
    ];

    pub fn name(self) -> &'static str {
        self.0
    }
}

/// A connection outside the pool, so that overload cannot make a node look dead.
pub struct Control {
    store: Store,
    session: Option<Session>,
    _lookout: AbortOnDropHandle<()>,
}

impl Control {
    /// Says that the node is alive for this much longer.
    pub async fn heartbeat(&mut self, node_id: Uuid, alive_for: Duration) -> Result<()> {
        let timeline = self.store.pool.connector.timeline();
        let mut session = match self.session.take() {
            Some(session) if Some(session.timeline) == timeline => session,
            _ => self.reconnect().await?,
        };
        let alive_ms = i32::try_from(alive_for.as_millis()).unwrap_or(i32::MAX);
        let statement = self
            .store
            .function("heartbeat")
            .bind(node_id)
            .bind(alive_ms);
        let outcome = timeout(
            HEARTBEAT_TIMEOUT,
            statement.fetch_on(&mut session.connection),
        )
        .await;
        let outcome = outcome.unwrap_or_else(|_| Err(database_error("no answer to a heartbeat")));
        match outcome {
            Ok(()) => self.session = Some(session),
            Err(_) => self.store.pool.drop_idle(),
        }
        outcome
    }

    /// The database may now be a restored one, which has never seen this build.
    async fn reconnect(&self) -> Result<Session> {
        let mut session = self.store.pool.connector.session(Purpose::Calls).await?;
        let check = installed(&mut session.connection, &self.store.schema);
        let found = timeout(HEARTBEAT_TIMEOUT, check)
            .await
            .map_err(database_error)?;
        match found.map_err(|error| database_error(explain(&error)))? {
            Installed::ThisBuild => {}
            Installed::AnotherBuild => self.store.install().await?,
            // New tables would be in a restore's way, and would refuse every key as unknown.
            Installed::Nothing => {
                return Err(database_error(
                    "it has lost its tables; restore it, or restart the node to begin afresh",
                ));
            }
        }
        Ok(session)
    }
}

impl Store {
    pub fn control(&self) -> Control {
        let pool = self.pool.clone();
        let lookout = tokio::spawn(async move { pool.connector.keep_lookout().await });
        Control {
            store: self.clone(),
            session: None,
            _lookout: AbortOnDropHandle::new(lookout),
        }
    }

    /// Runs one batch, and returns how much it did.
    pub async fn sweep(&self, sweep: Sweep, retention: Retention) -> Result<u64> {
        let seconds = |period: Duration| i32::try_from(period.as_secs()).unwrap_or(i32::MAX);
        self.function("sweep")
            .bind(sweep.name())
            .bind(seconds(retention.history))
            .bind(seconds(retention.receipts))
            .fetch()
            .await
    }
}
