//! What the pool needs of a database. The pool's tests use a fake, to control time.

use crate::domain::Error;

pub trait Driver: Send + Sync + 'static {
    type Connection: Send + 'static;
    /// A statement that is always sent by itself.
    type Query: Send + 'static;
    /// A call of an operation, which can share a group.
    type Call: Send + Sync + 'static;
    type Row: Send + 'static;

    fn connect(&self) -> impl Future<Output = Result<Self::Connection, ConnectFailure>> + Send;

    /// Whether the server answers.
    fn ping(&self, connection: &mut Self::Connection) -> impl Future<Output = bool> + Send;

    /// Returns only once the statement has committed.
    fn query(
        &self,
        connection: &mut Self::Connection,
        query: Self::Query,
    ) -> impl Future<Output = Result<Self::Row, SendFailure>> + Send;

    /// Runs each call as its own transaction, and returns once all are durable. It may stop early, but
    /// runs at least the first call. A call waits long for a lock only if `is_alone` is set.
    fn run_group(
        &self,
        connection: &mut Self::Connection,
        calls: &[&Self::Call],
        is_alone: bool,
    ) -> impl Future<Output = Result<Vec<GroupReply<Self::Row>>, SendFailure>> + Send;

    fn close(&self, connection: Self::Connection) -> impl Future<Output = ()> + Send;

    /// Whether its server is still the primary, as far as the node knows.
    fn is_current(&self, connection: &Self::Connection) -> bool;

    fn backend(&self, connection: &Self::Connection) -> Backend;
}

pub enum Statement<D: Driver> {
    Query(D::Query),
    Call(D::Call),
}

pub enum GroupReply<Row> {
    Done(Row),
    /// It would have had to wait for a lock, and had no effect.
    Blocked,
}

/// The server's process for one connection. It can outlive the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
pub struct Backend {
    pub pid: i32,
    /// In microseconds since 1970. It tells this process from a later one with the same pid.
    pub started_at: i64,
}

pub struct ConnectFailure {
    pub error: Error,
    /// The server works, but has no connection to spare.
    pub server_is_full: bool,
}

pub struct SendFailure {
    pub error: Error,
    pub connection_is_usable: bool,
}
