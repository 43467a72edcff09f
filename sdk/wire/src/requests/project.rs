//! Requests about the project itself.

use uuid::Uuid;

use crate::fields::common::*;
use crate::fields::{Field, Kind};
use crate::{Role, Timestamp, request};

const KEY_ID: Field = Field::new(Kind::Uuid);

request! {
    /// Makes an API key, with no more reach than the caller's.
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
    /// Reads the project's units in the current month.
    pub struct UsageRequest {}
}
