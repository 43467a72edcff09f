//! Replies about a project's units.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Timestamp;

/// A project's units in one UTC month. The plan and its limits are the current ones, also for a past month.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Usage {
    pub plan: String,
    /// The month, such as `2026-12`.
    pub period: String,
    pub units_used: u64,
    /// `null` if the plan has no cap.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub units_limit: Option<u64>,
    /// Units that renewals and checkpoints drew after the quota was spent.
    pub reserve_used: u64,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub reserve_limit: Option<u64>,
    pub resets_at: Timestamp,
}

/// The units that one key spent on one day, on one kind of call with one outcome.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct UsageRow {
    /// In UTC, such as `2026-12-25`.
    pub day: String,
    /// `null` for unattributed units, and for the keys that came after a day's first 5,000 rows.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub key_id: Option<Uuid>,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub key_name: Option<String>,
    /// The call's `operationId`, such as `acquire`. Or `unattributed`, for units that no node has reported.
    pub call: String,
    /// The `status` of its reply, or `OK` if that has none. `null` for unattributed units.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub status: Option<String>,
    pub units: u64,
}

/// One page of a month's rows. All its pages add up to the month's `units_used` and `reserve_used`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct UsageBreakdown {
    pub rows: Vec<UsageRow>,
    /// Send as `cursor` for the next page; `null` on the last.
    pub next_cursor: Option<String>,
}
