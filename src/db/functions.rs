//! This build's SQL functions, and the schema that holds them.

use std::fmt::Write;
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use sha2::{Digest, Sha256};

use super::migration::{Migration, migrations, stem, text};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/db/sql");

/// As `call_settings()` in `rules/settings.sql`.
const PLAN_SETTINGS: &str = "set search_path from current set plan_cache_mode = force_generic_plan \
    set enable_seqscan = off set enable_bitmapscan = off set jit = off";
/// It is safe, as it strikes only before the commit.
const LOCK_TIMEOUT: &str = "set lock_timeout = '4s'";

pub static SCHEMA: LazyLock<String> = LazyLock::new(|| schema_for(&migrations()));

/// Named after the functions' hash. Breaking migrations count too, so that the nodes which one shuts
/// out never find the new functions under their own name.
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

/// Creates and records the functions' schema, in a transaction of the caller's.
///
/// Nodes may connect as another role. A function runs with its caller's rights to the tables.
pub fn creation_script(schema: &str) -> String {
    format!(
        "{}; create schema {schema}; grant usage on schema {schema} to public;
         set local search_path = {schema}, fencepost, pg_temp;
         set local check_function_bodies = off; {}",
        mark_used(schema),
        template().replace("@schema@", schema)
    )
}

/// `operations/` runs under the settings of `run_group`, and `rules/` under its caller's. Every other
/// folder has one entry point per file, named after it, which pins the settings for all that it calls.
fn template() -> String {
    let mut script: String = FILES.files().map(text).collect();
    let mut folders: Vec<_> = FILES.dirs().collect();
    folders.sort_by_key(|folder| folder.path());
    for folder in folders {
        let lock_timeout = match folder.path().to_str() {
            Some("operations" | "rules") => None,
            Some("operator") => Some(""),
            _ => Some(LOCK_TIMEOUT),
        };
        let mut files: Vec<_> = folder.files().collect();
        files.sort_by_key(|file| file.path());
        for file in files {
            script.push_str(&text(file));
            if let Some(lock_timeout) = lock_timeout {
                let name = stem(file);
                let _ = writeln!(
                    script,
                    "alter function {name} {PLAN_SETTINGS} {lock_timeout};"
                );
            }
        }
    }
    script
}
