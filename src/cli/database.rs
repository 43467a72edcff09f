//! How `serve` and `admin` find the database: by its URL, or else embedded in the data folder.

use std::path::{Path, PathBuf};

use super::Failure;
use super::data_dir::DataDir;
use crate::embedded::{self, Embedded};
use crate::store::DatabaseUrl;

#[derive(clap::Args)]
#[command(next_help_heading = "Database")]
pub struct DatabaseArgs {
    /// Postgres to use instead of the embedded one. DATABASE_URL works too
    #[arg(
        long,
        env = "FENCEPOST_DATABASE_URL",
        hide_env_values = true,
        value_name = "URL",
        global = true
    )]
    database_url: Option<String>,
    #[command(flatten)]
    pub data_dir: DataDir,
    /// Folder with the postgres and initdb programs, for the embedded database [default: search]
    #[arg(
        long,
        env = "FENCEPOST_POSTGRES_BIN",
        value_name = "DIR",
        global = true
    )]
    postgres_bin: Option<PathBuf>,
}

pub struct Database {
    pub url: DatabaseUrl,
    /// Set if this process runs the database. It stops when this is dropped.
    pub embedded: Option<Embedded>,
}

impl DatabaseArgs {
    /// For a server, which must have the data folder to itself.
    pub fn start(&self) -> Result<Database, Failure> {
        if let Some(url) = self.url() {
            return Ok(Database {
                url: url.parse()?,
                embedded: None,
            });
        }
        let options = embedded::Options {
            binaries: self.postgres_bin.clone(),
            settings: Vec::new(),
        };
        let embedded = Embedded::start(&self.data_dir.path(), &options)?;
        Ok(Database {
            url: embedded_url(embedded.socket_folder()),
            embedded: Some(embedded),
        })
    }

    /// For a command, which shares a running server's database or else runs it for a moment.
    pub fn join_or_start(&self) -> Result<Database, Failure> {
        if self.url().is_none()
            && let Some(sockets) = Embedded::await_running(&self.data_dir.path())?
        {
            return Ok(Database {
                url: embedded_url(&sockets),
                embedded: None,
            });
        }
        self.start()
    }

    fn url(&self) -> Option<String> {
        let conventional = std::env::var("DATABASE_URL").ok();
        self.database_url
            .clone()
            .or(conventional)
            .filter(|url| !url.trim().is_empty())
    }
}

fn embedded_url(sockets: &Path) -> DatabaseUrl {
    DatabaseUrl::socket(sockets, embedded::PORT, embedded::USER, embedded::DATABASE)
}
