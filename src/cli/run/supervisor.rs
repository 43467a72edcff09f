//! Starts the command, and sees to it that all its processes are gone before the lease could expire.

use std::io::{self, ErrorKind};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use fencepost_client::wire::Grant;
use fencepost_client::{Error, GroupWatch, LeaseState, clock};
use nix::sys::signal::Signal::{self, SIGCONT, SIGKILL, SIGTERM};

use super::group::{Change, Group};
use super::interrupt_monitor::InterruptMonitor;
use super::job_control::Job;
use super::kill_on_close::KillOnClose;
use super::signals::Signals;
use super::terminal::{Holder, Terminal};
use super::watchdog::Watchdog;
use crate::cli::client::{Exit, Failure, warn};

/// SIGKILL goes out this long before the deadline, or half the margin if that is less.
const KILL_LEAD: Duration = Duration::from_secs(1);
/// Only another user's process, or one stuck in the kernel, outlives SIGKILL for this long.
const KILL_TIMEOUT: Duration = Duration::from_secs(10);
const LEFTOVER_GRACE_PERIOD: Duration = Duration::from_secs(2);
/// How long to wait for a stop request after the command has ended. A service manager signals a
/// unit's processes one by one, and may signal the command before the wrapper.
const STOP_REQUEST_DELAY: Duration = Duration::from_millis(100);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The helper processes for one start of the command. They start before the wait for the lease,
/// because an upgrade may replace this program's executable during that wait.
pub struct Helpers {
    watchdog: Watchdog,
    monitor: Option<InterruptMonitor>,
}

impl Helpers {
    pub fn start(once: bool) -> io::Result<Self> {
        let needs_monitor = once && Terminal::open().exists();
        Ok(Self {
            watchdog: Watchdog::start()?,
            monitor: needs_monitor.then(InterruptMonitor::start).transpose()?,
        })
    }

    fn replace_dead(mut self) -> io::Result<Self> {
        if self.watchdog.has_ended() {
            self.watchdog = Watchdog::start()?;
        }
        if self
            .monitor
            .as_ref()
            .is_some_and(InterruptMonitor::has_ended)
        {
            self.monitor = Some(InterruptMonitor::start()?);
        }
        Ok(self)
    }
}

pub struct Supervisor<'a> {
    job: Job,
    lease: GroupWatch,
    watchdog: Watchdog,
    signals: &'a mut Signals,
    once: bool,
    monitor: Option<InterruptMonitor>,
    _kill_on_close: KillOnClose,
}

/// The command has ended and all its processes are gone.
pub struct Ending {
    pub status: ExitStatus,
    pub terminal: Holder,
    /// The lease is lost, and the user has been told.
    pub is_lost: bool,
    /// The command was killed, because the lease was lost or the watchdog died.
    pub was_cut_short: bool,
    /// The signal that had asked the command to stop.
    pub stop_request: Option<Signal>,
    /// A process that the command left behind, and that had to be stopped.
    pub leftover: Option<String>,
}

impl<'a> Supervisor<'a> {
    pub fn start(
        mut command: Command,
        lease: &GroupWatch,
        helpers: Helpers,
        signals: &'a mut Signals,
        once: bool,
    ) -> Result<Self, Failure> {
        let Helpers {
            mut watchdog,
            monitor,
        } = helpers.replace_dead()?;
        watchdog.kill_at(kill_deadline(lease)).map_err(|cause| {
            let message = format!("the watchdog has gone ({cause}); the command was not started");
            Failure::new(Exit::Failed, message)
        })?;
        let mut terminal = Terminal::open();
        let mask = signals.original_mask;
        // Each of these is in place before the command's first instruction.
        let kill_on_close = KillOnClose::attach_to(&mut command, watchdog.output())?;
        watchdog.attach_to(&mut command)?;
        if let Some(monitor) = &monitor {
            monitor.attach_to(&mut command)?;
        }
        terminal.offer_to(&mut command)?;
        // SAFETY: setting the signal mask is async-signal-safe.
        unsafe { command.pre_exec(move || Ok(mask.thread_set_mask()?)) };

        if let Some(loss) = lease.loss() {
            return Err(Error::Lost(loss).into());
        }
        let group = Group::spawn(&mut command, watchdog.descendants.clone()).map_err(|cause| {
            let exit = match cause.kind() {
                ErrorKind::NotFound => Exit::NoSuchCommand,
                _ => Exit::CannotExecute,
            };
            let program = command.get_program().display();
            Failure::new(exit, format!("cannot run {program}: {cause}"))
        })?;
        Ok(Self {
            job: Job::new(group, terminal, lease.clone()),
            lease: lease.clone(),
            watchdog,
            signals,
            once,
            monitor,
            _kill_on_close: kill_on_close,
        })
    }

