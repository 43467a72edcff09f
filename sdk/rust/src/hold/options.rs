//! Asking for a lease to hold.

use std::time::Duration;

use uuid::Uuid;

use super::LeaseGuard;
use super::timing::Timing;
use crate::queue::FOREVER_SECONDS;
use crate::wire::fields::common::DEFAULT_TTL_SECONDS;
use crate::wire::{AcquireRequest, JsonText, Mode};
use crate::{Client, Error, LossReason, Period, Result, clock, queue};

const PAUSE_BEFORE_QUEUEING_AGAIN: Duration = Duration::from_secs(1);

/// The terms of a lease to hold. Made by [`Client::hold`].
#[derive(Clone, Debug)]
#[must_use = "nothing is sent until `acquire` is awaited"]
pub struct Hold {
    client: Client,
    request: AcquireRequest,
    period: Option<Period>,
    margin: Option<Duration>,
    must_complete: bool,
}

impl Client {
    /// Starts to ask for a lease that renews itself until it is released. It takes the resource's name, or
    /// a whole request.
    pub fn hold(&self, request: impl Into<AcquireRequest>) -> Hold {
        Hold {
            client: self.clone(),
            request: request.into(),
            period: None,
            margin: None,
            must_complete: false,
        }
    }
}

impl Hold {
    /// How long the lease outlives a holder that stops renewing. Default 60.
    pub fn ttl_seconds(mut self, seconds: u32) -> Self {
        self.request.ttl_seconds = Some(seconds);
        self
    }

    /// How long to wait in the queue; it may be hours. It also covers a server that is down.
    /// Default 0.
    pub fn wait_seconds(mut self, seconds: u32) -> Self {
        self.request.wait_seconds = Some(seconds);
        self
    }

    /// Waits in the queue without limit, through any outage and while the quota is spent.
    pub fn wait_forever(self) -> Self {
        self.wait_seconds(FOREVER_SECONDS)
    }

    /// How long before the deadline a lease that could not be renewed counts as lost: the time
    /// that the work has to stop. Default a fifth of the TTL; at most half.
    pub fn margin(mut self, margin: Duration) -> Self {
        self.margin = Some(margin);
        self
    }

    /// Above 1, asks for a slot of a semaphore.
    pub fn capacity(mut self, capacity: u32) -> Self {
        self.request.capacity = Some(capacity);
        self
    }

