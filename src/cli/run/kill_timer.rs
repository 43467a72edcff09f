//! A timer with which Linux kills this process, even while it is stopped.
//!
//! The watchdog sets this timer, and the watchdog's death [kills the command's
//! group](super::kill_on_close). So the group is killed in time even if the watchdog and the
//! wrapper are both stopped, as by `killall -STOP fencepost`.

use std::time::Duration;

#[cfg(target_os = "linux")]
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};

/// On other systems, or in a sandbox that refuses timers, it does nothing.
pub struct KillTimer {
    #[cfg(target_os = "linux")]
    timer: Option<Timer>,
}

#[cfg(target_os = "linux")]
impl KillTimer {
    pub fn new() -> Self {
        use nix::sys::signal::{SigEvent, SigevNotify, Signal};
        use nix::time::ClockId;

        let event = SigEvent::new(SigevNotify::SigevSignal {
            signal: Signal::SIGKILL,
            si_value: 0,
        });
        let timer = Timer::new(ClockId::CLOCK_BOOTTIME, event).ok();
        Self { timer }
    }

    /// Sets the time at which the timer fires, as a value of [`fencepost_client::clock::now`].
    pub fn set(&mut self, moment: Duration) {
        if let Some(timer) = &mut self.timer {
            let expiration = Expiration::OneShot(moment.into());
            timer
                .set(expiration, TimerSetTimeFlags::TFD_TIMER_ABSTIME)
                .ok();
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl KillTimer {
    pub fn new() -> Self {
        Self {}
    }

    pub fn set(&mut self, _: Duration) {}
}
