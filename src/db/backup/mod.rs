//! Copies the whole database to a file, and from there into an empty one.
//!
//! The rows go through `COPY` by column name. So no Postgres program is needed, and a backup moves
//! between roles and versions of Postgres.

mod file;
mod restore;

use std::io::Write;

use futures_util::TryStreamExt;
use serde::Serialize;
use sqlx::PgConnection;
use sqlx::types::Json;

pub use file::BackupReader;
pub use restore::{RestoreOptions, restore};

use super::DatabaseUrl;
use super::connect::{Connector, Purpose};
use super::errors::explain;
use super::migrate::run;
use crate::domain::wire::Timestamp;
use file::{BackupWriter, Header};

/// The text of a value must not depend on the database's defaults, and a slow disk or pipe at this
/// end must not end the session.
const COPY_SETTINGS: &str = "
    set local datestyle = 'ISO, YMD'; set local timezone = 'UTC'; set local bytea_output = hex;
    set local client_min_messages = warning;
    select set_config(name, '0', true) from pg_settings
    where name in ('statement_timeout', 'lock_timeout', 'transaction_timeout',
                   'idle_in_transaction_session_timeout', 'tcp_user_timeout')";

/// Leaves out the two tables that describe the installation, since a restore fills those itself.
const READ_HEADER: &str = "
    select json_build_object(
        'taken_at', now(), 'schema', (select max(version) from fencepost.migrations),
        'tables', json_agg(json_build_object('name', relname, 'columns', array(
            select attname from pg_attribute
            where attrelid = pg_class.oid and attnum > 0 and not attisdropped order by attnum)) order by relname))
    from pg_class
    where relnamespace = to_regnamespace('fencepost') and relkind = 'r'
      and relname not in ('migrations', 'function_schemas')";

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("{}", explain(.0))]
    Database(#[from] sqlx::Error),
    #[error(transparent)]
    Connection(#[from] crate::domain::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it is damaged, or is no Fencepost backup ({0})")]
    Damaged(String),
    #[error("{0}")]
    Refused(String),
}

type Result<T> = std::result::Result<T, BackupError>;

#[derive(Serialize)]
pub struct BackupSummary {
    pub taken_at: Timestamp,
    pub rows: u64,
}

/// Reads one snapshot. It holds up no call, and migrates nothing.
pub async fn back_up(url: DatabaseUrl, to: impl Write) -> Result<BackupSummary> {
    let connector = Connector::new(url)?;
    let mut connection = begin(&connector, "repeatable read, read only").await?;
    let header = read_header(&mut connection).await?;
    let mut writer = BackupWriter::begin(to, &header)?;
    for table in &header.tables {
        let statement = format!("copy {} to stdout", table.with_columns());
        let mut rows = connection.copy_out_raw(&statement).await?;
        while let Some(row) = rows.try_next().await? {
            writer.write_row(&row)?;
        }
        writer.end_table()?;
    }
    Ok(BackupSummary {
        taken_at: header.taken_at,
        rows: writer.finish()?,
    })
}

async fn read_header(connection: &mut PgConnection) -> Result<Header> {
    let query = sqlx::query_scalar(READ_HEADER).persistent(false);
    let Json(header) = query.fetch_one(connection).await?;
    Ok(header)
}

/// The connector must outlive the connection, whose tunnel it may run.
async fn begin(connector: &Connector, isolation: &str) -> Result<PgConnection> {
    let connecting = connector.connect(Purpose::Upkeep);
    let mut connection = connector.while_starting(connecting).await?;
    let begin = format!("begin isolation level {isolation}; {COPY_SETTINGS}");
    run(&mut connection, &begin).await?;
    Ok(connection)
}
