//! The pool's [`Driver`] for Postgres: it sends queries and groups on sessions with the primary.

use std::sync::atomic::Ordering;
use std::time::Duration;

use sqlx::postgres::PgArguments;
use sqlx::{Arguments, Connection};
use tokio::time::timeout;

use super::commit::Fetched;
use super::{Connector, Purpose, Query, Session, fetch};
use crate::db::call::{Call, group, group_guard};
use crate::db::errors::{database_error, leaves_connection_usable, statement_error};
use crate::db::functions::SCHEMA;
use crate::db::pool::{Backend, ConnectFailure, Driver, GroupReply, SendFailure};
use crate::db::reply::Reply;
use crate::db::statement::query_with_json;
use crate::db::witness::{FORMER_SERVER, Findings, Guard, Witness};
use crate::domain::Error;

/// A node's check-ins run one at a time, so none may hang.
pub const CHECK_IN_TIMEOUT: Duration = Duration::from_secs(2);
/// How often a group is sent at most. It is sent again, after a check-in, if its guard did not pass.
const MAX_SEND_ATTEMPTS: usize = 3;
/// How long a call waits for a lock when it is sent alone, and when it is in a group. Another group
/// holds a lock for far less than 15 ms, unless its backend is short of processor time.
const LOCK_TIMEOUT_ALONE: &str = "4s";
const LOCK_TIMEOUT_IN_GROUP: &str = "15ms";

impl Driver for Connector {
    type Connection = Session;
    type Query = Query;
    type Call = Call;
    type Row = Reply;

    async fn connect(&self) -> Result<Session, ConnectFailure> {
        self.open(Purpose::Calls).await
    }

    async fn ping(&self, session: &mut Session) -> bool {
        session.connection.ping().await.is_ok()
    }

    async fn query(&self, session: &mut Session, query: Query) -> Result<Reply, SendFailure> {
        let (json,) = self.send(session, query).await?;
        Ok(Reply::of(json))
    }

    async fn run_group(
        &self,
        session: &mut Session,
        calls: &[&Call],
        is_alone: bool,
    ) -> Result<Vec<GroupReply<Reply>>, SendFailure> {
        let lock_timeout = if is_alone {
            LOCK_TIMEOUT_ALONE
        } else {
            LOCK_TIMEOUT_IN_GROUP
        };
        // If the whole group fails, `run_group` may not have restored the session's settings. So
        // discard the connection.
        let sent = self.send_guarded(session, calls, lock_timeout).await;
        let replies = sent.map_err(discarding_connection)?;
        for (call, reply) in calls.iter().zip(&replies) {
            self.spending.count(call, reply);
        }
        let sort = |reply: Reply| match !is_alone && reply.timed_out_on_a_lock() {
            true => GroupReply::Blocked,
            false => GroupReply::Done(reply),
        };
        Ok(replies.into_iter().map(sort).collect())
    }

    async fn close(&self, session: Session) {
        let _ = session.connection.close().await;
    }

    fn is_current(&self, session: &Session) -> bool {
        let knows_server = |witness: &Witness| witness.is_current(session.epoch);
        self.timeline() == Some(session.timeline) && self.witness.get().is_none_or(knows_server)
    }

    fn backend(&self, session: &Session) -> Backend {
        session.backend
    }
}

/// The outputs of `run_group`: the replies (`None` if the guard did not pass), whether the mark was
/// written, and the rises of TTLs.
type GroupRow = (Option<Vec<Reply>>, bool, Option<String>);

impl Connector {
    async fn send_guarded(
        &self,
        session: &mut Session,
        calls: &[&Call],
        lock_timeout: &str,
    ) -> Result<Vec<Reply>, Error> {
        // An `admin` command grants nothing, and has no witness.
        let Some(witness) = self.witness.get() else {
            let (replies, ..) = self.send_group(session, calls, lock_timeout, None).await?;
            return Ok(replies.unwrap_or_default());
        };
        for _ in 0..MAX_SEND_ATTEMPTS {
            let guard = witness.guard();
            let sent = self.send_group(session, calls, lock_timeout, Some(&guard));
            if let (Some(replies), is_marked, rises) = sent.await? {
                session.epoch = guard.epoch;
                guard.acknowledge(is_marked, rises.as_deref())?;
                return Ok(replies);
            }
            let check_in = timeout(CHECK_IN_TIMEOUT, witness.catch_up(self, session, guard));
            (check_in.await).map_err(|_| database_error("no answer to a check-in"))??;
        }
        Err(database_error("it keeps changing under the node"))
    }

    async fn send_group(
        &self,
        session: &mut Session,
        calls: &[&Call],
        lock_timeout: &str,
        guard: Option<&Guard<'_>>,
    ) -> Result<GroupRow, Error> {
        let mut arguments = PgArguments::default();
        (arguments.add(group(calls, guard.and_then(|guard| guard.expected_time))))
            .and_then(|()| arguments.add(lock_timeout))
            .and_then(|()| arguments.add(guard.map(group_guard)))
            .map_err(Error::internal)?;
        let (schema, owns_session) = (&*SCHEMA, self.owns_sessions.load(Ordering::Relaxed));
        let sql = format!("call {schema}.run_group($1, $2, {owns_session}, null, $3, false, null)");
        let sent = self.send(session, Query { sql, arguments }).await;
        sent.map_err(|failure| failure.error)
    }

    /// One statement of a check-in.
    pub async fn check_in(
        &self,
        session: &mut Session,
        report: serde_json::Value,
    ) -> Result<Findings, Error> {
        let sent = self
            .query(session, query_with_json("check_in", report)?)
            .await;
        sent.map_err(|failure| failure.error)?.answer.parse()
    }

    async fn send<T: Fetched>(
        &self,
        session: &mut Session,
        query: Query,
    ) -> Result<T, SendFailure> {
        tokio::select! {
            biased;
            () = self.superseded(Some(session.timeline)) => {
                Err(discarding_connection(database_error(FORMER_SERVER)))
            }
            outcome = fetch(&mut session.connection, query) => outcome.map_err(|error| SendFailure {
                error: statement_error(&error),
                connection_is_usable: leaves_connection_usable(&error),
            }),
        }
    }
}

fn discarding_connection(error: Error) -> SendFailure {
    SendFailure {
        error,
        connection_is_usable: false,
    }
}
