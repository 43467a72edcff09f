//! A node's connection outside the pool, so that overload cannot make the node look dead. It carries
//! the heartbeat, and ends the backends that the node has abandoned.

use std::time::Duration;

use serde::Deserialize;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::connect::{CHECK_IN_TIMEOUT, Purpose, Session};
use super::errors::{database_error, statement_error};
use super::functions::SCHEMA;
use super::install::{Installed, installed};
use super::pool::{Backend, Driver};
use super::witness::{Findings, Topology, Witness};
use super::{Db, Migrator, Priority};
use crate::domain::{Error, Result};

pub struct Control {
    db: Db,
    session: Option<Session>,
    _watcher: AbortOnDropHandle<()>,
}

pub struct Heartbeat {
    pub findings: Findings,
    /// How many of the node's commits wait for a synchronous standby.
    pub stuck_commits: usize,
}

/// An abandoned backend that still runs.
#[derive(Deserialize)]
struct RunningBackend {
    #[serde(flatten)]
    backend: Backend,
    waits_for_standby: bool,
}

impl Db {
    /// Makes this process a node. From now on, each group carries a guard and writes a mark: see `witness`.
    pub fn control(&self, node_id: Uuid, topology: Topology) -> Control {
        let pool = self.pool.clone();
        (pool.connector.witness).get_or_init(|| Witness::new(node_id, topology));
        let watcher = tokio::spawn(async move { pool.connector.watch_for_promotions().await });
        Control {
            db: self.clone(),
            session: None,
            _watcher: AbortOnDropHandle::new(watcher),
        }
    }

    /// Signs the node off after its last call, so that no later roll call waits for it.
    pub async fn check_out(&self) -> Result<()> {
        let guard = self.witness()?.guard();
        let statement = self.node_function("check_out").priority(Priority::Holder);
        let statement = statement.bind(guard.node_id()).bind(guard.epoch);
        statement.bind(&guard.mark.earlier).fetch().await
    }

    fn witness(&self) -> Result<&Witness> {
        let witness = self.pool.connector.witness.get();
        witness.ok_or_else(|| Error::internal("the node has not started"))
    }

    /// Whether the server has run out of connections before.
    pub fn connections_are_scarce(&self) -> bool {
        self.pool.is_scarce()
    }
}

impl Control {
    /// Resolves when a heartbeat should come early, because the pool has an abandoned backend to end.
    pub async fn needed(&self) {
        self.db.pool.abandonment.notified().await;
    }

    /// Checks in, and says that the node is alive for this much longer.
    pub async fn heartbeat(&mut self, alive_for: Duration) -> Result<Heartbeat> {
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
            let witness = self.db.witness()?;
            let check_in = witness.check_in(&pool.connector, &mut session, alive_for);
            Ok(Heartbeat {
                findings: check_in.await?,
                stuck_commits: self.end_abandoned_backends(&mut session).await?,
            })
        };
        let outcome = timeout(CHECK_IN_TIMEOUT, beat).await.unwrap_or_else(|_| {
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
        let running: Vec<RunningBackend> = statement.fetch_on(&mut session.connection).await?;
        pool.confirm_ended(|backend| {
            abandoned.contains(backend) && running.iter().all(|other| other.backend != *backend)
        });
        let stuck = running.iter().filter(|it| it.waits_for_standby).count();
        if stuck < running.len() {
            // The backends that are not stuck were told to end. Check on them again soon.
            pool.abandonment.notify_one();
        }
        Ok(stuck)
    }

    /// Reconnects, and installs this build's functions if they are missing. The database may have been
    /// restored, or a breaking migration may have dropped them.
    async fn reconnect(&self) -> Result<Session> {
        let mut session = self.new_session().await?;
        let check = installed(&mut session.connection, &SCHEMA);
        let found = timeout(CHECK_IN_TIMEOUT, check)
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
            // Do not create the tables: they would block a restore, and the node would refuse every key as unknown.
            Installed::Nothing => Err(database_error(
                "it has lost its tables; restore it, or restart the node to begin afresh",
            )),
        }
    }

    /// Opens a session. If that fails, as when the server is full or the password has changed, it takes
    /// an idle session from the pool.
    async fn new_session(&self) -> Result<Session> {
        let pool = &self.db.pool;
        let error = match pool.connector.session(Purpose::Calls).await {
            Ok(session) => return Ok(session),
            Err(error) => error,
        };
        if let Some(mut session) = pool.take_idle() {
            let ping = timeout(CHECK_IN_TIMEOUT, pool.connector.ping(&mut session)).await;
            if ping == Ok(true) && pool.connector.is_current(&session) {
                return Ok(session);
            }
            pool.abandon(session.backend);
        }
        Err(error)
    }
}
