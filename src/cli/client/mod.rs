//! The commands that talk to a server over HTTP.

mod acquire;
mod audit;
mod blocked;
mod check;
mod connection;
pub mod enclosing;
mod failure;
mod file_names;
mod freezing;
mod history;
pub mod keys;
mod leases;
mod lists;
mod many;
mod merge;
mod output;
mod policy;
mod resources;
mod scope;
mod status;
mod terms;
mod usage;
mod values;
mod waiting;
mod watch;
pub mod work_tree;

use std::process::ExitCode;

use clap::{Args, Subcommand};
use fencepost_client::Client;

pub use connection::{Connection, Resolved};
pub use failure::{Exit, Failure, job_name, some_of, warn};
pub use terms::{Terms, batch, process_label};
pub use values::{FOREVER, min_hold, trimmed};
pub use waiting::reporting_waits;

use output::Output;

#[derive(Subcommand)]
pub enum ClientCommand {
    /// Take a lease, or several at once: all, or with --any some
    Acquire(Remote<acquire::Acquire>),
    /// Extend a lease, or several
    Renew(Remote<leases::Renew>),
    /// Give a lease back, or several
    Release(Remote<leases::Release>),
    /// Save progress for the next holder, or drop it
    Checkpoint(Remote<leases::Checkpoint>),
    /// Ask whether a fencing token is still current
    Verify(Remote<resources::Verify>),
    /// Show who holds a resource and who waits for it
    Status(Remote<status::Status>),
    /// Print a line now and each time that a resource's holders change
    Watch(Remote<watch::Watch>),
    /// Exit 75 if someone else holds any of these paths
    Check(Remote<check::Check>),
    /// List live leases, or resources
    List(Remote<lists::List>),
    /// Show a resource's leases, newest first
    History(Remote<history::History>),
    /// Show the leases that expired, were revoked, failed or had a stale attempt, newest first
    Incidents(Remote<history::Incidents>),
    /// Show a task's attempts, checkpoint and result, without taking it
    Progress(Remote<resources::Progress>),
    /// End someone else's lease (admin key)
    Revoke(Remote<leases::Revoke>),
    /// Stop all grants of a resource; its holders and waiters stay (admin key)
    Freeze(Remote<freezing::Freeze>),
    /// Let a frozen resource be granted again (admin key)
    Unfreeze(Remote<freezing::Unfreeze>),
    /// End someone else's wait in a queue (admin key)
    Cancel(Remote<resources::Cancel>),
    /// Forget a resource's checkpoint, completion, attempts and --supersede number, so that its job runs again (admin key)
    Clear(Remote<resources::Clear>),
    /// Show, replace or change a resource's policy (admin key)
    Policy(Remote<policy::Policy>),
    /// Make, list, rotate and revoke API keys (admin key)
    #[command(subcommand)]
    Key(keys::KeyCommand),
    /// Show who changed what, newest first (admin key)
    Audit(Remote<audit::Audit>),
    /// Show a month's units, or which key spent them on what
    Usage(Remote<usage::Usage>),
}

impl ClientCommand {
    pub fn run(self) -> ExitCode {
        match self {
            Self::Acquire(command) => command.run(),
            Self::Renew(command) => command.run(),
            Self::Release(command) => command.run(),
            Self::Checkpoint(command) => command.run(),
            Self::Verify(command) => command.run(),
            Self::Status(command) => command.run(),
            Self::Watch(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::List(command) => command.run(),
            Self::History(command) => command.run(),
            Self::Incidents(command) => command.run(),
            Self::Progress(command) => command.run(),
            Self::Revoke(command) => command.run(),
            Self::Freeze(command) => command.run(),
            Self::Unfreeze(command) => command.run(),
            Self::Cancel(command) => command.run(),
            Self::Clear(command) => command.run(),
            Self::Policy(command) => command.run(),
            Self::Key(command) => command.run(),
            Self::Audit(command) => command.run(),
            Self::Usage(command) => command.run(),
        }
    }
}

/// What one command does, once it has a client.
pub trait Action: Args {
    fn perform(self, client: &Client, output: Output) -> impl Future<Output = Result<(), Failure>>;
}

// An action, with the options that every client command shares.
#[derive(Args)]
pub struct Remote<A: Action> {
    #[command(flatten)]
    action: A,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connection: Connection,
}

impl<A: Action> Remote<A> {
    fn run(self) -> ExitCode {
        let output = self.output;
        match self.try_run() {
            Ok(()) => ExitCode::SUCCESS,
            Err(mut failure) => {
                output.show_failure(&failure);
                if let Some(id) = &failure.request_id {
                    failure.message += &format!("; to repeat it safely, use --request-id {id}");
                }
                failure.report()
            }
        }
    }

    fn try_run(self) -> Result<(), Failure> {
        let client = self.connection.resolve()?.interactive_client()?;
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build()?;
        let done = runtime.block_on(self.action.perform(&client, self.output));
        // A name lookup that hangs must not outlast the timeout.
        runtime.shutdown_background();
        done
    }
}
