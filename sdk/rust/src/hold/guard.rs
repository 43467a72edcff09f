//! A lease that renews itself.

use std::any::type_name;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::thread;
use std::time::Duration;

use serde::Serialize;
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, MutexGuard};

use super::renewer::Held;
use super::scheduler::Scheduled;
use super::timing::Timing;
use super::{LeaseState, LeaseWatch};
use crate::call::ATTEMPT_TIME;
use crate::reply::expect_status;
use crate::wire::fields::common::MAX_TTL_SECONDS;
use crate::wire::{
    CheckpointRequest, DropCheckpointRequest, FencingToken, Grant, JsonText, Outcome, Release,
    ReleaseRequest, RenewRequest, Saved, Status,
};
use crate::{Client, Error, Loss, LossReason, Result, clock};

/// A release is retried for at least this long, even if the deadline has passed.
const SHORTEST_RELEASE: Duration = Duration::from_secs(2);

/// A held lease. Its client renews it until it is released, dropped or lost.
///
/// End it with [`release`](Self::release), [`complete`](Self::complete) or [`fail`](Self::fail)
/// once the work has stopped, even after a loss.
///
/// Dropping the guard releases the lease in the background. It records a failure if the thread is
/// panicking, or if the hold had `unless_completed`. A runtime that shuts down may cut that release
/// short, and the lease then expires: see [`Client::finish_releases`].
#[derive(Debug)]
#[must_use = "dropping the guard releases the lease"]
pub struct LeaseGuard {
    client: Client,
    grant: Grant,
    /// Whether the lease was acquired with `unless_completed`.
    once: bool,
    min_hold_seconds: Option<u32>,
    held: Arc<Held>,
    /// `None` once the work has stopped.
    scheduled: Option<Scheduled>,
    last_sequence: Mutex<u64>,
    /// Lets one `publish` run at a time, so that the last value wins.
    publishing: Mutex<()>,
}

impl LeaseGuard {
    pub(super) fn start(
        client: Client,
        grant: Grant,
        once: bool,
        timing: Timing,
        deadline: Duration,
    ) -> Self {
        let due_at = timing.renew_at(deadline);
        let watch = LeaseWatch::new(grant.lease_id, deadline, timing.margin, due_at);
        let held = Arc::new(Held {
            lease_id: grant.lease_id,
            resource: grant.resource.clone(),
            timing,
            watch,
        });
        Self {
            scheduled: Some(Scheduled::start(&client, Arc::clone(&held))),
            client,
            grant,
            once,
            min_hold_seconds: None,
            held,
            publishing: Mutex::new(()),
            last_sequence: Mutex::new(0),
        }
    }

    pub(super) fn number_checkpoints_after(&mut self, sequence: u64) {
        *self.last_sequence.get_mut() = sequence;
    }

    /// The grant as it arrived, with the slot and any `checkpoint` to resume from.
    pub fn grant(&self) -> &Grant {
        &self.grant
    }

    /// The token to send with every write.
    pub fn fencing_token(&self) -> FencingToken {
        self.grant.fencing_token
    }

    /// The lease's state and deadline. Clone it for other tasks and threads.
    pub fn watch(&self) -> &LeaseWatch {
        &self.held.watch
    }

    /// Whether it is safe to start more work now.
    pub fn is_safe(&self) -> bool {
        self.watch().state() == LeaseState::Held
    }

    /// Waits while the lease is uncertain, and for a renewal that is due. `Ok` means that it is safe
    /// to start work.
    pub async fn until_safe(&self) -> Result<(), Loss> {
        self.watch().until_safe().await
    }

    /// Completes when the lease is lost.
    pub async fn lost(&self) -> Loss {
        self.watch().lost().await
    }

    /// Runs `work` until it ends. If the lease is lost first, drops `work` and returns the loss. It
    /// also returns the loss if `work` blocked the thread until after the loss and then ended.
    pub async fn while_held<T>(&self, work: impl Future<Output = T>) -> Result<T, Loss> {
        race(work, self.lost(), || self.watch().loss()).await
    }

    /// Keeps the slot empty after the release until this many seconds after the grant, up to
    /// 86,400. This stops a short job from running again on a host whose clock is late. It does not
    /// apply if the lease expires.
    pub fn set_min_hold_seconds(&mut self, seconds: Option<u32>) {
        self.min_hold_seconds = seconds.map(|seconds| seconds.min(MAX_TTL_SECONDS as u32));
    }

