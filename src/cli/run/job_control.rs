//! Makes this process and the command's group behave as one job to the shell.

use std::thread;
use std::time::Duration;

use fencepost_client::{GroupWatch, LeaseState};
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::killpg;
use nix::unistd::getpgrp;

use super::group::Group;
use super::signals::{Signals, Stop};
use super::terminal::{Holder, Terminal};

/// If no shell suspends it, a background job that keeps asking for the terminal would loop without
/// this pause.
const BACKGROUND_PAUSE: Duration = Duration::from_millis(50);

pub struct Job {
    pub group: Group,
    pub terminal: Terminal,
    lease: GroupWatch,
    // This process suspends itself once both of these are true, in whichever order they happen.
    suspension_requested: bool,
    command_is_stopped: bool,
}

impl Job {
    pub fn new(group: Group, terminal: Terminal, lease: GroupWatch) -> Self {
        Self {
            group,
            terminal,
            lease,
            suspension_requested: false,
            command_is_stopped: false,
        }
    }

    pub fn on_signal(&mut self, signal: Signal, signals: &mut Signals) {
        match signal {
            // Another process in the pipeline, such as a pager, wants the terminal back.
            SIGTTIN | SIGTTOU if self.terminal.holder() != Holder::Neither => {
                self.terminal.take_back();
                killpg(getpgrp(), SIGCONT).ok();
            }
            SIGTSTP | SIGTTIN | SIGTTOU if self.command_is_stopped => {
                self.suspend(Stop::ThisProcess, signals)
            }
            SIGTSTP | SIGTTIN | SIGTTOU => {
                self.suspension_requested = true;
                self.group.signal(SIGTSTP);
            }
            SIGCONT => self.resume(),
            SIGURG => {}
            SIGHUP | SIGINT | SIGTERM if self.command_is_stopped => {
                self.group.signal(signal);
                self.resume();
            }
            _ => self.group.signal(signal),
        }
    }

    pub fn on_command_stopped(&mut self, cause: Signal, signals: &mut Signals) {
        self.command_is_stopped = true;
        let wants_terminal = matches!(cause, SIGTTIN | SIGTTOU);
        let holder = self.terminal.holder();
        if wants_terminal && holder != Holder::Neither {
            self.terminal.lend(self.group.id);
            self.resume();
        } else if self.suspension_requested {
            self.suspend(Stop::ThisProcess, signals);
        } else if wants_terminal || holder == Holder::Command {
            // Without the wrapper, the terminal would have stopped the shell's whole job, so do the same.
            self.suspend(Stop::OwnGroup, signals);
        }
    }

    /// The lease is not renewed during a suspension. If that lasts too long, the watchdog kills the group.
    fn suspend(&mut self, stop: Stop, signals: &mut Signals) {
        self.terminal.take_back();
        signals.suspend(stop);
        if self.terminal.holder() == Holder::Neither {
            thread::sleep(BACKGROUND_PAUSE);
        }
    }

    fn resume(&mut self) {
        self.suspension_requested = false;
        self.terminal.after_stop(self.group.id);
        if self.lease.state() != LeaseState::Lost {
            self.command_is_stopped = false;
            self.group.signal(SIGCONT);
        }
    }
}
