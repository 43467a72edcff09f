//! Reads a statement's reply to the end of its commit.
//!
//! If a commit's wait for its synchronous standby is cancelled, Postgres reports success, with a warning. sqlx
//! passes a warning on only as a tracing event, and its text depends on the server's language. So any warning that
//! arrives after the row counts as a failure, since by then only the commit is left to run.

use std::cell::Cell;
use std::io;
use std::sync::LazyLock;

use futures_util::TryStreamExt;
use sqlx::postgres::{PgArguments, PgConnection, PgRow};
use sqlx::{AssertSqlSafe, FromRow};
use tracing::instrument::WithSubscriber;
use tracing::{Dispatch, Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

const CANCELLED: &str =
    "a commit ended with a warning, as when its wait for the standby is cancelled";

tokio::task_local! {
    static WAS_WARNED: Cell<bool>;
}

/// A separate subscriber, so that warnings are seen whatever the log level is.
static WARNINGS: LazyLock<Dispatch> = LazyLock::new(|| {
    let warnings = Targets::new().with_target("sqlx::postgres::notice", Level::WARN);
    let subscriber = tracing_subscriber::registry().with(NoteWarning);
    Dispatch::new(subscriber.with(warnings))
});

struct NoteWarning;

impl<S: Subscriber> Layer<S> for NoteWarning {
    fn on_event(&self, _: &Event<'_>, _: Context<'_, S>) {
        let _ = WAS_WARNED.try_with(|was_warned| was_warned.set(true));
    }
}

/// A statement that returns one row.
pub struct Query {
    pub sql: String,
    pub arguments: PgArguments,
}

pub trait Fetched: for<'r> FromRow<'r, PgRow> + Send + Unpin {}

impl<T: for<'r> FromRow<'r, PgRow> + Send + Unpin> Fetched for T {}

/// Returns the row only once the statement has committed, and any synchronous standby has the commit.
pub async fn fetch<T: Fetched>(connection: &mut PgConnection, query: Query) -> sqlx::Result<T> {
    let mut rows = sqlx::query_with(AssertSqlSafe(query.sql), query.arguments).fetch(connection);
    let row = rows.try_next().await?.ok_or(sqlx::Error::RowNotFound)?;
    confirm(async {
        while rows.try_next().await?.is_some() {}
        Ok(())
    })
    .await?;
    T::from_row(&row)
}

/// Runs a future that only commits, and fails if Postgres sends a warning meanwhile.
pub async fn confirm(commit: impl Future<Output = sqlx::Result<()>>) -> sqlx::Result<()> {
    let commit = async {
        commit.await?;
        match WAS_WARNED.with(Cell::get) {
            true => Err(sqlx::Error::Io(io::Error::other(CANCELLED))),
            false => Ok(()),
        }
    };
    let commit = WAS_WARNED.scope(Cell::new(false), commit);
    commit.with_subscriber(WARNINGS.clone()).await
}
