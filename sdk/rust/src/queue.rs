//! Acquiring, for however long the caller will wait, without losing the place in the queue.

use std::time::Duration;

use reqwest::Method;

use crate::call::{ATTEMPT_TIME, Answered, identify};
use crate::reply::expect_status;
use crate::retries::Retries;
use crate::wire::{AcquireRequest, Grant, Status};
use crate::{Client, Error, Result, clock};

/// The server allows 60, which is also where many proxies cut an idle request.
const LONGEST_POLL_SECONDS: u32 = 55;

/// When the request's wait is over, if it starts now.
pub(crate) fn wait_ends_at(request: &AcquireRequest) -> Duration {
    clock::now() + Duration::from_secs(request.wait_seconds.unwrap_or(0).into())
}

pub(crate) async fn acquire_by(
    client: &Client,
    mut request: AcquireRequest,
    ends_at: Duration,
) -> Result<Answered<Grant>> {
    let request_id = identify(&mut request.request_id);
    let give_up_at = ends_at + client.timeout;
    let mut retries = Retries::new(client);
    loop {
        let seconds_left = clock::until(ends_at).as_secs_f64().ceil() as u32;
        let poll_seconds = seconds_left.min(LONGEST_POLL_SECONDS);
        request.wait_seconds = Some(poll_seconds).filter(|&seconds| seconds > 0);
        let poll = Duration::from_secs(poll_seconds.into());
        let timeout = poll + ATTEMPT_TIME.min(clock::until(give_up_at));

        let call = client.call(Method::POST, &["leases"])?.body(&request);
        let call = call.identified_by(request_id.clone());
        match call.attempt::<Grant>(timeout).await {
            Ok(granted) => {
                expect_status(granted.reply.status, Status::Granted)?;
                return Ok(granted);
            }
            Err(failed) if matches!(failed.error, Error::Denied(_)) && clock::now() < ends_at => {
                // From here on the wait rides out an outage.
                retries = Retries::connected();
                clock::sleep_until(ends_at.min(clock::now() + failed.retry_after)).await;
            }
            Err(failed) => retries.pause_or_give_up(failed, give_up_at).await?,
        }
    }
}
