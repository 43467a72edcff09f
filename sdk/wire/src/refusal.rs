//! The body of every reply that is not a 2xx.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    BlockedSlot, EndReason, FencingToken, Freeze, Holder, JsonText, Outcome, Pause, Status,
    Timestamp,
};

/// Why a call was refused. Which optional fields appear depends on `status`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Refusal {
    pub status: Status,
    /// The cause, and what to do.
    pub message: String,
    /// `INVALID_REQUEST`: the field at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// Also sent as `Retry-After`. With `DENIED`, 0 means that the caller holds a place in the queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u64>,
    /// `DENIED`: the first 10 holders that are in the way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holders: Option<Vec<Holder>>,
    /// `DENIED`: the first 10 ended leases that are in the way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked: Option<Vec<BlockedSlot>>,
    /// `DENIED`: names the lists that were cut short: `holders`, `blocked` or both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<Vec<String>>,
    /// `DENIED`, `UNAVAILABLE`: the pause in grants that is in the way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<Pause>,
    /// `DENIED`: the freeze on `resource`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frozen: Option<Freeze>,
    /// `DENIED` after waiting: the caller's place, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_position: Option<u32>,
    /// `DENIED` batch: the resources that are busy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy: Option<Vec<String>>,
    /// `CAPACITY_CONFLICT`: the capacity in force.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<u32>,
    /// `EXPIRED`: the lease that this `request_id` was granted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease_id: Option<Uuid>,
    /// `EXPIRED`, `STALE`: how the lease ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<EndReason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replayed: Option<bool>,
    /// `COMPLETED`: who completed the work, and with what result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Completion>,
    /// `EXHAUSTED`: how many attempts have been made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<u32>,
    /// `COMPLETED` batch: the resources that have used all their attempts, and are not completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exhausted: Option<Vec<String>>,
    /// `SUPERSEDED`: the higher number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<u64>,
    /// `CANCELLED`: the reason that the admin gave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancel_reason: Option<String>,
}

impl Refusal {
    /// A refusal with no optional field.
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            field: None,
            resource: None,
            retry_after_seconds: None,
            holders: None,
            blocked: None,
            left_out: None,
            pause: None,
            frozen: None,
            queue_position: None,
            busy: None,
            capacity: None,
            lease_id: None,
            reason: None,
            replayed: None,
            receipt: None,
            attempts: None,
            exhausted: None,
            superseded_by: None,
            cancel_reason: None,
        }
    }
}

/// The receipt for completed work.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Completion {
    /// `completed`.
    pub outcome: Outcome,
    pub result: Option<JsonText>,
    pub agent_id: Option<String>,
    pub fencing_token: FencingToken,
    pub completed_at: Timestamp,
    /// The run of a recurring job that was completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
}
