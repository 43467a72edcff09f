//! Applies a migration one statement at a time, so that it can build indexes concurrently.
//!
//! A concurrent build waits for every older snapshot, and a session that waits for a lock holds a snapshot. So the
//! build would deadlock if it held a lock that another node waits for. It therefore does not take the installation
//! lock, which a starting node needs. It takes a second lock, the "turn", which nodes only poll.

use sqlx::{Connection, PgConnection};
use tokio_util::sync::CancellationToken;

use super::change::{AS_OWNER, change, is_lock_conflict};
use super::wait::{Wait, describe_session};
use super::{failed, read_column, run};
use crate::db::connect::{Connector, Purpose};
use crate::db::migration::Migration;
use crate::domain::Result;

/// The turn is a transaction-level lock on a separate connection, since a pooler could strand a session-level lock.
/// This transaction holds no snapshot between statements. A node that freezes loses its turn after 30 s.
const BEGIN_TURN: &str = "
    begin isolation level read committed;
    set local idle_in_transaction_session_timeout = '30s';
    select set_config(name, '0', true) from pg_settings where name = 'transaction_timeout'";

/// Also fails while any index is being built, since a build goes on after its node has died.
const TRY_TURN: &str = "
    select 'taken' where pg_try_advisory_xact_lock(1718644323, 0) and not exists (
        select from pg_stat_progress_create_index left join pg_class on pg_class.oid = relid
        where datname = current_database() and (relid is null or relnamespace = to_regnamespace('fencepost')))";

/// A concurrent statement holds up no call, so it may take as long as it needs.
const LIFT_TIMEOUTS: &str = "
    select set_config(name, '0', false) from pg_settings
    where name in ('statement_timeout', 'lock_timeout', 'transaction_timeout') and setting <> '0'";

const INVALID_INDEXES: &str = "
    select quote_ident(relname) from pg_index join pg_class on pg_class.oid = indexrelid
    where not indisvalid and relnamespace = to_regnamespace('fencepost')";

/// Returns `false` if another node has already applied the migration.
pub async fn apply(
    migration: &Migration,
    connector: &Connector,
    lock_holder: &mut PgConnection,
) -> Result<bool> {
    let task = migration.task();
    take_turn(lock_holder, &task).await?;
    let is_pending = !migration.is_applied(lock_holder).await?;
    if is_pending {
        tracing::info!("applying {task}");
        let mut builder = connector.connect(Purpose::Upkeep).await?;
        run(&mut builder, LIFT_TIMEOUTS).await.map_err(failed)?;
        let pid = read_column(&mut builder, "select pg_backend_pid()::text").await?;
        let ended = CancellationToken::new();
        let build = async {
            let _ended = ended.drop_guard_ref();
            run_steps(migration, &mut builder).await
        };
        tokio::try_join!(
            build,
            watch(connector, lock_holder, &task, pid.concat(), &ended)
        )?;
        let _ = builder.close().await;
    }
    run(lock_holder, "rollback").await.map_err(failed)?;
    Ok(is_pending)
}

async fn take_turn(connection: &mut PgConnection, task: &str) -> Result<()> {
    let others = format!(
        "select {} || ', which is migrating or building an index' from pg_stat_activity other
         where datname = current_database() and pid <> pg_backend_pid() and pid in (
             select pid from pg_stat_progress_create_index union
             select pid from pg_locks where locktype = 'advisory' and classid = 1718644323 and objid = 0)",
        describe_session("other")
    );
    let mut wait = Wait::new(task);
    loop {
        run(connection, BEGIN_TURN).await.map_err(failed)?;
        if !read_column(connection, TRY_TURN).await?.is_empty() {
            return Ok(());
        }
        run(connection, "rollback").await.map_err(failed)?;
        if wait.is_report_due() {
            wait.report(&read_column(connection, &others).await?);
        }
        wait.pause().await;
    }
}

