//! Bounds the calls that a node has open, and so its memory and the connections that it cannot close.
//!
//! One rule shares them out: a project may have three times as many as are left for the others. So one
//! project gets three quarters at most, a second gets three quarters of the rest, and a newcomer finds room.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use nix::sys::resource::{Resource, getrlimit};
use uuid::Uuid;

use crate::db::Priority;
use crate::domain::{Error, Result};

/// A call counts once more for each so many bytes of its request, of which the node keeps several copies.
const BYTES_PER_CALL: usize = 2 * 1024;

const MAX_CONNECTIONS: u64 = 30_000;
/// Files left for the database's connections, or a quarter of the limit if that is less.
const SPARE_FILES: u64 = 1_200;

/// How many clients the node serves at once, within its limit on open files.
pub fn max_connections() -> usize {
    let files = getrlimit(Resource::RLIMIT_NOFILE).map_or(u64::MAX, |(soft, _)| soft);
    MAX_CONNECTIONS.min(files - SPARE_FILES.min(files / 4)) as usize
}

pub struct OpenCalls {
    max_connections: usize,
    counts: Arc<Mutex<Counts>>,
}

#[derive(Default)]
struct Counts {
    of_node: usize,
    by_project: HashMap<Uuid, usize>,
}

/// Counts until it is dropped.
pub struct OpenCall {
    counts: Arc<Mutex<Counts>>,
    project_id: Uuid,
    weight: usize,
}

impl OpenCalls {
    pub fn new(max_connections: usize) -> Self {
        Self {
            max_connections,
            counts: Arc::default(),
        }
    }

    pub fn open(&self, project_id: Uuid, priority: Priority, bytes: usize) -> Result<OpenCall> {
        let weight = 1 + bytes / BYTES_PER_CALL;
        let mut counts = lock(&self.counts);
        let of_project = counts.by_project.get(&project_id).unwrap_or(&0) + weight;
        let left = self.limit(priority).saturating_sub(counts.of_node + weight);
        if of_project > 3 * left {
            let cause = format!("project {project_id} has {}", of_project - weight);
            return Err(Error::over_share(cause));
        }
        counts.by_project.insert(project_id, of_project);
        counts.of_node += weight;
        Ok(OpenCall {
            counts: self.counts.clone(),
            project_id,
            weight,
        })
    }

    /// Waiters leave room for other calls, those for holders, and all of them for new connections.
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
        let mut counts = lock(&self.counts);
        counts.of_node -= self.weight;
        match counts.by_project.get_mut(&self.project_id) {
            Some(count) if *count > self.weight => *count -= self.weight,
            _ => drop(counts.by_project.remove(&self.project_id)),
        }
    }
}

fn lock(counts: &Mutex<Counts>) -> MutexGuard<'_, Counts> {
    counts.lock().unwrap_or_else(PoisonError::into_inner)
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
        assert!(lock(&node.counts).by_project.is_empty());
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
