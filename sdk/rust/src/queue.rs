//! Acquiring, for however long the caller will wait, without losing the place in the queue.

use std::time::Duration;

use reqwest::Method;
use uuid::Uuid;

use crate::call::{ATTEMPT_TIME, Answered};
use crate::reply::expect_status;
use crate::retries::{QUOTA_PAUSE, Retries};
use crate::wait_events::Reporter;
use crate::wire::{AcquireRequest, Grant, Status};
use crate::{Client, Error, Result, WaitEvent, clock};

/// The server allows 60, which is also where many proxies cut an idle request.
pub(crate) const LONGEST_POLL_SECONDS: u32 = 55;
/// More than a century.
pub(crate) const FOREVER_SECONDS: u32 = u32::MAX;
const WAIT_RAN_OUT: &str =
    "the resource was still busy when the wait ran out; try again later, or raise wait_seconds";

/// When the request's wait is over, if it starts now.
pub(crate) fn wait_ends_at(request: &AcquireRequest) -> Duration {
    clock::now() + Duration::from_secs(request.wait_seconds.unwrap_or(0).into())
}

pub(crate) async fn acquire_by(
    client: &Client,
    mut request: AcquireRequest,
    ends_at: Duration,
) -> Result<Grant> {
    let is_own_id = request.request_id.is_none();
    let is_endless = request.wait_seconds == Some(FOREVER_SECONDS);
    // The same in each attempt, since the place in the queue belongs to it.
    (request.request_id).get_or_insert_with(|| Uuid::new_v4().to_string());
    let give_up_at = ends_at + client.timeout;
    let mut retries = Retries::new(client, clock::until(ends_at));
    let mut reporter = Reporter::new(client, clock::now() < ends_at);
    loop {
        let seconds_left = clock::until(ends_at).as_secs_f64().ceil() as u32;
        let poll_seconds = seconds_left.min(LONGEST_POLL_SECONDS);
        request.wait_seconds = Some(poll_seconds).filter(|&seconds| seconds > 0);
        let poll = Duration::from_secs(poll_seconds.into());
        let timeout = poll + ATTEMPT_TIME.min(clock::until(give_up_at));

        let call = client.call(Method::POST, "leases", &request)?.waiting(poll);
        let attempted = tokio::select! {
            attempted = call.attempt::<Grant>(timeout) => attempted,
            never = reporter.look_for_queue(client, &request.resource) => match never {},
        };
        let failed = match attempted {
            Ok(Answered { mut reply, sent_at }) => {
                expect_status(reply.status, Status::Granted)?;
                reply.sent_at = sent_at;
                return Ok(reply);
            }
            Err(failed) => failed,
        };
        let next_at = match failed.error {
            Error::Denied(_) if clock::now() < ends_at => {
                retries = Retries::connected();
                ends_at.min(clock::now() + failed.retry_after)
            }
            // The server's advice is to send the id again, and the caller has never seen it.
            Error::Denied(mut refusal) if is_own_id && refusal.queue_position.is_some() => {
                refusal.message = WAIT_RAN_OUT.to_owned();
                return Err(Error::Denied(refusal));
            }
            error @ Error::QuotaExceeded(_) if is_endless => {
                retries = Retries::connected();
                reporter.report(WaitEvent::Retrying(error));
                clock::now() + QUOTA_PAUSE
            }
            _ => {
                let next_at = retries.next_attempt_at(&failed, give_up_at)?;
                if failed.error.is_passing() {
                    reporter.report(WaitEvent::Retrying(failed.error));
                }
                next_at
            }
        };
        clock::sleep_until(next_at).await;
    }
}
