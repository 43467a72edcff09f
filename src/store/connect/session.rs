//! A connection to a server that can be written to.

use sqlx::postgres::{PgConnectOptions, PgConnection};
use sqlx::{ConnectOptions, Executor, Row};

use crate::store::pool::has_code;

/// Postgres starts a higher one at each promotion. 0 if the server does not tell.
pub type Timeline = u32;

/// - A node that stops reading cannot keep a backend blocked on a reply, with its locks held.
/// - Backends that this node gave up on are ended. One that waits for a synchronous standby does
///   not notice that its client has gone, and they would use up the server's connections. Ending
///   is safe where cancelling is not: a cancelled commit reports success.
const PREPARE: &str = "
    select set_config('default_transaction_isolation', 'read committed', false),
           set_config('tcp_user_timeout', '5000', false),
           (select count(pg_terminate_backend(pid)) from pg_stat_activity
            where application_name = current_setting('application_name') and usename = current_user
              and application_name like 'fencepost calls %'
              and state = 'active' and query_start < now() - interval '5 seconds')";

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
}

impl Session {
    /// `None` if the server cannot be written to.
    pub(super) async fn open(options: PgConnectOptions) -> sqlx::Result<Option<Self>> {
        let mut connection = options.connect().await?;
        let Some(timeline) = writable_timeline(&mut connection).await? else {
            return Ok(None);
        };
        connection.execute(PREPARE).await?;
        Ok(Some(Self {
            connection,
            timeline,
        }))
    }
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
