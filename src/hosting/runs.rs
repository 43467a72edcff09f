//! The runs of a job, and where each stands now.

use serde::Deserialize;

use super::dashboard::Search;
use super::{Hosting, OpenProject};
use crate::domain::Result;
use crate::domain::fields::common::{RESOURCE, cursor};
use crate::domain::fields::{Field, Fields, Input};
use crate::domain::wire::{Lease, Timestamp};

const RUNS_PER_PAGE: i32 = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunState {
    Running,
    Failed,
    /// Its lease expired.
    Died,
    Completed,
    /// It has only a checkpoint, or attempts.
    Unfinished,
    /// It was completed, and that record is gone.
    Cleared,
    /// It has saved nothing.
    Unrecorded,
}

impl RunState {
    pub fn can_be_cleared(self) -> bool {
        !matches!(self, Self::Cleared | Self::Unrecorded)
    }
}

/// One host's attempt at a run.
#[derive(Debug, Deserialize)]
pub struct Run {
    pub run_id: Option<String>,
    pub state: RunState,
    /// `None` once the lease has been deleted from the history. `agent_id` and `saved_at` then say
    /// who completed the run, and when it last saved.
    pub lease: Option<Lease>,
    pub agent_id: Option<String>,
    pub saved_at: Option<Timestamp>,
}

/// A job's runs that failed or died, and have not succeeded since.
#[derive(Debug, Deserialize)]
pub struct Failures {
    /// Counted up to one above [`Self::COUNT_LIMIT`].
    pub count: u64,
    pub latest: Vec<Run>,
}

impl Failures {
    pub const COUNT_LIMIT: u64 = 100;
}

pub struct ListRuns {
    pub resource: String,
    pub search: Search,
    pub only_failed: bool,
    pub position: Option<String>,
}

impl Input for ListRuns {
    const FIELDS: &[Field] = &[
        RESOURCE.named("resource").required(),
        Search::FIELD,
        Field::word("View", &["all", "failed"]).named("view"),
        cursor(|position| match position.strip_prefix('t') {
            Some(token) => Some(format!("t{}", token.parse::<i64>().ok()?)),
            None => position.starts_with('r').then(|| position.to_owned()),
        })
        .named("cursor"),
    ];

    fn read(fields: &Fields) -> Result<Self> {
        let view: Option<String> = fields.read(&Self::FIELDS[2])?;
        Ok(Self {
            resource: fields.read(&Self::FIELDS[0])?,
            search: Search::read(fields)?,
            only_failed: view.as_deref() == Some("failed"),
            position: fields.read(&Self::FIELDS[3])?,
        })
    }
}

#[derive(Debug, Deserialize)]
pub struct RunPage {
    pub now: Timestamp,
    pub runs: Vec<Run>,
    pub next_cursor: Option<String>,
}

impl Hosting {
    pub async fn runs(&self, project: &OpenProject, request: &ListRuns) -> Result<RunPage> {
        (self.db.project_function("list_runs", project.project_id))
            .bind(&request.resource)
            .bind(request.search.lowercase())
            .bind(request.search.pattern())
            .bind(request.only_failed)
            .bind(&request.position)
            .bind(RUNS_PER_PAGE)
            .listing()
            .fetch()
            .await
    }
}