    /// `Semaphore` with no capacity takes the pinned or current one.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.request.mode = Some(mode);
        self
    }

    /// Holds beside other shared leases, and keeps exclusive ones out. A shared holder must not write.
    pub fn shared(self) -> Self {
        self.mode(Mode::Shared)
    }

    /// Covers only these relative paths of the resource, and what lies below them.
    pub fn paths(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.request = self.request.paths(paths);
        self
    }

    /// The run of a recurring job to which the checkpoint and the completion belong.
    pub fn run_id(mut self, run_id: impl Into<String>) -> Self {
        self.request = self.request.run_id(run_id);
        self
    }

    /// [`unless_completed`](Self::unless_completed), with the run id of the period in which
    /// [`acquire`](Self::acquire) starts.
    pub fn once_per(mut self, period: Period) -> Self {
        self.period = Some(period);
        self.unless_completed()
    }

    /// Names the acquire, so that a repeat gives a second guard of the same lease. Ending either
    /// guard releases it. The default is a new id for each acquire.
    pub fn request_id(mut self, request_id: impl Into<String>) -> Self {
        self.request.request_id = Some(request_id.into());
        self
    }

    /// A label that others see beside the lease.
    pub fn agent_id(mut self, agent_id: impl Into<String>) -> Self {
        self.request.agent_id = Some(agent_id.into());
        self
    }

    /// An object of up to 1 KiB that others see beside the lease.
    pub fn metadata(mut self, metadata: JsonText) -> Self {
        self.request.metadata = Some(metadata);
        self
    }

    /// Kept with the lease, to tell one run of a process from the next.
    pub fn process_session_id(mut self, id: Uuid) -> Self {
        self.request.process_session_id = Some(id);
        self
    }

    /// Gives [`Error::Completed`] if a holder has called [`LeaseGuard::complete`] on the resource.
    /// It does not go with [`shared`](Self::shared) or [`paths`](Self::paths), which cannot complete one.
    pub fn unless_completed(mut self) -> Self {
        self.must_complete = true;
        self.request.unless_completed = Some(true);
        self
    }

    /// With [`unless_completed`](Self::unless_completed) or [`once_per`](Self::once_per): gives
    /// [`Error::Exhausted`] once this many attempts have been made and the last has ended.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.request.max_attempts = Some(attempts);
        self
    }

    /// Waits for the lease and starts to renew it.
    ///
    /// If this future is dropped, nothing is renewed, and a grant that was on its way expires.
    pub async fn acquire(mut self) -> Result<LeaseGuard> {
        let ttl_seconds = *self.request.ttl_seconds.get_or_insert(DEFAULT_TTL_SECONDS);
        let timing = Timing::checked(ttl_seconds, self.margin)?;
        if self.must_complete && self.request.covers_a_part() {
            let message = "a shared lease, or one on paths, cannot complete the whole name; \
                           give the job a name of its own";
            return Err(Error::invalid("unless_completed", message));
        }
        if let Some(period) = self.period {
            if self.request.run_id.is_some() {
                let message = "give run_id or once_per, which makes its own run id, but not both";
                return Err(Error::invalid("run_id", message));
            }
            self.request.run_id = Some(period.run_id()?);
        }
        let ends_at = queue::wait_ends_at(&self.request);
        // No work has started, so it is safe to queue again. The caller's id would only replay.
        let has_own_id = self.request.request_id.is_none();
        let is_patient = self.request.wait_seconds == Some(FOREVER_SECONDS);
        loop {
            let error = match self.take(timing, ends_at).await {
                Ok(guard) => return Ok(guard),
                Err(error) if !has_own_id => return Err(error),
                Err(error) => error,
            };
            let is_passing = match &error {
                // It ran out on the way here.
                Error::Lost(loss)
                    if loss.reason == LossReason::Expired && clock::now() < ends_at =>
                {
                    continue;
                }
                Error::Lost(loss) => loss.reason != LossReason::MaxHold,
                error => error.is_passing(),
            };
            if !(is_patient && is_passing) {
                return Err(with_advice_for_hold(error));
            }
            let pause = error.retry_after().unwrap_or(PAUSE_BEFORE_QUEUEING_AGAIN);
            clock::sleep_until(clock::now() + pause).await;
        }
    }

    /// The same terms for each term of a campaign.
    pub(super) fn for_campaign(mut self) -> Self {
        self.request.request_id = None;
        self.wait_forever()
    }

    async fn take(&self, timing: Timing, ends_at: Duration) -> Result<LeaseGuard> {
        let client = &self.client;
        let grant = queue::acquire_by(client, self.request.clone(), ends_at).await?;
        let (mut deadline, mut is_capped) = (grant.deadline(), false);
        if clock::until(deadline) <= timing.ttl * 2 / 3 {
            // The reply was slow. Make sure of the lease before any work starts.
            let call = client
                .renew_call(&grant.lease_id.into())?
                .within(client.timeout, timing.attempt_time());
            let renewed = call.send_timed().await?.renewed();
            if matches!(&renewed, Err(Error::Lost(loss)) if loss.reason == LossReason::Revoked) {
                // Its slot stays empty until it is released, or would have expired.
                client.release(grant.lease_id).await.ok();
            }
            let renewal = renewed?;
            (deadline, is_capped) = (renewal.deadline(), !renewal.renewable);
        }
        let once = self.request.unless_completed == Some(true);
        let guard = LeaseGuard::start(client.clone(), grant, once, timing, deadline);
        let Some(mut loss) = guard.watch().loss() else {
            return Ok(guard);
        };
        guard.release().await.ok();
        if is_capped {
            loss.reason = LossReason::MaxHold;
        }
        loss.detail = "it was granted with less time left than its margin; \
                       fit the TTL to the network's delay and the policy's max_hold_seconds"
            .to_owned();
        Err(loss.into())
    }
}

/// The server's advice, after the cause, is to repeat a `request_id`. This caller never saw it.
fn with_advice_for_hold(mut error: Error) -> Error {
    if let Error::OutcomeUnknown { message, .. } = &mut error
        && message.contains("request_id")
    {
        let cause = message.split(';').next().unwrap_or_default();
        *message =
            format!("{cause}; try again later: a lease that may have been granted will expire");
    }
    error
}