    /// `None` if some process could not be killed.
    pub async fn wait(mut self, grants: &[&Grant]) -> Option<Ending> {
        let status = self.until_ended_or_lost().await;
        let succeeded = status.is_some_and(|status| status.success());
        // The watchdog may have acted on a loss before this process saw it.
        let was_running = status.is_none_or(|status| status.signal() == Some(SIGKILL as i32));
        let watchdog_died = was_running && self.watchdog.has_ended();
        let stop_request = match status {
            Some(_) if self.once || !succeeded => self.stop_request().await,
            _ => None,
        };
        // End the monitor first: it is in the command's group, and would count as a leftover process.
        self.monitor = None;
        let leftover = match status {
            Some(_) => self.let_leftovers_finish().await,
            None => None,
        };
        let was_starved = self.watchdog.may_have_fired();
        let grace = self.lease.margin() - kill_lead(&self.lease);
        let kill_at = kill_deadline(&self.lease).min(clock::now() + grace);
        self.watchdog.kill_at(kill_at).ok();
        if clock::now() < kill_at {
            self.job.group.signal_all(SIGTERM);
            self.job.group.signal_all(SIGCONT);
        } else {
            self.job.group.signal_all(SIGKILL);
        }
        // After the signals, since a write to stderr can block.
        let starved = "the lease is lost: this process did not get to run in time";
        let loss = self.lease.loss();
        let is_lost = |grant: &&&Grant| {
            loss.as_ref()
                .is_some_and(|loss| loss.lease_id == grant.lease_id)
        };
        let resource = &grants.iter().find(is_lost).unwrap_or(&grants[0]).resource;
        let loss = loss
            .map(|loss| loss.to_string())
            .or(was_starved.then(|| starved.to_owned()));
        if let Some(loss) = &loss {
            warn(format!("stopping the command: {resource}: {loss}"));
        } else if watchdog_died {
            warn(format!(
                "the command was killed because its watchdog process died, \
                 without which it could outlive its lease on {resource}"
            ));
        }

        let status = self.until_gone(status, kill_at).await?;
        self.watchdog.disarm();
        if status.signal().is_some() {
            self.job.terminal.restore_modes();
        }
        Some(Ending {
            status,
            terminal: self.job.terminal.holder(),
            is_lost: loss.is_some(),
            was_cut_short: watchdog_died || (loss.is_some() && was_running),
            stop_request,
            leftover,
        })
    }

    async fn until_ended_or_lost(&mut self) -> Option<ExitStatus> {
        let mut is_watched = true;
        loop {
            let (state, deadline) = (self.lease.state(), self.lease.deadline());
            if state == LeaseState::Lost {
                return None;
            }
            self.watchdog.kill_at(kill_deadline(&self.lease)).ok();
            tokio::select! {
                biased;
                signal = self.signals.next() => self.job.on_signal(signal, self.signals),
                change = self.job.group.next_change() => match change {
                    Change::Stopped(cause) => self.job.on_command_stopped(cause, self.signals),
                    Change::Ended(status) => return Some(status),
                },
                () = self.lease.changed_from(state, deadline) => {}
                () = self.watchdog.ended(), if is_watched => {
                    is_watched = false;
                    self.job.group.signal_all(SIGKILL);
                }
            }
        }
    }

    /// The signal that asked the command to stop, by way of this process or from the terminal.
    async fn stop_request(&mut self) -> Option<Signal> {
        let from_terminal = self.monitor.take().and_then(InterruptMonitor::finish);
        if self.once {
            tokio::time::sleep(STOP_REQUEST_DELAY).await;
        }
        self.signals.stop_request().await.or(from_terminal)
    }

    /// Gives a script's `tee` or `logger` a moment to write its last lines after the script has
    /// ended. Returns the name of a process that is still running after that.
    async fn let_leftovers_finish(&mut self) -> Option<String> {
        let limit = clock::now() + LEFTOVER_GRACE_PERIOD;
        loop {
            let survivor = self.job.group.survivor()?;
            self.watchdog.kill_at(kill_deadline(&self.lease)).ok();
            if clock::now() >= limit || self.lease.loss().is_some() {
                return Some(survivor);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
            // The watchdog's death kills the group. The leftovers must not then appear to have
            // finished by themselves.
            if self.watchdog.has_ended() {
                return Some(survivor);
            }
        }
    }

    async fn until_gone(
        &mut self,
        mut status: Option<ExitStatus>,
        kill_at: Duration,
    ) -> Option<ExitStatus> {
        let give_up_at = kill_at.max(clock::now()) + KILL_TIMEOUT;
        while status.is_none() || self.job.group.survivor().is_some() {
            if clock::now() >= give_up_at {
                return None;
            } else if clock::now() >= kill_at {
                self.job.group.signal_all(SIGKILL);
            }
            tokio::select! {
                signal = self.signals.request_to_quit() => self.job.group.signal(signal),
                change = self.job.group.next_change() => if let Change::Ended(ended) = change {
                    status = Some(ended);
                },
                () = tokio::time::sleep(POLL_INTERVAL) => {}
            }
        }
        status
    }
}

fn kill_lead(lease: &GroupWatch) -> Duration {
    KILL_LEAD.min(lease.margin() / 2)
}

fn kill_deadline(lease: &GroupWatch) -> Duration {
    lease.deadline().saturating_sub(kill_lead(lease))
}
