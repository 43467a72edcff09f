//! Who holds a path, and whom each waiter waits for.

use serde::Deserialize;
use uuid::Uuid;

use super::{Hosting, OpenProject};
use crate::domain::Result;
use crate::domain::coverage::Covers;
use crate::domain::fields::common::{NAME_CURSOR, PATHS, RESOURCE};
use crate::domain::fields::request;
use crate::domain::wire::{Conflicts, JsonText, Mode, Timestamp};

request! {
    pub struct LookUp {
        paths: Vec<String> = PATHS,
    } optional {
        resource: String = RESOURCE,
        cursor: String = NAME_CURSOR,
    }
}

#[derive(Debug, Deserialize)]
pub struct TreePage {
    pub now: Timestamp,
    pub trees: Vec<Tree>,
    pub next_cursor: Option<String>,
}

/// The holders, blocked slots and waiters for a path in one resource.
#[derive(Debug, Deserialize)]
pub struct Tree {
    pub conflicts: Conflicts,
    pub queue: Queue,
}

/// The first waiters.
#[derive(Debug, Deserialize)]
pub struct Queue {
    pub waiters: Vec<Waiter>,
    /// Set if there are more.
    pub next_cursor: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Waiter {
    pub waiter_id: Uuid,
    pub agent_id: Option<String>,
    pub priority: i32,
    pub supersede: Option<u64>,
    pub run_id: Option<String>,
    pub metadata: Option<JsonText>,
    pub queued_at: Timestamp,
    pub mode: Mode,
    pub paths: Option<Vec<String>>,
    /// What the waiter waits for, holders first. The list has at most [`Self::NAMED_OBSTACLES`]
    /// plus one entries.
    pub waits_for: Vec<Obstacle>,
    /// `false` if there were too many paths to compare, so that `waits_for` may be incomplete.
    pub is_exact: bool,
}

impl Waiter {
    pub const NAMED_OBSTACLES: usize = 5;
}

impl Covers for Waiter {
    fn mode(&self) -> Option<Mode> {
        Some(self.mode)
    }

    fn paths(&self) -> Option<&[String]> {
        self.paths.as_deref()
    }
}

#[derive(Debug, Deserialize)]
pub struct Obstacle {
    pub agent_id: Option<String>,
    /// `holder`, `ended` or `waiter`.
    pub kind: String,
}

impl Hosting {
    pub async fn look_up(&self, project: &OpenProject, request: &LookUp) -> Result<TreePage> {
        (self
            .db
            .project_function("look_up_paths", project.project_id))
        .bind(&request.paths)
        .bind(&request.resource)
        .bind(request.cursor.as_deref().unwrap_or_default())
        .listing()
        .fetch()
        .await
    }
}
