//! `fencepost run`: holds a lease, or several, for as long as a command runs.
//!
//! This process is called the *wrapper*. The *job* is the command with all of its descendants. The
//! wrapper cannot stop a process that starts a session of its own or runs as another user, nor
//! anything on a machine that is frozen as a whole. Only a guard in the store covers those cases.
//!
//! Three things can end the job. Each is a fallback in case the one before it fails:
//! - the [`supervisor`] in this process, with SIGTERM and then SIGKILL, when the lease is lost;
//! - the [`watchdog`] process, when the wrapper is stopped, stuck or killed;
//! - on Linux the [kernel](kill_on_close), when either dies or both are stopped. It reaches only the
//!   command's process group.

mod arguments;
mod descendants;
mod environment;
mod group;
pub mod interrupt_monitor;
mod job_control;
mod kill_on_close;
mod kill_timer;
mod release;
mod signals;
mod supervisor;
mod terminal;
pub mod watchdog;

use std::process::ExitCode;

use fencepost_client::wire::{AcquireRequest, Checkpoint, Grant};
use fencepost_client::{Client, Error, LeaseGroup, LeaseGuard, LossReason};
use uuid::Uuid;

use super::client::{
    Exit, FOREVER, Failure, Resolved, enclosing, job_name, reporting_waits, some_of, warn,
};
use super::text::moment;
pub use arguments::Run;
use signals::Signals;
use supervisor::{Ending, Helpers, Supervisor};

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
        if let Some(lease_id) = self.lease {
            return self.run_under(lease_id, signals).await;
        }
        // Build the request first and only once, because `--once-per` takes the run id from the
        // clock, and a restart belongs to the same run.
        let mut request = self.request()?;
        let server = self.connection.resolve()?;
        let client = server.client()?;
        loop {
            let client = reporting_waits(client.clone(), self.conflict_exit_code.is_some());
            match self.take_turn(&client, &request, &server, signals).await? {
                Turn::Over(code) => return Ok(code),
                Turn::CutShort(_) if self.restart && signals.allow_restart().await => {}
                Turn::CutShort(code) => return Ok(code),
            }
            warn(format!("queueing again for {}", some_of(&self.resources)));
            if self.terms.wait == 0 {
                request.wait_seconds = Some(FOREVER);
            }
        }
    }

    async fn acquire(
        &self,
        client: &Client,
        request: &AcquireRequest,
        count: Option<u32>,
    ) -> Result<LeaseGroup, Error> {
        let mut hold = client.hold(request.clone());
        if let Some(margin) = self.margin {
            hold = hold.margin(margin);
        }
        match (count, &self.resources[..]) {
            (None, [_]) => hold.acquire().await.map(LeaseGroup::from),
            (None, all) => hold.all_of(all).acquire().await,
            (Some(count), pool) => hold.any_of(pool, count).acquire().await,
        }
    }

    async fn take_turn(
        &self,
        client: &Client,
        request: &AcquireRequest,
        server: &Resolved,
        signals: &mut Signals,
    ) -> Result<Turn, Failure> {
        let (once, count) = (self.is_once(), self.terms.count()?);
        let helpers = Helpers::start(once)?;
        let acquired = tokio::select! {
            biased;
            signal = signals.request_to_quit() => {
                // An acquire of several names may already hold some of them.
                tokio::time::timeout(release::RELEASE_TIMEOUT_AFTER_QUIT, client.finish_releases()).await.ok();
                return Ok(Turn::Over(signals::die_of(signal)));
            }
            acquired = self.acquire(client, request, count) => acquired,
        };
        let mut held = match acquired {
            Ok(held) => held,
            // The grant was lost before the command could start.
            Err(Error::Lost(loss)) if loss.reason != LossReason::MaxHold => {
                warn(loss);
                return Ok(Turn::CutShort(ExitCode::from(Exit::Ended as u8)));
            }
            Err(error) => {
                return self
                    .not_granted(error, request.run_id.as_deref())
                    .map(Turn::Over);
            }
        };
        // A checkpoint belongs to one name, so a command that holds all of several names gets none.
        let first = held.leases()[0].grant();
        let checkpoint =
            (first.checkpoint.as_ref()).filter(|_| count.is_some() || self.resources.len() == 1);
        mention_checkpoint(first, checkpoint);

        let ending = match self
            .supervise(&held, checkpoint, server, helpers, signals)
            .await
        {
            Ok(Some(ending)) => ending,
            Ok(None) => return Err(leave_to_expire(held)),
            Err(failure) => {
                release::release_unused(held, &failure).await;
                if failure.exit != Exit::Ended {
                    return Err(failure);
                }
                warn(failure.message);
                return Ok(Turn::CutShort(ExitCode::from(Exit::Ended as u8)));
            }
        };
        held.set_min_hold_seconds(self.min_hold);
        let names = names_of(&held);
        let code = release::release(held, &names, &ending, once, signals).await?;
        Ok(match ending.was_cut_short {
            true => Turn::CutShort(code),
            false => Turn::Over(code),
        })
    }

    /// `run --lease`.
    async fn run_under(&self, lease_id: Uuid, signals: &mut Signals) -> Result<ExitCode, Failure> {
        self.check_for_lease()?;
        let server = self.connection.resolve()?;
        let client = server.client()?;
        let helpers = Helpers::start(false)?;
        let adopted = tokio::select! {
            biased;
            signal = signals.request_to_quit() => return Ok(signals::die_of(signal)),
            adopted = client.adopt(lease_id, self.margin) => adopted,
        };
        let held = LeaseGroup::from(adopted.map_err(|error| {
            let mut failure = Failure::from(error);
            failure.message += "; the command was not started";
            failure
        })?);
        let checkpoint = held.leases()[0].grant().checkpoint.as_ref();
        match self
            .supervise(&held, checkpoint, &server, helpers, signals)
            .await
        {
            Ok(Some(ending)) => release::leave_held(held, &client, &ending, signals).await,
            Ok(None) => Err(leave_to_expire(held)),
            Err(failure) => {
                held.abandon();
                Err(failure)
            }
        }
    }

    /// An error means that the command never started, and `None` that some of its processes could not be killed.
    async fn supervise(
        &self,
        held: &LeaseGroup,
        checkpoint: Option<&Checkpoint>,
        server: &Resolved,
        helpers: Helpers,
        signals: &mut Signals,
    ) -> Result<Option<Ending>, Failure> {
        let grants: Vec<_> = held.leases().iter().map(LeaseGuard::grant).collect();
        let agent_id = self.terms.agent_id.as_deref();
        let command = environment::command(&self.command, server, &grants, checkpoint, agent_id);
        let supervisor =
            Supervisor::start(command, held.watch(), helpers, signals, self.is_once())?;
        Ok(supervisor.wait(&grants).await)
    }

    fn not_granted(&self, error: Error, run_id: Option<&str>) -> Result<ExitCode, Failure> {
        let failure = self.terms.explain(error.clone(), run_id);
        match (error, self.conflict_exit_code) {
            (Error::Completed(_), code) if failure.exit == Exit::NotNeeded => {
                if code.is_none() {
                    warn(format!("{}; nothing to do", failure.message));
                }
                Ok(ExitCode::SUCCESS)
            }
            (Error::Denied(refusal), Some(code)) => {
                // Nobody else is doing this job, so it must not be skipped in silence.
                if enclosing::caused(&refusal) || refusal.frozen.is_some() {
                    warn(failure.message);
                }
                Ok(ExitCode::from(code))
            }
            (Error::Superseded(_), Some(code)) => {
                warn(failure.message);
                Ok(ExitCode::from(code))
            }
            _ => Err(failure),
        }
    }
}

fn names_of(held: &LeaseGroup) -> String {
    let names = held
        .leases()
        .iter()
        .map(|lease| lease.grant().resource.clone());
    some_of(&names.collect::<Vec<_>>())
}

fn leave_to_expire(held: LeaseGroup) -> Failure {
    held.abandon();
    let message = "some of the command's processes outlived SIGKILL; the lease is left to expire";
    Failure::new(Exit::Failed, message)
}

/// A job that finished without `--once` leaves its checkpoint, and would then seem to do nothing.
fn mention_checkpoint(grant: &Grant, checkpoint: Option<&Checkpoint>) {
    if let Some(checkpoint) = checkpoint {
        warn(format!(
            "{} resumes from the checkpoint saved at {}; a job that should start afresh next time \
             ends with `fencepost checkpoint --drop`",
            job_name(&grant.resource, grant.run_id.as_deref()),
            moment(checkpoint.saved_at),
        ));
    }
}
