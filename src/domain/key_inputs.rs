//! Checked requests about API keys.

use time::OffsetDateTime;
use uuid::Uuid;

use super::Result;
use super::fields::{Fields, Input, required};
use super::page::Page;
use super::wire::Role;

const MAX_OVERLAP_SECONDS: i32 = 30 * 86_400;

#[derive(Debug)]
pub struct CreateKey {
    pub name: String,
    pub role: Role,
    pub prefix: String,
    pub expires_at: Option<OffsetDateTime>,
}

impl Input for CreateKey {
    const FIELDS: &[&str] = &["name", "role", "prefix", "expires_at", "process_session_id"];

    fn read(fields: &Fields) -> Result<Self> {
        fields.uuid("process_session_id")?;
        let role = fields.word("role", &[Role::Reader, Role::Worker, Role::Admin])?;
        let role = role.unwrap_or(Role::Worker);
        Ok(Self {
            name: fields
                .text("name", 1..=128)?
                .unwrap_or_else(|| role.to_string()),
            role,
            prefix: fields.prefix()?,
            expires_at: fields.time("expires_at")?,
        })
    }
}

#[derive(Debug)]
pub struct KeyId(pub Uuid);

impl Input for KeyId {
    const FIELDS: &[&str] = &["key_id", "process_session_id"];

    fn read(fields: &Fields) -> Result<Self> {
        fields.uuid("process_session_id")?;
        required("key_id", fields.uuid("key_id")?).map(Self)
    }
}

#[derive(Debug)]
pub struct RotateKey {
    pub key_id: Uuid,
    pub overlap_seconds: i32,
}

impl Input for RotateKey {
    const FIELDS: &[&str] = &["key_id", "overlap_seconds", "process_session_id"];

    fn read(fields: &Fields) -> Result<Self> {
        let overlap = fields.integer("overlap_seconds", 0..=MAX_OVERLAP_SECONDS)?;
        Ok(Self {
            key_id: KeyId::read(fields)?.0,
            overlap_seconds: overlap.unwrap_or(0),
        })
    }
}

/// By key id.
#[derive(Debug)]
pub struct ListKeys(pub Page<Uuid>);

impl Input for ListKeys {
    const FIELDS: &[&str] = &["limit", "cursor"];

    fn read(fields: &Fields) -> Result<Self> {
        Page::read(fields, |id| id.parse().ok()).map(Self)
    }
}
