//! Releases a lease whose grant never reached the caller, because the caller cancelled the call or hung up.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use uuid::Uuid;

use crate::domain::Result;
use crate::domain::caller::Caller;
use crate::domain::wire::{GetLeaseRequest, ReleaseRequest, Status};
use crate::engine::{Checked, Engine};
use crate::ops::Operation;

/// The pauses between searches for the grant. Their sum is longer than a statement's deadline.
const PAUSES: [Duration; 3] = [
    Duration::from_millis(200),
    Duration::from_secs(1),
    Duration::from_secs(5),
];

/// Starts a search for the grant when it is dropped. That also happens when the client hangs up,
/// which drops the whole call.
pub struct PossibleGrant(Option<Search>);

impl PossibleGrant {
    /// `None` unless the call is an acquire.
    pub fn of(engine: &Engine, caller: &Caller, checked: &Checked<impl Operation>) -> Option<Self> {
        Some(Self(Some(Search {
            lease_id: checked.new_lease_id()?,
            can_be_replayed: checked.has_request_id(),
            engine: engine.clone(),
            caller: caller.clone(),
        })))
    }

    /// Skips the search. Call this when the caller will be told the outcome.
    pub fn forget(mut self) {
        self.0 = None;
    }
}

impl Drop for PossibleGrant {
    fn drop(&mut self) {
        if let Some(grant) = self.0.take() {
            tokio::spawn(async move {
                let project_id = grant.caller.project_id;
                match grant.look_for().await {
                    Ok(None) => {}
                    Ok(Some(fate)) => {
                        tracing::warn!(%project_id, "an MCP caller did not hear of its grant; {fate}");
                    }
                    Err(error) => tracing::warn!(
                        %project_id, %error,
                        "an MCP caller may not have heard of a grant; any such lease stays until it expires"
                    ),
                }
            });
        }
    }
}

struct Search {
    engine: Engine,
    caller: Caller,
    lease_id: Uuid,
    can_be_replayed: bool,
}

impl Search {
    /// Says what became of the lease, if there is one.
    async fn look_for(&self) -> Result<Option<&'static str>> {
        let mut found = Ok(None);
        for pause in PAUSES {
            sleep(pause).await;
            found = self.settle().await;
            if matches!(found, Ok(Some(_))) {
                break;
            }
        }
        found
    }

    async fn settle(&self) -> Result<Option<&'static str>> {
        let (engine, lease_id) = (&self.engine, self.lease_id);
        // Read the lease first, because a release would count against the rate limit that is
        // reserved for holders.
        match engine
            .execute(&self.caller_now(), Ok(GetLeaseRequest::new(lease_id)))
            .await
        {
            Err(error) if error.status() == Status::NotFound => return Ok(None),
            read => read?,
        };
        if self.can_be_replayed {
            // A retry may have been given this very lease.
            return Ok(Some(
                "the lease is kept for a retry with its request_id, or until it expires",
            ));
        }
        let release = ReleaseRequest::new(lease_id);
        engine.execute(&self.caller_now(), Ok(release)).await?;
        Ok(Some("the lease was released"))
    }

    /// A call's deadline counts from its `received_at`.
    fn caller_now(&self) -> Caller {
        Caller {
            received_at: Instant::now(),
            ..self.caller.clone()
        }
    }
}
