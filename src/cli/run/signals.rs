//! Receives the signals that are meant for the command.
//!
//! They are blocked and waited for, not handled, so the command inherits the dispositions that this
//! process was started with: under `nohup`, it still ignores SIGHUP.

use std::mem::{self, MaybeUninit};
use std::process::ExitCode;
use std::time::Duration;
use std::{future, io, ptr, thread};

use nix::libc;
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, kill, killpg, raise, signal};
use nix::unistd::{getpgrp, getpid};
use tokio::sync::mpsc;

/// These end a process that does not handle them.
const QUITTING: [Signal; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];
/// The signals in `QUITTING` that ask for the work to stop. SIGUSR1 and SIGUSR2 are left out,
/// because they commonly ask a program to report its progress or reopen its log.
const STOP_REQUESTS: [Signal; 5] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM];
/// The stop requests that also prevent a restart. SIGHUP is left out, because services commonly reload on it.
const END_REQUESTS: [Signal; 3] = [SIGINT, SIGQUIT, SIGTERM];
/// Sent by this process to itself. Pending signals are taken lowest number first, so this one comes
/// after every stop request and job control signal that was sent before it.
const END_MARKER: Signal = SIGURG;
const END_MARKER_TIMEOUT: Duration = Duration::from_secs(2);
const JOB_CONTROL: [Signal; 5] = [SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH];

#[derive(PartialEq)]
pub enum Stop {
    ThisProcess,
    OwnGroup,
}

pub struct Signals {
    received: mpsc::Receiver<Signal>,
    first_stop_request: Option<Signal>,
    was_told_to_end: bool,
    /// A suspension is over, and the signals that began and ended it have yet to be read.
    is_waking: bool,
    pub original_mask: SigSet,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let quitting = QUITTING.into_iter().filter(|&signal| !is_ignored(signal));
        let caught: SigSet = quitting.chain(JOB_CONTROL).chain([END_MARKER]).collect();
        let original_mask = caught.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // Ignoring SIGCHLD would discard the command's exit status.
        // SAFETY: the default action runs no code.
        unsafe { signal(SIGCHLD, SigHandler::SigDfl) }?;

        // macOS discards a signal that is ignored by default, even if it is blocked and waited for.
        // A handler prevents that, and the command does not inherit one.
        for ignored_by_default in [END_MARKER, SIGWINCH] {
            // SAFETY: the handler does nothing.
            unsafe { signal(ignored_by_default, SigHandler::Handler(do_nothing)) }?;
        }

        let (sender, received) = mpsc::channel(16);
        thread::Builder::new().spawn(move || {
            while caught
                .wait()
                .is_ok_and(|signal| sender.blocking_send(signal).is_ok())
            {}
        })?;
        Ok(Self {
            received,
            first_stop_request: None,
            was_told_to_end: false,
            is_waking: false,
            original_mask,
        })
    }

    pub async fn next(&mut self) -> Signal {
        let signal = loop {
            match self.received.recv().await {
                None => return future::pending().await,
                Some(SIGTSTP | SIGCONT) if self.is_waking => {}
                Some(END_MARKER) if self.is_waking => {
                    self.is_waking = false;
                    break SIGCONT;
                }
                Some(signal) => break signal,
            }
        };
        if STOP_REQUESTS.contains(&signal) {
            self.first_stop_request.get_or_insert(signal);
        }
        self.was_told_to_end |= END_REQUESTS.contains(&signal);
        signal
    }

    /// Returns when this process is continued, or at once if no shell could continue it. Either way,
    /// [`Self::next`] then gives exactly one SIGCONT. If the command were continued twice, the second
    /// time could cross with its next stop and wake only a part of its group.
    pub fn suspend(&mut self, stop: Stop) {
        // This one is for this thread alone, so the thread that waits for signals cannot take it. It
        // is pending before the group stops, so an `fg` that comes at once cancels it.
        raise(SIGTSTP).ok();
        if stop == Stop::OwnGroup {
            killpg(getpgrp(), SIGTSTP).ok();
        }
        take_default_action(SIGTSTP);
        if !mem::replace(&mut self.is_waking, true) {
            kill(getpid(), END_MARKER).ok();
        }
    }

    /// The first request to stop that this process has been sent, even if it has yet to be read.
    pub async fn stop_request(&mut self) -> Option<Signal> {
        let read_all = async {
            // Two pending markers would merge into one.
            while self.is_waking {
                self.next().await;
            }
            kill(getpid(), END_MARKER).ok();
            while self.next().await != END_MARKER {}
        };
        tokio::time::timeout(END_MARKER_TIMEOUT, read_all)
            .await
            .ok();
        self.first_stop_request
    }

    /// Returns whether the command may be started again, and forgets earlier stop requests.
    pub async fn allow_restart(&mut self) -> bool {
        self.stop_request().await;
        self.first_stop_request = None;
        !self.was_told_to_end
    }

    /// Waits for a signal that should end this process. Use it while there is no command to forward
    /// signals to.
    pub async fn request_to_quit(&mut self) -> Signal {
        loop {
            match self.next().await {
                SIGTSTP => self.suspend(Stop::ThisProcess),
                signal if QUITTING.contains(&signal) => return signal,
                _ => {}
            }
        }
    }
}

extern "C" fn do_nothing(_: libc::c_int) {}

/// Lets a pending signal stop or end this process, as if it were not caught.
fn take_default_action(signal: Signal) {
    let only = SigSet::from(signal);
    only.thread_unblock().ok();
    only.thread_block().ok();
}

/// Ends this process with the signal. It returns only in a container's first process, which is
/// exempt from default actions.
pub fn die_of(signal: Signal) -> ExitCode {
    raise(signal).ok();
    take_default_action(signal);
    ExitCode::from(128 + signal as u8)
}

pub fn is_ignored(signal: Signal) -> bool {
    let mut current = MaybeUninit::<libc::sigaction>::uninit();
    // SAFETY: with no new action the call only fills `current`, which is read only if it did.
    unsafe {
        libc::sigaction(signal as libc::c_int, ptr::null(), current.as_mut_ptr()) == 0
            && current.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
