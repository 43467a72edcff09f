//! Looks after a lease that was granted to an agent that had cancelled or left.

use std::sync::Arc;
use std::time::Duration;

use fencepost_client::Error;
use fencepost_client::wire::{AcquireRequest, ListLeasesRequest};
use tokio::time::sleep;

use super::session::Session;
use crate::cli::client::warn;

/// Between looks for an unheard grant. Together they outlast a call that is under way on the server.
const PAUSES: [Duration; 3] = [
    Duration::from_millis(200),
    Duration::from_secs(1),
    Duration::from_secs(5),
];

/// Nothing renews a grant that never arrived, but it would block others until it expired.
pub async fn release_if_granted(session: Arc<Session>, request: AcquireRequest) {
    let mut found = Ok(false);
    for pause in PAUSES {
        sleep(pause).await;
        found = release_unknown_lease(&session, &request).await;
        if matches!(found, Ok(true)) || session.closing.is_cancelled() {
            break;
        }
    }
    if let Err(error) = found {
        let resource = &request.resource;
        warn(format!(
            "a lease on {resource} may have been granted, and will expire: {error}"
        ));
    }
}

/// Says whether there was one.
async fn release_unknown_lease(session: &Session, request: &AcquireRequest) -> Result<bool, Error> {
    // A read first, since sending the acquire again could make a grant where there was none.
    let mut list = ListLeasesRequest::new()
        .prefix(&request.resource)
        .limit(1000);
    list.agent_id = request.agent_id.clone();
    let listed = session.client.list_leases(list).await?;
    let has_unknown = listed.leases.iter().any(|lease| {
        lease.resource == request.resource
            && lease.process_session_id == request.process_session_id
            && (session.leases().id_of(&lease.resource, lease.fencing_token)).is_none()
    });
    if !has_unknown {
        return Ok(false);
    }
    // Only a replay tells a worker key the lease's id.
    match session
        .client
        .hold(request.clone())
        .wait_seconds(0)
        .acquire()
        .await
    {
        Ok(guard) => guard.release().await.map(|()| true),
        // The lease in the list is another call's.
        Err(Error::Denied(_)) => Ok(false),
        Err(error) => Err(error),
    }
}
