//! Receives the signals that are meant for the command.
//!
//! They are blocked and waited for, not handled, so the command inherits the dispositions that this
//! process was started with: under `nohup`, it still ignores SIGHUP.

use std::mem::MaybeUninit;
use std::process::ExitCode;
use std::{future, io, ptr, thread};

use nix::libc;
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, raise, signal};
use tokio::sync::mpsc;

/// These end a process that does not handle them.
const QUITTING: [Signal; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];
const JOB_CONTROL: [Signal; 5] = [SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH];

pub struct Signals {
    received: mpsc::Receiver<Signal>,
    pub original_mask: SigSet,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let quitting = QUITTING.into_iter().filter(|&signal| !is_ignored(signal));
        let caught: SigSet = quitting.chain(JOB_CONTROL).collect();
        let original_mask = caught.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // Ignoring SIGCHLD would discard the command's exit status.
        // SAFETY: the default action runs no code.
        unsafe { signal(SIGCHLD, SigHandler::SigDfl) }?;

        let (sender, received) = mpsc::channel(16);
        thread::Builder::new().spawn(move || {
            while caught
                .wait()
                .is_ok_and(|signal| sender.blocking_send(signal).is_ok())
            {}
        })?;
        Ok(Self {
            received,
            original_mask,
        })
    }

    pub async fn next(&mut self) -> Signal {
        match self.received.recv().await {
            Some(signal) => signal,
            None => future::pending().await,
        }
    }

    /// For while there is no command to pass signals to.
    pub async fn request_to_quit(&mut self) -> Signal {
        loop {
            match self.next().await {
                SIGTSTP => take_default_action(SIGTSTP),
                signal if QUITTING.contains(&signal) => return signal,
                _ => {}
            }
        }
    }
}

/// Stops or ends this process as if the signal had not been caught.
pub fn take_default_action(signal: Signal) {
    let only = SigSet::from(signal);
    only.thread_unblock().ok();
    raise(signal).ok();
    only.thread_block().ok();
}

/// Returns only in a container's first process, which default actions do not reach.
pub fn die_of(signal: Signal) -> ExitCode {
    take_default_action(signal);
    ExitCode::from(128 + signal as u8)
}

fn is_ignored(signal: Signal) -> bool {
    let mut current = MaybeUninit::<libc::sigaction>::uninit();
    // SAFETY: with no new action the call only fills `current`, which is read only if it did.
    unsafe {
        libc::sigaction(signal as libc::c_int, ptr::null(), current.as_mut_ptr()) == 0
            && current.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
