//! The clock that a reply's deadline is measured on. The client crate's `clock` module describes it.

use std::time::Duration;

/// The time since an arbitrary start. On Unix, all processes of a machine share that start.
#[cfg(unix)]
pub fn now() -> Duration {
    use nix::time::ClockId;

    #[cfg(any(target_os = "linux", target_os = "android"))]
    const CLOCK: ClockId = ClockId::CLOCK_BOOTTIME;
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    const CLOCK: ClockId = ClockId::CLOCK_MONOTONIC;

    CLOCK.now().expect("the system has this clock").into()
}

/// The time since an arbitrary start.
#[cfg(not(unix))]
pub fn now() -> Duration {
    use std::sync::LazyLock;
    use std::time::Instant;

    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

/// The time left until `moment`, or zero if it has passed.
pub fn until(moment: Duration) -> Duration {
    moment.saturating_sub(now())
}
