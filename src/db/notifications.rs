//! Postgres notifications that a waiter's turn has come or that a resource has changed. They can be
//! lost, so nodes also poll.

use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::Deserialize;
use sqlx::Executor;
use sqlx::postgres::{PgListener, PgNotification, PgPoolOptions};
use tokio::time::timeout;
use uuid::Uuid;

use super::connect::{Purpose, Timeline, prepare};
use super::errors::{database_error, explain};
use super::pool::Backend;
use super::witness::FORMER_SERVER;
use super::{CALL_DEADLINE, Db, Priority};
use crate::domain::{Error, Result};

const CHANNEL: &str = "fencepost_wake";
const TEST_CHANNEL: &str = "fencepost_test";
/// A quiet link is tested this often.
const QUIET_TIME: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
pub struct Notification {
    pub project_id: Uuid,
    pub resource: String,
    pub waiters: Vec<Uuid>,
    pub available: bool,
    /// Whether the resource's version has changed.
    pub changed: bool,
}

pub struct Notifications {
    listener: PgListener,
    backend: Backend,
    db: Db,
    timeline: Option<Timeline>,
}

impl Db {
    pub async fn listen(&self) -> Result<Notifications> {
        let timeline = self.pool.connector.timeline();
        let options = self.pool.connector.primary_options(Purpose::Listens);
        let subscribe = async {
            let pool = PgPoolOptions::new()
                .max_connections(1)
                .max_lifetime(None)
                .idle_timeout(None);
            let mut listener = PgListener::connect_with(&pool.connect_lazy_with(options)).await?;
            listener.eager_reconnect(false);
            let backend = prepare(&mut listener).await?;
            listener.listen(TEST_CHANNEL).await?;
            listener.listen(CHANNEL).await?;
            Ok::<_, sqlx::Error>(Notifications {
                listener,
                backend,
                db: self.clone(),
                timeline,
            })
        };
        timeout(CALL_DEADLINE, subscribe)
            .await
            .map_err(|_| database_error("it gave no connection to listen on"))?
            .map_err(|error| database_error(explain(&error)))
    }
}

impl Notifications {
    /// Sends a test notification, and returns whether it arrives. A pooler in transaction mode accepts
    /// `LISTEN`, but then delivers nothing. Real notifications that arrive during the test are dropped.
    pub async fn are_delivered(&mut self) -> Result<bool> {
        let send = self.db.node_function("test_notifications");
        send.priority(Priority::Waiter).fetch::<()>().await?;
        let is_delivered = match timeout(QUIET_TIME, receive(&mut self.listener)).await {
            Ok(received) => received.map(|_| true)?,
            Err(_) => ping(&mut self.listener).await.map(|()| false)?,
        };
        (self.db.pool.connector.owns_sessions).store(is_delivered, Ordering::Relaxed);
        Ok(is_delivered)
    }

    /// After an error, notifications may have been missed, and the caller must listen again.
    pub async fn next(&mut self) -> Result<Notification> {
        let received = tokio::select! {
            received = next_wake(&mut self.listener) => received,
            () = self.db.pool.connector.superseded(self.timeline) => {
                Err(database_error(FORMER_SERVER))
            }
        };
        received.inspect_err(|_| self.db.pool.abandon(self.backend))
    }
}

async fn next_wake(listener: &mut PgListener) -> Result<Notification> {
    loop {
        let Ok(received) = timeout(QUIET_TIME, receive(listener)).await else {
            ping(listener).await?;
            continue;
        };
        let received = received?;
        if received.channel() == CHANNEL {
            return serde_json::from_str(received.payload()).map_err(Error::internal);
        }
    }
}

async fn receive(listener: &mut PgListener) -> Result<PgNotification> {
    let received = listener.try_recv().await.map_err(database_error)?;
    received.ok_or_else(|| database_error("the listener was disconnected"))
}

async fn ping(listener: &mut PgListener) -> Result<()> {
    let answer = timeout(QUIET_TIME, listener.execute("select")).await;
    let answer = answer.map_err(|_| database_error("the listener got no answer"))?;
    answer.map(drop).map_err(database_error)
}
