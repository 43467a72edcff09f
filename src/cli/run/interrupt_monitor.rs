//! Finds out whether the terminal interrupted the command.
//!
//! While the command has the terminal, Ctrl-C and a hang-up reach its process group alone. A command
//! that catches them and exits 0 looks like one that finished. So a helper process joins that group
//! with every signal blocked, and says at the end which of the terminal's signals it was sent.

use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::{Pid, getpid, setpgid};

use super::signals::is_ignored;
use crate::cli::internal::Helper;

/// SIGTERM is not among them: scripts send it to their own group, with `kill 0`, to clean up.
const TERMINAL_SIGNALS: [Signal; 3] = [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGHUP];
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// The wrapper's handle to the helper process. The helper exits when this is dropped.
pub struct InterruptMonitor {
    pid: Pid,
    socket: UnixStream,
}

impl InterruptMonitor {
    pub fn start() -> io::Result<Self> {
        let (socket, helpers_end) = UnixStream::pair()?;
        socket.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        let mut command = Helper::InterruptMonitor.command()?;
        command.stdin(OwnedFd::from(helpers_end.try_clone()?));
        command.stdout(OwnedFd::from(helpers_end));
        command.stderr(Stdio::null());
        // SAFETY: setting the signal mask is async-signal-safe.
        unsafe { command.pre_exec(|| Ok(SigSet::all().thread_block()?)) };
        // The wrapper reaps all of its children in one place.
        let child_id = command.spawn().map(|child| child.id()).map_err(|cause| {
            let message = format!("cannot start the process that watches for Ctrl-C: {cause}");
            io::Error::new(cause.kind(), message)
        })?;
        let pid = Pid::from_raw(child_id.cast_signed());
        Ok(Self { pid, socket })
    }

    /// The helper writes only when it is asked, so a readable socket means that the helper has exited.
    pub fn has_ended(&self) -> bool {
        let mut events = [PollFd::new(self.socket.as_fd(), PollFlags::POLLIN)];
        poll(&mut events, PollTimeout::ZERO) == Ok(1)
    }

    /// The command waits, before its first instruction, until the helper is in its group.
    pub fn attach_to(&self, command: &mut Command) -> io::Result<()> {
        let mut socket = self.socket.try_clone()?;
        // SAFETY: `getpid`, `send` and `recv` are async-signal-safe, and nothing is allocated.
        unsafe {
            command.pre_exec(move || {
                socket.write_all(&getpid().as_raw().to_le_bytes())?;
                socket.read_exact(&mut [0])
            })
        };
        Ok(())
    }

    /// Returns the terminal's signal, if the helper received one. This also ends the helper, which
    /// would otherwise keep the process group alive.
    pub fn finish(mut self) -> Option<Signal> {
        if self.has_ended() {
            return None;
        }
        // A SIGSTOP to the group stops the helper too.
        kill(self.pid, Signal::SIGCONT).ok();
        self.socket.shutdown(Shutdown::Write).ok()?;
        let mut number = [0];
        self.socket.read_exact(&mut number).ok()?;
        Signal::try_from(i32::from(number[0])).ok()
    }
}

/// The helper process.
pub fn main() -> ExitCode {
    monitor().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn monitor() -> io::Result<()> {
    let mut group = [0; 4];
    io::stdin().read_exact(&mut group)?;
    setpgid(getpid(), Pid::from_raw(i32::from_le_bytes(group)))?;
    answer(0)?;
    io::copy(&mut io::stdin(), &mut io::sink())?;
    let mut signals = TERMINAL_SIGNALS.into_iter();
    let received = signals.find(|&signal| is_pending(signal) && !is_ignored(signal));
    answer(received.map_or(0, |signal| signal as u8))
}

fn answer(byte: u8) -> io::Result<()> {
    io::stdout().write_all(&[byte])?;
    io::stdout().flush()
}

fn is_pending(signal: Signal) -> bool {
    let mut pending = MaybeUninit::<libc::sigset_t>::zeroed();
    // SAFETY: both calls get a pointer to a set that outlives them.
    unsafe {
        libc::sigpending(pending.as_mut_ptr()) == 0
            && libc::sigismember(pending.as_ptr(), signal as libc::c_int) == 1
    }
}
