//! Carries out a tool's request through the client, and keeps track of the agent's leases.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use fencepost_client::wire::*;
use fencepost_client::{Error, clock};
use serde_json::json;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::leases::MAX_LEASES;
use super::session::Session;
use super::undelivered_grant::{Wanted, release_if_granted};
use crate::cli::client::work_tree::{Source, WorkTree};
use crate::domain;
use crate::mcp::dispatch::{Backend, Failed, Perform};
use crate::ops::Operation;

type Answered<T> = Result<T, Failed>;

pub struct Call<'a> {
    pub session: &'a Arc<Session>,
    pub cancelled: &'a CancellationToken,
    /// The lease that this call began to renew.
    pub new_lease_id: OnceLock<Uuid>,
}

impl Call<'_> {
    /// Resolves when the call is cancelled. With `is_waiting`, it also resolves when the session ends.
    async fn interruption(&self, is_waiting: bool) -> Failed {
        let message = tokio::select! {
            () = self.cancelled.cancelled() => "the call was cancelled",
            () = self.session.closing.cancelled(), if is_waiting => "the session is ending",
        };
        domain::Error::refused(Status::Unavailable, message).into()
    }
}

impl Backend for Call<'_> {
    const NEEDS_AGENT_ID: bool = false;

    fn own_lease_id(&self, resource: &str, token: FencingToken) -> Option<Uuid> {
        self.session.leases().id_of(resource, token)
    }

    fn age(&self, sent_at: Duration) -> Duration {
        clock::now().saturating_sub(sent_at)
    }
}

impl Perform<AcquireRequest> for Call<'_> {
    async fn perform(&self, request: domain::Result<AcquireRequest>) -> Answered<Grant> {
        self.acquire(request?, None).await
    }
}

impl Perform<BatchRequest> for Call<'_> {
    async fn perform(&self, request: domain::Result<BatchRequest>) -> Answered<BatchGrant> {
        let batch = request?;
        let mut terms = AcquireRequest::new("");
        (terms.agent_id, terms.ttl_seconds, terms.metadata) =
            (batch.agent_id, batch.ttl_seconds, batch.metadata);
        (terms.request_id, terms.process_session_id) = (batch.request_id, batch.process_session_id);
        (terms.run_id, terms.unless_completed, terms.max_attempts) =
            (batch.run_id, batch.unless_completed, batch.max_attempts);
        Ok(self.acquire(terms, Some(batch.resources)).await?.into())
    }
}

impl Call<'_> {
    /// With a `pool`, acquires any one resource of the pool instead of the request's resource.
    async fn acquire(
        &self,
        mut request: AcquireRequest,
        pool: Option<Vec<String>>,
    ) -> Answered<Grant> {
        let session = self.session;
        if !session.leases().make_room() {
            let message = format!("this session holds {MAX_LEASES} leases; release some first");
            return Err(domain::Error::refused(Status::InvalidRequest, message).into());
        }
        // The agent can retry only if it chose the request id. A retry may get the same lease, so
        // that lease must not be released as undelivered.
        let can_be_retried = request.request_id.is_some();
        let id = request
            .request_id
            .unwrap_or_else(|| Uuid::new_v4().to_string());
        request.request_id = Some(session.own_request_id(&id));
        (request.agent_id).get_or_insert_with(|| session.agent_id.clone());
        request.process_session_id.get_or_insert(session.id);
        request.paths = request.paths.map(checked_paths).transpose()?;

        let wanted = Wanted { request, pool };
        let request = &wanted.request;
        let acquired = tokio::select! {
            biased;
            failed = self.interruption(request.wait_seconds > Some(0)) => Err((failed, true)),
            acquired = wanted.acquire(&session.client) => acquired.map_err(|error| {
                let may_be_granted = matches!(error, Error::OutcomeUnknown { .. });
                (if can_be_retried { error } else { without_queue_position(error) }.into(), may_be_granted)
            }),
        };
        let guard = acquired.map_err(|(failed, may_be_granted)| {
            if may_be_granted && !can_be_retried {
                let search = release_if_granted(session.clone(), wanted.clone());
                session.searches.spawn(search);
            }
            failed
        })?;
        let mut grant = guard.grant().clone();
        // The guard may have renewed it already.
        let valid_for = guard.watch().deadline().saturating_sub(grant.sent_at);
        grant.valid_for_ms = valid_for.as_millis().try_into().unwrap_or(0);
        if session
            .leases()
            .add(guard, request.unless_completed == Some(true))
        {
            self.new_lease_id.get_or_init(|| grant.lease_id);
        }
        Ok(grant)
    }
}

/// Removes the queue position from a denial. The position belongs to a generated request id, which
/// the agent cannot repeat.
fn without_queue_position(mut error: Error) -> Error {
    if let Error::Denied(refusal) = &mut error
        && refusal.queue_position.take().is_some()
    {
        refusal.retry_after_seconds = Some(1);
        refusal.message = "the resource was still busy when the wait ran out; \
                           give a request_id to keep your place between calls"
            .to_owned();
    }
    error
}

