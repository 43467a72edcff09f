//! Replies about resources.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    Actor, Checkpoint, Completion, EndReason, FencingToken, JsonText, Mode, Outcome, OverdueCause,
    PauseCause, Status, Timestamp,
};

/// A snapshot of a resource. It grants nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ResourceStatus {
    pub resource: String,
    /// `BUSY` if an acquire now would be denied, else `AVAILABLE`.
    pub status: Status,
    /// Opaque. It changes when a lease is granted or ends, when a holder's metadata changes, and with a freeze.
    /// Send it to `wait` as `changed_since`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Live leases.
    pub active: u32,
    /// `null` while the resource is idle and no policy sets its capacity.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub capacity: Option<u32>,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub mode: Option<Mode>,
    /// The earliest expiry among the live leases.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub next_expiry: Option<Timestamp>,
    /// The first 100 holders, by slot. Lists of resources show only the first.
    pub holders: Vec<Holder>,
    /// The first 100 slots that ended leases keep empty. Lists of resources show only the first.
    #[serde(default)]
    pub blocked: Vec<BlockedSlot>,
    /// Present while the resource is not granted to anyone new.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<Pause>,
    /// Present while an admin has frozen it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frozen: Option<Freeze>,
    /// The highest `supersede` number of any grant of the resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supersede: Option<u64>,
    /// Acquires waiting in the queue.
    pub queued: u32,
    /// The first 100 waiters, in queue order. Lists of resources show only the first.
    pub waiters: Vec<Waiter>,
    /// Names the lists that were cut short for their length or size: any of `holders`, `blocked` and `waiters`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<Vec<String>>,
    /// When a holder released this run of the resource as `completed`.
    pub completed_at: Option<Timestamp>,
    /// How many grants with `unless_completed` this run has had since it was last cleared.
    #[serde(default)]
    pub attempts: u32,
    /// Whether the run has used all its `max_attempts`, and the last attempt has ended with no completion.
    #[serde(default)]
    pub exhausted: bool,
    /// The saved progress that the next exclusive holder would resume from.
    pub checkpoint: Option<CheckpointSummary>,
    /// Of the leases that have ended, the one that was granted last.
    pub last: Option<LastLease>,
    /// The latest completion of any run.
    pub last_completed_at: Option<Timestamp>,
    /// Whether the policy's `expect_every_seconds` has passed with no completion.
    #[serde(default)]
    pub overdue: bool,
    /// Present while it is overdue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overdue_cause: Option<OverdueCause>,
    /// In the answer to a wait: whether it ended with the resource still busy, or still at the
    /// version that `changed_since` named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_out: Option<bool>,
}

/// A pause in grants, so that any lease that the database may have lost can expire first. Renewals go on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Pause {
    pub cause: PauseCause,
    /// When it ends for this resource, unless it is lifted sooner.
    pub until: Timestamp,
}

/// An admin has stopped all grants of a resource. Renewals go on, and waiters keep their places.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Freeze {
    #[cfg_attr(feature = "openapi", schema(required))]
    pub reason: Option<String>,
    pub at: Timestamp,
    /// Its `id` is shown to `admin` keys only.
    pub by: Actor,
}

/// A resource is frozen.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Frozen {
    /// `FROZEN`.
    pub status: Status,
    pub resource: String,
    pub frozen: Freeze,
}

/// A resource is not frozen.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Unfrozen {
    /// `UNFROZEN`.
    pub status: Status,
    pub resource: String,
    /// False if there was no freeze to lift.
    pub was_frozen: bool,
}

/// A wait was ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Cancellation {
    /// `CANCELLED`.
    pub status: Status,
    pub resource: String,
    pub waiter_id: Uuid,
}

/// A slot that an ended lease keeps empty: after a revoke without `immediate`, or during a lock delay or a minimum
/// hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct BlockedSlot {
    pub slot: u32,
    pub agent_id: Option<String>,
    pub reason: EndReason,
    /// When it is free, at the latest.
    pub available_at: Timestamp,
    /// The paths that it covers. Absent for the whole resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
    /// Shown to `admin` keys only. An immediate revoke of it frees the slot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease_id: Option<Uuid>,
}

/// How a resource's latest ended lease ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct LastLease {
    pub agent_id: Option<String>,
    pub run_id: Option<String>,
    pub fencing_token: FencingToken,
    pub reason: EndReason,
    pub outcome: Option<Outcome>,
    pub ended_at: Timestamp,
}

impl LastLease {
    /// The outcome that its holder gave, or else how it ended.
    pub fn fate(&self) -> &'static str {
        self.outcome.map_or(self.reason.as_str(), Outcome::as_str)
    }
}

/// Who is in the way of some paths. It grants nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Conflicts {
    pub resource: String,
    /// Each holder lists only the paths that conflict.
    pub holders: Vec<Holder>,
    /// Ended leases that still keep one of the paths from being granted.
    pub blocked: Vec<BlockedSlot>,
    /// Send as `cursor` for the rest of a large answer; `null` at its end.
    pub next_cursor: Option<String>,
}

/// A checkpoint without its data. A grant and the call `progress` return the data.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct CheckpointSummary {
    /// The token of the lease that saved it.
    pub fencing_token: FencingToken,
    pub saved_at: Timestamp,
}

/// How far one run of a resource has come.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Progress {
    pub resource: String,
    pub run_id: Option<String>,
    /// How many grants with `unless_completed` this run has had since it was last cleared.
    pub attempts: u32,
    /// Whether the run has used all its `max_attempts`, and the last attempt has ended with no completion.
    pub exhausted: bool,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub checkpoint: Option<Checkpoint>,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub completion: Option<Completion>,
}

/// The holder of a live lease.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Holder {
    pub agent_id: Option<String>,
    pub fencing_token: FencingToken,
    pub slot: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// The paths that it covers. Absent for the whole resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
    /// The run of a recurring job that the lease is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    pub granted_at: Timestamp,
    /// `null` until it has been renewed.
    pub last_renewed_at: Option<Timestamp>,
    pub expires_at: Timestamp,
    pub metadata: Option<JsonText>,
    /// Shown to `admin` keys only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease_id: Option<Uuid>,
}

/// An acquire that waits in a resource's queue.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Waiter {
    /// Names the waiter in `cancel`. It stays the same when the waiter repeats its request.
    pub waiter_id: Uuid,
    pub agent_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// The paths that it covers. Absent for the whole resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
    /// The run of a recurring job that the request is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    pub priority: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supersede: Option<u64>,
    pub metadata: Option<JsonText>,
    pub queued_at: Timestamp,
}

/// One page of resources.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ResourcePage {
    pub resources: Vec<ResourceStatus>,
    /// Send as `cursor` for the next page; `null` on the last.
    pub next_cursor: Option<String>,
}

/// The operator's rules for a resource. `null` means no rule.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Policy {
    pub resource: String,
    pub capacity: Option<u32>,
    pub max_hold_seconds: Option<u32>,
    pub lock_delay_seconds: Option<u32>,
    pub expect_every_seconds: Option<u32>,
}

/// A resource's checkpoint, completion and attempts are gone.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Cleared {
    /// `CLEARED`.
    pub status: Status,
    pub resource: String,
}
