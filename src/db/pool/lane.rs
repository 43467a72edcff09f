//! Where a statement queues for a connection, and for how long.

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::domain::names::ResourceTag;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Priority {
    /// Renew, checkpoint and release. Also the look-up of keys, since those calls may be waiting for it.
    Holder,
    /// The attempts of calls that wait. They are never shed: the limit on open calls bounds their number.
    Waiter,
    Ordinary,
}

/// Whose share of the connections a statement uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tenant {
    Project(Uuid),
    /// Requests that name no project: sign-up, sign-in and the front page.
    Visitors,
    /// The node's own work, which no flood of visitors may displace.
    Node,
}

/// Something that a statement may occupy for long. Only a few statements run at once for each target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// A resource, whose row it locks.
    Resource(ResourceTag),
    /// A page of a list, which can take a hundred times as long as a lease call.
    List,
}

#[derive(Clone, Debug)]
pub struct Lane {
    pub tenant: Tenant,
    pub priority: Priority,
    /// Without repeats.
    pub targets: Vec<Target>,
    /// Whether it may share a group with the calls that are in line beside it.
    pub is_grouped: bool,
    /// Whether it is a release, which takes a waiter's attempt along in its group.
    pub takes_follower: bool,
}

/// When a caller stops waiting for its statement.
#[derive(Clone)]
pub struct Deadline {
    /// The caller is answered by this time, whatever the database does.
    pub at: Instant,
    /// Cancelling this removes the statement from the queue. It has no effect once the statement is sent.
    pub cancel: Option<CancellationToken>,
}

impl Deadline {
    pub fn new(at: Instant) -> Self {
        Self { at, cancel: None }
    }
}
