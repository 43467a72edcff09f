//! Calls that name a resource.

use std::time::Duration;

use reqwest::Method;

use crate::call::{ATTEMPT_TIME, Call};
use crate::reply::expect_status;
use crate::wire::{
    Cleared, Current, LeasePage, PageRequest, Policy, PolicyRequest, ResourcePage, ResourceStatus,
    Status, VerifyRequest, WaitRequest,
};
use crate::{Client, Error, Result};

impl Client {
    /// A snapshot of a resource. It grants nothing.
    pub async fn status(&self, resource: &str) -> Result<ResourceStatus> {
        self.about(resource, Method::GET, "status")?.send().await
    }

    /// Waits until a resource is available, or `timed_out`. It grants nothing.
    pub async fn wait(&self, resource: &str, request: WaitRequest) -> Result<ResourceStatus> {
        let wait = Duration::from_secs(request.timeout_seconds.unwrap_or(10).into());
        let call = self.about(resource, Method::POST, "wait")?.body(&request);
        let call = call.within(wait + self.timeout, wait + ATTEMPT_TIME);
        call.send().await
    }

    /// Asks whether a token's lease is live: [`Error::Stale`] if not. The answer is not atomic
    /// with whatever the caller does next.
    pub async fn verify(&self, resource: &str, request: VerifyRequest) -> Result<Current> {
        let call = self.about(resource, Method::POST, "verify")?;
        let current: Current = call.body(&request).send().await?;
        expect_status(current.status, Status::Current)?;
        Ok(current)
    }

    /// A resource's leases, newest first.
    pub async fn history(&self, resource: &str, page: PageRequest) -> Result<LeasePage> {
        let call = self.about(resource, Method::GET, "history")?;
        call.query(&page).send().await
    }

    /// Lists resources, or only those under a prefix.
    pub async fn list_resources(
        &self,
        prefix: Option<&str>,
        page: PageRequest,
    ) -> Result<ResourcePage> {
        let call = self.call(Method::GET, &["resources"])?;
        call.query(&[("prefix", prefix)]).query(&page).send().await
    }

    /// Reads a resource's policy. Needs an `admin` key.
    pub async fn get_policy(&self, resource: &str) -> Result<Policy> {
        self.about(resource, Method::GET, "policy")?.send().await
    }

    /// Replaces a resource's policy. Needs an `admin` key.
    pub async fn set_policy(&self, resource: &str, request: PolicyRequest) -> Result<Policy> {
        let call = self.about(resource, Method::PUT, "policy")?;
        call.body(&request).send().await
    }

    /// Removes a resource's policy. Needs an `admin` key.
    pub async fn delete_policy(&self, resource: &str) -> Result<Policy> {
        self.about(resource, Method::DELETE, "policy")?.send().await
    }

    /// Forgets a resource's checkpoint and its completion. Needs an `admin` key.
    pub async fn clear_checkpoint(&self, resource: &str) -> Result<Cleared> {
        // A second attempt could clear what a worker saved after the first.
        let call = self.about(resource, Method::DELETE, "checkpoint")?;
        call.unrepeatable().send().await
    }

    fn about(&self, resource: &str, method: Method, word: &str) -> Result<Call<'_>> {
        // A URL drops these, and the call would be about another resource.
        if matches!(resource, "" | "." | "..") || resource.contains(char::is_control) {
            let message = "resource must not be empty, `.` or `..`, or hold control characters";
            return Err(Error::invalid("resource", message));
        }
        self.call(method, &["resources", resource, word])
    }
}
