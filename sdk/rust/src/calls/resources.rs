//! Calls that name a resource, or list by the start of a name.

use std::time::Duration;

use reqwest::Method;

use crate::call::Answered;
use crate::reply::expect_status;
use crate::wire::fields::common::DEFAULT_TIMEOUT_SECONDS;
use crate::wire::*;
use crate::{Client, Result};

impl Client {
    /// A snapshot of a resource. It grants nothing.
    pub async fn status(&self, request: impl Into<StatusRequest>) -> Result<ResourceStatus> {
        let call = self.call(Method::GET, "resources/{resource}/status", &request.into())?;
        call.send().await
    }

    /// A run's attempts, checkpoint and result. It takes no lease.
    pub async fn progress(&self, request: impl Into<ProgressRequest>) -> Result<Progress> {
        let call = self.call(
            Method::GET,
            "resources/{resource}/progress",
            &request.into(),
        )?;
        call.send().await
    }

    /// Waits until a resource is available, or with `changed_since` until it changes. If the
    /// timeout passes first, the reply has `timed_out`. It grants nothing.
    /// [`observe`](Self::observe) repeats this call.
    pub async fn wait(&self, request: impl Into<WaitRequest>) -> Result<ResourceStatus> {
        let request = request.into();
        let seconds = request.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        let call = self.call(Method::POST, "resources/{resource}/wait", &request)?;
        call.waiting(Duration::from_secs(seconds.into()))
            .send()
            .await
    }

    /// Asks whether a token's lease is live: [`Error::Stale`](crate::Error::Stale) if not. The answer is
    /// not atomic with whatever the caller does next.
    pub async fn verify(&self, request: VerifyRequest) -> Result<Current> {
        let call = self.call(Method::POST, "resources/{resource}/verify", &request)?;
        let Answered::<Current> { mut reply, sent_at } = call.send_timed().await?;
        expect_status(reply.status, Status::Current)?;
        reply.sent_at = sent_at;
        Ok(reply)
    }

    /// Reads a resource's policy. Needs an `admin` key.
    pub async fn get_policy(&self, request: impl Into<GetPolicyRequest>) -> Result<Policy> {
        let call = self.call(Method::GET, "resources/{resource}/policy", &request.into())?;
        call.send().await
    }

    /// Replaces a resource's policy. Needs an `admin` key.
    pub async fn set_policy(&self, request: PolicyRequest) -> Result<Policy> {
        let call = self.call(Method::PUT, "resources/{resource}/policy", &request)?;
        call.send().await
    }

    /// Changes only the rules that the request names: `None` removes one. Needs an `admin` key.
    pub async fn update_policy(&self, request: PolicyUpdate) -> Result<Policy> {
        let call = self.call(Method::PATCH, "resources/{resource}/policy", &request)?;
        call.send().await
    }

    /// Removes a resource's policy. Needs an `admin` key.
    pub async fn delete_policy(&self, request: impl Into<DeletePolicyRequest>) -> Result<Policy> {
        let call = self.call(
            Method::DELETE,
            "resources/{resource}/policy",
            &request.into(),
        )?;
        call.send().await
    }

    /// Stops all grants of a resource until it is unfrozen. Needs an `admin` key.
    pub async fn freeze(&self, request: impl Into<FreezeRequest>) -> Result<Frozen> {
        let call = self.call(Method::POST, "resources/{resource}/freeze", &request.into())?;
        call.send().await
    }

    /// Lifts a freeze. Needs an `admin` key. An unknown outcome is not retried, since that could lift a
    /// later freeze.
    pub async fn unfreeze(&self, request: impl Into<UnfreezeRequest>) -> Result<Unfrozen> {
        let call = self.call(
            Method::POST,
            "resources/{resource}/unfreeze",
            &request.into(),
        )?;
        call.unrepeatable().send().await
    }

    /// Ends a wait in a resource's queue: [`Error::NotFound`](crate::Error::NotFound) if there is no such
    /// waiter. Needs an `admin` key. An unknown outcome is not retried, since a repeat would not find the waiter.
    pub async fn cancel(&self, request: CancelRequest) -> Result<Cancellation> {
        let call = self.call(Method::POST, "resources/{resource}/cancel", &request)?;
        call.unrepeatable().send().await
    }

    /// Forgets a run's checkpoint, completion and attempts. Needs an `admin` key. An unknown outcome is not
    /// retried, since that could clear what a worker has saved meanwhile.
    pub async fn clear_checkpoint(&self, request: impl Into<ClearRequest>) -> Result<Cleared> {
        let call = self.call(
            Method::DELETE,
            "resources/{resource}/checkpoint",
            &request.into(),
        )?;
        call.unrepeatable().send().await
    }
}
