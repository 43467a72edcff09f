//! A second process that kills the job's processes if the wrapper dies or stops extending the deadline.
//!
//! It reads orders from a pipe and does nothing else. It has its own session, so that signals to
//! the wrapper's process group do not reach it. If the watchdog dies, the command's group is
//! killed.

use std::ffi::OsString;
use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;
use std::{env, thread};

use fencepost_client::clock;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::unistd::{Pid, getpid, read, setsid};
use tokio::net::unix::pipe::Receiver;

use super::descendants::{Descendants, MARKER};
use super::kill_timer::KillTimer;
use crate::cli::internal::Helper;

/// `poll` does not count system sleep, so the clock is read at least this often.
const TICK_MS: u8 = 100;
/// The kill timer is a fallback for a stopped watchdog. It fires this much later, so that a running
/// watchdog acts first.
const TIMER_DELAY: Duration = Duration::from_millis(50);
/// How long the watchdog keeps killing processes that do not die, or that keep starting others.
const KILL_TIMEOUT: Duration = Duration::from_secs(1);

/// One write to the pipe: a tag and a number. Writes this small are atomic.
#[derive(Clone, Copy)]
enum Order {
    Watch(Pid),
    KillAt(Duration),
    Disarm,
}

impl Order {
    fn send(self, mut pipe: &PipeWriter) -> io::Result<()> {
        let (tag, number) = match self {
            Self::Watch(group) => (b'w', group.as_raw() as u64),
            Self::KillAt(moment) => (b'k', moment.as_millis() as u64),
            Self::Disarm => (b's', 0),
        };
        let mut bytes = [tag; 9];
        bytes[1..].copy_from_slice(&number.to_le_bytes());
        pipe.write_all(&bytes)
    }

    /// `None` when the wrapper has gone.
    fn receive(pipe: impl AsFd) -> Option<Self> {
        let mut bytes = [0; 9];
        (read(pipe, &mut bytes) == Ok(bytes.len())).then_some(())?;
        let [tag, number @ ..] = bytes;
        let number = u64::from_le_bytes(number);
        match tag {
            // `killpg` takes 0 to mean the caller's own group, and 1 to mean every process.
            b'w' if number > 1 => Some(Self::Watch(Pid::from_raw(number.try_into().ok()?))),
            b'k' => Some(Self::KillAt(Duration::from_millis(number))),
            b's' => Some(Self::Disarm),
            _ => None,
        }
    }
}

/// The wrapper's handle to the watchdog process. Dropping it kills the command's group.
pub struct Watchdog {
    pid: Pid,
    orders: PipeWriter,
    /// Nothing is written to this pipe. It closes when the watchdog ends.
    output: Receiver,
    pub descendants: Descendants,
    /// The last deadline that was sent to the watchdog.
    kills_at: Duration,
    missed_deadline: bool,
}

impl Watchdog {
    pub fn start() -> io::Result<Self> {
        let (input, orders) = io::pipe()?;
        fcntl(&orders, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let (output, output_writer) = io::pipe()?;
        let mut command = Helper::Watchdog.command()?;
        let descendants = Descendants::from_now_on()?;
        command.args(descendants.to_words()).stdin(input);
        command.stdout(output_writer).stderr(Stdio::null());
        // SAFETY: both calls are async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                setsid()?;
                Ok(SigSet::all().thread_block()?)
            })
        };
        // The wrapper reaps all of its children in one place.
        let child_id = command.spawn().map(|child| child.id()).map_err(|cause| {
            io::Error::new(cause.kind(), format!("cannot start the watchdog: {cause}"))
        })?;
        Ok(Self {
            pid: Pid::from_raw(child_id.cast_signed()),
            orders,
            output: Receiver::from_owned_fd(output.into())?,
            descendants,
            kills_at: Duration::MAX,
            missed_deadline: false,
        })
    }

    pub fn output(&self) -> BorrowedFd<'_> {
        self.output.as_fd()
    }

    pub fn has_ended(&self) -> bool {
        read(self.output(), &mut [0]) == Ok(0)
    }

    pub async fn ended(&self) {
        while self.output.readable().await.is_ok() && self.output.try_read(&mut [0]).is_err() {}
    }

    /// The command reports its own group, so there is no moment at which it runs unwatched.
    pub fn attach_to(&self, command: &mut Command) -> io::Result<()> {
        command.env(MARKER, self.pid.to_string());
        let pipe = self.orders.try_clone()?;
        // SAFETY: `getpid` and `write` are async-signal-safe, and nothing is allocated.
        unsafe { command.pre_exec(move || Order::Watch(getpid()).send(&pipe)) };
        Ok(())
    }

    /// Sets the time at which the job is killed, as a value of [`clock::now`].
    pub fn kill_at(&mut self, moment: Duration) -> io::Result<()> {
        // Also send SIGCONT: a stopped watchdog would not read the order, and its timer would fire
        // at the old deadline.
        let sent = (Order::KillAt(moment).send(&self.orders))
            .and_then(|()| Ok(kill(self.pid, Signal::SIGCONT)?));
        (self.missed_deadline, self.kills_at) = (self.may_have_fired(), moment);
        sent
    }

    /// Whether a deadline passed before this process had extended it.
    pub fn may_have_fired(&self) -> bool {
        self.missed_deadline || clock::now() >= self.kills_at
    }

    /// Call this once the group is gone, because the system may reuse its id for another group.
    pub fn disarm(&self) {
        Order::Disarm.send(&self.orders).ok();
    }
}

/// The watchdog process.
pub fn main() -> ExitCode {
    let pipe = io::stdin();
    let (mut group, mut kill_at) = (None, Duration::MAX);
    let mut kill_timer = KillTimer::new();
    loop {
        let time_left = group.map_or(Duration::MAX, |_| clock::until(kill_at));
        let timeout_ms = time_left.as_millis().min(TICK_MS.into()) as u8;
        match poll(
            &mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)],
            timeout_ms,
        ) {
            Ok(0) if timeout_ms == 0 => break,
            Ok(0) | Err(Errno::EINTR) => {}
            Ok(_) => match Order::receive(&pipe) {
                Some(Order::Watch(id)) => group = Some(id),
                Some(Order::KillAt(moment)) => {
                    kill_at = moment;
                    kill_timer.set(moment.saturating_add(TIMER_DELAY));
                }
                Some(Order::Disarm) => return ExitCode::SUCCESS,
                None => break,
            },
            Err(_) => break,
        }
    }
    if let Some(group) = group {
        killpg(group, Signal::SIGKILL).ok();
        kill_timer.set(clock::now() + KILL_TIMEOUT * 2);
        if let Some(descendants) =
            Descendants::from_words(env::args_os().skip(3).flat_map(OsString::into_string))
        {
            kill_all(&descendants);
        }
    }
    ExitCode::SUCCESS
}

fn kill_all(descendants: &Descendants) {
    let give_up_at = clock::now() + KILL_TIMEOUT;
    loop {
        let processes = descendants.list_with_orphans();
        for process in &processes {
            kill(process.pid, Signal::SIGKILL).ok();
        }
        if processes.is_empty() || clock::now() >= give_up_at {
            return;
        }
        thread::sleep(Duration::from_millis(5));
    }
}
