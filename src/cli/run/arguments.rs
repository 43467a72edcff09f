//! The arguments of `run`, and which of them go together.

use std::ffi::OsString;
use std::time::Duration;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches, ValueHint};
use fencepost_client::Period;
use fencepost_client::wire::AcquireRequest;
use uuid::Uuid;

use crate::cli::client::{Connection, Failure, Terms, batch, min_hold, trimmed};
use crate::domain::duration;

#[derive(Args)]
#[command(after_help = "\
The command gets FENCEPOST_TOKEN, FENCEPOST_LEASE_ID, FENCEPOST_SLOT, FENCEPOST_RESOURCE and, where \
they apply, FENCEPOST_RUN_ID, FENCEPOST_ATTEMPT and FENCEPOST_CHECKPOINT. With several leases those are the first one's, and \
FENCEPOST_LEASES has them all as JSON. The exit code is the command's, or 75 if the lease was denied or the wait cancelled, \
73 if it was superseded, 76 if it was lost and 69 if the server could not be reached.

Example: fencepost run nightly --once-per day --wait 1h -- ./job.sh")]
pub struct Run {
    // This field must come first, because clap removes each later field's value from the matches.
    #[command(flatten)]
    typed: TypedTerms,
    /// The name to hold, or several: all of them, or with --any some
    #[arg(value_name = "RESOURCE", required_unless_present = "lease")]
    pub(super) resources: Vec<String>,
    /// In place of a name: renew this lease, which an earlier step acquired, and leave it held at the end
    #[arg(long, env = "FENCEPOST_LEASE", hide_env_values = true, value_name = "ID", value_parser = trimmed::<Uuid>)]
    pub(super) lease: Option<Uuid>,
    /// Record completion if the command exits 0 without being told to stop, and skip it if the name has been completed
    #[arg(long, env = "FENCEPOST_ONCE")]
    once: bool,
    /// --once, for the run that this host's clock is in: minute, hour, day, week, month, or a part of a day such as 15m
    #[arg(long, env = "FENCEPOST_ONCE_PER", value_name = "PERIOD")]
    once_per: Option<Period>,
    /// If the lease is lost, stop the command, queue again and start it anew
    #[arg(long, env = "FENCEPOST_RESTART")]
    pub(super) restart: bool,
    /// After the command, keep others out until this long after the grant
    #[arg(long, env = "FENCEPOST_MIN_HOLD", value_name = "SECONDS", value_parser = min_hold)]
    pub(super) min_hold: Option<u32>,
    /// If others hold the resource or supersede this job, exit with this code in place of 75 or 73, and say nothing of queueing,
    /// a denial or a completed name
    #[arg(
        short = 'E',
        long,
        env = "FENCEPOST_CONFLICT_EXIT_CODE",
        value_name = "CODE"
    )]
    pub(super) conflict_exit_code: Option<u8>,
    #[command(flatten)]
    pub(super) terms: Terms,
    /// How long before the lease could expire to send SIGTERM, if it cannot be renewed
    /// [default: a fifth of the TTL]
    #[arg(long, env = "FENCEPOST_MARGIN", value_name = "SECONDS", value_parser = duration::parse)]
    pub(super) margin: Option<Duration>,
    /// The command and its arguments
    #[arg(last = true, required = true, value_hint = ValueHint::CommandWithArguments)]
    pub(super) command: Vec<OsString>,
    #[command(flatten)]
    pub(super) connection: Connection,
}

impl Run {
    pub(super) fn is_once(&self) -> bool {
        self.once || self.once_per.is_some()
    }

    pub(super) fn request(&self) -> Result<AcquireRequest, Failure> {
        let request = (self.terms.request(&self.resources[0])?)
            .agent_id(self.terms.process_agent_id())
            .unless_completed(self.is_once());
        let count = self.terms.count()?;
        if count.is_some() {
            batch(&request, &self.resources, count).map(drop)?;
        } else if self.resources.len() > 1 && (self.is_once() || request.max_attempts.is_some()) {
            let message = "--once, --once-per and --max-attempts need a single resource, since progress belongs \
                           to one name; with --any, each name is a task of its own";
            return Err(Failure::usage(message));
        }
        if self.is_once() && request.covers_a_part() {
            let message = "--once and --once-per complete the whole name, which a lease with --shared or --path \
                           cannot do; give this job a name of its own, and leave those out";
            return Err(Failure::usage(message));
        }
        if request.max_attempts.is_some() && !self.is_once() {
            let message = "--max-attempts counts the attempts at work that is done once; add --once or --once-per";
            return Err(Failure::usage(message));
        }
        match self.once_per {
            None => Ok(request),
            Some(period) if request.run_id.is_none() => Ok(request.run_id(period.run_id()?)),
            Some(_) => {
                let message =
                    "--once-per makes its own run id: leave out --run-id and FENCEPOST_RUN_ID";
                Err(Failure::usage(message))
            }
        }
    }

    /// Refuses the options that conflict with `--lease`. Lease terms in environment variables are
    /// allowed, because a CI job sets its variables for all of its steps.
    pub(super) fn check_for_lease(&self) -> Result<(), Failure> {
        let given = [
            ("a resource's name", !self.resources.is_empty()),
            ("--once or --once-per", self.is_once()),
            ("--restart", self.restart),
            ("--min-hold", self.min_hold.is_some()),
        ];
        let given = given
            .into_iter()
            .find_map(|(what, is_given)| is_given.then_some(what));
        match given.or(self.typed.0.as_deref()) {
            None => Ok(()),
            Some(what) => {
                let message = format!(
                    "{what} does not go with --lease or FENCEPOST_LEASE: the step that acquires the lease sets its terms, \
                     and the one that releases it says how it ended"
                );
                Err(Failure::usage(message))
            }
        }
    }
}

/// The first flag of [`Terms`] that was on the command line, and not in a variable.
struct TypedTerms(Option<String>);

impl FromArgMatches for TypedTerms {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let terms = Terms::augment_args(Command::new("terms"));
        let typed = (terms.get_arguments()).find(|flag| {
            matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
        });
        Ok(Self(
            typed.and_then(|flag| Some(format!("--{}", flag.get_long()?))),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|typed| *self = typed)
    }
}

impl Args for TypedTerms {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
