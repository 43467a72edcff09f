//! Limits the calls that a node has open. That bounds its memory, and the number of connections that it
//! cannot close.
//!
//! A project may have three times as many open calls as remain free. So one project gets three quarters of the
//! limit at most, a second project gets three quarters of the rest, and a new project still finds room.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use nix::sys::resource::{Resource, getrlimit};
use uuid::Uuid;

use crate::db::Priority;
use crate::domain::counts::Counts;
use crate::domain::{Error, Result};

/// A call's weight rises by one for every 2 KiB of its request, since the node keeps several copies of a request.
const BYTES_PER_CALL: usize = 2 * 1024;

const MAX_CONNECTIONS: u64 = 30_000;
/// File descriptors reserved for the database's connections. At most a quarter of the limit is reserved.
const SPARE_FILES: u64 = 1_200;

/// How many clients the node serves at once, within its limit on open files.
pub fn max_connections() -> usize {
    let files = getrlimit(Resource::RLIMIT_NOFILE).map_or(u64::MAX, |(soft, _)| soft);
    MAX_CONNECTIONS.min(files - SPARE_FILES.min(files / 4)) as usize
}

pub struct OpenCalls {
    max_connections: usize,
    totals: Arc<Mutex<Totals>>,
}

#[derive(Default)]
struct Totals {
    of_node: usize,
    by_project: Counts<Uuid>,
}

/// The call counts as open until this is dropped.
pub struct OpenCall {
    totals: Arc<Mutex<Totals>>,
    project_id: Uuid,
    weight: usize,
}

impl OpenCalls {
    pub fn new(max_connections: usize) -> Self {
        Self {
            max_connections,
            totals: Arc::default(),
        }
    }

    pub fn open(&self, project_id: Uuid, priority: Priority, bytes: usize) -> Result<OpenCall> {
        let weight = 1 + bytes / BYTES_PER_CALL;
        let mut totals = lock(&self.totals);
        let of_project = totals.by_project.get(project_id) + weight;
        let left = self.limit(priority).saturating_sub(totals.of_node + weight);
        if of_project > 3 * left {
            let cause = format!("project {project_id} has {}", of_project - weight);
            return Err(Error::over_share(cause));
        }
        totals.by_project.raise(project_id, weight);
        totals.of_node += weight;
        Ok(OpenCall {
            totals: self.totals.clone(),
            project_id,
            weight,
        })
    }

    /// The limit rises with the priority. So waiters leave room for ordinary calls, ordinary calls
    /// leave room for holders, and holders leave room for new connections.
    fn limit(&self, priority: Priority) -> usize {
        let (most, percent_of_connections) = match priority {
            Priority::Waiter => (20_000, 80),
            Priority::Ordinary => (22_500, 88),
            Priority::Holder => (25_000, 96),
        };
        (self.max_connections * percent_of_connections / 100).min(most)
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        let mut totals = lock(&self.totals);
        totals.of_node -= self.weight;
        totals.by_project.lower(self.project_id, self.weight);
    }
}

fn lock(totals: &Mutex<Totals>) -> MutexGuard<'_, Totals> {
    totals.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(node: &OpenCalls, project: u128, priority: Priority, bytes: usize) -> Vec<OpenCall> {
        std::iter::from_fn(|| node.open(Uuid::from_u128(project), priority, bytes).ok()).collect()
    }

    #[test]
    fn each_project_leaves_room_for_the_next() {
        let node = OpenCalls::new(30_000);
        let waiters = [1, 2, 3].map(|project| fill(&node, project, Priority::Waiter, 100));
        assert_eq!(waiters.each_ref().map(Vec::len), [15_000, 3_750, 937]);
        drop(waiters);
        assert!(lock(&node.totals).by_project.is_empty());
        assert_eq!(fill(&node, 1, Priority::Waiter, 16 * 1024).len(), 1_666);
    }

    #[test]
    fn waiters_leave_room_for_other_calls_and_those_for_holders() {
        for projects in [1, 100] {
            let (node, mut open) = (OpenCalls::new(768), Vec::new());
            for priority in [Priority::Waiter, Priority::Ordinary, Priority::Holder] {
                let before = open.len();
                open.extend((0..projects).flat_map(|project| fill(&node, project, priority, 0)));
                assert!(open.len() >= before + 45, "{priority:?}");
            }
            assert!(open.len() <= 737);
        }
    }
}
