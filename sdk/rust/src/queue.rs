//! Acquiring, for however long the caller will wait, without losing the place in the queue.

use std::time::Duration;

use reqwest::Method;
use uuid::Uuid;

use crate::call::{ATTEMPT_TIME, Answered};
use crate::reply::expect_status;
use crate::retries::{Failed, QUOTA_PAUSE, Retries, jittered};
use crate::wait_events::Reporter;
use crate::wire::{AcquireRequest, BatchGrant, BatchRequest, Grant, Status};
use crate::{Client, Error, Result, WaitEvent, clock};

/// The longest wait in one request. The server allows 60 s, but many proxies cut an idle request
/// then.
pub(crate) const LONGEST_POLL_SECONDS: u32 = 55;
/// More than a century.
pub(crate) const FOREVER_SECONDS: u32 = u32::MAX;
const WAIT_RAN_OUT: &str =
    "the resource was still busy when the wait ran out; try again later, or raise wait_seconds";

/// Between two tries at a pool, before jitter. Each denial costs a unit.
const FIRST_POOL_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_POOL_PAUSE: Duration = Duration::from_secs(8);

/// How long a caller will wait.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub(crate) ends_at: Duration,
    pub(crate) is_endless: bool,
}

impl Wait {
    /// A wait that starts now.
    pub(crate) fn of(seconds: Option<u32>) -> Self {
        Self {
            ends_at: clock::now() + Duration::from_secs(seconds.unwrap_or(0).into()),
            is_endless: seconds == Some(FOREVER_SECONDS),
        }
    }

    pub(crate) fn has_time_left(self) -> bool {
        clock::now() < self.ends_at
    }
}

/// The attempts of one call that waits.
struct Attempts {
    wait: Wait,
    give_up_at: Duration,
    retries: Retries,
    reporter: Reporter,
}

impl Attempts {
    fn new(client: &Client, wait: Wait) -> Self {
        Self {
            wait,
            give_up_at: wait.ends_at + client.timeout,
            retries: Retries::new(client, clock::until(wait.ends_at)),
            reporter: Reporter::new(client, wait.has_time_left()),
        }
    }

    fn timeout(&self) -> Duration {
        ATTEMPT_TIME.min(clock::until(self.give_up_at))
    }

    /// Sleeps until the next attempt is due, or gives the error that ends the call.
    async fn pause_after(&mut self, failed: Failed) -> Result<()> {
        let next_at = match failed.error {
            Error::Denied(_) if self.wait.has_time_left() => {
                self.retries = Retries::connected();
                self.wait.ends_at.min(clock::now() + failed.retry_after)
            }
            error @ Error::QuotaExceeded(_) if self.wait.is_endless => {
                self.retries = Retries::connected();
                self.reporter.report(WaitEvent::Retrying(error));
                clock::now() + QUOTA_PAUSE
            }
            _ => {
                let next_at = self.retries.next_attempt_at(&failed, self.give_up_at)?;
                if failed.error.is_transient() {
                    self.reporter.report(WaitEvent::Retrying(failed.error));
                }
                next_at
            }
        };
        clock::sleep_until(next_at).await;
        Ok(())
    }
}

pub(crate) async fn acquire(
    client: &Client,
    mut request: AcquireRequest,
    wait: Wait,
) -> Result<Grant> {
    let is_own_id = request.request_id.is_none();
    // Every attempt sends the same id, because the server keeps the place in the queue by that id.
    (request.request_id).get_or_insert_with(|| Uuid::new_v4().to_string());
    let mut attempts = Attempts::new(client, wait);
    loop {
        let seconds_left = clock::until(wait.ends_at).as_secs_f64().ceil() as u32;
        let poll_seconds = seconds_left.min(LONGEST_POLL_SECONDS);
        request.wait_seconds = Some(poll_seconds).filter(|&seconds| seconds > 0);
        let poll = Duration::from_secs(poll_seconds.into());
        let timeout = poll + attempts.timeout();

        let call = client.call(Method::POST, "leases", &request)?.waiting(poll);
        let attempted = tokio::select! {
            attempted = call.attempt::<Grant>(timeout) => attempted,
            never = attempts.reporter.look_for_queue(client, &request.resource) => match never {},
        };
        let failed = match attempted {
            Ok(Answered { mut reply, sent_at }) => {
                expect_status(reply.status, Status::Granted)?;
                reply.sent_at = sent_at;
                return Ok(reply);
            }
            Err(failed) => failed,
        };
        attempts.pause_after(failed).await.map_err(|mut error| {
            // The server advises repeating the `request_id`, but the caller never saw the generated
            // id.
            if let Error::Denied(refusal) = &mut error
                && is_own_id
                && refusal.queue_position.is_some()
                && refusal.frozen.is_none()
            {
                refusal.message = WAIT_RAN_OUT.to_owned();
            }
            error
        })?;
    }
}

/// A batch has no place in any queue, so it is sent again after each denial.
pub(crate) async fn acquire_batch(
    client: &Client,
    request: &BatchRequest,
    wait: Wait,
) -> Result<BatchGrant> {
    let call = client.call(Method::POST, "leases/batch", request)?;
    let (mut attempts, mut pause) = (Attempts::new(client, wait), FIRST_POOL_PAUSE);
    loop {
        let mut failed = match call.attempt::<BatchGrant>(attempts.timeout()).await {
            Ok(answered) => return answered.answering(request, client),
            Err(failed) => failed,
        };
        if let Error::Denied(refusal) = &failed.error {
            attempts.reporter.report(WaitEvent::Busy(refusal.clone()));
            // A holder may release long before `retry_after`.
            let longest = pause.min(failed.retry_after.max(FIRST_POOL_PAUSE));
            failed.retry_after = jittered(longest);
            pause = LONGEST_POOL_PAUSE.min(pause * 2);
        }
        attempts.pause_after(failed).await?;
    }
}
