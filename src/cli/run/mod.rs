//! `fencepost run`: holds a lease for as long as a command runs.
//!
//! It cannot stop a process that starts a session of its own or runs as another user, nor anything
//! on a machine that is frozen as a whole. Only a guard in the store covers those.
//!
//! Three things end the job, each for a fault of the one before:
//! - the [`supervisor`] in this process, with SIGTERM and then SIGKILL, when the lease is lost;
//! - the [`watchdog`] process, when this one is stopped, stuck or killed;
//! - on Linux the [kernel](kill_on_close), when either dies or both are stopped. It reaches only the
//!   command's process group.

mod descendants;
mod environment;
mod group;
mod helpers;
pub mod interrupt_monitor;
mod job_control;
mod kill_on_close;
mod kill_timer;
mod release;
mod signals;
mod supervisor;
mod terminal;
pub mod watchdog;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, ValueHint};
use fencepost_client::wire::{AcquireRequest, Grant};
use fencepost_client::{Error, Hold, LossReason, Period};

use super::client::{
    Connection, Exit, FOREVER, Failure, Resolved, Terms, enclosing, job_name, reporting_waits, warn,
};
use super::text::moment;
use crate::domain::duration;
use helpers::Helpers;
use signals::Signals;
use supervisor::Supervisor;

#[derive(Args)]
#[command(after_help = "\
The command gets FENCEPOST_TOKEN, FENCEPOST_LEASE_ID, FENCEPOST_SLOT, FENCEPOST_RESOURCE and, where \
they apply, FENCEPOST_RUN_ID, FENCEPOST_ATTEMPT and FENCEPOST_CHECKPOINT. The exit code is the command's, or 75 if the lease was \
denied, 76 if it was lost and 69 if the server could not be reached.

Example: fencepost run nightly --once-per day --wait 1h -- ./job.sh")]
pub struct Run {
    /// The name to hold
    resource: String,
    /// Record completion if the command exits 0 without being told to stop, and skip it if the name has been completed
    #[arg(long, env = "FENCEPOST_ONCE")]
    once: bool,
    /// --once, for the run that this host's clock is in: minute, hour, day, week, month, or a part of a day such as 15m
    #[arg(long, env = "FENCEPOST_ONCE_PER", value_name = "PERIOD")]
    once_per: Option<Period>,
    /// If the lease is lost, stop the command, queue again and start it anew
    #[arg(long, env = "FENCEPOST_RESTART")]
    restart: bool,
    /// If others hold the resource, exit with this code in place of 75, and say nothing of queueing,
    /// a denial or a completed name
    #[arg(
        short = 'E',
        long,
        env = "FENCEPOST_CONFLICT_EXIT_CODE",
        value_name = "CODE"
    )]
    conflict_exit_code: Option<u8>,
    #[command(flatten)]
    terms: Terms,
    /// How long before the lease could expire to send SIGTERM, if it cannot be renewed
    /// [default: a fifth of the TTL]
    #[arg(long, env = "FENCEPOST_MARGIN", value_name = "SECONDS", value_parser = duration::parse)]
    margin: Option<Duration>,
    /// The command and its arguments
    #[arg(last = true, required = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    #[command(flatten)]
    connection: Connection,
}

/// How one turn at holding the lease ended.
enum Turn {
    Over(ExitCode),
    /// The command did not end by itself, so `--restart` starts it again.
    CutShort(ExitCode),
}

impl Run {
    pub fn run(self) -> ExitCode {
        self.start().unwrap_or_else(Failure::report)
    }

    fn start(self) -> Result<ExitCode, Failure> {
        // First, so that every thread inherits the signal mask.
        let mut signals = Signals::catch()?;
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        // Renewals get a thread of their own, which a blocked stderr cannot hold up.
        let runtime = runtime.worker_threads(1).enable_all().build()?;
        let exit = runtime.block_on(self.hold_and_run(&mut signals));
        runtime.shutdown_background();
        exit
    }

    async fn hold_and_run(&self, signals: &mut Signals) -> Result<ExitCode, Failure> {
        // Before anything that takes time, and once: a restart belongs to the same run.
        let request = self.request()?;
        let server = self.connection.resolve()?;
        let client = server.client()?;
        let mut wait = self.terms.wait;
        loop {
            let client = reporting_waits(client.clone(), self.conflict_exit_code.is_some());
            let mut hold = client.hold(request.clone()).wait_seconds(wait);
            if let Some(margin) = self.margin {
                hold = hold.margin(margin);
            }
            match self
                .take_turn(hold, request.run_id.as_deref(), &server, signals)
                .await?
            {
                Turn::Over(code) => return Ok(code),
                Turn::CutShort(_) if self.restart && signals.allow_restart().await => {}
                Turn::CutShort(code) => return Ok(code),
            }
            warn(format!("queueing again for {}", self.resource));
            if wait == 0 {
                wait = FOREVER;
            }
        }
    }

