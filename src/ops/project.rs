//! The operations on the project itself: its keys, its audit trail and its usage.

use uuid::Uuid;

use super::{Operation, Route, Work};
use crate::domain::answer::Answer;
use crate::domain::names::refuse_pattern;
use crate::domain::wire::*;
use crate::domain::{Error, Result};

impl Operation for KeyRequest {
    type Reply = IssuedKey;

    const FUNCTION: &str = "create_key";
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::NewKey;
    const ROUTES: &[Route] = &[Route {
        line: "POST /v1/keys",
        id: "create_key",
        summary: "Make a key",
        description: "It cannot have more reach than the caller's. Needs the role `admin`.",
        has_body: true,
        success: "The key, with its secret",
        ..Route::BLANK
    }];

    fn checked(mut self) -> Result<Self> {
        if let Some((start, _)) = self.prefix.as_deref().and_then(|text| text.split_once('*')) {
            return Err(refuse_pattern(start));
        }
        let role = *self.role.get_or_insert(Role::Worker);
        self.name.get_or_insert_with(|| role.to_string());
        Ok(self)
    }

    fn reply(self, answer: Answer) -> Result<IssuedKey> {
        issued_key(answer)
    }
}

impl Operation for RotateRequest {
    type Reply = IssuedKey;

    const FUNCTION: &str = "rotate_key";
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::NewKey;
    const ROUTES: &[Route] = &[Route {
        line: "POST /v1/keys/{key_id}/rotate",
        id: "rotate_key",
        summary: "Rotate a key",
        description: "Makes a key with the same name and reach, and ends the old one. Needs the role `admin`.",
        has_body: true,
        success: "The new key, with its secret",
        ..Route::BLANK
    }];

    fn reply(self, answer: Answer) -> Result<IssuedKey> {
        issued_key(answer)
    }
}

fn issued_key(answer: Answer) -> Result<IssuedKey> {
    Ok(IssuedKey {
        key: answer.parse()?,
        api_key: (answer.new_key).ok_or_else(|| Error::internal("the node made no key"))?,
    })
}

impl Operation for RevokeKeyRequest {
    type Reply = RevokedKey;

    const FUNCTION: &str = "revoke_key";
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::Alone;
    const ROUTES: &[Route] = &[Route {
        line: "DELETE /v1/keys/{key_id}",
        id: "revoke_key",
        summary: "Revoke a key",
        description: "Every node refuses it from now on. Its leases and the keys that it made go on, unless\n\
                      they are revoked with it. The reply lists those that are left. Needs the role `admin`.",
        success: "REVOKED",
        ..Route::BLANK
    }];

    fn checked(self) -> Result<Self> {
        if self.immediate == Some(true) && self.revoke_leases != Some(true) {
            let message = "immediate is about the key's leases, so it needs revoke_leases";
            return Err(Error::invalid("immediate", message));
        }
        Ok(self)
    }

    fn revoked_key(&self) -> Option<Uuid> {
        Some(self.key_id)
    }

    /// The database nests the key's fields under `key`, while the reply has them at the top level.
    fn reply(self, answer: Answer) -> Result<RevokedKey> {
        #[derive(serde::Deserialize)]
        struct Nested {
            key: Key,
            revoked_keys: u32,
            revoked_leases: u32,
            live_leases: Vec<Lease>,
            made_keys: Vec<Key>,
            left_out: Option<Vec<String>>,
        }
        let nested: Nested = answer.parse()?;
        Ok(RevokedKey {
            key: nested.key,
            revoked_keys: nested.revoked_keys,
            revoked_leases: nested.revoked_leases,
            live_leases: nested.live_leases,
            made_keys: nested.made_keys,
            left_out: nested.left_out,
        })
    }
}

impl Operation for ListKeysRequest {
    type Reply = KeyPage;

    const FUNCTION: &str = "list_keys";
    const SHOWS_SPENDING: bool = true;
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::List;
    const ROUTES: &[Route] = &[Route {
        line: "GET /v1/keys",
        id: "list_keys",
        summary: "List keys",
        description: "Those within the caller's prefix. Needs the role `admin`.",
        success: "Oldest first",
        ..Route::BLANK
    }];

    fn count_rows(page: &KeyPage) -> usize {
        page.keys.len()
    }
}

impl Operation for AuditRequest {
    type Reply = AuditPage;

    const FUNCTION: &str = "list_audit";
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::List;
    const ROUTES: &[Route] = &[Route {
        line: "GET /v1/audit",
        id: "list_audit",
        summary: "List who changed what",
        description: "Needs the role `admin`, and a key with no prefix.",
        success: "Newest first",
        ..Route::BLANK
    }];

    fn count_rows(page: &AuditPage) -> usize {
        page.entries.len()
    }
}

impl Operation for UsageRequest {
    type Reply = Usage;

    const FUNCTION: &str = "get_usage";
    const ROLE: Role = Role::Reader;
    const WORK: Work = Work::Alone;
    const ROUTES: &[Route] = &[Route {
        line: "GET /v1/usage",
        id: "usage",
        summary: "Show a month's usage",
        success: "Units used and allowed",
        ..Route::BLANK
    }];
}

impl Operation for UsageBreakdownRequest {
    type Reply = UsageBreakdown;

    const FUNCTION: &str = "usage_breakdown";
    const SHOWS_SPENDING: bool = true;
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::List;
    const ROUTES: &[Route] = &[Route {
        line: "GET /v1/usage/breakdown",
        id: "usage_breakdown",
        summary: "List which key spent the units on what",
        description: "Needs the role `admin`, and a key with no prefix.",
        success: "By day, key, call and status",
        ..Route::BLANK
    }];

    fn count_rows(page: &UsageBreakdown) -> usize {
        page.rows.len()
    }
}
