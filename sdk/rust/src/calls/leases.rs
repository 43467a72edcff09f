//! Calls that make a lease, or name one by its id.

use std::time::Duration;

use reqwest::Method;
use uuid::Uuid;

use crate::call::{ATTEMPT_TIME, Answered, Call};
use crate::queue::Wait;
use crate::reply::expect_status;
use crate::wire::*;
use crate::{Client, Error, Loss, Result, queue};

impl Client {
    /// Acquires a lease that the caller must renew and release. [`Client::hold`] does both.
    /// Stop work by the grant's [`deadline`](Grant::deadline).
    ///
    /// `wait_seconds` may exceed the server's limit of 60: the client repeats the call and keeps
    /// its place in the queue. It also keeps trying during the wait if the server is down.
    pub async fn acquire(&self, request: impl Into<AcquireRequest>) -> Result<Grant> {
        let request = request.into();
        let wait = Wait::of(request.wait_seconds);
        queue::acquire(self, request, wait).await
    }

    /// Acquires several exclusive leases: all or none, or with `count` that many of them.
    pub async fn acquire_batch(&self, request: BatchRequest) -> Result<BatchGrant> {
        self.acquire_batch_within(request, 0).await
    }

    /// Repeats [`acquire_batch`](Self::acquire_batch), with jitter, for up to `wait_seconds`. It
    /// has no place in any queue, and each denial costs a unit.
    pub async fn acquire_batch_within(
        &self,
        request: BatchRequest,
        wait_seconds: u32,
    ) -> Result<BatchGrant> {
        queue::acquire_batch(self, &request, Wait::of(Some(wait_seconds))).await
    }

    /// Extends a lease. One that has ended gives [`Error::Lost`].
    pub async fn renew(&self, request: impl Into<RenewRequest>) -> Result<Renewal> {
        self.renew_call(&request.into())?
            .send_timed()
            .await?
            .renewed()
    }

    /// Extends 1 to 1,000 leases, each by its own TTL unless one is given. Read each entry's `status`:
    /// `UNAVAILABLE` means that its resource was locked, and that it can be sent again.
    pub async fn renew_many(&self, request: impl Into<RenewManyRequest>) -> Result<Renewals> {
        let request = request.into();
        let answered = self.renew_many_call(&request)?.send_timed().await?;
        answered.in_order_of(&request.lease_ids, self)
    }

    /// Ends a lease. If it had ended already, the status is `NOT_ACTIVE` and no outcome is kept.
    /// With `RELEASED`, the outcome and the result have been recorded.
    pub async fn release(&self, request: impl Into<ReleaseRequest>) -> Result<Release> {
        self.release_within(request.into(), self.timeout, ATTEMPT_TIME)
            .await
    }

    /// Ends 1 to 1,000 leases. Read each entry's `status`, as for [`renew_many`](Self::renew_many).
    /// If a reply is lost and the call is retried, the leases that it already released show
    /// `NOT_ACTIVE`.
    pub async fn release_many(&self, request: impl Into<ReleaseManyRequest>) -> Result<Releases> {
        let request = request.into();
        let releases: Releases = self
            .call(Method::POST, "leases/release", &request)?
            .send()
            .await?;
        let answered = releases.leases.iter().map(|entry| &entry.lease_id);
        match answered.eq(&request.lease_ids) {
            true => Ok(releases),
            false => Err(self.mixed_up("other leases")),
        }
    }

    /// Saves progress for the next holder of an exclusive lease.
    pub async fn checkpoint(&self, request: CheckpointRequest) -> Result<Saved> {
        let saved: Saved = self.checkpoint_call(&request)?.send().await?;
        expect_status(saved.status, Status::Saved)?;
        Ok(saved)
    }

    /// Drops the checkpoint of an exclusive lease's resource, so that the next holder starts afresh.
    pub async fn drop_checkpoint(
        &self,
        request: impl Into<DropCheckpointRequest>,
    ) -> Result<CheckpointDropped> {
        self.drop_checkpoint_within(request.into(), self.timeout)
            .await
    }

