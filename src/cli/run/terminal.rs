//! Shares the controlling terminal with the command.
//!
//! A terminal has one foreground process group, and the command runs in a group of its own. If
//! `run` was started alone from a prompt, the command gets the terminal at once. In a script or a
//! pipeline, other processes share the wrapper's group and still need Ctrl-C and the keyboard, so
//! the command gets the terminal only when it tries to use it.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{Pid, getpgrp, getpid, tcgetpgrp, tcsetpgrp};

/// Which process group is in the terminal's foreground.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Wrapper,
    Command,
    /// The job is in the background, or there is no terminal.
    Neither,
}

pub struct Terminal {
    device: Option<File>,
    modes: Option<Termios>,
    lends_at_once: bool,
    is_lent: bool,
}

impl Terminal {
    pub fn open() -> Self {
        let device = File::open("/dev/tty").ok();
        let is_alone = io::stdin().is_terminal() && io::stdout().is_terminal();
        Self {
            device,
            modes: None,
            lends_at_once: is_alone && getpgrp() == getpid(),
            is_lent: false,
        }
    }

    pub fn exists(&self) -> bool {
        self.device.is_some()
    }

    pub fn holder(&self) -> Holder {
        match self.foreground() {
            Some(group) if group == getpgrp() => Holder::Wrapper,
            Some(_) if self.is_lent => Holder::Command,
            _ => Holder::Neither,
        }
    }

    /// Has the command take the terminal before its first instruction, if it is to have it at once.
    pub fn offer_to(&mut self, command: &mut Command) -> io::Result<()> {
        if self.lends_at_once
            && self.holder() == Holder::Wrapper
            && let Some(device) = &self.device
        {
            let device = device.try_clone()?;
            self.modes = tcgetattr(&device).ok();
            self.is_lent = true;
            // SAFETY: both calls are async-signal-safe.
            unsafe { command.pre_exec(move || Ok(tcsetpgrp(&device, getpid())?)) };
        }
        Ok(())
    }

    pub fn lend(&mut self, group: Pid) {
        if self.holder() == Holder::Wrapper
            && let Some(device) = &self.device
        {
            self.modes = self.modes.take().or_else(|| tcgetattr(device).ok());
            self.is_lent = tcsetpgrp(device, group).is_ok();
        }
    }

    pub fn take_back(&mut self) {
        if let Some(device) = self.device.as_ref().filter(|_| self.is_lent) {
            tcsetpgrp(device, getpgrp()).ok();
        }
        self.is_lent = false;
    }

    /// While this process was stopped, the shell may have moved the terminal.
    pub fn after_stop(&mut self, group: Pid) {
        self.is_lent = self.foreground() == Some(group);
        if self.lends_at_once {
            self.lend(group);
        }
    }

    /// Restores the terminal's modes after a command was killed before it could leave raw mode.
    pub fn restore_modes(&self) {
        if let (Some(device), Some(modes)) = (&self.device, &self.modes)
            && self.holder() != Holder::Neither
        {
            tcsetattr(device, SetArg::TCSANOW, modes).ok();
        }
    }

    fn foreground(&self) -> Option<Pid> {
        tcgetpgrp(self.device.as_ref()?).ok()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.take_back();
    }
}
