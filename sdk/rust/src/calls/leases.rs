//! Calls that make, change and read leases.

use reqwest::Method;
use uuid::Uuid;

use crate::call::{Call, identify};
use crate::reply::expect_status;
use crate::wire::{
    AcquireRequest, BatchGrant, BatchRequest, CheckpointRequest, Grant, Lease, LeasePage,
    PageRequest, Release, ReleaseRequest, RenewRequest, Renewal, Revocation, RevokeRequest, Saved,
    Status,
};
use crate::{Client, Loss, Result, queue};

impl Client {
    /// Acquires a lease that the caller must renew and release. [`Client::hold`] does both.
    ///
    /// `wait_seconds` may be above the server's 60: the call is repeated and keeps its place.
    pub async fn acquire(&self, request: AcquireRequest) -> Result<Grant> {
        let ends_at = queue::wait_ends_at(&request);
        Ok(queue::acquire_by(self, request, ends_at).await?.reply)
    }

    /// Acquires several exclusive leases: all or none.
    pub async fn acquire_batch(&self, mut request: BatchRequest) -> Result<BatchGrant> {
        let request_id = identify(&mut request.request_id);
        let call = self.call(Method::POST, &["leases", "batch"])?;
        let batch: BatchGrant = call.body(&request).identified_by(request_id).send().await?;
        expect_status(batch.status, Status::Granted)?;
        Ok(batch)
    }

    /// Extends a lease. One that has ended gives [`Error::Lost`](crate::Error::Lost).
    pub async fn renew(&self, lease_id: Uuid, request: RenewRequest) -> Result<Renewal> {
        let renewal: Renewal = self.renew_call(lease_id, request)?.send().await?;
        renewal.ensure_renewed()?;
        Ok(renewal)
    }

    /// Ends a lease. If it had ended already, the status is `NOT_ACTIVE` and no outcome is kept.
    pub async fn release(&self, lease_id: Uuid, request: ReleaseRequest) -> Result<Release> {
        self.release_call(lease_id, request)?.send().await
    }

    /// Saves progress for the next holder of an exclusive lease.
    pub async fn checkpoint(&self, lease_id: Uuid, request: CheckpointRequest) -> Result<Saved> {
        let saved: Saved = self.checkpoint_call(lease_id, request)?.send().await?;
        expect_status(saved.status, Status::Saved)?;
        Ok(saved)
    }

    /// Ends someone else's lease. Needs an `admin` key.
    pub async fn revoke(&self, lease_id: Uuid, request: RevokeRequest) -> Result<Revocation> {
        let call = self.call(Method::POST, &["leases", &lease_id.to_string(), "revoke"])?;
        call.body(&request).send().await
    }

    /// Reads a lease, live or ended.
    pub async fn get_lease(&self, lease_id: Uuid) -> Result<Lease> {
        let call = self.call(Method::GET, &["leases", &lease_id.to_string()])?;
        call.send().await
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
        call.query(&filters).query(&page).send().await
    }

    pub(crate) fn renew_call(&self, lease_id: Uuid, mut request: RenewRequest) -> Result<Call<'_>> {
        let request_id = identify(&mut request.request_id);
        let call = self.call(Method::POST, &["leases", &lease_id.to_string(), "renew"])?;
        Ok(call.body(&request).identified_by(request_id))
    }

    pub(crate) fn release_call(
        &self,
        lease_id: Uuid,
        mut request: ReleaseRequest,
    ) -> Result<Call<'_>> {
        let request_id = identify(&mut request.request_id);
        let call = self.call(Method::DELETE, &["leases", &lease_id.to_string()])?;
        Ok(call.body(&request).identified_by(request_id))
    }

    pub(crate) fn checkpoint_call(
        &self,
        lease_id: Uuid,
        mut request: CheckpointRequest,
    ) -> Result<Call<'_>> {
        let request_id = identify(&mut request.request_id);
        let path = ["leases", &lease_id.to_string(), "checkpoint"];
        let call = self.call(Method::PUT, &path)?;
        Ok(call.body(&request).identified_by(request_id))
    }
}

impl Renewal {
    pub(crate) fn ensure_renewed(&self) -> Result<()> {
        if self.status == Status::Expired {
            return Err(Loss::ended(self.lease_id, self.reason).into());
        }
        expect_status(self.status, Status::Renewed)
    }
}
