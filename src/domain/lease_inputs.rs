//! Checked requests about leases.

use std::time::Duration;

use serde::Serialize;
use uuid::Uuid;

use super::fields::{Fields, Input, MAX_SAFE_INTEGER, required};
use super::names::Resource;
use super::page::Page;
use super::replay::Replay;
use super::wire::{Mode, Outcome};
use super::{Error, Result};

pub const MAX_TTL_SECONDS: i32 = 86_400;
pub const MAX_CAPACITY: i32 = 1_000;
const DEFAULT_TTL_SECONDS: i32 = 60;
const MAX_BATCH: usize = 32;
const MAX_METADATA_BYTES: usize = 1024;
const MAX_PROGRESS_BYTES: usize = 32 * 1024;

/// What a lease records of its holder.
#[derive(Clone, Debug)]
pub struct Terms {
    pub ttl_seconds: i32,
    pub agent_id: Option<String>,
    pub metadata: Option<String>,
    pub process_session_id: Option<Uuid>,
}

impl Terms {
    fn read(fields: &Fields) -> Result<Self> {
        let metadata = fields.json("metadata", MAX_METADATA_BYTES)?;
        if metadata.as_ref().is_some_and(|json| !json.starts_with('{')) {
            return Err(Error::invalid(
                "metadata",
                "metadata must be a JSON object of up to 1 KiB",
            ));
        }
        Ok(Self {
            ttl_seconds: read_ttl(fields)?.unwrap_or(DEFAULT_TTL_SECONDS),
            agent_id: read_agent_id(fields)?,
            metadata,
            process_session_id: fields.uuid("process_session_id")?,
        })
    }

    fn compared(&self) -> impl Serialize {
        (self.ttl_seconds, &self.agent_id, &self.metadata)
    }
}

#[derive(Clone, Debug)]
pub struct Acquire {
    pub resource: Resource,
    pub mode: Mode,
    /// `None` for a semaphore that takes the pinned or current capacity.
    pub capacity: Option<i32>,
    pub terms: Terms,
    pub unless_completed: bool,
    pub wait: Duration,
    pub replay: Option<Replay>,
}

impl Input for Acquire {
    const FIELDS: &[&str] = &[
        "resource",
        "agent_id",
        "ttl_seconds",
        "mode",
        "capacity",
        "wait_seconds",
        "unless_completed",
        "metadata",
        "request_id",
        "process_session_id",
    ];

    fn read(fields: &Fields) -> Result<Self> {
        let resource = fields.resource()?;
        let mode = fields.word("mode", &[Mode::Exclusive, Mode::Semaphore])?;
        let (mode, capacity) = match (mode, fields.integer("capacity", 1..=MAX_CAPACITY)?) {
            (None | Some(Mode::Exclusive), None | Some(1)) => (Mode::Exclusive, Some(1)),
            (Some(Mode::Exclusive), _) => {
                let message = "capacity must be 1 with mode exclusive; use mode semaphore for more";
                return Err(Error::invalid("capacity", message));
            }
            (_, capacity) => (Mode::Semaphore, capacity),
        };
        let terms = Terms::read(fields)?;
        let unless_completed = fields.flag("unless_completed")?;
        let input = (
            "acquire",
            &resource,
            mode,
            terms.compared(),
            unless_completed,
        );
        Ok(Self {
            replay: Replay::read(fields, input)?,
            wait: Duration::from_secs(fields.integer("wait_seconds", 0..=60)?.unwrap_or(0)),
            resource,
            mode,
            capacity,
            terms,
            unless_completed,
        })
    }
}

#[derive(Debug)]
pub struct AcquireBatch {
    pub resources: Vec<Resource>,
    pub terms: Terms,
    pub replay: Option<Replay>,
}

impl Input for AcquireBatch {
    const FIELDS: &[&str] = &[
        "resources",
        "agent_id",
        "ttl_seconds",
        "metadata",
        "request_id",
        "process_session_id",
    ];

    fn read(fields: &Fields) -> Result<Self> {
        let resources = fields.resources(MAX_BATCH)?;
        for (index, resource) in resources.iter().enumerate() {
            if resources[..index].contains(resource) {
                let message = format!("resources names {:?} twice", resource.as_str());
                return Err(Error::invalid("resources", message));
            }
        }
        let terms = Terms::read(fields)?;
        let replay = Replay::read(fields, ("batch", &resources, terms.compared()))?;
        Ok(Self {
            resources,
            terms,
            replay,
        })
    }
}

/// What a holder's renew, checkpoint and release have in common.
#[derive(Debug)]
pub struct HolderCall {
    pub lease_id: Uuid,
    pub process_session_id: Option<Uuid>,
    pub replay: Option<Replay>,
}

impl HolderCall {
    fn read(fields: &Fields, operation: &str, inputs: impl Serialize) -> Result<Self> {
        let LeaseId(lease_id) = LeaseId::read(fields)?;
        Ok(Self {
            lease_id,
            process_session_id: fields.uuid("process_session_id")?,
            replay: Replay::read(fields, (operation, lease_id, inputs))?,
        })
    }
}

#[derive(Debug)]
pub struct Renew {
    pub call: HolderCall,
    pub ttl_seconds: Option<i32>,
}

impl Input for Renew {
    const FIELDS: &[&str] = &[
        "lease_id",
        "ttl_seconds",
        "request_id",
        "process_session_id",
    ];

    fn read(fields: &Fields) -> Result<Self> {
        let call = HolderCall::read(fields, "renew", ())?;
        Ok(Self {
            call,
            ttl_seconds: read_ttl(fields)?,
        })
    }
}

#[derive(Debug)]
pub struct ReleaseLease {
    pub call: HolderCall,
    pub outcome: Option<Outcome>,
    pub result: Option<String>,
}

impl Input for ReleaseLease {
    const FIELDS: &[&str] = &[
        "lease_id",
        "outcome",
        "result",
        "request_id",
        "process_session_id",
    ];

    fn read(fields: &Fields) -> Result<Self> {
        let outcome = fields.word("outcome", &[Outcome::Completed, Outcome::Failed])?;
        let result = fields.json("result", MAX_PROGRESS_BYTES)?;
        if result.is_some() && outcome.is_none() {
            let message = "outcome (completed or failed) is required with a result";
            return Err(Error::invalid("outcome", message));
        }
        let call = HolderCall::read(fields, "release", (outcome, &result))?;
        Ok(Self {
            call,
            outcome,
            result,
        })
    }
}

#[derive(Debug)]
pub struct SaveCheckpoint {
    pub call: HolderCall,
    pub data: String,
    pub sequence: Option<i64>,
}

impl Input for SaveCheckpoint {
    const FIELDS: &[&str] = &[
        "lease_id",
        "data",
        "sequence",
        "request_id",
        "process_session_id",
    ];

    fn read(fields: &Fields) -> Result<Self> {
        let data = fields.required_json("data", MAX_PROGRESS_BYTES)?;
        let sequence = fields.integer("sequence", 0..=MAX_SAFE_INTEGER)?;
        let call = HolderCall::read(fields, "checkpoint", (&data, sequence))?;
        Ok(Self {
            call,
            data,
            sequence,
        })
    }
}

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

fn read_ttl(fields: &Fields) -> Result<Option<i32>> {
    fields.integer("ttl_seconds", 1..=MAX_TTL_SECONDS)
}

fn read_agent_id(fields: &Fields) -> Result<Option<String>> {
    fields.text("agent_id", 1..=128)
}
