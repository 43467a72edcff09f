//! Replies about many leases.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{EndReason, FencingToken, Status, Timestamp};

/// The answer to a renewal of many leases.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Renewals {
    /// In the order asked.
    pub leases: Vec<RenewalEntry>,
}

/// The result for one lease in a renewal of many.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct RenewalEntry {
    pub lease_id: Uuid,
    /// `RENEWED`, `EXPIRED`, `NOT_FOUND`, `FORBIDDEN`, or `UNAVAILABLE`: its resource was locked, and
    /// nothing was done to it.
    pub status: Status,
    /// With `RENEWED` and `EXPIRED`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fencing_token: Option<FencingToken>,
    /// `null` unless it was renewed.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub expires_at: Option<Timestamp>,
    /// As in a grant; 0 unless it was renewed.
    pub valid_for_ms: u64,
    /// False if the lease was not renewed, or if a policy's `max_hold_seconds` caps it.
    pub renewable: bool,
    /// How it ended, with `EXPIRED`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<EndReason>,
    pub replayed: bool,
    /// The cause and what to do, with `NOT_FOUND`, `FORBIDDEN` and `UNAVAILABLE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// When this process sent the request, on its own clock.
    #[serde(skip)]
    #[doc(hidden)]
    pub sent_at: Duration,
}

/// The answer to a release of many leases.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Releases {
    /// In the order asked.
    pub leases: Vec<ReleaseEntry>,
}

/// The result for one lease in a release of many.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ReleaseEntry {
    pub lease_id: Uuid,
    /// `RELEASED`, `NOT_ACTIVE`, `NOT_FOUND`, `FORBIDDEN`, or `UNAVAILABLE`: its resource was locked,
    /// and nothing was done to it.
    pub status: Status,
    /// How it had ended, with `NOT_ACTIVE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<EndReason>,
    pub replayed: bool,
    /// The cause and what to do, with `NOT_FOUND`, `FORBIDDEN` and `UNAVAILABLE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}