    /// Ends someone else's lease. Needs an `admin` key.
    pub async fn revoke(&self, request: impl Into<RevokeRequest>) -> Result<Revocation> {
        self.call(Method::POST, "leases/{lease_id}/revoke", &request.into())?
            .send()
            .await
    }

    /// Reads a lease, live or ended.
    pub async fn get_lease(&self, request: impl Into<GetLeaseRequest>) -> Result<Lease> {
        self.call(Method::GET, "leases/{lease_id}", &request.into())?
            .send()
            .await
    }

    pub(crate) fn renew_call(&self, request: &RenewRequest) -> Result<Call<'_>> {
        self.call(Method::POST, "leases/{lease_id}/renew", request)
    }

    pub(crate) fn renew_many_call(&self, request: &RenewManyRequest) -> Result<Call<'_>> {
        self.call(Method::POST, "leases/renew", request)
    }

    pub(crate) fn checkpoint_call(&self, request: &CheckpointRequest) -> Result<Call<'_>> {
        self.call(Method::PUT, "leases/{lease_id}/checkpoint", request)
    }

    pub(crate) async fn drop_checkpoint_within(
        &self,
        request: DropCheckpointRequest,
        time: Duration,
    ) -> Result<CheckpointDropped> {
        let call = self.call(Method::DELETE, "leases/{lease_id}/checkpoint", &request)?;
        let dropped: CheckpointDropped = call.within(time, ATTEMPT_TIME).send().await?;
        expect_status(dropped.status, Status::Cleared)?;
        Ok(dropped)
    }

    /// Uses POST and not DELETE, because a result can be too large for a query string.
    pub(crate) async fn release_within(
        &self,
        request: ReleaseRequest,
        time: Duration,
        attempt_time: Duration,
    ) -> Result<Release> {
        let call = self.call(Method::POST, "leases/{lease_id}/release", &request)?;
        let release: Release = call.within(time, attempt_time).send().await?;
        if release.status == Status::NotActive {
            return Ok(release);
        }
        expect_status(release.status, Status::Released)?;
        if release.outcome != request.outcome {
            return Err(Error::UnexpectedReply(format!(
                "the lease was released, but its outcome was not recorded: a gateway before {} \
                 dropped the request's body",
                self.current_url()
            )));
        }
        Ok(release)
    }

    fn mixed_up(&self, what: &str) -> Error {
        let url = self.current_url();
        Error::UnexpectedReply(format!(
            "{url} answered about {what}: a gateway on the way mixes up replies"
        ))
    }
}

impl Answered<BatchGrant> {
    /// The grants with their deadlines, if they are what the request asked for.
    pub(crate) fn answering(self, request: &BatchRequest, client: &Client) -> Result<BatchGrant> {
        let Self { mut reply, sent_at } = self;
        expect_status(reply.status, Status::Granted)?;
        let most = request
            .count
            .map_or(request.resources.len(), |count| count as usize);
        let fewest = if request.unless_completed == Some(true) {
            1
        } else {
            most
        };
        let mut asked = request.resources.iter();
        let is_in_order =
            (reply.leases.iter()).all(|grant| asked.any(|name| *name == grant.resource));
        if !(is_in_order && (fewest..=most).contains(&reply.leases.len())) {
            return Err(client.mixed_up("another batch"));
        }
        for grant in &mut reply.leases {
            grant.sent_at = sent_at;
        }
        Ok(reply)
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

impl Answered<Renewals> {
    /// The entries with their deadlines, if they are about exactly these leases.
    pub(crate) fn in_order_of(self, lease_ids: &[Uuid], client: &Client) -> Result<Renewals> {
        let Self { mut reply, sent_at } = self;
        if !reply
            .leases
            .iter()
            .map(|entry| &entry.lease_id)
            .eq(lease_ids)
        {
            return Err(client.mixed_up("other leases"));
        }
        for entry in &mut reply.leases {
            entry.sent_at = sent_at;
        }
        Ok(reply)
    }
}
