//! Runs statements on kept connections, within a deadline.
//!
//! Not sqlx's pool: that one pings on every return, which adds a round trip to each call, and it
//! has one queue for everybody.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sqlx::postgres::{PgArguments, PgConnection, PgRow};
use sqlx::{AssertSqlSafe, Connection};
use tokio::time::{Instant, timeout, timeout_at};

use super::admission::{Admission, Lane};
use super::connect::{Connector, Purpose, Session};
use super::database_error;
use crate::domain::Result;

/// A connection idle for longer is checked first, so that a database restart costs no call a 503.
const TRUSTED_IDLE_TIME: Duration = Duration::from_millis(500);
const PING_TIMEOUT: Duration = Duration::from_secs(1);
/// A lock timeout and a full disk, which another connection would meet as well.
const LEAVES_CONNECTION_GOOD: [&str; 2] = ["55P03", "53100"];

pub struct Pool {
    pub connector: Connector,
    admission: Admission,
    idle: Mutex<Vec<(Session, Instant)>>,
}

pub struct Executed {
    /// Read to its end, so the transaction has committed.
    pub row: PgRow,
    /// Just before the statement was sent.
    pub sent_at: Instant,
}

impl Pool {
    pub fn new(connector: Connector, max_connections: usize) -> Self {
        Self {
            connector,
            admission: Admission::new(max_connections),
            idle: Mutex::default(),
        }
    }

    /// A statement is never cancelled: under synchronous replication a cancelled commit reports
    /// success. At the deadline its connection is dropped instead.
    pub async fn execute(
        self: &Arc<Self>,
        lane: Lane,
        sql: String,
        arguments: PgArguments,
    ) -> Result<Executed> {
        let pass = self.admission.admit(lane).await?;
        let pool = self.clone();
        // In a task of its own, a statement finishes even if its client hangs up.
        let task = tokio::spawn(async move {
            let _pass = pass;
            let outcome = timeout_at(lane.deadline, pool.send(sql, arguments)).await;
            outcome.unwrap_or_else(|_| Err(database_error("no answer before the deadline")))
        });
        task.await?
    }

    async fn send(&self, sql: String, arguments: PgArguments) -> Result<Executed> {
        let mut session = self.session().await?;
        let sent_at = Instant::now();
        let outcome = tokio::select! {
            biased;
            () = self.connector.superseded(Some(session.timeline)) => {
                return Err(database_error("another server became the primary"));
            }
            outcome = fetch_row(&mut session.connection, sql, arguments) => outcome,
        };
        let is_good = |error| {
            LEAVES_CONNECTION_GOOD
                .iter()
                .any(|code| has_code(error, code))
        };
        if outcome.as_ref().err().is_none_or(is_good) {
            self.idle().push((session, Instant::now()));
        }
        Ok(Executed {
            row: outcome.map_err(|error| database_error(explain(&error)))?,
            sent_at,
        })
    }

    async fn session(&self) -> Result<Session> {
        let kept = self.idle().pop();
        if let Some((mut session, idle_since)) = kept {
            if self.connector.timeline() == Some(session.timeline)
                && (idle_since.elapsed() < TRUSTED_IDLE_TIME
                    || matches!(
                        timeout(PING_TIMEOUT, session.connection.ping()).await,
                        Ok(Ok(()))
                    ))
            {
                return Ok(session);
            }
            self.drop_idle();
        }
        self.connector.session(Purpose::Calls).await
    }

    /// For when the server at their other end is probably gone.
    pub fn drop_idle(&self) {
        self.idle().clear();
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Session, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Reads the reply to its end: the row arrives before the commit, which can still fail.
pub async fn fetch_row(
    connection: &mut PgConnection,
    sql: String,
    arguments: PgArguments,
) -> sqlx::Result<PgRow> {
    let mut rows = sqlx::query_with(AssertSqlSafe(sql), arguments)
        .fetch_all(connection)
        .await?;
    rows.pop().ok_or(sqlx::Error::RowNotFound)
}

/// The error's text, with its likely cause if a prepared statement is missing or there twice.
pub fn explain(error: &sqlx::Error) -> String {
    if has_code(error, "26000") || has_code(error, "42P05") {
        format!("{error}; a pooler such as PgBouncer needs pool_mode = session")
    } else {
        error.to_string()
    }
}

pub fn has_code(error: &sqlx::Error, code: &str) -> bool {
    error
        .as_database_error()
        .and_then(|error| error.code())
        .is_some_and(|found| found == code)
}
