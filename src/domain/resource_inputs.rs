//! Checked requests about resources.

use std::time::Duration;

use super::Result;
use super::acquire_inputs::{MAX_CAPACITY, MAX_TTL_SECONDS};
use super::fields::{Fields, Input, MAX_SAFE_INTEGER, required};
use super::names::Resource;
use super::page::Page;

const MAX_HOLD_SECONDS: i32 = 365 * 86_400;

impl Input for Resource {
    const FIELDS: &[&str] = &["resource"];

    fn read(fields: &Fields) -> Result<Self> {
        fields.resource()
    }
}

/// A change to a resource that needs only its name.
#[derive(Debug)]
pub struct ResourceChange(pub Resource);

impl Input for ResourceChange {
    const FIELDS: &[&str] = &["resource", "process_session_id"];

    fn read(fields: &Fields) -> Result<Self> {
        fields.uuid("process_session_id")?;
        fields.resource().map(Self)
    }
}

#[derive(Debug)]
pub struct Wait {
    pub resource: Resource,
    pub timeout: Duration,
}

impl Input for Wait {
    const FIELDS: &[&str] = &["resource", "timeout_seconds"];

    fn read(fields: &Fields) -> Result<Self> {
        Ok(Self {
            resource: fields.resource()?,
            timeout: Duration::from_secs(fields.integer("timeout_seconds", 1..=60)?.unwrap_or(10)),
        })
    }
}

#[derive(Debug)]
pub struct Verify {
    pub resource: Resource,
    pub fencing_token: i64,
    pub operation: Option<String>,
}

impl Input for Verify {
    const FIELDS: &[&str] = &["resource", "fencing_token", "operation"];

    fn read(fields: &Fields) -> Result<Self> {
        let token = fields.integer("fencing_token", 0..=MAX_SAFE_INTEGER)?;
        Ok(Self {
            resource: fields.resource()?,
            fencing_token: required("fencing_token", token)?,
            operation: fields.text("operation", 1..=128)?,
        })
    }
}

#[derive(Debug)]
pub struct SetPolicy {
    pub resource: Resource,
    pub capacity: Option<i32>,
    pub max_hold_seconds: Option<i32>,
    pub lock_delay_seconds: Option<i32>,
}

impl SetPolicy {
    pub fn none(resource: Resource) -> Self {
        Self {
            resource,
            capacity: None,
            max_hold_seconds: None,
            lock_delay_seconds: None,
        }
    }
}

impl Input for SetPolicy {
    const FIELDS: &[&str] = &[
        "resource",
        "capacity",
        "max_hold_seconds",
        "lock_delay_seconds",
        "process_session_id",
    ];

    fn read(fields: &Fields) -> Result<Self> {
        Ok(Self {
            resource: ResourceChange::read(fields)?.0,
            capacity: fields.integer("capacity", 1..=MAX_CAPACITY)?,
            max_hold_seconds: fields.integer("max_hold_seconds", 1..=MAX_HOLD_SECONDS)?,
            lock_delay_seconds: fields.integer("lock_delay_seconds", 0..=MAX_TTL_SECONDS)?,
        })
    }
}

#[derive(Debug)]
pub struct History {
    pub resource: Resource,
    /// By token.
    pub page: Page<i64>,
}

impl Input for History {
    const FIELDS: &[&str] = &["resource", "limit", "cursor"];

    fn read(fields: &Fields) -> Result<Self> {
        let page = Page::read(fields, |token| token.parse().ok())?;
        Ok(Self {
            resource: fields.resource()?,
            page,
        })
    }
}

#[derive(Debug)]
pub struct ListResources {
    pub prefix: String,
    /// By name.
    pub page: Page<String>,
}

impl Input for ListResources {
    const FIELDS: &[&str] = &["prefix", "limit", "cursor"];

    fn read(fields: &Fields) -> Result<Self> {
        let page = Page::read(fields, |name| Some(name.to_owned()))?;
        Ok(Self {
            prefix: fields.prefix()?,
            page,
        })
    }
}
