//! How `serve` and `admin` find the database: by its URL, or else embedded in the data folder.

use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

use super::Failure;
use super::data_dir::DataDir;
use crate::db::{self, DatabaseUrl, Survey};
use crate::embedded::{self, Access, Embedded};

/// Other applications read this variable too.
const SHARED_VARIABLE: &str = "DATABASE_URL";

#[derive(clap::Args)]
#[command(next_help_heading = "Database")]
pub struct DatabaseArgs {
    // This field must come first, because clap removes each later field's value from the matches.
    #[command(flatten)]
    flags: Flags,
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

/// What a command may create if it finds no Fencepost database.
#[derive(Clone, Copy, PartialEq)]
pub enum MayMake {
    Nothing,
    /// The tables, in an external database that already exists.
    Tables,
    Database,
    /// A database to restore a backup into, even if the data folder shows that an earlier database was lost.
    Replacement,
}

pub struct Database {
    pub url: DatabaseUrl,
    /// A description for messages. It contains no password.
    pub name: String,
    /// The flag or variable that gave the URL. The embedded database has none.
    source: Option<&'static str>,
    /// Set if this process runs the embedded Postgres. Dropping it stops Postgres.
    pub embedded: Option<Embedded>,
}

impl Database {
    pub fn is_external(&self) -> bool {
        self.source.is_some()
    }

    pub fn log_name(&self) {
        tracing::info!("using {}", self.name);
    }
}

impl DatabaseArgs {
    /// For a server, which must have the data folder to itself.
    pub fn start(&self) -> Result<Database, Failure> {
        self.find(MayMake::Database, |folder, options| {
            Ok(Access::Started(Embedded::start(folder, options)?.into()))
        })
    }

    /// For a command, which shares a running server's database or else runs it for a moment.
    pub fn join_or_start(&self, may_make: MayMake) -> Result<Database, Failure> {
        self.find(may_make, Embedded::join_or_start)
    }

    /// Refuses a database that was probably not meant, before anything is written to it.
    pub async fn check(&self, database: &Database, may_make: MayMake) -> Result<Survey, Failure> {
        let survey = db::survey(database.url.clone()).await?;
        match (database.source, may_make) {
            _ if survey.has_own_tables => {}
            (None, _) => self.allow_new_embedded(may_make)?,
            (Some(source), MayMake::Nothing) => {
                return Err(format!(
                    "{} has no Fencepost tables; check {source}, \
                     or begin with `fencepost admin project create NAME`",
                    database.name
                )
                .into());
            }
            (Some(_), _) => {}
        }
        Ok(survey)
    }

    fn find(
        &self,
        may_make: MayMake,
        reach: impl FnOnce(&Path, &embedded::Options) -> Result<Access, embedded::Error>,
    ) -> Result<Database, Failure> {
        if let Some((source, url)) = self.url() {
            return self.external(source, &url);
        }
        let folder = self.data_dir.path();
        if embedded::is_missing(&folder) {
            self.allow_new_embedded(may_make)?;
        }
        let options = embedded::Options {
            binaries: self.postgres_bin.clone(),
            settings: Vec::new(),
        };
        let (sockets, embedded) = match reach(&folder, &options)? {
            Access::Started(embedded) => (embedded.socket_folder().to_owned(), Some(*embedded)),
            Access::Joined(sockets) => (sockets, None),
        };
        let folder = std::path::absolute(folder)?;
        Ok(Database {
            url: DatabaseUrl::socket(&sockets, embedded::PORT, embedded::USER, embedded::DATABASE),
            name: format!("the embedded database in {}", folder.display()),
            source: None,
            embedded,
        })
    }

    fn external(&self, source: &'static str, url: &str) -> Result<Database, Failure> {
        // Only the flag conflicts with a URL. `FENCEPOST_DATA_DIR` may be set just to tell clients
        // where their key is.
        if self.flags.data_dir {
            return Err(format!(
                "--data-dir asks for the embedded database, and {source} for another; remove one of them"
            )
            .into());
        }
        let url: DatabaseUrl = url.parse()?;
        Ok(Database {
            name: format!("the database {} (from {source})", url.name()),
            url,
            source: Some(source),
            embedded: None,
        })
    }

    fn allow_new_embedded(&self, may_make: MayMake) -> Result<(), Failure> {
        let (folder, key) = (self.data_dir.path(), self.data_dir.key_path());
        let advice = match may_make {
            MayMake::Replacement => return Ok(()),
            // A saved key means that a database was lost. A new database would grant leases that
            // may still be held, and would overwrite the key.
            _ if self.data_dir.saved_key().is_some() => format!(
                "only its key is left, so run `fencepost admin restore FILE`, or delete {} to begin afresh",
                key.display()
            ),
            MayMake::Database => return Ok(()),
            MayMake::Nothing | MayMake::Tables => format!(
                "set {SHARED_VARIABLE} or --data-dir as for the server, or make one with `fencepost serve`"
            ),
        };
        Err(format!("there is no database in {}; {advice}", folder.display()).into())
    }

    /// Returns the flag or variable that gave the database URL, and the URL.
    fn url(&self) -> Option<(&'static str, String)> {
        let url = match (self.database_url.clone(), self.flags.database_url) {
            (Some(url), true) => ("--database-url", url),
            (Some(url), false) => ("FENCEPOST_DATABASE_URL", url),
            (None, _) => (SHARED_VARIABLE, std::env::var(SHARED_VARIABLE).ok()?),
        };
        Some(url).filter(|(_, url)| !url.trim().is_empty())
    }
}

/// Which settings came from the command line, and not from a variable. It adds no argument.
struct Flags {
    database_url: bool,
    data_dir: bool,
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_flag = |name| matches.value_source(name) == Some(ValueSource::CommandLine);
        Ok(Self {
            database_url: is_flag("database_url"),
            data_dir: is_flag("data_dir"),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
