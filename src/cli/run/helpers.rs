//! The helper processes of one start of the command.

use std::io;

use super::interrupt_monitor::InterruptMonitor;
use super::terminal::Terminal;
use super::watchdog::Watchdog;

/// The helper processes for one start of the command. They start before the wait for the lease,
/// because an upgrade may replace this program's executable during that wait.
pub struct Helpers {
    pub watchdog: Watchdog,
    pub monitor: Option<InterruptMonitor>,
}

impl Helpers {
    pub fn start(once: bool) -> io::Result<Self> {
        let needs_monitor = once && Terminal::open().exists();
        Ok(Self {
            watchdog: Watchdog::start()?,
            monitor: needs_monitor.then(InterruptMonitor::start).transpose()?,
        })
    }

    pub fn replace_dead(mut self) -> io::Result<Self> {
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
