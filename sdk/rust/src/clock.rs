//! The clock that deadlines are kept on: monotonic, and running while the system sleeps.
//!
//! `std::time::Instant` stands still while Linux or macOS is suspended, so a laptop that woke up
//! would believe in a lease that had long expired.

use std::time::Duration;

/// The longest that a timer sleeps between looks at this clock. Tokio's timers skip system sleep.
pub(crate) const TICK: Duration = Duration::from_millis(250);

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

/// Waits until [`now`] has reached `moment`.
pub async fn sleep_until(moment: Duration) {
    while now() < moment {
        tokio::time::sleep(until(moment).min(TICK)).await;
    }
}
