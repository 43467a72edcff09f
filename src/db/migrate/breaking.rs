//! Keeps nodes away from tables that a later release has changed under them.
//!
//! The transaction of a breaking migration drops every build's functions, so an earlier node's calls
//! fail from its commit on, and a call pays for no check. That node then tries to install its
//! functions again, finds the migration, and stays unready.

use super::Migrator;
use super::change::AS_OWNER;
use crate::db::functions::creation_script;
use crate::db::migration::{BREAKING, Migration, script_of};

/// The SQLSTATE with which an `admin` command refuses to apply a breaking migration while nodes run.
pub const NODES_ARE_ALIVE: &str = "FP900";
/// The SQLSTATE with which [`refuse_unknown`] fails.
pub const UNKNOWN_MIGRATION: &str = "FP901";

/// Drops every build's functions. The table lock first waits for the calls that have locked a resource. Any other
/// call reads the clock after it locks its resource, and then fails because the clock's function is gone.
const SHUT_OUT_NODES: &str = "
    lock table fencepost.resources in access exclusive mode;
    do $$ declare v_schema text; begin
        for v_schema in delete from fencepost.function_schemas returning name loop
            execute format('drop schema if exists %I cascade', v_schema);
        end loop;
    end $$;";

/// One transaction for a breaking migration, all that follow it, and the new functions. If any part
/// fails or has to wait, the earlier nodes go on serving.
pub fn script(migrations: &[Migration], migrator: Migrator, function_schema: &str) -> String {
    let precondition = match migrator {
        Migrator::Node => String::new(),
        Migrator::Admin => format!(
            "do $$ begin
                 if exists (select from fencepost.nodes where alive_until > clock_timestamp()) then
                     raise exception using errcode = '{NODES_ARE_ALIVE}';
                 end if;
             end $$;"
        ),
    };
    let (migrations, functions) = (script_of(migrations), creation_script(function_schema));
    format!("{precondition} {SHUT_OUT_NODES} {AS_OWNER} {migrations} {functions}")
}

/// A statement that fails if the database has a breaking migration that is not among these.
pub fn refuse_unknown(known: &[Migration]) -> String {
    let versions: Vec<_> = known.iter().map(|each| each.version.to_string()).collect();
    format!(
        "do $$ declare v_name text; begin
             select to_char(version, 'FM0000') || '_' || description into v_name from fencepost.migrations
             where starts_with(description, '{BREAKING}') and version <> all ('{{{}}}') order by version limit 1;
             if found then
                 raise exception using errcode = '{UNKNOWN_MIGRATION}',
                     message = 'a later one has applied migration ' || v_name || '; use that release or a newer one';
             end if;
         end $$;",
        versions.join(",")
    )
}