    /// Saves progress for the next holder. It may still succeed within the margin after a loss.
    pub async fn save_checkpoint(&self, data: &impl Serialize) -> Result<()> {
        let data = JsonText::of(data)
            .map_err(|cause| Error::invalid("data", format!("data is not JSON: {cause}")))?;
        let (sequence, time) = self.begin_checkpoint_call().await?;
        let request = CheckpointRequest::new(self.grant.lease_id, data).sequence(*sequence);
        let call = self.client.checkpoint_call(&request)?;
        let call = call
            .of_token(self.fencing_token())
            .within(time, ATTEMPT_TIME);
        let saved = call.send::<Saved>().await;
        let saved = saved.map_err(|error| self.checkpoint_error(error))?;
        expect_status(saved.status, Status::Saved)
    }

    /// Drops the checkpoint, so that the next holder starts afresh. For work that has finished, and
    /// that may run again under the same name.
    pub async fn drop_checkpoint(&self) -> Result<()> {
        let (sequence, time) = self.begin_checkpoint_call().await?;
        let request = DropCheckpointRequest::new(self.grant.lease_id).sequence(*sequence);
        let dropping = self.client.drop_checkpoint_within(request, time);
        dropping
            .await
            .map_err(|error| self.checkpoint_error(error))?;
        Ok(())
    }

    /// Renews now and replaces the lease's metadata, which observers then see. This is how a leader
    /// publishes its address.
    pub async fn publish(&self, metadata: JsonText) -> Result<()> {
        let _turn = self.publishing.lock().await;
        let request = RenewRequest::new(self.grant.lease_id).metadata(metadata);
        let call = self.client.renew_call(&request)?;
        // A lease that has been given up must not be extended.
        let answered = self.while_held(call.send_timed()).await?;
        match answered.and_then(|answered| answered.renewed()) {
            Ok(renewal) => {
                self.held.renewed(renewal.deadline(), renewal.renewable);
                Ok(())
            }
            Err(error) => Err(self.loss_or(error)),
        }
    }

    /// Gives the lease back. [`Error::Lost`] means that it had ended before the work did.
    pub async fn release(self) -> Result<()> {
        self.finish(None, None).await
    }

    /// Releases the lease and records that the work is done, with an optional result. Only `Ok`
    /// means that the completion was recorded. A lease that is lost, shared or on paths records no
    /// completion.
    pub async fn complete(self, result: Option<JsonText>) -> Result<()> {
        self.finish(Some(Outcome::Completed), result).await
    }

    /// Gives the lease back and records that the work failed. The checkpoint stays.
    pub async fn fail(self, result: Option<JsonText>) -> Result<()> {
        self.finish(Some(Outcome::Failed), result).await
    }

    /// [`fail`](Self::fail), with the name of the error's type as the result: `{"error": "Timeout"}`.
    /// The message is left out, since it may hold a secret.
    pub fn fail_with<E: ?Sized>(self, _error: &E) -> impl Future<Output = Result<()>> + use<E> {
        let path = type_name::<E>()
            .split(['<', '+'])
            .next()
            .unwrap_or_default();
        let name = path.rsplit("::").next().unwrap_or_default().trim();
        self.fail(cause(name))
    }

    /// Stops renewing and leaves the lease to expire. For work that may still be running: every
    /// [`LeaseWatch`] reports a loss at once.
    pub fn abandon(mut self) {
        self.watch().abandon();
        self.stop_renewing();
    }

    /// Returns the call's sequence number and its timeout. Saves and drops are numbered and sent
    /// one at a time, so that a call delayed in the network cannot undo a later call.
    async fn begin_checkpoint_call(&self) -> Result<(MutexGuard<'_, u64>, Duration)> {
        let mut sequence = self.last_sequence.lock().await;
        *sequence += 1;
        let time_left = clock::until(self.watch().deadline());
        match self.watch().loss().filter(|_| time_left.is_zero()) {
            Some(loss) => Err(loss.into()),
            None => Ok((sequence, self.client.timeout.min(time_left))),
        }
    }

    fn checkpoint_error(&self, error: Error) -> Error {
        let error = match error {
            Error::Stale(refusal) if refusal.reason.is_some() => {
                Loss::ended(self.grant.lease_id, refusal.reason).into()
            }
            error => error,
        };
        self.loss_or(error)
    }

