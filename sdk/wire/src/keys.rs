//! Replies about a project's keys and usage.

use std::fmt;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Role, Status, Timestamp};

/// An API key, without its secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Key {
    pub key_id: Uuid,
    /// `ACTIVE`, `EXPIRED` or `REVOKED`.
    pub status: Status,
    pub name: String,
    pub role: Role,
    /// The key reaches only resources whose names start with this.
    pub prefix: Option<String>,
    pub created_at: Timestamp,
    /// `null` if that is not on record.
    pub created_by: Option<crate::Actor>,
    pub expires_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

/// A key that was just made.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct IssuedKey {
    #[serde(flatten)]
    pub key: Key,
    /// The secret. It is shown this once.
    pub api_key: String,
}

impl fmt::Debug for IssuedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("IssuedKey");
        shown.field("key", &self.key).finish_non_exhaustive()
    }
}

/// One page of keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct KeyPage {
    pub keys: Vec<Key>,
    /// Send as `cursor` for the next page; `null` on the last.
    pub next_cursor: Option<String>,
}

/// A project's units in the current UTC month.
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
