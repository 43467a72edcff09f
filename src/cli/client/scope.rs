//! Formats what a lease covers: its mode and its paths.

use fencepost_client::wire::Holder;

use super::failure::join_at_most;
use crate::cli::text::Table;
use crate::domain::coverage::Covers;

/// A message names this many of a holder's paths.
const PATHS_NAMED: usize = 5;

/// Adds the mode and the paths, unless every row is about a whole resource.
pub fn columns<Row: Covers>(table: Table<'_, Row>) -> Table<'_, Row> {
    table.if_any(Row::is_partial, |table| {
        (table.optional("MODE", Row::mode)).column("PATHS", |row| paths(row.paths()))
    })
}

/// Formats paths for a table cell. `.` means the whole resource.
pub fn paths(paths: Option<&[String]>) -> String {
    paths.map_or_else(|| ".".to_owned(), |paths| paths.join(", "))
}

/// `ann`, or `ann (shared: src, docs)`.
pub fn holder_with_paths(holder: &Holder) -> String {
    let name = holder.agent_id.as_deref().unwrap_or("another holder");
    let paths = holder.paths.as_deref();
    let paths = paths.map(|paths| join_at_most(PATHS_NAMED, paths));
    match (holder.is_shared(), paths) {
        (true, Some(paths)) => format!("{name} (shared: {paths})"),
        (true, None) => format!("{name} (shared)"),
        (false, Some(paths)) => format!("{name} ({paths})"),
        (false, None) => name.to_owned(),
    }
}
