//! A change to the schema that never holds up calls for long.

use sqlx::PgConnection;

use super::wait::{Wait, describe_session};
use super::{read_column, run};
use crate::db::errors::{LOCK_TIMEOUT, has_code};

/// Every call to a table queues behind a change that waits for the table's lock, so the wait is short.
const BEGIN: &str = "
    set transaction isolation level read committed;
    set local lock_timeout = '100ms';
    set local client_min_messages = warning;";

/// Every release takes this lock to install.
pub const LOCK_INSTALLATION: &str = "select pg_advisory_xact_lock(1718644323, 1);";

/// Switches to the role that owns the tables, if that is allowed. Otherwise an `admin` command that
/// runs as a superuser would create objects that the nodes cannot use or drop.
pub const AS_OWNER: &str = "
    select set_config('role', pg_get_userbyid(relowner), true) from pg_class
    where oid = to_regclass('fencepost.migrations')
      and has_database_privilege(relowner, current_database(), 'create')
      and has_schema_privilege(relowner, relnamespace, 'create')
      and pg_has_role(relowner, 'usage')
      and pg_has_role(relowner, case when current_setting('server_version_num')::integer < 160000
                                     then 'member' else 'set' end);";

/// Runs the script as one transaction, and retries for as long as it runs into a lock.
///
/// The script is sent as one message, so a node that freezes leaves no lock held.
pub async fn change(connection: &mut PgConnection, task: &str, script: &str) -> sqlx::Result<()> {
    let transaction = format!("{BEGIN} {LOCK_INSTALLATION} {script}");
    let mut wait = Wait::new(task);
    loop {
        match run(connection, &transaction).await {
            Err(error) if is_lock_conflict(&error) => {}
            outcome => return outcome,
        }
        if wait.is_report_due() {
            wait.report(&lock_holders(connection).await);
        }
        wait.pause().await;
    }
}

/// A lock timeout or a deadlock.
pub fn is_lock_conflict(error: &sqlx::Error) -> bool {
    has_code(error, LOCK_TIMEOUT) || has_code(error, "40P01")
}

/// Describes the oldest transactions that have locked a table or the installation. Postgres hides the
/// age of another role's transaction, such as a backup's, so those are listed first.
async fn lock_holders(connection: &mut PgConnection) -> Vec<String> {
    let query = format!(
        "select {} || ', which has locked ' || string_agg(distinct coalesce(relname, 'the installation'), ', ')
         from pg_locks join pg_stat_activity holder using (pid) left join pg_class on pg_class.oid = relation
         where granted and datname = current_database() and pid <> pg_backend_pid()
           and (relnamespace = to_regnamespace('fencepost') and relkind = 'r'
                or locktype = 'advisory' and classid = 1718644323 and objid = 1)
           and coalesce(xact_start < now() - interval '100 milliseconds', true)
         group by holder.pid, application_name, usename, xact_start
         order by application_name like 'fencepost %', xact_start nulls first limit 3",
        describe_session("holder")
    );
    read_column(connection, &query).await.unwrap_or_default()
}
