//! Turns a grant, or a lease that was acquired earlier, into a guard.

use std::time::Duration;

use uuid::Uuid;

use super::timing::Timing;
use super::{Hold, LeaseGuard};
use crate::queue::{self, Wait};
use crate::wire::fields::common::{DEFAULT_TTL_SECONDS, MAX_TTL_SECONDS};
use crate::wire::{AcquireRequest, Grant, Mode, ProgressRequest, Status};
use crate::{Client, Error, Loss, LossReason, Result, clock};

const PAUSE_BEFORE_QUEUEING_AGAIN: Duration = Duration::from_secs(1);

impl Hold {
    /// Waits for the lease and starts to renew it.
    ///
    /// If this future is dropped, nothing is renewed, and a grant that was on its way expires.
    pub async fn acquire(mut self) -> Result<LeaseGuard> {
        let (timing, wait) = self.begin()?;
        let take = || self.take(self.request.clone(), timing, wait);
        let mut guard = self.keep_trying(wait, take).await?;
        guard.set_min_hold_seconds(self.min_hold_seconds);
        Ok(guard)
    }
}

impl<Names> Hold<Names> {
    /// Checks the options, reads the clock for `once_per`, and starts the wait.
    pub(super) fn begin(&mut self) -> Result<(Timing, Wait)> {
        let ttl_seconds = *self.request.ttl_seconds.get_or_insert(DEFAULT_TTL_SECONDS);
        let timing = Timing::checked(ttl_seconds, self.margin)?;
        if (self.min_hold_seconds).is_some_and(|seconds| i64::from(seconds) > MAX_TTL_SECONDS) {
            let message = "min_hold_seconds must be from 0 to 86400";
            return Err(Error::invalid("min_hold_seconds", message));
        }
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
        Ok((timing, Wait::of(self.request.wait_seconds)))
    }

    /// Calls `take` again after a loss or an outage, if the wait allows. That is safe because no
    /// work has started.
    pub(super) async fn keep_trying<T, Taking>(
        &self,
        wait: Wait,
        take: impl Fn() -> Taking,
    ) -> Result<T>
    where
        Taking: Future<Output = Result<T>>,
    {
        loop {
            let error = match take().await {
                Ok(taken) => return Ok(taken),
                // With the caller's own `request_id`, another try would only replay the same
                // answer.
                Err(error) if self.request.request_id.is_some() => return Err(error),
                Err(error) => error,
            };
            let is_transient = match &error {
                // The lease expired before its grant arrived.
                Error::Lost(loss) if loss.reason == LossReason::Expired && wait.has_time_left() => {
                    continue;
                }
                Error::Lost(loss) => loss.reason != LossReason::MaxHold,
                error => error.is_transient(),
            };
            if !(wait.is_endless && is_transient) {
                return Err(with_advice_for_hold(error));
            }
            let pause = error.retry_after().unwrap_or(PAUSE_BEFORE_QUEUEING_AGAIN);
            clock::sleep_until(clock::now() + pause).await;
        }
    }

    pub(super) async fn take(
        &self,
        request: AcquireRequest,
        timing: Timing,
        wait: Wait,
    ) -> Result<LeaseGuard> {
        let grant = queue::acquire(&self.client, request, wait).await?;
        self.guard(grant, timing).await
    }

    pub(super) async fn guard(&self, mut grant: Grant, timing: Timing) -> Result<LeaseGuard> {
        let client = &self.client;
        // Read a checkpoint that did not fit the reply, or the work would start from the beginning.
        if grant.left_out.take().is_some()
            && let Err(error) = client.read_checkpoint(&mut grant).await
        {
            client.release(grant.lease_id).await.ok();
            return Err(error);
        }
        let (mut deadline, mut is_capped) = (grant.deadline(), false);
        if clock::until(deadline) <= timing.ttl * 2 / 3 {
            // The reply was slow, so renew the lease before any work starts.
            let call = client
                .renew_call(&grant.lease_id.into())?
                .within(client.timeout, timing.attempt_time());
            let renewed = call.send_timed().await?.renewed();
            if matches!(&renewed, Err(Error::Lost(loss)) if loss.reason == LossReason::Revoked) {
                // A revoked lease's slot stays empty until the lease is released or would have
                // expired.
                client.release(grant.lease_id).await.ok();
            }
            let renewal = renewed?;
            (deadline, is_capped) = (renewal.deadline(), !renewal.renewable);
        }
        let once = self.request.unless_completed == Some(true);
        let guard = LeaseGuard::start(client.clone(), grant, once, timing, deadline);
        let Some(loss) = guard.watch().loss() else {
            return Ok(guard);
        };
        guard.release().await.ok();
        Err(too_little_time(loss, is_capped))
    }
}

impl Client {
    /// Renews a lease that was acquired earlier, such as by another process, and goes on renewing it by its own
    /// TTL. One that has ended gives [`Error::Lost`]. For `margin`, see [`Hold::margin`].
    ///
    /// The guard's grant has the latest checkpoint. Dropping the guard releases the lease. To leave
    /// the lease to a later step, end with [`abandon`](LeaseGuard::abandon).
    pub async fn adopt(&self, lease_id: Uuid, margin: Option<Duration>) -> Result<LeaseGuard> {
        let lease = self.get_lease(lease_id).await?;
        if lease.status != Status::Active {
            return Err(Loss::ended(lease_id, lease.reason).into());
        }
        let timing = Timing::checked(lease.ttl_seconds, margin)?;
        let renewal = self.renew(lease_id).await?;
        let mut grant = Grant::of_renewed(lease, &renewal);
        if grant.mode == Mode::Exclusive
            && grant
                .paths
                .as_ref()
                .is_none_or(|paths| paths.iter().any(|path| path == "."))
        {
            self.read_checkpoint(&mut grant).await?;
        }
        // Earlier holders of this lease have used checkpoint sequences that we cannot read. The
        // database's time of this renewal, in microseconds, is higher than any of them.
        let renewed_at = grant.expires_at.0 - Duration::from_millis(grant.valid_for_ms);
        let sequence = u64::try_from(renewed_at.unix_timestamp_nanos() / 1000).unwrap_or(0);
        let mut guard = LeaseGuard::start(self.clone(), grant, false, timing, renewal.deadline());
        guard.number_checkpoints_after(sequence);
        let Some(loss) = guard.watch().loss() else {
            return Ok(guard);
        };
        guard.abandon();
        Err(too_little_time(loss, !renewal.renewable))
    }

    async fn read_checkpoint(&self, grant: &mut Grant) -> Result<()> {
        let mut request = ProgressRequest::new(&grant.resource);
        request.run_id = grant.run_id.clone();
        grant.checkpoint = self.progress(request).await?.checkpoint;
        Ok(())
    }
}

fn too_little_time(mut loss: Loss, is_capped: bool) -> Error {
    if is_capped {
        loss.reason = LossReason::MaxHold;
    }
    loss.detail = "it was granted with less time left than its margin; \
                   fit the TTL to the network's delay and the policy's max_hold_seconds"
        .to_owned();
    loss.into()
}

/// Replaces the server's advice to repeat the `request_id`, since the caller of `hold` never saw
/// that id.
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
