//! Restores a backup in one transaction, which also runs `recover`. So a failure leaves nothing behind,
//! and no node ever sees the old leases as live.
//!
//! It creates the tables as they were at the backup, loads the rows, and only then applies the later
//! migrations. So a migration may change a table in any way.

use std::io::Read;

use serde::de::DeserializeOwned;
use sqlx::types::Json;
use sqlx::{AssertSqlSafe, PgConnection};

use super::file::{BackupReader, Table};
use super::{BackupError, BackupSummary, Result, begin, read_header};
use crate::db::DatabaseUrl;
use crate::db::connect::{Connector, confirm};
use crate::db::functions::{creation_script, schema_for};
use crate::db::install::check_server;
use crate::db::migrate::{CREATE_RECORDS, LOCK_INSTALLATION, read_column, run};
use crate::db::migration::{Migration, script_of};

/// Finds a table that shows the database to be in use. The tables of extensions do not count.
const FIND_TABLES: &str = "
    select schemaname || '.' || tablename from pg_tables
    where schemaname not in ('pg_catalog', 'information_schema') and schemaname !~ '^pg_temp'
      and not exists (
          select from pg_depend join pg_class on pg_class.oid = objid
          where classid = 'pg_class'::regclass and deptype = 'e'
            and relname = tablename and relnamespace = to_regnamespace(quote_ident(schemaname)))
    order by schemaname <> 'fencepost', 1 limit 1";

/// Generates pairs of statements: one turns a foreign key or a trigger off for the load, and the other
/// turns it back on.
const SUSPEND_RULES: &str = "
    select format('alter table %s drop constraint %I;', conrelid::regclass, conname),
           format('alter table %s add constraint %I %s;', conrelid::regclass, conname, pg_get_constraintdef(oid))
    from pg_constraint where connamespace = to_regnamespace('fencepost') and contype = 'f'
    union all
    select format('alter table %s disable trigger %I;', tgrelid::regclass, tgname),
           format('alter table %s enable trigger %I;', tgrelid::regclass, tgname)
    from pg_trigger join pg_class on pg_class.oid = tgrelid
    where relnamespace = to_regnamespace('fencepost') and not tgisinternal";

pub struct RestoreOptions {
    pub pause_seconds: i32,
    pub floor: Option<i64>,
    pub allow_other_tables: bool,
}

/// `migrations` are in order. Also returns the reply of `recover`.
pub async fn restore<Recovery: DeserializeOwned + Send + Unpin + 'static>(
    url: DatabaseUrl,
    mut backup: BackupReader<impl Read>,
    migrations: &[Migration],
    options: &RestoreOptions,
) -> Result<(BackupSummary, Recovery)> {
    let Some(last) = (migrations.iter()).position(|each| each.version == backup.header.schema)
    else {
        return Err(BackupError::Refused(
            "a later release made it; restore it with that release".to_owned(),
        ));
    };
    let (earlier, later) = migrations.split_at(last + 1);
    let connector = Connector::new(url)?;
    let mut connection = begin(&connector, "read committed").await?;
    check_server(&mut connection).await?;
    run(&mut connection, LOCK_INSTALLATION).await?;
    ensure_empty(&mut connection, options.allow_other_tables).await?;
    run(
        &mut connection,
        &format!("{CREATE_RECORDS} {}", script_of(earlier)),
    )
    .await?;
    // A backup from the middle of a stepwise migration has some of its tables and columns.
    if let Some(unfinished) = later.first().filter(|next| next.is_stepwise())
        && read_header(&mut connection).await?.tables != backup.header.tables
    {
        run(&mut connection, &unfinished.statements()).await?;
    }

    let loaded = load(&mut connection, &mut backup).await;
    match loaded {
        Ok(_) => backup.rows.finish()?,
        Err(BackupError::Damaged(_)) => {}
        // A damaged file can first show as a row that Postgres refuses. So verify the checksum before
        // reporting that error.
        Err(_) => backup.rows.skip_to_end()?,
    }
    let summary = BackupSummary {
        rows: loaded?,
        taken_at: backup.header.taken_at,
    };

    let schema = schema_for(migrations);
    run(
        &mut connection,
        &(script_of(later) + &creation_script(&schema)),
    )
    .await?;

    let recover = format!("select {schema}.recover($1, $2)");
    let Json(recovery) = sqlx::query_scalar(AssertSqlSafe(recover))
        .persistent(false)
        .bind(options.pause_seconds)
        .bind(options.floor)
        .fetch_one(&mut connection)
        .await?;
    let commit = format!("select {schema}.commit_durably(); commit");
    confirm(run(&mut connection, &commit)).await?;
    Ok((summary, recovery))
}

async fn ensure_empty(connection: &mut PgConnection, allow_other_tables: bool) -> Result<()> {
    let reason = match read_column(connection, FIND_TABLES).await?.pop() {
        Some(table) if table.starts_with("fencepost.") => {
            "it has Fencepost's tables; restore into a new database or data folder, before any node starts on it"
                .to_owned()
        }
        Some(table) if !allow_other_tables => {
            format!("it has the table {table:?}; use a new one, or --allow-other-tables to share it")
        }
        _ => return Ok(()),
    };
    let message = format!("the database is not empty: {reason}");
    Err(BackupError::Refused(message))
}

/// Returns the number of rows.
async fn load(connection: &mut PgConnection, backup: &mut BackupReader<impl Read>) -> Result<u64> {
    let rules: Vec<(String, String)> = sqlx::query_as(SUSPEND_RULES)
        .persistent(false)
        .fetch_all(&mut *connection)
        .await?;
    let (suspend, resume): (String, String) = rules.into_iter().unzip();
    let names: Vec<_> = backup.header.tables.iter().map(Table::sql_name).collect();
    let names = names.join(", ");
    // Migrations put a few rows in, such as the plans.
    run(connection, &format!("{suspend} truncate {names}")).await?;

    let mut rows = 0;
    for table in &backup.header.tables {
        let statement = format!("copy {} from stdin", table.with_columns());
        let mut copy = connection.copy_in_raw(&statement).await?;
        loop {
            let (chunk, is_last) = backup.rows.next_chunk()?;
            copy.send(chunk).await?;
            if is_last {
                break;
            }
        }
        rows += copy.finish().await?;
    }
    run(connection, &format!("{resume} analyze {names}")).await?;
    Ok(rows)
}
