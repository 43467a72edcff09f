//! Paces the attempts of one call, and remembers whether one of them may have had an effect.

use std::time::Duration;

use crate::{Client, Error, Result, clock};

const FIRST_BACKOFF: Duration = Duration::from_millis(200);
/// Well below the 10 s for which the server keeps a waiter's place.
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);

/// The pause between tries of an endless wait while the quota is spent. The plan may be upgraded at
/// any time.
pub(crate) const QUOTA_PAUSE: Duration = Duration::from_secs(10);

/// From half of `pause` to all of it, so that clients do not retry in step.
pub(crate) fn jittered(pause: Duration) -> Duration {
    pause.mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// One attempt that did not succeed.
pub(crate) struct Failed {
    pub(crate) error: Error,
    pub(crate) retry_after: Duration,
    /// If no node replied, how many other addresses the client has.
    pub(crate) other_addresses: usize,
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self {
            error,
            retry_after: Duration::ZERO,
            other_addresses: 0,
        }
    }
}

pub(crate) struct Retries {
    backoff: Duration,
    /// When to give up if no connection has been made, so that a wrong URL fails fast. `None` after
    /// a connection.
    connect_by: Option<Duration>,
    unknown: Option<Error>,
    addresses_left_behind: usize,
}

impl Retries {
    /// The time allowed for connecting includes `wait`, since a caller that waits should outlast a
    /// restart.
    pub(crate) fn new(client: &Client, wait: Duration) -> Self {
        Self {
            connect_by: Some(clock::now() + wait + client.reconnect_for),
            ..Self::connected()
        }
    }

    /// Has no separate limit on connecting. For a server that has answered before.
    pub(crate) fn connected() -> Self {
        Self {
            backoff: FIRST_BACKOFF,
            connect_by: None,
            unknown: None,
            addresses_left_behind: 0,
        }
    }

    fn has_untried_address(&self, failed: &Failed) -> bool {
        self.addresses_left_behind < failed.other_addresses
    }

    pub(crate) fn pause_after(&mut self, failed: &Failed) -> Duration {
        if self.has_untried_address(failed) {
            self.addresses_left_behind += 1;
            return Duration::ZERO;
        }
        let pause = jittered(self.backoff);
        self.backoff = (self.backoff * 2).min(LONGEST_BACKOFF);
        pause.max(failed.retry_after)
    }

    /// When to make the next attempt, or the error that ends the call.
    pub(crate) fn next_attempt_at(
        &mut self,
        failed: &Failed,
        give_up_at: Duration,
    ) -> Result<Duration> {
        match failed.error {
            // A gateway may have lost its route for a while.
            Error::Unreachable(_) | Error::UnexpectedReply(_) => {}
            Error::RateLimited(_) => self.connect_by = None,
            Error::OutcomeUnknown { .. } => {
                self.connect_by = None;
                self.unknown = Some(failed.error.clone());
            }
            _ => return Err(failed.error.clone()),
        }
        let connect_by = (self.connect_by).filter(|_| !self.has_untried_address(failed));
        let next_at = clock::now() + self.pause_after(failed);
        if next_at >= give_up_at.min(connect_by.unwrap_or(Duration::MAX)) {
            return Err(self.unknown.take().unwrap_or_else(|| failed.error.clone()));
        }
        Ok(next_at)
    }
}
