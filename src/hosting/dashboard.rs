//! The requests and replies of the dashboard's queries.

use serde::Deserialize;

use super::questions::RunFacts;
use super::runs::{Failures, Run, RunState};
use super::trees::Queue;
use crate::domain::fields::common::{NAME_CURSOR, NUMBER_CURSOR, RESOURCE, cursor};
use crate::domain::fields::{Field, Fields, Input, MAX_RESOURCE_CHARS, request};
use crate::domain::wire::{Key, Lease, Pause, Policy, ResourceStatus, Timestamp};
use crate::domain::{Error, Result};

/// Which resources are listed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum View {
    #[default]
    All,
    Held,
    Queued,
    Frozen,
    /// Failed or overdue.
    Attention,
    Failed,
    Overdue,
}

impl View {
    const WORDS: [&str; 7] = [
        "all",
        "held",
        "queued",
        "frozen",
        "attention",
        "failed",
        "overdue",
    ];

    pub fn word(self) -> &'static str {
        Self::WORDS[self as usize]
    }

    pub fn is_about_jobs(self) -> bool {
        matches!(self, Self::Attention | Self::Failed | Self::Overdue)
    }

    /// The sets of names that make up the view. `expired` holds names whose lease has expired but
    /// is not yet recorded as such.
    pub(super) fn sets(self) -> Vec<&'static str> {
        match self {
            Self::Attention => vec!["failed", "expired", "overdue"],
            Self::Failed => vec!["failed", "expired"],
            _ => vec![self.word()],
        }
    }
}

/// Any part of a name or of a run's id, in any letter case.
#[derive(Debug, Default)]
pub struct Search(pub String);

impl Search {
    pub(super) const FIELD: Field = Field::text(0, MAX_RESOURCE_CHARS).named("search");

    pub(super) fn read(fields: &Fields) -> Result<Self> {
        let text: Option<String> = fields.read(&Self::FIELD)?;
        Ok(Self(text.unwrap_or_default().trim().to_owned()))
    }

    pub(super) fn lowercase(&self) -> String {
        self.0.to_ascii_lowercase()
    }

    /// For a search with non-ASCII letters: a regular expression that matches each letter in either case.
    pub(super) fn pattern(&self) -> Option<String> {
        let either_case = |letter: char| {
            let forms = [letter].into_iter();
            let forms = forms.chain(only(letter.to_lowercase()));
            let forms = forms.chain(only(letter.to_uppercase()));
            let escaped: String = forms
                .map(|form| format!("\\U{:08x}", u32::from(form)))
                .collect();
            format!("[{escaped}]")
        };
        (!self.0.is_ascii()).then(|| self.0.chars().map(either_case).collect())
    }
}

fn only(mut letters: impl ExactSizeIterator<Item = char>) -> Option<char> {
    letters.next().filter(|_| letters.len() == 0)
}

#[derive(Debug, Default)]
pub struct Browse {
    pub search: Search,
    pub view: View,
    /// The last name of the page before.
    pub after: Option<String>,
}

impl Input for Browse {
    const FIELDS: &[Field] = &[
        Search::FIELD,
        Field::word("View", &View::WORDS).named("view"),
        NAME_CURSOR.named("cursor"),
    ];

    fn read(fields: &Fields) -> Result<Self> {
        let view: Option<String> = fields.read(&Self::FIELDS[1])?;
        Ok(Self {
            search: Search::read(fields)?,
            view: serde_json::from_value(view.as_deref().unwrap_or("all").into())
                .map_err(Error::internal)?,
            after: fields.read(&Self::FIELDS[2])?,
        })
    }
}

#[derive(Debug, Deserialize)]
pub struct Listing {
    pub now: Timestamp,
    /// The pause of the name that is paused longest.
    pub pause: Option<Pause>,
    pub rows: Vec<ResourceRow>,
    pub next_cursor: Option<String>,
    /// `live_leases` and `waiters` are counted up to one above [`Self::COUNT_LIMIT`].
    pub live_leases: u64,
    pub waiters: u64,
}

impl Listing {
    pub const COUNT_LIMIT: u64 = 10_000;
}

#[derive(Debug, Deserialize)]
pub struct ResourceRow {
    pub status: ResourceStatus,
    pub failures: Failures,
    pub due_at: Option<Timestamp>,
    /// Where the run of the last ended lease stands.
    pub last_run: Option<RunState>,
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
    /// The progress of the newest lease's run.
    pub progress: RunFacts,
    /// The newest leases.
    pub runs: Vec<Run>,
    pub failures: Failures,
    pub queue: Queue,
    /// Whether a lease on it has had paths.
    pub is_tree: bool,
    pub holders: LeasePage,
    pub next_to_expire: Option<Lease>,
    pub blocked: Blocked,
    pub history: LeasePage,
    /// If set, `stale_count`, `stale_leases` and `takeover` do not cover the oldest leases.
    pub has_older_leases: bool,
    pub stale_count: u64,
    /// Ended leases that were used again, the latest attempt first.
    pub stale_leases: Vec<LeaseEntry>,
    pub takeover: Option<Takeover>,
}

impl Inspection {
    /// Whether the resource looks like a job: it has an expected interval, its leases carry run
    /// ids, outcomes or attempts, or it has failures and is not used with paths.
    pub fn is_job(&self) -> bool {
        let mut leases = self.runs.iter().filter_map(|run| run.lease.as_ref());
        let has_reports = leases.any(|lease| {
            lease.run_id.is_some() || lease.outcome.is_some() || lease.attempt.is_some()
        });
        let has_died = self.failures.count > 0 && !self.is_tree;
        self.due_at.is_some() || has_reports || has_died
    }
}

/// Ended leases that keep their slot empty, the soonest to free it first.
#[derive(Debug, Deserialize)]
pub struct Blocked {
    pub count: u64,
    pub first: Vec<LeaseEntry>,
}

impl Blocked {
    pub fn is_cut(&self) -> bool {
        self.count > self.first.len() as u64
    }
}

/// A page of leases.
#[derive(Debug, Deserialize)]
pub struct LeasePage {
    pub entries: Vec<LeaseEntry>,
    pub next_cursor: Option<String>,
}

/// A lease, with what the API's history leaves out.
#[derive(Debug, Deserialize)]
pub struct LeaseEntry {
    pub lease: Lease,
    pub slot_free_at: Timestamp,
    pub checkpointed_at: Option<Timestamp>,
    pub checkpoint_sequence: Option<i64>,
}

/// A lease that expired or was revoked, and the next in its slot.
#[derive(Debug, Deserialize)]
pub struct Takeover {
    pub from: LeaseEntry,
    pub to: LeaseEntry,
}

/// What stays active if a key is revoked: the keys that it made, and the live leases of the key and
/// of those keys.
#[derive(Debug, Deserialize)]
pub struct KeyRemains {
    pub live_leases: Vec<Lease>,
    pub made_keys: Vec<Key>,
    left_out: Option<Vec<String>>,
}

impl KeyRemains {
    pub fn has_more(&self, list: &str) -> bool {
        self.left_out.iter().flatten().any(|cut| cut == list)
    }
}
