//! The clock that deadlines are kept on: monotonic, and running while the system sleeps.
//!
//! `std::time::Instant` stands still while Linux or macOS is suspended, so a laptop that woke up
//! would believe in a lease that had long expired.

use std::time::Duration;

#[doc(inline)]
pub use fencepost_wire::clock::{now, until};

/// The longest sleep between two readings of this clock. Tokio's timers stop while the system
/// sleeps.
pub(crate) const TICK: Duration = Duration::from_millis(250);

/// Waits until [`now`] has reached `moment`.
pub async fn sleep_until(moment: Duration) {
    while now() < moment {
        tokio::time::sleep(until(moment).min(TICK)).await;
    }
}
