//! A node's connection outside the pool, so that overload cannot make the node look dead. It carries
//! the heartbeat, and looks after the backends that the node has abandoned.

use std::time::Duration;

use serde::Deserialize;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::connect::{Purpose, Session};
use super::errors::{database_error, statement_error};
use super::functions::SCHEMA;
use super::install::{Installed, installed};
use super::pool::{Backend, Driver};
use super::{Db, Migrator};
use crate::domain::Result;

const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Control {
    db: Db,
    session: Option<Session>,
    _watcher: AbortOnDropHandle<()>,
}

/// An abandoned backend that still runs.
#[derive(Deserialize)]
struct Survivor {
    #[serde(flatten)]
    backend: Backend,
    waits_for_standby: bool,
}

impl Db {
    pub fn control(&self) -> Control {
        let pool = self.pool.clone();
        let watcher = tokio::spawn(async move { pool.connector.watch_for_promotions().await });
        Control {
            db: self.clone(),
            session: None,
            _watcher: AbortOnDropHandle::new(watcher),
        }
    }

    /// Whether the server has run out of connections before.
    pub fn connections_are_scarce(&self) -> bool {
        self.pool.is_scarce()
    }
}

impl Control {
    /// Resolves when a heartbeat should come early, as the pool waits for a backend to end.
    pub async fn needed(&self) {
        self.db.pool.abandonment.notified().await;
    }

    /// Says that the node is alive for this much longer. Returns how many of its commits are stuck,
    /// waiting for a synchronous standby.
    pub async fn heartbeat(&mut self, node_id: Uuid, alive_for: Duration) -> Result<usize> {
        let pool = &self.db.pool;
        pool.close_idle();
        let kept = self.session.take();
        let mut session = match kept.filter(|session| pool.connector.is_current(session)) {
            Some(session) => session,
            None => {
                (self.reconnect().await).inspect_err(|error| pool.fail_if_unconnected(error))?
            }
        };
        let beat = async {
            let alive_ms = i32::try_from(alive_for.as_millis()).unwrap_or(i32::MAX);
            let statement = self.db.function("heartbeat").bind(node_id).bind(alive_ms);
            statement.fetch_on::<()>(&mut session.connection).await?;
            self.end_abandoned_backends(&mut session).await
        };
        let outcome = timeout(HEARTBEAT_TIMEOUT, beat).await.unwrap_or_else(|_| {
            pool.abandon_idle();
            Err(database_error("no answer to a heartbeat"))
        });
        if outcome.is_ok() {
            self.session = Some(session);
        } else {
            pool.distrust_idle();
            pool.abandon(session.backend);
        }
        outcome
    }

    async fn end_abandoned_backends(&self, session: &mut Session) -> Result<usize> {
        let pool = &self.db.pool;
        let abandoned = pool.abandoned();
        if abandoned.is_empty() {
            return Ok(0);
        }
        let (pids, starts): (Vec<i32>, Vec<i64>) = (abandoned.iter())
            .map(|backend| (backend.pid, backend.started_at))
            .unzip();
        let statement = self.db.function("end_backends").bind(pids).bind(starts);
        let survivors: Vec<Survivor> = statement.fetch_on(&mut session.connection).await?;
        pool.confirm_ended(|backend| {
            abandoned.contains(backend) && survivors.iter().all(|other| other.backend != *backend)
        });
        let stuck = survivors.iter().filter(|it| it.waits_for_standby).count();
        if stuck < survivors.len() {
            // The others were told to end, and will have done so in a moment.
            pool.abandonment.notify_one();
        }
        Ok(stuck)
    }

    /// This build's functions may be missing: the database may be a restored one, or a breaking
    /// migration may have dropped them.
    async fn reconnect(&self) -> Result<Session> {
        let mut session = self.new_session().await?;
        let check = installed(&mut session.connection, &SCHEMA);
        let found = timeout(HEARTBEAT_TIMEOUT, check)
            .await
            .map_err(database_error)?;
        match found.map_err(|error| statement_error(&error))? {
            Installed::ThisBuild => Ok(session),
            Installed::AnotherBuild => {
                // Installing takes a connection of its own.
                self.db.pool.connector.close(session).await;
                self.db.install(Migrator::Node).await?;
                self.new_session().await
            }
            // New tables would be in a restore's way, and would refuse every key as unknown.
            Installed::Nothing => Err(database_error(
                "it has lost its tables; restore it, or restart the node to begin afresh",
            )),
        }
    }

    /// If the server is full or the password has changed, one of the pool's will do.
    async fn new_session(&self) -> Result<Session> {
        let pool = &self.db.pool;
        let error = match pool.connector.session(Purpose::Calls).await {
            Ok(session) => return Ok(session),
            Err(error) => error,
        };
        if let Some(mut session) = pool.surrender_idle() {
            let ping = timeout(HEARTBEAT_TIMEOUT, pool.connector.ping(&mut session)).await;
            if ping == Ok(true) && pool.connector.is_current(&session) {
                return Ok(session);
            }
            pool.abandon(session.backend);
        }
        Err(error)
    }
}