    fn loss_or(&self, error: Error) -> Error {
        self.watch().lose_if_fatal(&error);
        self.watch().loss().map_or(error, Error::Lost)
    }

    async fn finish(mut self, outcome: Option<Outcome>, result: Option<JsonText>) -> Result<()> {
        self.stop_renewing();
        let (client, watch) = (&self.client, self.watch());
        if let Some(loss) = watch.loss() {
            // This frees the slot of a revoked lease.
            let result = cause_of(&loss);
            let outcome = result.as_ref().map(|_| Outcome::Failed);
            give_back(client, watch, self.release_request(outcome, result))
                .await
                .ok();
            return Err(loss.into());
        }
        match give_back(client, watch, self.release_request(outcome, result)).await {
            Ok(release) if release.completion_recorded == Some(false) => Err(Error::invalid(
                "outcome",
                "the lease was released, but it was shared or on paths, so the name is not completed",
            )),
            Err(error @ Error::InvalidRequest(_)) => {
                // The server refused the result. Release without it, so that finished work does not
                // run again.
                give_back(client, watch, self.release_request(outcome, None)).await?;
                Err(error)
            }
            released => released.map(drop),
        }
    }

    fn release_request(
        &self,
        outcome: Option<Outcome>,
        result: Option<JsonText>,
    ) -> ReleaseRequest {
        let mut request = ReleaseRequest::new(self.grant.lease_id);
        (request.outcome, request.result) = (outcome, result);
        request.min_hold_seconds = self.min_hold_seconds;
        request
    }

    /// Returns whether the lease was still being renewed.
    fn stop_renewing(&mut self) -> bool {
        self.watch().end();
        self.scheduled.take().is_some()
    }
}

impl Client {
    /// Waits for the background releases of dropped guards. Call it before the process exits.
    pub async fn finish_releases(&self) {
        self.releases.closed().await;
    }
}

impl Drop for LeaseGuard {
    fn drop(&mut self) {
        if self.stop_renewing()
            && let Ok(runtime) = Handle::try_current()
        {
            let (client, watch) = (self.client.clone(), self.watch().clone());
            let result = match watch.loss() {
                Some(loss) => cause_of(&loss),
                None if thread::panicking() => cause("panic"),
                None => cause("dropped").filter(|_| self.once),
            };
            let outcome = result.as_ref().map(|_| Outcome::Failed);
            let request = self.release_request(outcome, result);
            let under_way = client.releases.subscribe();
            runtime.spawn(async move {
                give_back(&client, &watch, request).await.ok();
                drop(under_way);
            });
        }
    }
}

/// Runs `work` until it ends or `lost` completes. `loss` checks the clock for a loss without
/// waiting.
pub(super) async fn race<T>(
    work: impl Future<Output = T>,
    lost: impl Future<Output = Loss>,
    loss: impl Fn() -> Option<Loss>,
) -> Result<T, Loss> {
    // After a blocking step, the clock can show a loss before any timer has fired.
    let lost_by_now = poll_fn(|_| loss().map_or(Poll::Pending, Poll::Ready));
    tokio::select! {
        biased;
        loss = lost_by_now => Err(loss),
        loss = lost => Err(loss),
        output = work => loss().map_or(Ok(output), Err),
    }
}

pub(super) fn cause(error: &str) -> Option<JsonText> {
    JsonText::of(&json!({ "error": error })).ok()
}

/// The failure to record for a loss that the client detected. Without it, history would show a
/// plain release.
fn cause_of(loss: &Loss) -> Option<JsonText> {
    matches!(loss.reason, LossReason::Deadline | LossReason::MaxHold).then_some(())?;
    cause(&format!("lease lost: {}", loss.reason))
}

async fn give_back(
    client: &Client,
    watch: &LeaseWatch,
    request: ReleaseRequest,
) -> Result<Release> {
    let lease_id = request.lease_id;
    let time_left = clock::until(watch.deadline()).max(SHORTEST_RELEASE);
    let time = client.timeout.min(time_left);
    let attempt_time = (time / 3).clamp(SHORTEST_RELEASE, ATTEMPT_TIME);
    let release = client.release_within(request, time, attempt_time).await?;
    if release.status == Status::NotActive {
        return Err(Loss::ended(lease_id, release.reason).into());
    }
    Ok(release)
}
