//! Brings a database up to this build.
//!
//! Tables are shared by all releases, and migrate forward only. Functions are not migrated: each
//! build installs its own into a schema named after their hash, so releases run side by side.

use std::time::Duration;

use sqlx::{Connection, PgConnection};
use tokio::time::timeout;

use super::connect::{Connector, Purpose};
use super::errors::{database_error, has_code};
use super::functions::{creation_script, mark_used, schema_for};
use super::migrate::{
    self, AS_OWNER, Migrated, Migrator, SET_UP_FAILED, breaking, change, failed, read_column,
};
use super::migration::{Migration, migrations};
use super::{DatabaseUrl, Db};
use crate::domain::{Error, Result};

/// Long enough to wait for most runs of `pg_dump` to end.
const INSTALL_TIMEOUT: Duration = Duration::from_secs(3_600);
/// The summary of the error for a database that has a breaking migration of a later release.
pub const OUTDATED: &str = "this release is too old for the database";

/// Applies these migrations, which are in order, and installs the functions.
pub async fn migrate(
    url: DatabaseUrl,
    migrations: &[Migration],
    migrator: Migrator,
) -> Result<Migrated> {
    let connector = Connector::new(url)?;
    connector
        .while_starting(install(&connector, migrations, migrator))
        .await
}

impl Db {
    pub(super) async fn install(&self, migrator: Migrator) -> Result<()> {
        let migrated = install(&self.pool.connector, &migrations(), migrator).await?;
        match migrated.pending.first() {
            None => Ok(()),
            Some(name) => Err(Error::unavailable(
                "this release cannot use the database yet",
                format!(
                    "its migration {name} would shut out the running nodes, so the first new node \
                     will apply it; until then, use the admin command of the release that they run"
                ),
            )),
        }
    }
}

/// Work that was done before a failure is kept, and the next call does the rest.
async fn install(
    connector: &Connector,
    migrations: &[Migration],
    migrator: Migrator,
) -> Result<Migrated> {
    let mut connection = connector.connect(Purpose::Upkeep).await?;
    let schema = schema_for(migrations);
    let steps = async {
        check_server(&mut connection).await?;
        let migrated =
            migrate::apply_all(connector, &mut connection, migrations, migrator, &schema).await?;
        if migrated.pending.is_empty() {
            install_functions(&mut connection, migrations, &schema)
                .await
                .map_err(not_installed)?;
            drop_unused_functions(&mut connection).await?;
        }
        connection.close().await.map_err(database_error)?;
        Ok(migrated)
    };
    let too_long = "it has taken an hour; start again to go on from here";
    timeout(INSTALL_TIMEOUT, steps)
        .await
        .map_err(|_| Error::unavailable(SET_UP_FAILED, too_long))?
}

pub(super) async fn check_server(connection: &mut PgConnection) -> Result<()> {
    let settings =
        "select current_setting('server_version_num')::integer, current_setting('server_encoding')";
    let (version, encoding): (i32, String) = sqlx::query_as(settings)
        .persistent(false)
        .fetch_one(connection)
        .await
        .map_err(database_error)?;
    let unfit = |cause: String| Err(Error::unavailable("cannot use this database", cause));
    if version < 150_000 {
        return unfit(format!(
            "it is Postgres {}, and 15 or later is needed",
            version / 10_000
        ));
    }
    if encoding != "UTF8" {
        return unfit(format!(
            "its encoding is {encoding}; create it with ENCODING 'UTF8'"
        ));
    }
    Ok(())
}

async fn install_functions(
    connection: &mut PgConnection,
    migrations: &[Migration],
    schema: &str,
) -> sqlx::Result<()> {
    let task = "the installation of this build's functions";
    // Both transactions make this check, since a breaking migration can come between them.
    let gate = breaking::refuse_unknown(migrations);
    // Mark the functions as used first, so that no other node drops them after they are found.
    change(connection, task, &format!("{gate} {}", mark_used(schema))).await?;
    if installed(connection, schema).await? == Installed::ThisBuild {
        return Ok(());
    }
    let functions = creation_script(schema);
    // Another node may have installed them while this one waited for the lock.
    let create_if_absent = format!(
        "{gate} {AS_OWNER} do $install$ begin
             if not exists (select from pg_namespace where nspname = '{schema}') then
                 execute $script${functions}$script$;
             end if;
         end $install$"
    );
    change(connection, task, &create_if_absent).await
}

fn not_installed(error: sqlx::Error) -> Error {
    match error.as_database_error() {
        Some(refusal) if has_code(&error, breaking::UNKNOWN_MIGRATION) => {
            Error::unavailable(OUTDATED, refusal.message())
        }
        _ => failed(error),
    }
}

/// Drops the functions of builds that no node has used for a day. A node that was only frozen for that
/// long installs its functions again.
async fn drop_unused_functions(connection: &mut PgConnection) -> Result<()> {
    let is_unused = "used_at < clock_timestamp() - interval '1 day'";
    let unused = format!(
        "select name from fencepost.function_schemas where {is_unused} and name ~ '^[a-z0-9_]+$'"
    );
    for schema in read_column(connection, &unused).await? {
        let task = format!("the removal of the schema {schema}");
        let drop = format!(
            "do $$ begin
                 delete from fencepost.function_schemas where name = '{schema}' and {is_unused};
                 if found then drop schema if exists {schema} cascade; end if;
             end $$"
        );
        if let Err(error) = change(connection, &task, &drop).await {
            tracing::warn!(
                "cannot remove the unused functions of another build ({error}); \
                 as their owner, run: drop schema {schema} cascade"
            );
        }
    }
    Ok(())
}

#[derive(PartialEq)]
pub enum Installed {
    Nothing,
    AnotherBuild,
    ThisBuild,
}

pub async fn installed(connection: &mut PgConnection, schema: &str) -> sqlx::Result<Installed> {
    let query =
        "select to_regclass('fencepost.migrations') is not null, to_regnamespace($1) is not null";
    let (tables, functions): (bool, bool) = sqlx::query_as(query)
        .bind(schema)
        .fetch_one(connection)
        .await?;
    Ok(match (tables, functions) {
        (false, _) => Installed::Nothing,
        (true, false) => Installed::AnotherBuild,
        (true, true) => Installed::ThisBuild,
    })
}
