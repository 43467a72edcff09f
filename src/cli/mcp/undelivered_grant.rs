//! Releases a lease whose grant never reached the agent, because the agent cancelled the call or left.

use std::sync::Arc;
use std::time::Duration;

use fencepost_client::wire::{AcquireRequest, ListLeasesRequest};
use fencepost_client::{Client, Error, LeaseGuard};
use tokio::time::sleep;

use super::session::Session;
use crate::cli::client::{some_of, warn};

/// The pauses between searches for the grant. Their sum is longer than a call can run on the server.
const PAUSES: [Duration; 3] = [
    Duration::from_millis(200),
    Duration::from_secs(1),
    Duration::from_secs(5),
];

/// What an agent asked for: the request's resource or, if `pool` is set, any one resource of the pool.
#[derive(Clone)]
pub struct Wanted {
    pub request: AcquireRequest,
    pub pool: Option<Vec<String>>,
}

impl Wanted {
    pub async fn acquire(&self, client: &Client) -> Result<LeaseGuard, Error> {
        let hold = client.hold(self.request.clone());
        match &self.pool {
            None => hold.acquire().await,
            Some(pool) => Ok(hold
                .any_of(pool, 1)
                .acquire()
                .await?
                .into_leases()
                .remove(0)),
        }
    }

    fn resources(&self) -> &[String] {
        (self.pool.as_deref()).unwrap_or(std::slice::from_ref(&self.request.resource))
    }
}

/// Nothing renews a grant that never arrived, but it would block others until it expired.
pub async fn release_if_granted(session: Arc<Session>, mut wanted: Wanted) {
    wanted.request.wait_seconds = None;
    let mut found = Ok(false);
    for pause in PAUSES {
        sleep(pause).await;
        found = release_unknown_lease(&session, &wanted).await;
        if matches!(found, Ok(true)) || session.closing.is_cancelled() {
            break;
        }
    }
    if let Err(error) = found {
        let resource = some_of(wanted.resources());
        warn(format!(
            "a lease on {resource} may have been granted, and will expire: {error}"
        ));
    }
}

/// Returns whether it found such a lease.
async fn release_unknown_lease(session: &Session, wanted: &Wanted) -> Result<bool, Error> {
    let request = &wanted.request;
    // List the leases first, because repeating the acquire could create a grant where there was none.
    let mut list = ListLeasesRequest::new()
        .prefix(&request.resource)
        .limit(1000);
    list.agent_id = request.agent_id.clone();
    let listed = session.client.list_leases(list).await?;
    let has_unknown = listed.leases.iter().any(|lease| {
        wanted.resources().contains(&lease.resource)
            && lease.process_session_id == request.process_session_id
            && (session.leases().id_of(&lease.resource, lease.fencing_token)).is_none()
    });
    if !has_unknown {
        return Ok(false);
    }
    // The list hides lease ids from a worker key, so replay the acquire to get the id.
    match wanted.acquire(&session.client).await {
        Ok(guard) => guard.release().await.map(|()| true),
        // The listed lease belongs to another call.
        Err(Error::Denied(_)) => Ok(false),
        Err(error) => Err(error),
    }
}
