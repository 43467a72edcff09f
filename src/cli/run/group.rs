//! The command's process group.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::{future, io, thread};

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::sync::mpsc;

pub struct Group {
    /// The command's process id, and the group's.
    pub id: Pid,
    changes: mpsc::Receiver<ExitStatus>,
}

/// What became of the command's own process.
pub enum Change {
    Stopped(Signal),
    Ended(ExitStatus),
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        // A zombie keeps its group alive, and a container may have no init to reap orphans.
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_child_subreaper(true).ok();

        let child = command.process_group(0).spawn()?;
        let id = Pid::from_raw(child.id().cast_signed());
        let (sender, changes) = mpsc::channel(16);
        thread::spawn(move || reap(id, &sender));
        Ok(Self { id, changes })
    }

    pub async fn next_change(&mut self) -> Change {
        let Some(status) = self.changes.recv().await else {
            return future::pending().await;
        };
        match status.stopped_signal().map(Signal::try_from) {
            Some(signal) => Change::Stopped(signal.unwrap_or(Signal::SIGSTOP)),
            None => Change::Ended(status),
        }
    }

    pub fn signal(&self, signal: Signal) {
        killpg(self.id, signal).ok();
    }

    pub fn is_gone(&self) -> bool {
        killpg(self.id, None) == Err(Errno::ESRCH)
    }
}

/// Reaps every child, adopted ones too, and reports on the leader.
fn reap(leader: Pid, changes: &mpsc::Sender<ExitStatus>) {
    loop {
        let mut status = 0;
        // SAFETY: `status` outlives the call. (nix's wrapper loses a death by a real-time signal.)
        match Errno::result(unsafe { libc::waitpid(-1, &raw mut status, libc::WUNTRACED) }) {
            Ok(pid) if pid == leader.as_raw() => {
                changes.blocking_send(ExitStatus::from_raw(status)).ok();
            }
            Ok(_) | Err(Errno::EINTR) => {}
            Err(_) => return,
        }
    }
}
