//! Hints from other nodes that a waiter's turn has come. They can be lost, so nodes also poll.

use std::time::Duration;

use serde::Deserialize;
use sqlx::Executor;
use sqlx::postgres::{PgListener, PgPoolOptions};
use tokio::time::timeout;
use uuid::Uuid;

use super::connect::{Purpose, Timeline};
use super::{CALL_DEADLINE, Store, database_error};
use crate::domain::{Error, Result};

const CHANNEL: &str = "fencepost_wake";
/// There is no TCP keepalive, so a quiet link is tested this often.
const QUIET_TIME: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
pub struct Notification {
    pub project_id: Uuid,
    pub resource: String,
    pub waiters: Vec<Uuid>,
    pub available: bool,
}

pub struct Notifications {
    listener: PgListener,
    store: Store,
    timeline: Option<Timeline>,
}

impl Store {
    pub async fn listen(&self) -> Result<Notifications> {
        let timeline = self.pool.connector.timeline();
        let options = self.pool.connector.primary_options(Purpose::Upkeep);
        let subscribe = async {
            let pool = PgPoolOptions::new()
                .max_connections(1)
                .max_lifetime(None)
                .idle_timeout(None);
            let mut listener = PgListener::connect_with(&pool.connect_lazy_with(options)).await?;
            listener.eager_reconnect(false);
            listener.listen(CHANNEL).await?;
            Ok::<_, sqlx::Error>(Notifications {
                listener,
                store: self.clone(),
                timeline,
            })
        };
        timeout(CALL_DEADLINE, subscribe)
            .await
            .map_err(database_error)?
            .map_err(database_error)
    }
}

impl Notifications {
    /// An error means that some may have been missed: listen anew.
    pub async fn next(&mut self) -> Result<Notification> {
        tokio::select! {
            received = receive(&mut self.listener) => received,
            () = self.store.pool.connector.superseded(self.timeline) => {
                Err(database_error("another server became the primary"))
            }
        }
    }
}

async fn receive(listener: &mut PgListener) -> Result<Notification> {
    loop {
        if let Ok(received) = timeout(QUIET_TIME, listener.try_recv()).await {
            let received = received.map_err(database_error)?;
            let received =
                received.ok_or_else(|| database_error("the listener was disconnected"))?;
            return serde_json::from_str(received.payload()).map_err(Error::internal);
        }
        let ping = timeout(QUIET_TIME, listener.execute("select")).await;
        ping.map_err(database_error)?.map_err(database_error)?;
    }
}
