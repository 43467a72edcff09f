//! Brings a database up to this build.
//!
//! Tables are shared by all releases, and migrate forward only. Functions are not migrated: each
//! build installs its own into a schema named after their hash, so releases run side by side.

use std::fmt::Write;
use std::time::Duration;

use include_dir::{Dir, File, include_dir};
use sha2::{Digest, Sha256};
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqlSafeStr};
use tokio::time::timeout;

use super::connect::Purpose;
use super::pool::explain;
use super::{Store, database_error};
use crate::domain::{Error, Result};

static MIGRATIONS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/migrations");
static FUNCTIONS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/store/sql");

const INSTALL_TIMEOUT: Duration = Duration::from_secs(600);
const LOCK_INSTALLATION: &str = "select pg_advisory_xact_lock(1718644323, 1)";

/// Calls use an index for everything, and their plans are made once per connection, perhaps while
/// the tables are still empty. A lock timeout is safe, as it strikes only before the commit.
const CALL_SETTINGS: &str = "set lock_timeout = '4s' set plan_cache_mode = force_generic_plan \
    set enable_seqscan = off set enable_bitmapscan = off set jit = off";

pub fn schema_name() -> String {
    format!(
        "fencepost_{}",
        hex::encode(&Sha256::digest(function_script())[..8])
    )
}

/// `rules/` holds what the entry points share. Every other folder has one entry point per file,
/// named after it, which pins the search path for all that it calls.
fn function_script() -> String {
    let mut script: String = FUNCTIONS.files().map(text).collect();
    let mut folders: Vec<_> = FUNCTIONS.dirs().collect();
    folders.sort_by_key(|folder| folder.path());
    for folder in folders {
        let settings = match folder.path().to_str() {
            Some("rules") => None,
            Some("operator") => Some(""),
            _ => Some(CALL_SETTINGS),
        };
        let mut files: Vec<_> = folder.files().collect();
        files.sort_by_key(|file| file.path());
        for file in files {
            script.push_str(&text(file));
            if let Some(settings) = settings {
                let name = stem(file);
                let _ = writeln!(
                    script,
                    "alter function {name} set search_path from current {settings};"
                );
            }
        }
    }
    script
}

/// Line ends are the checkout's business, and must not change a checksum.
fn text(file: &File<'_>) -> String {
    String::from_utf8_lossy(file.contents()).replace("\r\n", "\n")
}

fn stem<'a>(file: &'a File<'_>) -> &'a str {
    file.path()
        .file_stem()
        .and_then(|stem| stem.to_str())
        .unwrap_or_default()
}

fn migrator() -> Migrator {
    let migration = |file: &File<'_>| {
        let (version, description) = stem(file).split_once('_')?;
        let sql = AssertSqlSafe(text(file)).into_sql_str();
        let description = description.to_owned().into();
        Some(Migration::new(
            version.parse().ok()?,
            description,
            MigrationType::Simple,
            sql,
            false,
        ))
    };
    let migrations = MIGRATIONS
        .files()
        .map(|file| migration(file).expect("a name like 0001_what.sql"));
    let mut migrator = Migrator::with_migrations(migrations.collect());
    migrator.dangerous_set_table_name("fencepost.migrations");
    // An older build still starts on a newer schema. The lock is ours.
    migrator.set_ignore_missing(true).set_locking(false);
    migrator
}

impl Store {
    /// One transaction, so an installation is whole or absent.
    pub(super) async fn install(&self) -> Result<()> {
        let mut connection = self.pool.connector.connect(Purpose::Upkeep).await?;
        check_server(&mut connection).await?;
        match timeout(INSTALL_TIMEOUT, install(&mut connection, &self.schema)).await {
            Ok(Ok(())) => connection.close().await.map_err(database_error),
            Ok(Err(error)) => Err(Error::unavailable(
                "cannot set up the database",
                explain(&error),
            )),
            Err(_) => Err(database_error("migrating took more than 10 minutes")),
        }
    }
}

async fn check_server(connection: &mut PgConnection) -> Result<()> {
    let settings =
        "select current_setting('server_version_num')::integer, current_setting('server_encoding'),
                           current_setting('fsync'), current_setting('synchronous_commit')";
    let (version, encoding, fsync, synchronous_commit): (i32, String, String, String) =
        sqlx::query_as(settings)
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
    for (setting, value) in [("fsync", fsync), ("synchronous_commit", synchronous_commit)] {
        if value == "off" {
            tracing::warn!(
                "the database runs with {setting} off: a crash can lose leases that were granted"
            );
        }
    }
    Ok(())
}

async fn install(connection: &mut PgConnection, schema: &str) -> sqlx::Result<()> {
    let mut transaction = connection.begin().await?;
    // A node that pauses here must not keep the others from starting.
    let begin = format!(
        "set local idle_in_transaction_session_timeout = '30s'; set local client_min_messages = warning;
         {LOCK_INSTALLATION}; create schema if not exists fencepost"
    );
    run(&mut transaction, begin).await?;
    migrator()
        .run_direct(None, &mut *transaction, false)
        .await?;

    if installed(&mut transaction, schema).await? != Installed::ThisBuild {
        let create = format!(
            "create schema {schema}; set local search_path = {schema}, fencepost, pg_temp;
             set local check_function_bodies = off; {}",
            function_script()
        );
        run(&mut transaction, create).await?;
    }
    let mark_used = format!(
        "insert into fencepost.function_schemas values ('{schema}', clock_timestamp())
         on conflict (name) do update set used_at = excluded.used_at"
    );
    run(&mut transaction, mark_used).await?;

    // A node that was only paused for that long installs its functions again.
    let unused: Vec<String> = sqlx::query_scalar(
        "delete from fencepost.function_schemas where used_at < clock_timestamp() - interval '1 day'
         returning format('drop schema if exists %I cascade', name)",
    )
    .fetch_all(&mut *transaction)
    .await?;
    for drop_schema in unused {
        run(&mut transaction, drop_schema).await?;
    }
    transaction.commit().await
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

async fn run(connection: &mut PgConnection, sql: String) -> sqlx::Result<()> {
    sqlx::Executor::execute(connection, sqlx::raw_sql(AssertSqlSafe(sql)))
        .await
        .map(drop)
}
