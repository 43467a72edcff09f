//! The database: its connections, its set-up, and the calls of its functions.
//!
//! A node sends only whole statements. A node that froze between `BEGIN` and `COMMIT` would keep a
//! resource locked for everyone.

mod backup;
mod call;
mod connect;
mod control;
mod database_url;
mod errors;
mod functions;
mod install;
mod migrate;
mod migration;
mod notifications;
mod pool;
mod reply;
mod spending;
mod statement;
mod survey;
mod tunnel;
mod witness;

use std::sync::Arc;

use uuid::Uuid;

pub use backup::{BackupError, BackupReader, BackupSummary, RestoreOptions, back_up, restore};
pub use call::{Call, wait_ms};
pub use control::{Control, Heartbeat};
pub use database_url::DatabaseUrl;
pub use install::{OUTDATED, migrate};
pub use migrate::{Migrated, Migrator};
pub use migration::{Migration, migrations};
pub use notifications::{Notification, Notifications};
pub use pool::{CALL_DEADLINE, Deadline, Lane, Priority, Target, Tenant};
pub use reply::Decision;
pub use statement::{Statement, seconds};
pub use survey::{Survey, survey};
pub use witness::{Findings, Topology};

use crate::domain::Result;

#[derive(Clone)]
pub struct Db {
    pool: Arc<pool::Pool<connect::Connector>>,
}

impl Db {
    /// Connects, migrates and installs this build's functions. Nodes may do so at the same moment.
    pub async fn open(
        url: DatabaseUrl,
        max_connections: usize,
        migrator: Migrator,
    ) -> Result<Self> {
        let pool = pool::Pool::new(connect::Connector::new(url)?, max_connections);
        let db = Self { pool };
        db.while_starting(db.install(migrator)).await?;
        Ok(db)
    }

    /// A random id for this process. Each connection's `application_name` ends in it.
    pub fn process_id(&self) -> Uuid {
        self.pool.connector.process_id
    }

    /// Until the work is done, new connections have the URL's `connect_timeout`.
    pub async fn while_starting<T>(&self, work: impl Future<Output = T>) -> T {
        self.pool.connector.while_starting(work).await
    }

    /// Runs an operation.
    pub async fn call(&self, lane: Lane, deadline: Deadline, call: Call) -> Result<Decision> {
        let statement = pool::Statement::Call(call);
        let executed = self.pool.execute(lane, deadline, statement).await?;
        executed.row.into_decision(executed.sent_at)
    }

    /// Runs a waiter's attempt right after a release, if this node sends one before `until` resolves.
    /// Returns `None` if the attempt did not run.
    pub async fn follow(
        &self,
        lane: &Lane,
        place: i64,
        call: Call,
        until: impl Future<Output = ()>,
    ) -> Option<Result<Decision>> {
        let outcome = self.pool.follow(lane, place, call, until).await?;
        Some(outcome.and_then(|executed| executed.row.into_decision(executed.sent_at)))
    }
}
