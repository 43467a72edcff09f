//! This build's SQL functions, and the schema that holds them.

use std::path::Path;
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use sha2::{Digest, Sha256};

use super::migration::{Migration, migrations, text};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/db/sql");

/// Must match `call_settings()` in `rules/settings.sql`.
const PLAN_SETTINGS: &str = "set search_path from current set plan_cache_mode = force_generic_plan \
    set enable_seqscan = off set enable_bitmapscan = off set jit = off";
/// A lock timeout is safe, because it can only fail a statement before its commit.
const LOCK_TIMEOUT: &str = "set lock_timeout = '4s'";

pub static SCHEMA: LazyLock<String> = LazyLock::new(|| schema_for(&migrations()));

/// The schema is named after the hash of the functions and of the breaking migrations' names. So a
/// node that a breaking migration has shut out never finds the new functions in its own schema.
pub fn schema_for(migrations: &[Migration]) -> String {
    let breaking = migrations.iter().filter(|each| each.is_breaking());
    let names: String = breaking.map(Migration::name).collect();
    let hash = Sha256::digest(template() + &names);
    format!("fencepost_{}", hex::encode(&hash[..8]))
}

/// The statement that keeps the schema from being dropped as unused.
pub fn mark_used(schema: &str) -> String {
    format!(
        "insert into fencepost.function_schemas values ('{schema}', clock_timestamp())
         on conflict (name) do update set used_at = excluded.used_at"
    )
}

/// The script that creates and records the functions' schema. The caller runs it in a transaction.
///
/// Every role may use the schema, since nodes may connect as a role other than its owner. That is
/// safe, because a function runs with its caller's rights to the tables.
pub fn creation_script(schema: &str) -> String {
    format!(
        "{}; create schema {schema}; grant usage on schema {schema} to public;
         set local search_path = {schema}, fencepost, pg_temp;
         set local check_function_bodies = off; {}",
        mark_used(schema),
        template().replace("@schema@", schema)
    )
}

/// All SQL files as one script, `types.sql` first and then by path. A type must precede its use.
///
/// A function that Rust calls directly has `@entry_point@` in its definition. That becomes the settings
/// for the function and all that it calls. Operations get theirs from `run_group` instead.
fn template() -> String {
    let mut script: String = FILES.files().map(text).collect();
    let mut folders: Vec<_> = FILES.dirs().collect();
    folders.sort_by_key(|folder| folder.path());
    for folder in folders {
        let settings = if folder.path() == Path::new("operator") {
            PLAN_SETTINGS.to_owned()
        } else {
            format!("{PLAN_SETTINGS} {LOCK_TIMEOUT}")
        };
        let mut files: Vec<_> = folder.files().collect();
        files.sort_by_key(|file| file.path());
        for file in files {
            script.push_str(&text(file).replace("@entry_point@", &settings));
        }
    }
    script
}
