//! The changes to the tables, from the folder `migrations`.
//!
//! # Writing a migration
//!
//! Add `migrations/NNNN_what.sql`, with tables named in full (`fencepost.leases`). Never edit one
//! that has been released. There are three kinds.
//!
//! **An ordinary migration** runs while the previous release serves, and must leave the tables usable
//! by it. It is one transaction, which waits 100 ms for each lock, and is then rolled back and tried
//! again. Calls stand still while it has a table locked, so it must neither scan nor rewrite a big
//! table. Alter one busy table at most: under load it may have to try for long to get two at once.
//!
//! **A stepwise migration** has `-- no-transaction` as its first line. Each statement is committed on
//! its own, and one that says `concurrently` runs outside a transaction:
//!
//! ```sql
//! -- no-transaction
//! alter table fencepost.leases add column if not exists note text;
//! create index concurrently if not exists leases_note on fencepost.leases (note);
//! ```
//!
//! - End each statement with a semicolon at the end of a line, and quote bodies with `$$`.
//! - After a failure the file runs again from the top, so every statement must bear repeating.
//! - Name each index, in lower case. An invalid one of that name is dropped before the build.
//! - Drop and rename nothing: a backup can be taken between two steps.
//!
//! **A breaking migration** is named `NNNN_breaking_what.sql`. It shuts out the nodes of earlier
//! releases, so it may drop, rename and redefine what they use. No call is served while it and the
//! migrations after it run, so do slow work in a stepwise migration before it. The code that applies
//! it uses the tables `nodes`, `resources` and `function_schemas` by those names. Migrations 0008 and 0010
//! show how to copy a table while calls go on.

use include_dir::{Dir, File, include_dir};
use sha2::{Digest, Sha384};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/migrations");

const NO_TRANSACTION: &str = "-- no-transaction";
/// The prefix of a breaking migration's name. The database records the name, so a release that lacks
/// the file can still tell.
pub(super) const BREAKING: &str = "breaking_";

pub struct Migration {
    pub(super) version: i64,
    description: String,
    pub(super) sql: String,
}

/// This build's migrations, in order.
pub fn migrations() -> Vec<Migration> {
    let migration = |file| Migration::new(stem(file), &text(file)).expect("a name like 0001_what");
    let mut migrations: Vec<_> = FILES.files().map(migration).collect();
    migrations.sort_by_key(|migration| migration.version);
    migrations
}

impl Migration {
    /// `None` unless the name is like `0001_what_it_does`.
    pub fn new(name: &str, sql: &str) -> Option<Self> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        let (version, description) = name.split_once('_')?;
        description.bytes().all(is_plain).then_some(())?;
        Some(Self {
            version: version.parse().ok()?,
            description: description.to_owned(),
            sql: sql.to_owned(),
        })
    }

    pub(super) fn name(&self) -> String {
        format!("{:04}_{}", self.version, self.description)
    }

    pub(super) fn is_breaking(&self) -> bool {
        self.description.starts_with(BREAKING)
    }

    pub(super) fn is_stepwise(&self) -> bool {
        self.sql.starts_with(NO_TRANSACTION) && !self.is_breaking()
    }

    pub(super) fn checksum(&self) -> String {
        hex::encode(Sha384::digest(&self.sql))
    }

    /// The statement that records it as applied. It fails if another node has done so.
    pub(super) fn record(&self) -> String {
        format!(
            "insert into fencepost.migrations (version, description, success, checksum, execution_time)
             values ({}, '{}', true, decode('{}', 'hex'), -1);",
            self.version,
            self.description,
            self.checksum()
        )
    }

    /// Its statements, in a form that can run inside the caller's transaction.
    pub(super) fn statements(&self) -> String {
        match self.sql.starts_with(NO_TRANSACTION) {
            true => format!("{};\n", self.sql.replace(" concurrently ", " ")),
            false => format!("{};\n", self.sql),
        }
    }
}

/// A script that applies and records these migrations, inside the caller's transaction.
pub(super) fn script_of(migrations: &[Migration]) -> String {
    let script = |migration: &Migration| migration.record() + &migration.statements();
    migrations.iter().map(script).collect()
}

/// Normalizes line ends, so that a checkout with CRLF gives the same checksum.
pub(super) fn text(file: &File<'_>) -> String {
    String::from_utf8_lossy(file.contents()).replace("\r\n", "\n")
}

pub(super) fn stem<'a>(file: &'a File<'_>) -> &'a str {
    file.path()
        .file_stem()
        .and_then(|stem| stem.to_str())
        .unwrap_or_default()
}
