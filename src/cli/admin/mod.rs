//! `fencepost admin`: the operator's commands, which go straight to the database.

mod accounts;
mod backup;
mod cell;
mod export;
mod files;
mod keys;
mod login_link;
mod members;
mod plans;
mod projects;
mod recover;

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;
use tokio::runtime::Runtime;
use tracing_subscriber::filter::LevelFilter;

use super::database::{Database, DatabaseArgs, MayMake};
use super::interruption::exit_on_signal;
use super::{Failure, logging};
use crate::db::{self, DatabaseUrl, Db, Migrator};
use crate::hosting::Operator;

const CONNECTIONS: usize = 4;

#[derive(clap::Args)]
pub struct Admin {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true, env = "FENCEPOST_JSON")]
    json: bool,
    #[command(flatten)]
    database: DatabaseArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Prepare the tables for this release, ahead of an upgrade. Running nodes go on serving.
    Migrate,
    /// Copy the whole database to a file. Running nodes go on serving.
    Backup(backup::Backup),
    /// Load a backup into an empty database, and recover.
    Restore(backup::Restore),
    #[command(flatten)]
    Manage(Manage),
}

#[derive(clap::Subcommand)]
enum Manage {
    /// Make, list and change projects.
    #[command(subcommand)]
    Project(projects::ProjectCommand),
    /// List, suspend and delete accounts.
    #[command(subcommand)]
    Account(accounts::AccountCommand),
    /// Issue, list and revoke keys.
    #[command(subcommand)]
    Key(keys::KeyCommand),
    /// Make, edit and list plans.
    #[command(subcommand)]
    Plan(plans::PlanCommand),
    /// Give this database a number, by which a proxy routes its keys, or show it.
    Cell(cell::Cell),
    /// Print a link that signs in to the console.
    LoginLink(login_link::LoginLink),
    /// After a restore: revoke every lease, and grant none until forgotten holders have run out.
    Recover(recover::Recover),
    /// End a pause in grants, when you know that no commit was lost, as after pg_upgrade or a planned move.
    EndPause(recover::EndPause),
    /// Stop following a Stripe customer that the key cannot see, such as one from test mode.
    ForgetCustomer(projects::ForgetCustomer),
}

/// A command's output, as JSON and as text.
struct Report {
    json: Value,
    text: String,
}

impl Report {
    fn new(data: &impl Serialize, text: String) -> Result<Self, Failure> {
        Ok(Self {
            json: serde_json::to_value(data)?,
            text,
        })
    }
}

impl Admin {
    pub fn run(self) -> Result<(), Failure> {
        let _log = logging::start(logging::Format::Text, LevelFilter::WARN);
        let runtime = Runtime::new()?;
        let _interruptible = exit_on_signal(&runtime)?;
        let mut stream: Box<dyn Write> = match &self.command {
            Command::Backup(backup) if backup.takes_standard_output() => Box::new(io::stderr()),
            Command::Manage(Manage::Project(projects::ProjectCommand::Export(export)))
                if export.takes_standard_output() =>
            {
                Box::new(io::stderr())
            }
            _ => Box::new(io::stdout()),
        };
        let (mut report, name) = self.command.run(runtime, &self.database)?;
        if self.json
            && let Some(fields) = report.json.as_object_mut()
        {
            fields.insert("database".to_owned(), name.into());
            return Ok(writeln!(stream, "{}", report.json)?);
        }
        match self.json {
            true => writeln!(stream, "{}", report.json)?,
            false => writeln!(stream, "{}", report.text.trim_end())?,
        }
        // On stderr, so that scripts which parse stdout do not see it.
        Ok(writeln!(io::stderr(), "Used {name}.")?)
    }
}

impl Command {
    /// Also returns the name of the database.
    fn run(self, runtime: Runtime, args: &DatabaseArgs) -> Result<(Report, String), Failure> {
        match self {
            Self::Migrate => with_database(runtime, args, MayMake::Tables, async |database| {
                migrate(database.url.clone()).await
            }),
            Self::Backup(backup) => {
                with_database(runtime, args, MayMake::Nothing, async |database| {
                    backup.run(database.url.clone()).await
                })
            }
            Self::Restore(restore) => {
                // Open the file first, so that a mistyped file name does not create a database.
                let backup = restore.open()?;
                with_database(runtime, args, MayMake::Replacement, async |database| {
                    restore.run(backup, database.url.clone()).await
                })
            }
            Self::Manage(command) => {
                with_database(runtime, args, command.may_make(), async |database| {
                    let db = Db::open(database.url.clone(), CONNECTIONS, Migrator::Admin).await?;
                    // A sign-in link from an external database would not work on the data folder's server.
                    let local_url = args
                        .data_dir
                        .saved_url()
                        .filter(|_| !database.is_external());
                    db.while_starting(command.run(&db, local_url)).await
                })
            }
        }
    }
}

fn with_database(
    runtime: Runtime,
    args: &DatabaseArgs,
    may_make: MayMake,
    work: impl AsyncFnOnce(&Database) -> Result<Report, Failure>,
) -> Result<(Report, String), Failure> {
    let database = args.join_or_start(may_make)?;
    let report = runtime.block_on(async {
        args.check(&database, may_make).await?;
        work(&database).await
    });
    // Close the connections before the embedded database stops.
    drop(runtime);
    Ok((report?, database.name))
}

impl Manage {
    fn may_make(&self) -> MayMake {
        match self {
            Self::Project(projects::ProjectCommand::Create { .. }) => MayMake::Database,
            // An operator may set plans and the cell number before making the first project.
            Self::Plan(_) | Self::Cell(cell::Cell { number: Some(_) }) => MayMake::Tables,
            _ => MayMake::Nothing,
        }
    }

    async fn run(self, db: &Db, local_url: Option<String>) -> Result<Report, Failure> {
        let operator = Operator::new(db.clone());
        match self {
            Self::Project(command) => command.run(&operator).await,
            Self::LoginLink(command) => command.run(&operator, local_url).await,
            Self::Account(command) => command.run(&operator).await,
            Self::Key(command) => command.run(&operator).await,
            Self::Plan(command) => command.run(&operator).await,
            Self::Cell(command) => command.run(&operator).await,
            Self::ForgetCustomer(command) => command.run(&operator).await,
            Self::Recover(command) => command.run(&operator).await,
            Self::EndPause(command) => command.run(&operator).await,
        }
    }
}

async fn migrate(url: DatabaseUrl) -> Result<Report, Failure> {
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
