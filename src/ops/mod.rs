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

/// A request's fields reach its SQL function in the type that is named after that function.
pub trait Operation: Request + Send + Sync + 'static {
    type Reply: Serialize + DeserializeOwned + HasStatus + Send;

    /// In `db/sql/operations`.
    const FUNCTION: &str;
    const ROLE: Role;
    const WORK: Work;
    const ROUTES: &[Route];
    /// Whether its reply shows what nodes count in memory, so that this node writes its counts first.
    const SHOWS_SPENDING: bool = false;
    /// Whether its function says that it has woken a follower: see `run_group`.
    const FREES_SLOT: bool = false;

    /// Checks the fields against each other, and fills in defaults that depend on another field.
    fn checked(self) -> Result<Self> {
        Ok(self)
    }

    fn scope(&self) -> Scope<'_> {
        Scope::Project
    }

    /// What a replay is compared by. `None` without a `request_id`.
    fn fingerprint(&self) -> Option<Fingerprint> {
        None
    }

    fn waiting(&self) -> Option<Waiting> {
        None
    }

    /// Whether it is sent alone whatever its `WORK`, as it may take long.
    fn is_slow(&self) -> bool {
        false
    }

    /// The units without which it is refused. A holder's call has a reserve, and so names none.
    fn units(&self) -> u32 {
        0
    }

    fn revoked_key(&self) -> Option<Uuid> {
        None
    }

    /// An argument that the node works out from the fields. It comes after them.
    fn added_argument(&self) -> Option<(&'static str, Value)> {
        None
    }

    fn reply(self, answer: Answer) -> Result<Self::Reply> {
        answer.parse()
    }

    /// The database counts `valid_for_ms` from its decision, and callers from their request. This
    /// adds the time that surely passed between the two.
    fn add_wait(_reply: &mut Self::Reply, _waited_ms: u64) {}

    /// For a reply that counts against the rate by its size.
    fn count_rows(_reply: &Self::Reply) -> usize {
        0
    }

    /// How many leases this call released, for the node's metrics.
    fn count_released(_reply: &Self::Reply) -> usize {
        0
    }
}

/// How an operation gets its turn at the database.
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
    /// As `Alone`, after the node has made a key. The reply gets the key's secret.
    NewKey,
    /// As `Alone`, and a project runs only two at a time.
    List,
}

/// What an operation touches, for the check of the key's prefix and for the queue.
pub enum Scope<'a> {
    Project,
    Prefix(Option<&'a str>),
    Reads(&'a str),
    Locks(&'a str),
    /// It locks these resources, and the node gives it an id for a lease on each.
    Grants(&'a [String]),
    /// It picks up to this many of these resources, and the node gives it that many ids.
    Picks(&'a [String], u32),
    /// It locks the lease's resource. Only the database knows that, and checks the prefix.
    Lease(Uuid),
}

#[derive(Clone)]
pub enum Waiting {
    /// It holds a ticket meanwhile.
    InQueue(Duration),
    UntilAvailable(Duration),
    /// Until the resource's version is another than this.
    UntilChanged(Duration, String),
}

/// An HTTP route, with its words in the OpenAPI document.
pub struct Route {
    /// Such as `POST /v1/leases`.
    pub line: &'static str,
    pub id: &'static str,
    pub summary: &'static str,
    pub description: &'static str,
    /// Otherwise the fields go in the query.
    pub has_body: bool,
    /// What a 200 means, and what a 409 does, if there can be one.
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

/// Rounded down, so that a deadline built on it is never late.
fn ms_between(earlier: Timestamp, later: Timestamp) -> u64 {
    (later.0 - earlier.0)
        .whole_milliseconds()
        .try_into()
        .unwrap_or(0)
}
