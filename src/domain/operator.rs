//! What the operator of the service works with: projects, plans and recovery.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::wire::{FencingToken, Timestamp};
use super::{Error, Result};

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

#[derive(Clone, Copy, Debug)]
pub enum ProjectChange<'a> {
    Plan(&'a str),
    Suspend,
    Resume,
    Delete,
}

#[derive(Debug, Serialize, Deserialize)]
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
}

/// How long sweeps leave things alone.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub history: Duration,
    pub receipts: Duration,
}
