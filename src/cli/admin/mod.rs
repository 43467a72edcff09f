//! `fencepost admin`: the operator's commands, which go straight to the database.

mod backup;
mod forget_customer;
mod keys;
mod login_link;
mod members;
mod migrate;
mod plans;
mod projects;
mod recover;

use std::io::{self, Write};

use serde::Serialize;
use tracing_subscriber::filter::LevelFilter;

use super::data_dir::DataDir;
use super::database::DatabaseArgs;
use super::interruption::exit_on_signal;
use super::{Failure, logging};
use crate::db::{Db, Migrator};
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
    /// Issue keys.
    #[command(subcommand)]
    Key(keys::KeyCommand),
    /// Make, edit and list plans.
    #[command(subcommand)]
    Plan(plans::PlanCommand),
    /// Print a link that signs in to the console.
    LoginLink(login_link::LoginLink),
    /// After a restore: revoke every lease, and grant none until forgotten holders have run out.
    Recover(recover::Recover),
    /// End a pause in grants, when you know that no commit was lost, as after pg_upgrade or a planned move.
    EndPause(recover::EndPause),
    /// Stop following a Stripe customer that the key cannot see, such as one from test mode.
    ForgetCustomer(forget_customer::ForgetCustomer),
}

/// What a command has to say, in both forms.
struct Report {
    json: String,
    text: String,
}

impl Report {
    fn new(data: &impl Serialize, text: String) -> Result<Self, Failure> {
        Ok(Self {
            json: serde_json::to_string(data)?,
            text,
        })
    }
}

impl Admin {
    pub fn run(self) -> Result<(), Failure> {
        let _log = logging::start(logging::Format::Text, LevelFilter::WARN);
        let runtime = tokio::runtime::Runtime::new()?;
        let _interruptible = exit_on_signal(&runtime)?;
        let database = self.database.join_or_start()?;
        let mut stream: Box<dyn Write> = match &self.command {
            Command::Backup(backup) if backup.takes_standard_output() => Box::new(io::stderr()),
            _ => Box::new(io::stdout()),
        };
        let report = runtime.block_on(async {
            match self.command {
                Command::Migrate => migrate::run(database.url.clone()).await,
                Command::Backup(backup) => backup.run(database.url.clone()).await,
                Command::Restore(restore) => restore.run(database.url.clone()).await,
                Command::Manage(command) => {
                    let db = Db::open(database.url.clone(), CONNECTIONS, Migrator::Admin).await?;
                    db.while_starting(command.run(&db, &self.database.data_dir))
                        .await
                }
            }
        });
        // Close the connections before the embedded database stops.
        drop(runtime);
        let report = report?;
        let output = if self.json { report.json } else { report.text };
        Ok(writeln!(stream, "{}", output.trim_end())?)
    }
}

impl Manage {
    async fn run(self, db: &Db, data_dir: &DataDir) -> Result<Report, Failure> {
        let operator = Operator::new(db.clone());
        match self {
            Self::Project(command) => command.run(&operator).await,
            Self::LoginLink(command) => command.run(&operator, data_dir.saved_url()).await,
            Self::Key(command) => command.run(&operator).await,
            Self::Plan(command) => command.run(&operator).await,
            Self::ForgetCustomer(command) => command.run(&operator).await,
            Self::Recover(command) => command.run(&operator).await,
            Self::EndPause(command) => command.run(&operator).await,
        }
    }
}
