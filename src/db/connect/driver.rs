//! The pool's connections are sessions with the primary.

use std::sync::atomic::Ordering;

use sqlx::postgres::{PgArguments, PgConnection};
use sqlx::{Arguments, AssertSqlSafe, Connection, Decode, Postgres, Type};

use super::{Connector, Purpose, Session};
use crate::db::call::{Call, group};
use crate::db::errors::{database_error, leaves_connection_usable, statement_error};
use crate::db::functions::SCHEMA;
use crate::db::pool::{Backend, ConnectFailure, Driver, GroupReply, SendFailure};
use crate::db::reply::Reply;
use crate::domain::Error;

/// How long a call waits for a lock when it is sent alone, and when others are behind it in a group.
/// Other groups keep a lock for far less than that, unless their backend is short of processor time.
const LOCK_TIMEOUT_ALONE: &str = "4s";
const LOCK_TIMEOUT_IN_GROUP: &str = "15ms";

/// A statement that returns one value.
pub struct Query {
    pub sql: String,
    pub arguments: PgArguments,
}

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
        self.send(session, query).await.map(Reply::of)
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
        let mut arguments = PgArguments::default();
        (arguments.add(group(calls)))
            .and_then(|()| arguments.add(lock_timeout))
            .map_err(|error| discarding_connection(Error::internal(error)))?;
        let owns_session = self.owns_sessions.load(Ordering::Relaxed);
        let sql = format!("call {}.run_group($1, $2, {owns_session}, null)", *SCHEMA);
        // After a failure of the whole group, the session's settings may not have been put back.
        let sent = self.send(session, Query { sql, arguments }).await;
        let replies: Vec<Reply> = sent.map_err(|failure| discarding_connection(failure.error))?;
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
        self.timeline() == Some(session.timeline)
    }

    fn backend(&self, session: &Session) -> Backend {
        session.backend
    }
}

impl Connector {
    async fn send<T: Fetched>(
        &self,
        session: &mut Session,
        query: Query,
    ) -> Result<T, SendFailure> {
        tokio::select! {
            biased;
            () = self.superseded(Some(session.timeline)) => {
                Err(discarding_connection(database_error("another server became the primary")))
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

pub trait Fetched: for<'r> Decode<'r, Postgres> + Type<Postgres> + Send + Unpin {}

impl<T: for<'r> Decode<'r, Postgres> + Type<Postgres> + Send + Unpin> Fetched for T {}

/// Reads the reply to its end: the row arrives before the commit, which can still fail.
pub async fn fetch<T: Fetched>(connection: &mut PgConnection, query: Query) -> sqlx::Result<T> {
    let mut rows = sqlx::query_scalar_with(AssertSqlSafe(query.sql), query.arguments)
        .fetch_all(connection)
        .await?;
    rows.pop().ok_or(sqlx::Error::RowNotFound)
}
