//! The command's process group, and the rest of its [descendants](super::descendants).

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::{future, io, mem, thread};

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio::sync::mpsc;

use super::descendants::Descendants;

pub struct Group {
    /// The command's process id, and the group's.
    pub id: Pid,
    descendants: Descendants,
    changes: mpsc::Receiver<ExitStatus>,
}

/// What became of the command's own process.
pub enum Change {
    Stopped(Signal),
    Ended(ExitStatus),
}

impl Group {
    pub fn spawn(command: &mut Command, descendants: Descendants) -> io::Result<Self> {
        // Orphans then stay descendants, and are reaped in a container that has no init.
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_child_subreaper(true).ok();

        let child = command.process_group(0).spawn()?;
        let id = Pid::from_raw(child.id().cast_signed());
        let (sender, changes) = mpsc::channel(16);
        thread::spawn(move || reap(id, &sender));
        Ok(Self {
            id,
            descendants,
            changes,
        })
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

    /// Also reaches the descendants that have left the group.
    pub fn signal_all(&self, signal: Signal) {
        self.signal(signal);
        for process in self.descendants.list() {
            if process.group != self.id {
                kill(process.pid, signal).ok();
            }
        }
    }

    /// Names a process of the job that is still there.
    pub fn survivor(&self) -> Option<String> {
        let group_exists = killpg(self.id, None) != Err(Errno::ESRCH);
        // Name the newest process, because its ancestors are often just shells that wait for it.
        match self.descendants.list().last() {
            Some(process) => Some(format!("{} (process {})", process.name, process.pid)),
            None => group_exists.then(|| format!("a process of group {}", self.id)),
        }
    }
}

/// Reaps every child, including adopted orphans, and reports the group leader's changes. It stops
/// once the [`Group`] is dropped, so that it cannot collect the exit status of a restarted command.
fn reap(leader: Pid, changes: &mpsc::Sender<ExitStatus>) {
    while let Some(pid) = next_changed_child()
        && !changes.is_closed()
    {
        let (mut status, flags) = (0, libc::WUNTRACED | libc::WNOHANG);
        // SAFETY: `status` outlives the call. (nix's wrapper loses a death by a real-time signal.)
        if unsafe { libc::waitpid(pid, &raw mut status, flags) } == leader.as_raw() {
            changes.blocking_send(ExitStatus::from_raw(status)).ok();
        }
    }
}

/// Waits for a child to stop or end, and leaves its status to be collected. `None` if there is no child.
fn next_changed_child() -> Option<libc::pid_t> {
    let flags = libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT;
    loop {
        // SAFETY: zeros are a valid `siginfo_t`, which outlives the call, and a success sets its pid.
        unsafe {
            let mut child: libc::siginfo_t = mem::zeroed();
            match Errno::result(libc::waitid(libc::P_ALL, 0, &raw mut child, flags)) {
                Ok(_) => return Some(child.si_pid()),
                Err(Errno::EINTR) => {}
                Err(_) => return None,
            }
        }
    }
}
