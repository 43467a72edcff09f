//! What the server adds to each request of `wire`: who may send it, what it touches, its fingerprint,
//! its routes and its SQL function. The front ends add nothing.

mod acquiring;
mod controls;
mod fingerprint;
#[cfg(test)]
mod fingerprint_tests;
mod holding;
mod metrics;
mod project;
mod reading;

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

pub use controls::DismissFailures;
pub use fingerprint::Fingerprint;
pub use metrics::{MetricsRequest, ProjectMetrics, ResourceMetrics};

use crate::domain::answer::{Answer, Encoded};
use crate::domain::fields::{Request, Value};
use crate::domain::wire::*;
use crate::domain::{Error, Result};

/// An operation of the API. Its SQL function `f` receives the request's fields in the SQL type `f_request`.
pub trait Operation: Request + Send + Sync + 'static {
    type Reply: Serialize + DeserializeOwned + HasStatus + Send;

    /// The name of its function in `db/sql/operations`.
    const FUNCTION: &str;
    const ROLE: Role;
    const WORK: Work;
    const ROUTES: &[Route];
    /// Whether the reply shows usage that nodes count in memory. If so, the node first writes its
    /// counts to the database.
    const SHOWS_SPENDING: bool = false;
    /// Whether the call can free a slot, so that a waiter's attempt may follow it in its group. See `run_group`.
    const FREES_SLOT: bool = false;

    /// Checks the fields against each other, and fills in defaults that depend on another field.
    fn checked(self) -> Result<Self> {
        Ok(self)
    }

    fn scope(&self) -> Scope<'_> {
        Scope::Project
    }

    /// The hash that a retry must match. `None` if the request has no `request_id`.
    fn fingerprint(&self) -> Option<Fingerprint> {
        None
    }

    fn waiting(&self) -> Option<Waiting> {
        None
    }

    /// Whether this request may take long. If so, it stays out of groups, whatever its `WORK` is.
    fn is_slow(&self) -> bool {
        false
    }

    /// How many units the project must have left for this call. It is 0 for a holder's call, which can
    /// draw on a reserve.
    fn units(&self) -> u32 {
        0
    }

    fn revoked_key(&self) -> Option<Uuid> {
        None
    }

    /// An extra argument that the node works out from the fields. It is sent after them.
    fn added_argument(&self) -> Option<(&'static str, Value)> {
        None
    }

    fn reply(self, answer: Answer) -> Result<Self::Reply> {
        answer.parse()
    }

    /// Adds the time between the request's arrival and the sending of its statement to `valid_for_ms`.
    /// The database counts that field from its decision, but a client counts it from its request.
    fn add_wait(_reply: &mut Self::Reply, _waited_ms: u64) {}

    /// The number of rows in the reply. A large reply counts as several calls against the rate limit.
    fn count_rows(_reply: &Self::Reply) -> usize {
        0
    }

    /// How many leases this call released, for the node's metrics.
    fn count_released(_reply: &Self::Reply) -> usize {
        0
    }
}

/// How an operation is scheduled on the database's connections.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    /// A holder's call. It goes first, has its own rate limit, and may share a group.
    Holder,
    /// As `Holder`, but it names many leases and so is sent alone.
    ManyHolders,
    /// It may share a group.
    Short,
    /// It is rare or can take long, and is sent alone.
    Alone,
    /// As `Alone`, but the node first generates an API key, and adds its secret to the reply.
    NewKey,
    /// As `Alone`, and a project runs only two at a time.
    List,
}

/// What an operation touches. The engine checks the key's prefix against it, and the pool queues the call by it.
pub enum Scope<'a> {
    Project,
    Prefix(Option<&'a str>),
    Reads(&'a str),
    Locks(&'a str),
    /// It locks these resources, and the node gives it an id for a lease on each.
    Grants(&'a [String]),
    /// It picks up to this many of these resources, and the node gives it that many ids.
    Picks(&'a [String], u32),
    /// It locks the lease's resource. Only the database knows which that is, so the database checks the prefix.
    Lease(Uuid),
}

#[derive(Clone)]
pub enum Waiting {
    /// Waits for a grant, with a ticket in the resource's queue.
    InQueue(Duration),
    UntilAvailable(Duration),
    /// Waits until the resource's version differs from this string.
    UntilChanged(Duration, String),
}

/// An HTTP route, with its text for the OpenAPI document.
pub struct Route {
    /// Such as `POST /v1/leases`.
    pub line: &'static str,
    pub id: &'static str,
    pub summary: &'static str,
    pub description: &'static str,
    /// Whether the fields go in the body. Otherwise they go in the query.
    pub has_body: bool,
    /// The descriptions of a 200 and of a 409. `conflict` is empty if the route has no 409.
    pub success: &'static str,
    pub conflict: &'static str,
}

impl Route {
    pub const BLANK: Self = Self {
        line: "",
        id: "",
        summary: "",
        description: "",
        has_body: false,
        success: "",
        conflict: "",
    };

    pub fn method_and_path(&self) -> (&'static str, &'static str) {
        self.line.split_once(' ').unwrap_or_default()
    }
}

/// A reply's `status`, for the log and the metrics.
pub trait HasStatus {
    fn status(&self) -> Option<Status> {
        None
    }
}

macro_rules! statuses {
    (with: $($with:ty),+; without: $($without:ty),+;) => {
        $(impl HasStatus for $with {
            fn status(&self) -> Option<Status> {
                Some(self.status)
            }
        })+
        $(impl HasStatus for $without {})+
    };
}

statuses! {
    with: Grant, BatchGrant, Renewal, Release, Saved, CheckpointDropped, Current, Revocation, Lease,
        ResourceStatus, Cleared, Frozen, Unfrozen, Cancellation;
    without: Renewals, Releases, Conflicts, LeasePage, ResourcePage, Policy, KeyPage, AuditPage, Usage,
        UsageBreakdown, Progress, ProjectMetrics;
}

pub fn encode(reply: &(impl Serialize + HasStatus)) -> Result<Encoded> {
    Ok(Encoded {
        json: serde_json::to_vec(reply).map_err(Error::internal)?.into(),
        status: reply.status(),
    })
}

impl HasStatus for IssuedKey {
    fn status(&self) -> Option<Status> {
        Some(self.key.status)
    }
}

impl HasStatus for RevokedKey {
    fn status(&self) -> Option<Status> {
        Some(self.key.status)
    }
}

/// Rounds down, so that a deadline based on the result is never late.
fn ms_between(earlier: Timestamp, later: Timestamp) -> u64 {
    (later.0 - earlier.0)
        .whole_milliseconds()
        .try_into()
        .unwrap_or(0)
}
