//! Checked requests to look at leases, or to revoke one.

use uuid::Uuid;

use super::Result;
use super::acquire_inputs::read_agent_id;
use super::fields::{Fields, Input, required};
use super::page::Page;

#[derive(Debug)]
pub struct LeaseId(pub Uuid);

impl Input for LeaseId {
    const FIELDS: &[&str] = &["lease_id"];

    fn read(fields: &Fields) -> Result<Self> {
        required("lease_id", fields.uuid("lease_id")?).map(Self)
    }
}

#[derive(Debug)]
pub struct Revoke {
    pub lease_id: Uuid,
    pub reason: Option<String>,
    pub immediate: bool,
}

impl Input for Revoke {
    const FIELDS: &[&str] = &["lease_id", "reason", "immediate", "process_session_id"];

    fn read(fields: &Fields) -> Result<Self> {
        fields.uuid("process_session_id")?;
        Ok(Self {
            lease_id: LeaseId::read(fields)?.0,
            reason: fields.text("reason", 1..=512)?,
            immediate: fields.flag("immediate")?,
        })
    }
}

#[derive(Debug)]
pub struct ListLeases {
    pub prefix: String,
    pub agent_id: Option<String>,
    /// By slot and resource.
    pub page: Page<(i32, String)>,
}

impl Input for ListLeases {
    const FIELDS: &[&str] = &["prefix", "agent_id", "limit", "cursor"];

    fn read(fields: &Fields) -> Result<Self> {
        let page = Page::read(fields, |position| {
            let (slot, resource) = position.split_once(':')?;
            Some((slot.parse().ok()?, resource.to_owned()))
        })?;
        Ok(Self {
            prefix: fields.prefix()?,
            agent_id: read_agent_id(fields)?,
            page,
        })
    }
}
