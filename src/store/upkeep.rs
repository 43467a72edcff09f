//! A node's own statements: heartbeats and sweeps.

use std::time::Duration;

use sqlx::PgConnection;
use tokio::time::timeout;
use uuid::Uuid;

use super::connect::Purpose;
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
    connection: Option<PgConnection>,
}

impl Control {
    /// Says that the node is alive for this much longer.
    pub async fn heartbeat(&mut self, node_id: Uuid, alive_for: Duration) -> Result<()> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.reconnect().await?,
        };
        let alive_ms = i32::try_from(alive_for.as_millis()).unwrap_or(i32::MAX);
        let statement = self
            .store
            .function("heartbeat")
            .bind(node_id)
            .bind(alive_ms);
        let outcome = timeout(HEARTBEAT_TIMEOUT, statement.fetch_on(&mut connection)).await;
        let outcome = outcome.unwrap_or_else(|_| Err(database_error("no answer to a heartbeat")));
        match outcome {
            Ok(()) => self.connection = Some(connection),
            Err(_) => self.store.pool.drop_idle(),
        }
        outcome
    }

    /// The database may now be a restored one, which has never seen this build.
    async fn reconnect(&self) -> Result<PgConnection> {
        let mut connection = self.store.pool.connector.connect(Purpose::Calls).await?;
        let check = super::install::is_missing(&mut connection, &self.store.schema);
        if timeout(HEARTBEAT_TIMEOUT, check)
            .await
            .map_err(database_error)?
            .map_err(database_error)?
        {
            self.store.install().await?;
        }
        Ok(connection)
    }
}

impl Store {
    pub fn control(&self) -> Control {
        Control {
            store: self.clone(),
            connection: None,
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
