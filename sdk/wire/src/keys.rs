//! Replies about a project's keys.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Lease, Role, Status, Timestamp};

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
    /// To the minute. `null` if no use is on record.
    pub last_used_at: Option<Timestamp>,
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

/// A key that has been revoked, and what is left of its work.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(not(feature = "server"), non_exhaustive)]
pub struct RevokedKey {
    #[serde(flatten)]
    pub key: Key,
    /// How many of the keys that it made this call revoked.
    pub revoked_keys: u32,
    /// How many leases this call revoked: up to 500.
    pub revoked_leases: u32,
    /// Up to 100 of its leases that are still live. With `revoke_made_keys`, those of its keys too.
    pub live_leases: Vec<Lease>,
    /// Up to 100 active keys that it made or rotated, or that one of those made.
    pub made_keys: Vec<Key>,
    /// Those of `live_leases` and `made_keys` that do not show all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<Vec<String>>,
}

impl Deref for RevokedKey {
    type Target = Key;

    fn deref(&self) -> &Key {
        &self.key
    }
}