impl Perform<RenewRequest> for Call<'_> {
    async fn perform(&self, request: domain::Result<RenewRequest>) -> Answered<Renewal> {
        let (session, request) = (self.session, request?);
        session.leases().note_use(request.lease_id);
        // The server may still count the lease as live, but its background renewal has stopped for good.
        if let Some(loss) = session.leases().loss_of(request.lease_id) {
            return Err(expired(loss.lease_id, loss.reason, &loss.message));
        }
        let renewed = session.client.renew(request).await;
        if let Err(Error::Lost(loss)) = &renewed {
            session.leases().note_loss(loss);
        }
        Ok(renewed?)
    }
}

impl Perform<ReleaseRequest> for Call<'_> {
    async fn perform(&self, request: domain::Result<ReleaseRequest>) -> Answered<Release> {
        // A request that the server would refuse must not stop the renewals.
        let (session, mut request) = (self.session, request.and_then(Operation::checked)?);
        // The agent has stopped working, so renewal stops even if the release fails.
        session.leases().stop_renewing(request.lease_id);
        if request.outcome.is_none()
            && let Some(result) = session.leases().cause_of_loss(request.lease_id)
        {
            (request.outcome, request.result) = (Some(Outcome::Failed), Some(result));
        }
        let release = session.client.release(request).await?;
        session.leases().forget(release.lease_id);
        Ok(release)
    }
}

impl Perform<CheckpointRequest> for Call<'_> {
    async fn perform(&self, request: domain::Result<CheckpointRequest>) -> Answered<Saved> {
        let request = request?;
        self.session.leases().note_use(request.lease_id);
        Ok(self.session.client.checkpoint(request).await?)
    }
}

impl Perform<DropCheckpointRequest> for Call<'_> {
    async fn perform(
        &self,
        request: domain::Result<DropCheckpointRequest>,
    ) -> Answered<CheckpointDropped> {
        let request = request?;
        self.session.leases().note_use(request.lease_id);
        Ok(self.session.client.drop_checkpoint(request).await?)
    }
}

impl Perform<StatusRequest> for Call<'_> {
    async fn perform(&self, request: domain::Result<StatusRequest>) -> Answered<ResourceStatus> {
        Ok(self.session.client.status(request?).await?)
    }
}

impl Perform<ProgressRequest> for Call<'_> {
    async fn perform(&self, request: domain::Result<ProgressRequest>) -> Answered<Progress> {
        Ok(self.session.client.progress(request?).await?)
    }
}

impl Perform<WaitRequest> for Call<'_> {
    async fn perform(&self, request: domain::Result<WaitRequest>) -> Answered<ResourceStatus> {
        let request = request?;
        tokio::select! {
            biased;
            failed = self.interruption(true) => Err(failed),
            status = self.session.client.wait(request) => Ok(status?),
        }
    }
}

impl Perform<VerifyRequest> for Call<'_> {
    async fn perform(&self, request: domain::Result<VerifyRequest>) -> Answered<Current> {
        let mut request = request?;
        request.paths = request.paths.map(checked_paths).transpose()?;
        Ok(self.session.client.verify(request).await?)
    }
}

impl Perform<ConflictsRequest> for Call<'_> {
    async fn perform(&self, request: domain::Result<ConflictsRequest>) -> Answered<Conflicts> {
        let mut request = request?;
        request.paths = request.paths.map(checked_paths).transpose()?;
        request.cursor = request.cursor.map(hex::encode);
        Ok(self.session.client.conflicts(request).await?)
    }
}

impl Perform<ListLeasesRequest> for Call<'_> {
    async fn perform(&self, request: domain::Result<ListLeasesRequest>) -> Answered<LeasePage> {
        let mut request = request?;
        // Parsing has decoded the cursor, so encode it again for the server.
        request.cursor = request.cursor.map(hex::encode);
        Ok(self.session.client.list_leases(request).await?)
    }
}

fn checked_paths(paths: Vec<String>) -> domain::Result<Vec<String>> {
    let tree = WorkTree::find();
    let enclosed = paths
        .iter()
        .map(|path| match tree.check(path, Source::Agent) {
            // The server checks the paths again, and refuses a bare `~/a` or one that ends with a space.
            Ok(path) => Ok(format!("./{path}/")),
            Err(failure) => Err(domain::Error::invalid("paths", failure.message)),
        });
    enclosed.collect()
}

/// Converts a client error to the result that `/mcp` gives for the same failure.
impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        if let Some(refusal) = error.refusal() {
            return Self::Refused(Box::new(refusal.clone()));
        }
        let message = error.to_string();
        match error {
            Error::Lost(loss) => expired(loss.lease_id, loss.reason.as_str(), &loss.detail),
            Error::Other { status, .. } => {
                Self::Other(json!({"status": status, "message": message}))
            }
            _ => {
                let mut refusal = Refusal::new(Status::Unavailable, message);
                refusal.retry_after_seconds = Some(1);
                Self::Refused(Box::new(refusal))
            }
        }
    }
}

/// The result for a lost lease.
fn expired(lease_id: Uuid, reason: &str, message: &str) -> Failed {
    Failed::Other(json!({
        "status": Status::Expired,
        "lease_id": lease_id,
        "reason": reason,
        "message": message,
        "expires_at": null,
        "valid_for_ms": 0,
        "renewable": false,
    }))
}
