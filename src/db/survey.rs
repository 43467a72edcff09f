//! A look at a database before anything is written to it.

use std::time::Duration;

use sqlx::{Connection, Executor, Row};
use tokio::time::timeout;

use super::DatabaseUrl;
use super::connect::{Connector, Purpose};
use super::errors::database_error;
use crate::domain::Result;

const SURVEY_TIMEOUT: Duration = Duration::from_secs(30);

/// Providers and extensions bring tables of their own, so only the others in `public` count.
///
/// Neon runs with fsync off, since a commit waits for its storage servers and not for the local disk.
/// Its extension defines `neon.timeline_id`, which any role may read.
const SURVEY: &str = "
    select exists (select from pg_tables where (schemaname, tablename) = ('fencepost', 'migrations')),
           (select min(relname::text) from pg_class
            where relnamespace = to_regnamespace('public') and relkind in ('r', 'p') and not exists (
                select from pg_depend
                where classid = 'pg_class'::regclass and objid = pg_class.oid and deptype = 'e')),
           current_setting('fsync') = 'on' or coalesce(current_setting('neon.timeline_id', true), '') <> ''";

pub struct Survey {
    pub has_own_tables: bool,
    /// One of another application's.
    pub other_table: Option<String>,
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
            other_table: row.try_get(1)?,
            is_durable: row.try_get(2)?,
        })
    };
    let outcome = timeout(SURVEY_TIMEOUT, read).await;
    outcome.map_err(database_error)?.map_err(database_error)
}
