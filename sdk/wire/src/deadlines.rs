//! Gives each reply that has `valid_for_ms` a deadline on this process's clock.

use std::time::Duration;

use super::{Current, Grant, Renewal, RenewalEntry};
use crate::clock;

macro_rules! deadlines {
    ($($reply:ty),+) => {$(
        impl $reply {
            /// The earliest time, on [`clock::now`], at which the server may expire the lease. Only a `Client` records
            /// when it sent the request, so for a reply from anywhere else the deadline has already passed.
            pub fn deadline(&self) -> Duration {
                match self.sent_at {
                    Duration::ZERO => Duration::ZERO,
                    sent_at => sent_at + Duration::from_millis(self.valid_for_ms),
                }
            }

            /// The time from now until the deadline. Unlike `valid_for_ms`, it does not include time spent waiting.
            pub fn time_left(&self) -> Duration {
                clock::until(self.deadline())
            }
        }
    )+};
}

deadlines!(Grant, Renewal, RenewalEntry, Current);
