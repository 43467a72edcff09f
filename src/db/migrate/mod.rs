//! Applies migrations while other nodes serve. `db::migration` says how to write one.

pub(super) mod breaking;
mod change;
mod steps;
mod wait;

use serde::Serialize;
use sqlx::{AssertSqlSafe, Executor, PgConnection, Row};

pub(super) use change::{AS_OWNER, LOCK_INSTALLATION, change};

use super::connect::Connector;
use super::errors::{explain, has_code};
use super::migration::{Migration, script_of};
use crate::domain::{Error, Result};

/// Every release reads this table, so its layout is fixed.
pub(super) const CREATE_RECORDS: &str = "
    create schema if not exists fencepost;
    create table if not exists fencepost.migrations (
        version bigint primary key,
        description text not null,
        installed_on timestamptz not null default now(),
        success boolean not null,
        checksum bytea not null,
        execution_time bigint not null
    );";

pub(super) const SET_UP_FAILED: &str = "cannot set up the database";

/// Who applies the migrations.
#[derive(Clone, Copy)]
pub enum Migrator {
    /// A starting node. It serves afterwards, so it may shut out the running nodes.
    Node,
    /// An `admin` command. It applies no breaking migration while a node is alive, since no node would
    /// be left to serve.
    Admin,
}

/// Names of migrations.
#[derive(Debug, Default, Serialize)]
pub struct Migrated {
    pub applied: Vec<String>,
    /// Left for the first new node: a breaking migration, and those after it.
    pub pending: Vec<String>,
}

impl Migration {
    fn task(&self) -> String {
        format!("migration {}", self.name())
    }

    async fn is_applied(&self, connection: &mut PgConnection) -> Result<bool> {
        let version = self.version;
        let query = format!(
            "select encode(checksum, 'hex') from fencepost.migrations where version = {version}"
        );
        match read_column(connection, &query).await?.pop() {
            Some(checksum) if checksum != self.checksum() => Err(Error::unavailable(
                SET_UP_FAILED,
                format!("{} has been modified since it was applied", self.task()),
            )),
            found => Ok(found.is_some()),
        }
    }

    fn failed(&self, error: &sqlx::Error) -> Error {
        let cause = format!("{} failed: {}", self.task(), explain(error));
        Error::unavailable(SET_UP_FAILED, cause)
    }
}

/// Applies the migrations that the database lacks. The database may also have later ones.
pub(super) async fn apply_all(
    connector: &Connector,
    connection: &mut PgConnection,
    migrations: &[Migration],
    migrator: Migrator,
    function_schema: &str,
) -> Result<Migrated> {
    let find_records = "select 'found' where to_regclass('fencepost.migrations') is not null";
    if read_column(connection, find_records).await?.is_empty() {
        change(connection, "the first installation", CREATE_RECORDS)
            .await
            .map_err(failed)?;
    }
    let mut migrated = Migrated::default();
    for (index, migration) in migrations.iter().enumerate() {
        if migration.is_applied(connection).await? {
            continue;
        }
        let batch = match migration.is_breaking() {
            true => &migrations[index..],
            false => &migrations[index..=index],
        };
        let names = batch.iter().map(Migration::name);
        let is_applied_here = if migration.is_stepwise() {
            steps::apply(migration, connector, connection).await?
        } else {
            let script = match migration.is_breaking() {
                true => breaking::script(batch, migrator, function_schema),
                false => format!("{AS_OWNER} {}", script_of(batch)),
            };
            match change(connection, &migration.task(), &script).await {
                Ok(()) => true,
                // Another node was first.
                Err(_) if migration.is_applied(connection).await.unwrap_or(false) => false,
                Err(error) if has_code(&error, breaking::NODES_ARE_ALIVE) => {
                    migrated.pending.extend(names);
                    break;
                }
                Err(error) => return Err(migration.failed(&error)),
            }
        };
        for name in names.filter(|_| is_applied_here) {
            tracing::info!("applied migration {name}");
            migrated.applied.push(name);
        }
    }
    Ok(migrated)
}

pub(super) fn failed(error: sqlx::Error) -> Error {
    Error::unavailable(SET_UP_FAILED, explain(&error))
}

/// The text in the first column of every row that the statements return.
pub(super) async fn read_column(connection: &mut PgConnection, sql: &str) -> Result<Vec<String>> {
    let rows = connection.fetch_all(AssertSqlSafe(sql.to_owned())).await;
    let texts = rows.and_then(|rows| rows.iter().map(|row| row.try_get(0)).collect());
    texts.map_err(failed)
}

/// Sends all the statements in one message, which Postgres runs as one transaction.
pub(super) async fn run(connection: &mut PgConnection, sql: &str) -> sqlx::Result<()> {
    let outcome = connection.execute(AssertSqlSafe(sql.to_owned())).await;
    outcome.map(drop)
}
