//! What the operator of the service works with: projects, plans and recovery.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Reason;
use crate::db::Db;
use crate::domain::api_key::HashedKey;
use crate::domain::wire::{FencingToken, Pause, Role, Timestamp};
use crate::domain::{Error, Result};
use crate::engine::new_key;
use crate::hosting::team::TeamMember;

/// The name of a project or a plan.
#[derive(Clone, Debug)]
pub struct Label(String);

impl Label {
    pub fn parse(field: &str, text: &str) -> Result<Self> {
        let text = text.trim();
        if (1..=128).contains(&text.chars().count()) && !text.chars().any(char::is_control) {
            return Ok(Self(text.to_owned()));
        }
        let message = format!("{field} must have 1 to 128 characters and no control characters");
        Err(Error::invalid(field, message))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Project {
    pub project_id: Uuid,
    pub name: String,
    pub plan: String,
    pub suspended: bool,
    /// `None` if the operator owns it.
    pub owner: Option<String>,
    /// In the current UTC month.
    pub units_used: i64,
    pub created_at: Timestamp,
}

/// A project that was just made, with its first key.
#[derive(Serialize)]
pub struct NewProject {
    pub project_id: Uuid,
    pub api_key: String,
}

/// A project that is about to be made: what the database is given, and what the owner is then shown.
pub struct ProjectSeed {
    pub project: NewProject,
    pub key_id: Uuid,
    pub key_hash: HashedKey,
}

impl ProjectSeed {
    pub async fn new(db: &Db) -> Result<Self> {
        let (plain, key_hash) = new_key(db, None).await?;
        let project = NewProject {
            project_id: Uuid::now_v7(),
            api_key: plain.reveal(),
        };
        Ok(Self {
            project,
            key_id: plain.id(),
            key_hash,
        })
    }
}

/// The database's number, and how many active keys carry it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Cell {
    pub cell: Option<u16>,
    pub numbered_keys: u64,
    pub unnumbered_keys: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum ProjectChange<'a> {
    Plan(&'a str),
    Suspend(Option<&'a Reason>),
    Resume,
    Delete,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub name: String,
    pub monthly_units: Option<i64>,
    pub calls_per_minute: Option<i32>,
    pub burst: Option<i32>,
    pub free_renewals: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Recovery {
    pub revoked_leases: u64,
    pub paused_until: Timestamp,
    pub token_floor: FencingToken,
    pub review: Vec<ProjectAccess>,
}

/// Who can use a project. After a restore, that may include someone whose access was ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct ProjectAccess {
    pub project_id: Uuid,
    pub name: String,
    pub owner: Option<String>,
    pub members: Vec<TeamMember>,
    pub keys: Vec<KeyAccess>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct KeyAccess {
    pub key_id: Uuid,
    pub name: String,
    pub role: Role,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EndedPause {
    /// `None` if grants were not paused.
    pub ended: Option<Pause>,
}
