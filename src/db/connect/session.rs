//! A connection to a server that can be written to.

use sqlx::postgres::{PgConnectOptions, PgConnection};
use sqlx::{ConnectOptions, Executor, PgExecutor, Row};
use uuid::Uuid;

use crate::db::errors::has_code;
use crate::db::pool::Backend;

/// Postgres's timeline, which rises at each promotion. It is 0 if the server hides it.
pub type Timeline = u32;

/// Sets up a session, and returns its backend's pid and start. With these TCP settings, the server ends the backend
/// within seconds if the node stops reading or vanishes. That frees its locks and its connection slot.
const PREPARE: &str = "
    select pg_backend_pid(),
           (select (extract(epoch from backend_start) * 1000000)::bigint
            from pg_stat_get_activity(pg_backend_pid())),
           set_config('default_transaction_isolation', 'read committed', false),
           set_config('tcp_user_timeout', '5000', false),
           set_config('tcp_keepalives_idle', '5', false),
           set_config('tcp_keepalives_interval', '1', false)";

/// A WAL file's name starts with its timeline.
const READ_TIMELINE: &str = "
    select case when current_setting('transaction_read_only') = 'off'
                then left(pg_walfile_name(pg_current_wal_lsn()), 8) end";

/// How a managed Postgres may refuse the WAL functions: not supported, not allowed, no such
/// function, not in this configuration.
const WAL_IS_HIDDEN: [&str; 4] = ["0A000", "42501", "42883", "55000"];

pub struct Session {
    pub connection: PgConnection,
    pub timeline: Timeline,
    /// The server's epoch, as the last group or check-in on this connection found it.
    pub epoch: Option<Uuid>,
    pub backend: Backend,
}

impl Session {
    /// `None` if the server cannot be written to.
    pub(super) async fn open(options: PgConnectOptions) -> sqlx::Result<Option<Self>> {
        let mut connection = options.connect().await?;
        let Some(timeline) = writable_timeline(&mut connection).await? else {
            return Ok(None);
        };
        Ok(Some(Self {
            backend: prepare(&mut connection).await?,
            connection,
            timeline,
            epoch: None,
        }))
    }
}

pub async fn prepare(connection: impl PgExecutor<'_>) -> sqlx::Result<Backend> {
    let rows = connection.fetch_all(PREPARE).await?;
    let row = rows.first().ok_or(sqlx::Error::RowNotFound)?;
    Ok(Backend {
        pid: row.try_get(0)?,
        // Postgres hides the start time from a session that has changed its role.
        started_at: row.try_get::<Option<i64>, _>(1)?.unwrap_or(0),
    })
}

/// `None` if the server cannot be written to.
pub(super) async fn writable_timeline(
    connection: &mut PgConnection,
) -> sqlx::Result<Option<Timeline>> {
    match read_text(connection, READ_TIMELINE).await {
        Ok(digits) => Ok(digits.map(|digits| Timeline::from_str_radix(&digits, 16).unwrap_or(0))),
        Err(error) if WAL_IS_HIDDEN.iter().any(|code| has_code(&error, code)) => {
            let read_only = read_text(connection, "show transaction_read_only").await?;
            Ok((read_only.as_deref() == Some("off")).then_some(0))
        }
        Err(error) => Err(error),
    }
}

async fn read_text(
    connection: &mut PgConnection,
    sql: &'static str,
) -> sqlx::Result<Option<String>> {
    let rows = connection.fetch_all(sql).await?;
    rows.first().ok_or(sqlx::Error::RowNotFound)?.try_get(0)
}