    async fn take_turn(
        &self,
        hold: Hold,
        run_id: Option<&str>,
        server: &Resolved,
        signals: &mut Signals,
    ) -> Result<Turn, Failure> {
        let once = self.is_once();
        let helpers = Helpers::start(once)?;
        let acquired = tokio::select! {
            biased;
            signal = signals.request_to_quit() => return Ok(Turn::Over(signals::die_of(signal))),
            acquired = hold.acquire() => acquired,
        };
        let lease = match acquired {
            Ok(lease) => lease,
            // The grant was lost before the command could start.
            Err(Error::Lost(loss)) if loss.reason != LossReason::MaxHold => {
                warn(loss);
                return Ok(Turn::CutShort(ExitCode::from(Exit::Ended as u8)));
            }
            Err(error) => return self.not_granted(error, run_id).map(Turn::Over),
        };
        mention_checkpoint(lease.grant());

        let agent_id = self.terms.agent_id.as_deref();
        let command = environment::command(&self.command, server, lease.grant(), agent_id);
        let ending = match Supervisor::start(command, lease.watch(), helpers, signals, once) {
            Ok(supervisor) => supervisor.wait(&self.resource).await,
            Err(failure) => {
                release::give_back_unused(lease, &failure).await;
                if failure.exit != Exit::Ended {
                    return Err(failure);
                }
                warn(failure.message);
                return Ok(Turn::CutShort(ExitCode::from(Exit::Ended as u8)));
            }
        };
        let Some(ending) = ending else {
            lease.abandon();
            let message = "some of the command's processes outlived SIGKILL; \
                           the lease is left to expire";
            return Err(Failure::new(Exit::Failed, message));
        };
        let code = release::give_back(lease, &ending, once, signals).await?;
        Ok(match ending.was_cut_short {
            true => Turn::CutShort(code),
            false => Turn::Over(code),
        })
    }

    fn is_once(&self) -> bool {
        self.once || self.once_per.is_some()
    }

    fn request(&self) -> Result<AcquireRequest, Failure> {
        let request = (self.terms.request(&self.resource)?)
            .agent_id(self.terms.process_agent_id())
            .unless_completed(self.is_once());
        if self.is_once() && request.covers_a_part() {
            let message = "--once and --once-per complete the whole name, which a lease with --shared or --path \
                           cannot do; give this job a name of its own, and leave those out";
            return Err(Failure::new(Exit::Usage, message));
        }
        if request.max_attempts.is_some() && !self.is_once() {
            let message = "--max-attempts counts the attempts at work that is done once; add --once or --once-per";
            return Err(Failure::new(Exit::Usage, message));
        }
        match self.once_per {
            None => Ok(request),
            Some(period) if request.run_id.is_none() => Ok(request.run_id(period.run_id()?)),
            Some(_) => {
                let message =
                    "--once-per makes its own run id: leave out --run-id and FENCEPOST_RUN_ID";
                Err(Failure::new(Exit::Usage, message))
            }
        }
    }

    fn not_granted(&self, error: Error, run_id: Option<&str>) -> Result<ExitCode, Failure> {
        match (&error, self.conflict_exit_code) {
            (Error::Completed(_), Some(_)) => Ok(ExitCode::SUCCESS),
            (Error::Completed(_), None) => {
                warn(format!("{}; nothing to do", Failure::from(error).message));
                Ok(ExitCode::SUCCESS)
            }
            (Error::Denied(refusal), Some(code)) => {
                // Nobody else is doing this job, so it must not be skipped in silence.
                if enclosing::caused(refusal) {
                    warn(self.terms.explain(error, run_id).message);
                }
                Ok(ExitCode::from(code))
            }
            _ => Err(self.terms.explain(error, run_id)),
        }
    }
}

/// A job that finished without `--once` leaves its checkpoint, and would then seem to do nothing.
fn mention_checkpoint(grant: &Grant) {
    if let Some(checkpoint) = &grant.checkpoint {
        warn(format!(
            "{} resumes from the checkpoint saved at {}; a job that should start afresh next time \
             ends with `fencepost checkpoint --drop`",
            job_name(&grant.resource, grant.run_id.as_deref()),
            moment(checkpoint.saved_at),
        ));
    }
}