/// Keeps the turn, and reports what the builder waits for, until the build has ended.
///
/// The lock holder only pings. A query would take a snapshot, and the build would then wait for the
/// lock holder's transaction, which ends only after the build.
async fn watch(
    connector: &Connector,
    lock_holder: &mut PgConnection,
    task: &str,
    builder_pid: String,
    ended: &CancellationToken,
) -> Result<()> {
    let blockers = format!(
        "select {} || ', whose transaction must end first' from pg_stat_activity blocker
         where pid = any(pg_blocking_pids({builder_pid}))
           and coalesce(xact_start < clock_timestamp() - interval '100 milliseconds', true)",
        describe_session("blocker")
    );
    let mut wait = Wait::new(task);
    while ended.run_until_cancelled(wait.pause()).await.is_some() {
        lock_holder.ping().await.map_err(failed)?;
        // With no connection to spare, there is no report.
        if wait.is_report_due()
            && let Ok(mut reporter) = connector.connect(Purpose::Upkeep).await
        {
            wait.report(
                &read_column(&mut reporter, &blockers)
                    .await
                    .unwrap_or_default(),
            );
            let _ = reporter.close().await;
        }
    }
    Ok(())
}

async fn run_steps(migration: &Migration, connection: &mut PgConnection) -> Result<()> {
    let task = migration.task();
    let record = migration.record();
    for statement in statements(&migration.sql).iter().chain([&record]) {
        let outcome = if has_word(statement, "concurrently") {
            run_concurrently(connection, &task, statement).await
        } else {
            change(connection, &task, &format!("{AS_OWNER} {statement}")).await
        };
        outcome.map_err(|error| migration.failed(&error))?;
    }
    Ok(())
}

/// A build that fails leaves an invalid index, which `if not exists` would take for a finished one.
async fn run_concurrently(
    connection: &mut PgConnection,
    task: &str,
    statement: &str,
) -> sqlx::Result<()> {
    let mut wait = Wait::new(task);
    loop {
        let outcome = match drop_invalid_indexes(connection, statement).await {
            Ok(()) => run(connection, statement).await,
            Err(error) => Err(error),
        };
        match outcome {
            Ok(()) => return Ok(()),
            Err(error) if is_lock_conflict(&error) => wait.pause().await,
            Err(error) => {
                // Postgres keeps updating an invalid index, and a unique one could even refuse new rows.
                let _ = drop_invalid_indexes(connection, statement).await;
                return Err(error);
            }
        }
    }
}

/// Drops only the invalid indexes that the statement names, since the others may be the operator's.
async fn drop_invalid_indexes(connection: &mut PgConnection, statement: &str) -> sqlx::Result<()> {
    let invalid: Vec<String> = sqlx::query_scalar(INVALID_INDEXES)
        .persistent(false)
        .fetch_all(&mut *connection)
        .await?;
    for name in invalid.iter().filter(|name| has_word(statement, name)) {
        let drop = format!("drop index concurrently if exists fencepost.{name}");
        run(connection, &drop).await?;
    }
    Ok(())
}

/// A statement ends with a line that ends in a semicolon, outside `$$` quotes.
fn statements(sql: &str) -> Vec<String> {
    let mut statements = vec![String::new()];
    for line in sql.lines() {
        if let Some(statement) = statements.last_mut() {
            statement.extend([line, "\n"]);
            let is_quoted = code(statement).matches("$$").count() % 2 == 1;
            if !is_quoted && code(line).trim_end().ends_with(';') {
                statements.push(String::new());
            }
        }
    }
    statements.retain(|statement| !code(statement).trim().is_empty());
    statements
}

fn has_word(statement: &str, word: &str) -> bool {
    code(statement)
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .any(|found| found.eq_ignore_ascii_case(word))
}

/// The text without its `--` comments.
fn code(sql: &str) -> String {
    let lines = sql.lines().filter_map(|line| line.split("--").next());
    lines.collect::<Vec<_>>().join("\n")
}
