//! Calls that make, extend and read leases.

use reqwest::Method;
use uuid::Uuid;

use crate::call::{Answered, Call, Joined, identify};
use crate::echo::Subject;
use crate::reply::expect_status;
use crate::wire::{
    AcquireOptions, AcquireRequest, BatchGrant, BatchRequest, Grant, Lease, LeasePage, PageRequest,
    RenewOptions, RenewRequest, Renewal, Revocation, RevokeRequest, Status,
};
use crate::{Client, Error, Loss, Result, queue};

impl Client {
    /// Acquires a lease that the caller must renew and release. [`Client::hold`] does both.
    /// Stop work by the grant's [`deadline`](Grant::deadline).
    ///
    /// `wait_seconds` may be above the server's 60: the call is repeated and keeps its place. The
    /// wait also covers a server that is down.
    pub async fn acquire(&self, request: AcquireRequest) -> Result<Grant> {
        self.acquire_with(request, AcquireOptions::default()).await
    }

    /// [`acquire`](Self::acquire), for one run of a job or for some of the resource's paths.
    pub async fn acquire_with(
        &self,
        request: AcquireRequest,
        options: AcquireOptions,
    ) -> Result<Grant> {
        let ends_at = queue::wait_ends_at(&request);
        queue::acquire_by(self, request, &options, ends_at).await
    }

    /// Acquires several exclusive leases: all or none.
    pub async fn acquire_batch(&self, mut request: BatchRequest) -> Result<BatchGrant> {
        let request_id = identify(&mut request.request_id);
        let subject = Subject {
            resources: request.resources.clone(),
            ..Subject::default()
        };
        let call = self.call(Method::POST, &["leases", "batch"])?;
        let call = call.body(&request).identified_by(request_id).about(subject);
        let Answered::<BatchGrant> { mut reply, sent_at } = call.send_timed().await?;
        expect_status(reply.status, Status::Granted)?;
        let granted = reply.leases.iter().map(|grant| &grant.resource);
        if !granted.eq(&request.resources) {
            return Err(Error::UnexpectedReply(format!(
                "{} answered about another batch: a gateway on the way mixes up replies",
                self.current_url()
            )));
        }
        for grant in &mut reply.leases {
            grant.sent_at = sent_at;
        }
        Ok(reply)
    }

    /// Extends a lease. One that has ended gives [`Error::Lost`].
    pub async fn renew(&self, lease_id: Uuid, request: RenewRequest) -> Result<Renewal> {
        self.renew_with(lease_id, request, RenewOptions::default())
            .await
    }

    /// [`renew`](Self::renew), which can also replace the lease's metadata.
    pub async fn renew_with(
        &self,
        lease_id: Uuid,
        request: RenewRequest,
        options: RenewOptions,
    ) -> Result<Renewal> {
        let call = self.renew_call(lease_id, request, &options)?;
        call.send_timed().await?.renewed()
    }

    /// Ends someone else's lease. Needs an `admin` key.
    pub async fn revoke(&self, lease_id: Uuid, request: RevokeRequest) -> Result<Revocation> {
        let call = self.lease_call(Method::POST, lease_id, Some("revoke"))?;
        call.body(&request).send().await
    }

    /// Reads a lease, live or ended.
    pub async fn get_lease(&self, lease_id: Uuid) -> Result<Lease> {
        self.lease_call(Method::GET, lease_id, None)?.send().await
    }

    /// Lists live leases, or only those under a resource prefix or of one agent.
    pub async fn list_leases(
        &self,
        prefix: Option<&str>,
        agent_id: Option<&str>,
        page: PageRequest,
    ) -> Result<LeasePage> {
        let filters = [("prefix", prefix), ("agent_id", agent_id)];
        let call = self.call(Method::GET, &["leases"])?;
        let call = call.about(Subject::prefix(prefix));
        call.query(&filters).query(&page).send().await
    }

    pub(crate) fn renew_call(
        &self,
        lease_id: Uuid,
        mut request: RenewRequest,
        options: &RenewOptions,
    ) -> Result<Call<'_>> {
        let request_id = identify(&mut request.request_id);
        let call = self.lease_call(Method::POST, lease_id, Some("renew"))?;
        let request = &request;
        Ok(call
            .body(&Joined { request, options })
            .identified_by(request_id))
    }

    pub(super) fn lease_call(
        &self,
        method: Method,
        lease_id: Uuid,
        word: Option<&str>,
    ) -> Result<Call<'_>> {
        let id = lease_id.to_string();
        let path: Vec<&str> = ["leases", &id].into_iter().chain(word).collect();
        Ok(self.call(method, &path)?.about(Subject::lease(lease_id)))
    }
}

impl Answered<Renewal> {
    /// The renewal with its deadline, or the loss that it reports.
    pub(crate) fn renewed(self) -> Result<Renewal> {
        let Self { mut reply, sent_at } = self;
        if reply.status == Status::Expired {
            return Err(Loss::ended(reply.lease_id, reply.reason).into());
        }
        expect_status(reply.status, Status::Renewed)?;
        reply.sent_at = sent_at;
        Ok(reply)
    }
}
