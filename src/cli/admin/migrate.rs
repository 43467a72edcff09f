//! `admin migrate`.

use super::Report;
use crate::cli::Failure;
use crate::db::{self, DatabaseUrl, Migrator};

pub async fn run(url: DatabaseUrl) -> Result<Report, Failure> {
    let migrated = db::migrate(url, &db::migrations(), Migrator::Admin).await?;
    let applied: String = (migrated.applied.iter())
        .map(|name| format!("Applied {name}.\n"))
        .collect();
    let next = match migrated.pending.is_empty() {
        true => "The database is ready for this release.".to_owned(),
        false => format!(
            "The first new node will apply {}.\n\
             From then on the running nodes answer 503, and there is no way back to their release.",
            migrated.pending.join(", ")
        ),
    };
    Report::new(&migrated, applied + &next)
}
