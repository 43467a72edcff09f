//! Calls that name a resource.

use std::time::Duration;

use reqwest::Method;

use crate::call::{Answered, Call, Joined};
use crate::echo::Subject;
use crate::reply::expect_status;
use crate::wire::{
    Cleared, Conflicts, ConflictsRequest, Current, LeasePage, PageRequest, Policy, PolicyOptions,
    PolicyRequest, PolicyUpdate, ResourcePage, ResourceStatus, Status, VerifyOptions,
    VerifyRequest, WaitOptions, WaitRequest,
};
use crate::{Client, Result};

impl Client {
    /// A snapshot of a resource. It grants nothing.
    pub async fn status(&self, resource: &str) -> Result<ResourceStatus> {
        self.resource_call(resource, Method::GET, "status")?
            .send()
            .await
    }

    /// [`status`](Self::status), with the `checkpoint` and `completed_at` of one run.
    pub async fn run_status(&self, resource: &str, run_id: &str) -> Result<ResourceStatus> {
        let call = self.resource_call(resource, Method::GET, "status")?;
        call.query(&[("run_id", run_id)]).send().await
    }

    /// Waits until a resource is available, or `timed_out`. It grants nothing.
    pub async fn wait(&self, resource: &str, request: WaitRequest) -> Result<ResourceStatus> {
        self.wait_with(resource, request, WaitOptions::default())
            .await
    }

    /// [`wait`](Self::wait), which can wait for any change. [`observe`](Self::observe) repeats it.
    pub async fn wait_with(
        &self,
        resource: &str,
        request: WaitRequest,
        options: WaitOptions,
    ) -> Result<ResourceStatus> {
        let body = Joined {
            request: &request,
            options: &options,
        };
        let wait = Duration::from_secs(request.timeout_seconds.unwrap_or(10).into());
        let call = self.resource_call(resource, Method::POST, "wait")?;
        call.body(&body).waiting(wait).send().await
    }

    /// Asks whether a token's lease is live: [`Error::Stale`] if not. The answer is not atomic
    /// with whatever the caller does next.
    pub async fn verify(&self, resource: &str, request: VerifyRequest) -> Result<Current> {
        self.verify_with(resource, request, VerifyOptions::default())
            .await
    }

    /// [`verify`](Self::verify), which can also ask whether the lease may write to some paths.
    pub async fn verify_with(
        &self,
        resource: &str,
        request: VerifyRequest,
        options: VerifyOptions,
    ) -> Result<Current> {
        let body = Joined {
            request: &request,
            options: &options,
        };
        let call = self.resource_call(resource, Method::POST, "verify")?;
        let call = call.body(&body).of_token(request.fencing_token);
        let Answered::<Current> { mut reply, sent_at } = call.send_timed().await?;
        expect_status(reply.status, Status::Current)?;
        reply.sent_at = sent_at;
        Ok(reply)
    }

    /// The holders that are in the way of such a lease. It grants nothing.
    pub async fn conflicts(&self, resource: &str, request: ConflictsRequest) -> Result<Conflicts> {
        let call = self.resource_call(resource, Method::POST, "conflicts")?;
        call.body(&request).send().await
    }

    /// A resource's leases, newest first.
    pub async fn history(&self, resource: &str, page: PageRequest) -> Result<LeasePage> {
        let call = self.resource_call(resource, Method::GET, "history")?;
        call.query(&page).send().await
    }

    /// Lists resources, or only those under a prefix.
    pub async fn list_resources(
        &self,
        prefix: Option<&str>,
        page: PageRequest,
    ) -> Result<ResourcePage> {
        self.resources_call(prefix, &page)?.send().await
    }

    /// Lists the resources that have gone longer without a completion than their policy expects.
    pub async fn list_overdue(
        &self,
        prefix: Option<&str>,
        page: PageRequest,
    ) -> Result<ResourcePage> {
        let call = self.resources_call(prefix, &page)?;
        call.query(&[("overdue", true)]).send().await
    }

    /// Reads a resource's policy. Needs an `admin` key.
    pub async fn get_policy(&self, resource: &str) -> Result<Policy> {
        self.resource_call(resource, Method::GET, "policy")?
            .send()
            .await
    }

    /// Replaces a resource's policy. Needs an `admin` key.
    pub async fn set_policy(&self, resource: &str, request: PolicyRequest) -> Result<Policy> {
        self.set_policy_with(resource, request, PolicyOptions::default())
            .await
    }

    /// [`set_policy`](Self::set_policy), which can also say how often a job should complete.
    pub async fn set_policy_with(
        &self,
        resource: &str,
        request: PolicyRequest,
        options: PolicyOptions,
    ) -> Result<Policy> {
        let body = Joined {
            request: &request,
            options: &options,
        };
        let call = self.resource_call(resource, Method::PUT, "policy")?;
        call.body(&body).send().await
    }

    /// Changes only the rules that `update` names. Needs an `admin` key.
    pub async fn update_policy(&self, resource: &str, update: PolicyUpdate) -> Result<Policy> {
        let call = self.resource_call(resource, Method::PATCH, "policy")?;
        call.body(&update).send().await
    }

    /// Removes a resource's policy. Needs an `admin` key.
    pub async fn delete_policy(&self, resource: &str) -> Result<Policy> {
        let call = self.resource_call(resource, Method::DELETE, "policy")?;
        call.send().await
    }

    /// Forgets a resource's checkpoint and its completion. Needs an `admin` key.
    pub async fn clear_checkpoint(&self, resource: &str) -> Result<Cleared> {
        // A second attempt could clear what a worker saved after the first.
        let call = self.resource_call(resource, Method::DELETE, "checkpoint")?;
        call.unrepeatable().send().await
    }

    /// Forgets the checkpoint and the completion of one run. Needs an `admin` key.
    pub async fn clear_run(&self, resource: &str, run_id: &str) -> Result<Cleared> {
        let call = self.resource_call(resource, Method::DELETE, "checkpoint")?;
        call.query(&[("run_id", run_id)])
            .unrepeatable()
            .send()
            .await
    }

    fn resources_call(&self, prefix: Option<&str>, page: &PageRequest) -> Result<Call<'_>> {
        let call = self.call(Method::GET, &["resources"])?;
        let call = call.about(Subject::prefix(prefix));
        Ok(call.query(&[("prefix", prefix)]).query(page))
    }

    /// Gateways merge slashes in a path, resolve its dots and decode it. So a name that they could
    /// alter travels in the query.
    fn resource_call(&self, resource: &str, method: Method, word: &str) -> Result<Call<'_>> {
        let call = match survives_in_path(resource) {
            true => self.call(method, &["resources", resource, word])?,
            false => {
                (self.call(method, &["resources", "-", word])?).query(&[("resource", resource)])
            }
        };
        Ok(call.about(Subject::resource(resource)))
    }
}

fn survives_in_path(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.~/:@".contains(&byte);
    name.bytes().all(is_plain) && !name.split('/').any(|part| matches!(part, "" | "." | ".."))
}
