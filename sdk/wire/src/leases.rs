//! Replies about one lease.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Actor, EndReason, FencingToken, JsonText, Mode, Outcome, Status, Timestamp};

/// A lease was granted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(not(feature = "server"), non_exhaustive)]
pub struct Grant {
    /// `GRANTED`.
    pub status: Status,
    /// Names the lease in renew, checkpoint and release. Keep it secret: any worker that knows it can make these calls.
    pub lease_id: Uuid,
    pub resource: String,
    pub fencing_token: FencingToken,
    pub expires_at: Timestamp,
    /// Add this to the monotonic time at which you sent the request. The sum is never later than the lease's expiry.
    pub valid_for_ms: u64,
    /// The part of `valid_for_ms` that had passed when the lease was granted, such as time in the
    /// queue. The rest is the time left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waited_ms: Option<u64>,
    /// The lowest free number below the capacity. Fence a semaphore per resource and slot.
    pub slot: u32,
    pub mode: Mode,
    pub capacity: u32,
    /// The paths that it covers. Absent for the whole resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
    /// The run of a recurring job that the lease is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    /// With `unless_completed`: the number of this attempt at the run, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    pub replayed: bool,
    /// The progress last saved for this run of the resource. Only for an exclusive lease on the whole resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
    /// The lease before this one. Only for an exclusive lease on the whole resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<Previous>,
    /// In a batch: `["checkpoint"]` if the checkpoint did not fit the reply. Read it with the call `progress`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<Vec<String>>,
    /// When this process sent the request, on its own clock.
    #[serde(skip)]
    #[doc(hidden)]
    pub sent_at: Duration,
}

impl Grant {
    /// Builds a grant from a live lease and its renewal. It has no `checkpoint` and no `previous`.
    #[doc(hidden)]
    pub fn of_renewed(lease: Lease, renewal: &Renewal) -> Self {
        Self {
            status: Status::Granted,
            lease_id: renewal.lease_id,
            resource: lease.resource,
            fencing_token: lease.fencing_token,
            expires_at: renewal.expires_at.unwrap_or(lease.expires_at),
            valid_for_ms: renewal.valid_for_ms,
            waited_ms: None,
            slot: lease.slot,
            mode: lease.mode,
            capacity: lease.capacity,
            paths: lease.paths,
            run_id: lease.run_id,
            attempt: lease.attempt,
            replayed: true,
            checkpoint: None,
            previous: None,
            left_out: None,
            sent_at: renewal.sent_at,
        }
    }
}

/// Progress saved by a holder.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Checkpoint {
    pub data: JsonText,
    /// The token of the lease that saved it.
    pub fencing_token: FencingToken,
    pub saved_at: Timestamp,
}

/// A resource's previous holder.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(not(feature = "server"), non_exhaustive)]
pub struct Previous {
    pub agent_id: Option<String>,
    pub fencing_token: FencingToken,
    pub reason: EndReason,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// The run of a recurring job that the lease was for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
}

/// A batch was granted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(not(feature = "server"), non_exhaustive)]
pub struct BatchGrant {
    /// `GRANTED`.
    pub status: Status,
    /// In the order asked. With `count`, only the resources that were taken.
    pub leases: Vec<Grant>,
    pub replayed: bool,
}

impl From<Grant> for BatchGrant {
    fn from(grant: Grant) -> Self {
        Self {
            status: grant.status,
            replayed: grant.replayed,
            leases: vec![grant],
        }
    }
}

/// The answer to a renewal. It is a 200 also when the lease has ended: read `status`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(not(feature = "server"), non_exhaustive)]
pub struct Renewal {
    /// `RENEWED`, or `EXPIRED` if the lease has ended.
    pub status: Status,
    pub lease_id: Uuid,
    pub fencing_token: FencingToken,
    /// `null` if the lease has ended.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub expires_at: Option<Timestamp>,
    /// As in a grant; 0 if the lease has ended.
    pub valid_for_ms: u64,
    /// False once the lease has ended or a policy's `max_hold_seconds` caps it.
    pub renewable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<EndReason>,
    pub replayed: bool,
    /// When this process sent the request, on its own clock.
    #[serde(skip)]
    #[doc(hidden)]
    pub sent_at: Duration,
}

