//! Requests about the project itself.

use uuid::Uuid;

use crate::fields::common::*;
use crate::fields::{Field, Kind};
use crate::{Role, Timestamp, request};

const KEY_ID: Field = Field::new(Kind::Uuid);
const MONTH: Field = Field::new(Kind::Month);
/// A position in the breakdown starts with a date and a space.
const BREAKDOWN_CURSOR: Field =
    cursor(|position| (position.get(10..11) == Some(" ")).then(|| position.to_owned()));

request! {
    /// Makes an API key, with no more rights than the caller's key.
    pub struct KeyRequest {} optional {
        /// The default is the role's name.
        name: String = Field::text(1, 128),
        /// The default is `worker`.
        role: Role = Field::word("Role", &["reader", "worker", "admin"]),
        prefix: String = PREFIX,
        expires_at: Timestamp = Field::new(Kind::Time),
    }
}

request! {
    /// Replaces an API key.
    pub struct RotateRequest {
        key_id: Uuid = KEY_ID,
    } optional {
        /// How long the old key goes on working.
        overlap_seconds: u32 = Field::integer(0, 30 * 86_400).default(0),
    }
}

request! {
    /// Ends an API key.
    pub struct RevokeKeyRequest {
        key_id: Uuid = KEY_ID,
    } optional {
        /// Also revoke the keys that this key made or rotated, directly or through other keys. The caller's own key is
        /// never among them.
        revoke_made_keys: bool = Field::new(Kind::Flag),
        /// Also revoke up to 500 live leases of the keys. Repeat the call while `live_leases` is not empty.
        revoke_leases: bool = Field::new(Kind::Flag),
        /// With `revoke_leases`: free their slots now, while their holders may still be working.
        immediate: bool = Field::new(Kind::Flag),
    }
}

request! {
    /// Lists the project's keys.
    pub struct ListKeysRequest {} optional {
        limit: u32 = LIMIT,
        /// The `next_cursor` of the page before.
        cursor: String = ID_CURSOR,
    }
}

request! {
    /// Lists who changed what.
    pub struct AuditRequest {} optional {
        limit: u32 = LIMIT,
        /// The `next_cursor` of the page before.
        cursor: String = NUMBER_CURSOR,
    }
}

request! {
    /// Reads the project's units in one month.
    pub struct UsageRequest {} optional {
        /// One of the last 13 months, such as `2026-12`. The default is this month
        month: String = MONTH,
    }
}

request! {
    /// Lists which key spent a month's units on what.
    pub struct UsageBreakdownRequest {} optional {
        /// One of the last 13 months, such as `2026-12`. The default is this month
        month: String = MONTH,
        limit: u32 = LIMIT,
        /// The `next_cursor` of the page before.
        cursor: String = BREAKDOWN_CURSOR,
    }
}
