//! What the dashboard asks for, and is told.

use std::fmt;

use serde::Deserialize;

use crate::domain::fields::common::{NAME_CURSOR, NUMBER_CURSOR, RESOURCE, cursor};
use crate::domain::fields::{Field, Fields, Input, MAX_RESOURCE_CHARS, request};
use crate::domain::wire::{
    Checkpoint, Completion, Lease, Pause, Policy, ResourceStatus, StaleAttempt, Timestamp,
};
use crate::domain::{Error, Result};

/// Which resources are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum View {
    All,
    Held,
    Queued,
    Failed,
    Overdue,
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::All => "all",
            Self::Held => "held",
            Self::Queued => "queued",
            Self::Failed => "failed",
            Self::Overdue => "overdue",
        })
    }
}

#[derive(Debug)]
pub struct Browse {
    /// Any part of a name.
    pub search: String,
    pub view: View,
    /// The last name of the page before.
    pub after: Option<String>,
}

impl Browse {
    /// For a search beyond ASCII: a regular expression that has each letter in both cases.
    pub fn pattern(&self) -> Option<String> {
        let either_case = |letter: char| {
            let forms = [letter].into_iter();
            let forms = forms.chain(only(letter.to_lowercase()));
            let forms = forms.chain(only(letter.to_uppercase()));
            let escaped: String = forms
                .map(|form| format!("\\U{:08x}", u32::from(form)))
                .collect();
            format!("[{escaped}]")
        };
        (!self.search.is_ascii()).then(|| self.search.chars().map(either_case).collect())
    }
}

fn only(mut letters: impl ExactSizeIterator<Item = char>) -> Option<char> {
    letters.next().filter(|_| letters.len() == 0)
}

impl Input for Browse {
    const FIELDS: &[Field] = &[
        Field::text(0, MAX_RESOURCE_CHARS).named("search"),
        Field::word("View", &["all", "held", "queued", "failed", "overdue"]).named("view"),
        NAME_CURSOR.named("cursor"),
    ];

    fn read(fields: &Fields) -> Result<Self> {
        let search: Option<String> = fields.read(&Self::FIELDS[0])?;
        let view: Option<String> = fields.read(&Self::FIELDS[1])?;
        Ok(Self {
            search: search.unwrap_or_default().trim().to_owned(),
            view: serde_json::from_value(view.as_deref().unwrap_or("all").into())
                .map_err(Error::internal)?,
            after: fields.read(&Self::FIELDS[2])?,
        })
    }
}

#[derive(Debug, Deserialize)]
pub struct Listing {
    pub now: Timestamp,
    /// That of the name that is paused longest.
    pub pause: Option<Pause>,
    pub rows: Vec<ResourceRow>,
    pub next_cursor: Option<String>,
    /// These two are counted up to one above [`Self::COUNT_LIMIT`].
    pub live_leases: u64,
    pub waiters: u64,
}

impl Listing {
    pub const COUNT_LIMIT: u64 = 10_000;
}

#[derive(Debug, Deserialize)]
pub struct ResourceRow {
    pub status: ResourceStatus,
    pub last_granted_at: Option<Timestamp>,
    pub last_stale_at: Option<Timestamp>,
}

request! {
    /// Which page of a resource's history, and of its holders.
    pub struct Inspect {
        resource: String = RESOURCE,
    } optional {
        cursor: String = NUMBER_CURSOR,
        holders_cursor: String = cursor(|slot| Some(slot.parse::<i32>().ok()?.to_string())),
    }
}

/// One resource at one moment.
#[derive(Debug, Deserialize)]
pub struct Inspection {
    pub now: Timestamp,
    pub status: ResourceStatus,
    pub policy: Policy,
    /// When the next completion is expected, at the latest.
    pub due_at: Option<Timestamp>,
    /// That of the newest lease's run.
    pub progress: Progress,
    /// The newest leases.
    pub runs: Vec<Run>,
    pub holders: Generations,
    pub next_to_expire: Option<Lease>,
    pub blocked: Blocked,
    pub history: Generations,
    /// If so, the three members below leave out the oldest leases.
    pub has_older_leases: bool,
    pub stale_count: u64,
    /// Ended leases that were used again, the latest attempt first.
    pub offenders: Vec<Generation>,
    pub takeover: Option<Takeover>,
}

impl Inspection {
    pub fn has_more_waiters(&self) -> bool {
        self.status.queued as usize > self.status.waiters.len()
    }

    /// Whether its holders say which run they are, or how their work ended, or are expected to.
    pub fn is_job(&self) -> bool {
        let reports = |run: &Run| run.lease.run_id.is_some() || run.lease.outcome.is_some();
        self.due_at.is_some() || self.runs.iter().any(reports)
    }
}

/// What one run has saved.
#[derive(Debug, Deserialize)]
pub struct Progress {
    pub run_id: Option<String>,
    pub checkpoint: Option<Checkpoint>,
    pub completion: Option<Completion>,
    /// The live lease of that run.
    pub holder: Option<Lease>,
}

impl Progress {
    pub fn is_empty(&self) -> bool {
        self.checkpoint.is_none() && self.completion.is_none()
    }
}

/// One host's attempt at a run.
#[derive(Debug, Deserialize)]
pub struct Run {
    pub lease: Lease,
    pub has_progress: bool,
}

/// Ended leases that keep their slot empty, the soonest to free it first.
#[derive(Debug, Deserialize)]
pub struct Blocked {
    pub count: u64,
    pub first: Vec<Generation>,
}

impl Blocked {
    pub fn is_cut(&self) -> bool {
        self.count > self.first.len() as u64
    }
}

#[derive(Debug, Deserialize)]
pub struct Occupant {
    pub lease: Lease,
    /// `None` once its slot is free.
    pub occupied_until: Option<Timestamp>,
}

/// A page of leases.
#[derive(Debug, Deserialize)]
pub struct Generations {
    pub generations: Vec<Generation>,
    pub next_cursor: Option<String>,
}

/// A lease, with what the API's history leaves out.
#[derive(Debug, Deserialize)]
pub struct Generation {
    pub lease: Lease,
    pub slot_free_at: Timestamp,
    pub checkpointed_at: Option<Timestamp>,
    pub checkpoint_sequence: Option<i64>,
    /// Its stale attempts, less the renewal by which its holder learnt of a revoke.
    pub incident_count: u64,
}

impl Generation {
    /// The last few of those, oldest first.
    pub fn incidents(&self) -> &[StaleAttempt] {
        let recent = &self.lease.recent_stale_attempts;
        &recent[recent.len().saturating_sub(self.incident_count as usize)..]
    }
}

/// A lease that expired or was revoked, and the next in its slot.
#[derive(Debug, Deserialize)]
pub struct Takeover {
    pub from: Generation,
    pub to: Generation,
}
