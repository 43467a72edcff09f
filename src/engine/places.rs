//! Keeps a waiter's place in the queue when it repeats its request in time, but the node cannot serve the request.
//!
//! The node does not know which acquires are repeats. So it reports all that it refuses or delays, in
//! one statement for each project.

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
/// The database keeps a place for the same time after a denial.
const KEPT_SECONDS: u64 = 10;
/// Caps the time that is added for `Retry-After`. The database treats a place that is kept for over
/// 80 s as a fault of the clock.
const LONGEST_RETRY_SECONDS: u64 = 60;
/// The most places that a project reports in one interval. It equals the most waiters that a project can have.
const MAX_PER_PROJECT: usize = 15_000;

/// For how many seconds to keep the place of each resource and `request_id`.
type Repeats = HashMap<(String, String), i32>;

#[derive(Default)]
pub struct Places(Mutex<HashMap<Uuid, Repeats>>);

impl Places {
    /// Notes the call for the next report. `refusal` is `None` if the call is still queued for a
    /// connection. If the refusal has a `Retry-After`, the place is kept for that much longer.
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
            // This needs a holder's priority, or it would be stuck behind the same overload as the repeats.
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
