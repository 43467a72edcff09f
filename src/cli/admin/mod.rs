//! `fencepost admin`: the operator's commands, which go straight to the database.

mod keys;
mod login_link;
mod plans;
mod projects;
mod recover;

use std::io::Write;

use clap::builder::FalseyValueParser;
use serde::Serialize;
use tracing_subscriber::filter::LevelFilter;

use super::database::DatabaseArgs;
use super::{Failure, logging};
use crate::service::{Logins, Operator};
use crate::store::Store;

const CONNECTIONS: usize = 4;

#[derive(clap::Args)]
pub struct Admin {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true, env = "FENCEPOST_JSON", value_parser = FalseyValueParser::new())]
    json: bool,
    #[command(flatten)]
    database: DatabaseArgs,
}

#[derive(clap::Subcommand)]
enum Command {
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
        let database = self.database.join_or_start()?;
        let report = tokio::runtime::Runtime::new()?.block_on(async {
            let store = Store::open(database.url.clone(), CONNECTIONS).await?;
            let (operator, logins) = (Operator::new(store.clone()), Logins::new(store));
            match self.command {
                Command::Project(command) => command.run(&operator, &logins).await,
                Command::LoginLink(command) => {
                    command
                        .run(&logins, self.database.data_dir.saved_url())
                        .await
                }
                Command::Key(command) => command.run(&operator).await,
                Command::Plan(command) => command.run(&operator).await,
                Command::Recover(command) => command.run(&operator).await,
            }
        })?;
        let output = if self.json { report.json } else { report.text };
        Ok(writeln!(std::io::stdout(), "{}", output.trim_end())?)
    }
}
