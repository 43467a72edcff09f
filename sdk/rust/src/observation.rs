//! Following a resource's status from change to change.

use std::time::Duration;

use crate::retries::{Failed, QUOTA_PAUSE, Retries};
use crate::wait_events::Reporter;
use crate::wire::{ResourceStatus, WaitRequest};
use crate::{Client, Error, Result, WaitEvent, clock, queue};

/// The least time between waits that found no change. A node that is stopping ends each wait at
/// once.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

/// The statuses of one resource. Made by [`Client::observe`].
#[derive(Debug)]
#[must_use = "nothing is sent until `next` is awaited"]
pub struct Observation {
    client: Client,
    resource: String,
    last: Option<ResourceStatus>,
}

impl Client {
    /// Watches a resource's status, such as to follow a leader.
    pub fn observe(&self, resource: impl Into<String>) -> Observation {
        Observation {
            client: self.clone(),
            resource: resource.into(),
            last: None,
        }
    }
}

impl Observation {
    /// The first call returns the current status. Each later call waits for a change: a lease is
    /// granted or ends, a holder's metadata changes, or the work completes. It returns the latest
    /// state, and may skip steps.
    ///
    /// It keeps trying through outages, rate limits and a spent quota. If the future is dropped,
    /// the next call still sees the change.
    pub async fn next(&mut self) -> Result<ResourceStatus> {
        let mut retries = Retries::connected();
        let mut reporter = Reporter::new(&self.client, true);
        loop {
            let began_at = clock::now();
            let next_at = match self.fetch().await {
                Ok(mut status) => {
                    status.timed_out = None;
                    let before = self.last.replace(status.clone());
                    if before.is_none_or(|before| before.version != status.version) {
                        return Ok(status);
                    }
                    retries = Retries::connected();
                    began_at + SHORTEST_INTERVAL
                }
                Err(error @ Error::QuotaExceeded(_)) => {
                    reporter.report(WaitEvent::Retrying(error));
                    clock::now() + QUOTA_PAUSE
                }
                Err(error) if error.is_transient() => {
                    let mut failed = Failed::from(error);
                    failed.retry_after = failed.error.retry_after().unwrap_or_default();
                    let pause = retries.pause_after(&failed);
                    reporter.report(WaitEvent::Retrying(failed.error));
                    clock::now() + pause
                }
                Err(error) => return Err(error),
            };
            clock::sleep_until(next_at).await;
        }
    }

    async fn fetch(&self) -> Result<ResourceStatus> {
        let Some(version) = self.last.as_ref().and_then(|last| last.version.as_ref()) else {
            return self.client.status(&self.resource).await;
        };
        let request = WaitRequest::new(&self.resource).changed_since(version);
        self.client
            .wait(request.timeout_seconds(queue::LONGEST_POLL_SECONDS))
            .await
    }
}
