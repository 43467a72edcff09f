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
    /// Accurate to the minute. `null` if no use is on record.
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
    /// The secret. It is shown only in this reply.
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

/// A revoked key, with the leases and keys that it leaves behind.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(not(feature = "server"), non_exhaustive)]
pub struct RevokedKey {
    #[serde(flatten)]
    pub key: Key,
    /// How many other keys this call revoked, with `revoke_made_keys`.
    pub revoked_keys: u32,
    /// How many leases this call revoked: up to 500.
    pub revoked_leases: u32,
    /// Up to 100 of the key's leases that are still live. With `revoke_made_keys`, also those of the keys that it made.
    pub live_leases: Vec<Lease>,
    /// Up to 100 active keys that this key made or rotated, directly or through other keys.
    pub made_keys: Vec<Key>,
    /// Names the lists that were cut short: `live_leases`, `made_keys` or both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<Vec<String>>,
}

impl Deref for RevokedKey {
    type Target = Key;

    fn deref(&self) -> &Key {
        &self.key
    }
}
