//! The intervals that follow from a TTL.

use std::time::Duration;

use crate::call::ATTEMPT_TIME;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub(super) struct Timing {
    pub(super) ttl: Duration,
    pub(super) margin: Duration,
}

impl Timing {
    pub(super) fn checked(ttl_seconds: u32, margin: Option<Duration>) -> Result<Self> {
        if ttl_seconds == 0 {
            let message = "ttl_seconds must be from 1 to 86400";
            return Err(Error::invalid("ttl_seconds", message));
        }
        let ttl = Duration::from_secs(ttl_seconds.into());
        let margin = margin.unwrap_or(ttl / 5);
        if margin.is_zero() || margin > ttl / 2 {
            let message =
                "the margin must be above 0 and at most half the TTL, to leave time for a renewal";
            return Err(Error::invalid("margin", message));
        }
        Ok(Self { ttl, margin })
    }

    /// The timeout of one renewal attempt. It is short, so that an unanswered attempt leaves time
    /// for another.
    pub(super) fn attempt_time(self) -> Duration {
        (self.ttl / 6).clamp(Duration::from_millis(500), ATTEMPT_TIME)
    }

    /// How early a lease may be renewed, to share a call with a lease that is due.
    pub(super) fn max_early(self) -> Duration {
        self.ttl / 6
    }

    /// When to renew: a third of the way through the TTL, with jitter so that holders spread out.
    pub(super) fn renew_at(self, deadline: Duration) -> Duration {
        deadline.saturating_sub(self.ttl.mul_f64((20.0 + fastrand::f64()) / 30.0))
    }
}