/// The answer to a release.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(not(feature = "server"), non_exhaustive)]
pub struct Release {
    /// `RELEASED`, or `NOT_ACTIVE` if the lease had already ended. Then no outcome was recorded.
    pub status: Status,
    pub lease_id: Uuid,
    /// How it had ended, with `NOT_ACTIVE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<EndReason>,
    /// The outcome that this release recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// With the outcome `completed`: false for a shared lease or one on some paths, which cannot complete the whole name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion_recorded: Option<bool>,
    /// When the slot is free, if `min_hold_seconds` keeps it empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub available_at: Option<Timestamp>,
    pub replayed: bool,
}

/// A checkpoint was saved.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Saved {
    /// `SAVED`.
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease_id: Option<Uuid>,
    pub fencing_token: FencingToken,
    pub replayed: bool,
}

/// The holder dropped the resource's checkpoint, if it had one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct CheckpointDropped {
    /// `CLEARED`.
    pub status: Status,
    pub lease_id: Uuid,
    pub resource: String,
    pub fencing_token: FencingToken,
    pub replayed: bool,
}

/// A token belonged to a live lease when it was checked.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Current {
    /// `CURRENT`.
    pub status: Status,
    pub resource: String,
    pub fencing_token: FencingToken,
    pub slot: u32,
    pub expires_at: Timestamp,
    /// As in a grant.
    pub valid_for_ms: u64,
    /// When this process sent the request, on its own clock.
    #[serde(skip)]
    #[doc(hidden)]
    pub sent_at: Duration,
}

/// The answer to a revocation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Revocation {
    /// `REVOKED`, or `NOT_ACTIVE` if the lease had expired or been released.
    pub status: Status,
    pub lease_id: Uuid,
    /// When the slot is free, at the latest.
    pub available_at: Timestamp,
}

/// A lease, live or ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Lease {
    /// `ACTIVE`, `RELEASED`, `EXPIRED` or `REVOKED`.
    pub status: Status,
    /// Shown to `admin` keys, and to a caller that asked for the lease by this id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease_id: Option<Uuid>,
    pub resource: String,
    pub agent_id: Option<String>,
    pub fencing_token: FencingToken,
    pub slot: u32,
    pub mode: Mode,
    pub capacity: u32,
    /// The paths that it covers. Absent for the whole resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
    /// The run of a recurring job that the lease is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    /// With `unless_completed`: the number of this attempt at the run, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    /// The key that took it. Shown to `admin` keys only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_id: Option<Uuid>,
    pub ttl_seconds: u32,
    pub metadata: Option<JsonText>,
    pub process_session_id: Option<Uuid>,
    pub granted_at: Timestamp,
    /// For an ended lease, its last expiry time.
    pub expires_at: Timestamp,
    pub renewals: u64,
    pub last_renewed_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub reason: Option<EndReason>,
    /// The reason that the operator gave.
    pub revoke_reason: Option<String>,
    /// Who revoked it. Shown to `admin` keys only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revoked_by: Option<Actor>,
    pub outcome: Option<Outcome>,
    /// What the holder reported with its outcome. Lists leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<JsonText>,
    /// For a `failed` lease: the cause, taken from its result. Unlike `result`, lists include it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// How many calls were made with this lease after its slot could have gone to another holder.
    pub stale_attempts: u64,
    /// The last ten stale attempts, oldest first.
    pub recent_stale_attempts: Vec<StaleAttempt>,
    /// For an expired or revoked lease: the time from its end to the next grant of its slot.
    pub takeover_ms: Option<u64>,
}

/// Why a job failed, as `fencepost run` or an SDK recorded it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Failure {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    /// Such as `SIGKILL`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<String>,
    /// The type of the error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// A call made with a lease after its slot could have gone to another holder.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct StaleAttempt {
    pub at: Timestamp,
    /// `renew`, `checkpoint`, `release` or `verify`.
    pub call: String,
    /// What a `verify` said it was about to do.
    pub operation: Option<String>,
}

/// One page of leases.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct LeasePage {
    pub leases: Vec<Lease>,
    /// Send as `cursor` for the next page; `null` on the last.
    pub next_cursor: Option<String>,
}
