//! Keeps the places of waiters who have repeated their request in time, while the node cannot serve it.
//!
//! The node does not know which calls are repeats. It reports them all, in one statement for each project.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::sleep;
use uuid::Uuid;

use super::Engine;
use super::call::Call;
use crate::db::Priority;
use crate::domain::Error;

const INTERVAL: Duration = Duration::from_millis(500);
/// As after a denial.
const KEPT_SECONDS: u64 = 10;
/// The database takes a place that is kept for over 80 s for a fault of the clock.
const LONGEST_RETRY_SECONDS: u64 = 60;
/// For one interval: as many as a project can have waiting.
const MAX_PER_PROJECT: usize = 15_000;

/// For how many seconds to keep the place of each resource and `request_id`.
type Repeats = HashMap<(String, String), i32>;

#[derive(Default)]
pub struct Places(Mutex<HashMap<Uuid, Repeats>>);

impl Places {
    /// `refusal` is what the caller is told, unless the call is still in line. It may ask for a pause.
    pub fn keep(&self, call: &Call, refusal: Option<&Error>) {
        let Some((resource, request_id)) = call.place() else {
            return;
        };
        let pause = match refusal {
            Some(Error::Refused { refusal, .. }) => refusal.retry_after_seconds.unwrap_or(0),
            _ => 0,
        };
        let seconds = (KEPT_SECONDS + pause.min(LONGEST_RETRY_SECONDS)) as i32;
        let mut projects = self.projects();
        let repeats = projects.entry(call.arguments.project_id).or_default();
        if repeats.len() < MAX_PER_PROJECT {
            repeats.insert((resource.to_owned(), request_id.to_owned()), seconds);
        }
    }

    fn projects(&self) -> MutexGuard<'_, HashMap<Uuid, Repeats>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Engine {
    pub(super) async fn keep_places(self) {
        let report = async |(project_id, repeats): (Uuid, Repeats)| {
            let ((resources, request_ids), seconds): ((Vec<_>, Vec<_>), Vec<_>) =
                repeats.into_iter().unzip();
            let keep = self.db.project_function("keep_places", project_id);
            let keep = keep.bind(resources).bind(request_ids).bind(seconds);
            // It must pass the line that the repeats could not.
            if let Err(error) = keep.priority(Priority::Holder).fetch::<()>().await {
                tracing::warn!(%project_id, "cannot keep waiters' places: {error}");
            }
        };
        loop {
            sleep(INTERVAL).await;
            let projects = std::mem::take(&mut *self.places.projects());
            join_all(projects.into_iter().map(report)).await;
        }
    }
}
