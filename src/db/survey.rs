//! Inspects a database before anything is written to it.

use std::time::Duration;

use sqlx::{Connection, Executor, Row};
use tokio::time::timeout;

use super::DatabaseUrl;
use super::connect::{Connector, Purpose};
use super::errors::database_error;
use crate::domain::Result;

const SURVEY_TIMEOUT: Duration = Duration::from_secs(30);

/// Neon runs with fsync off, since a commit waits for its storage servers and not for the local disk.
/// Its extension defines `neon.timeline_id`, which any role may read.
const SURVEY: &str = "
    select exists (select from pg_tables where (schemaname, tablename) = ('fencepost', 'migrations')),
           current_setting('fsync') = 'on' or coalesce(current_setting('neon.timeline_id', true), '') <> ''";

pub struct Survey {
    pub has_own_tables: bool,
    /// Whether a commit outlasts a power cut.
    pub is_durable: bool,
}

pub async fn survey(url: DatabaseUrl) -> Result<Survey> {
    let connector = Connector::new(url)?;
    let connecting = connector.connect(Purpose::Upkeep);
    let mut connection = connector.while_starting(connecting).await?;
    let read = async {
        let row = connection.fetch_one(SURVEY).await?;
        connection.close().await?;
        Ok::<_, sqlx::Error>(Survey {
            has_own_tables: row.try_get(0)?,
            is_durable: row.try_get(1)?,
        })
    };
    let outcome = timeout(SURVEY_TIMEOUT, read).await;
    outcome.map_err(database_error)?.map_err(database_error)
}
