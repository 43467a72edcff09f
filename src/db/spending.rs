//! Counts which key spent units on what, and when each key was last used.
//!
//! Writing a row for each call would be slow, so the node counts in memory and writes the sums every few seconds.
//! It counts when the database's reply arrives, so a call is counted even if its client has hung up.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};
use time::Date;
use tokio::time::Instant;
use uuid::Uuid;

use super::reply::Reply;
use super::{Call, Db};
use crate::domain::Result;
use crate::domain::wire::Status;

/// About 15 MB. Units that do not fit are shown as unattributed.
const MAX_LINES: usize = 100_000;
const LINES_PER_BATCH: usize = 1_000;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Line {
    project_id: Uuid,
    key_id: Uuid,
    /// The day, the call and its status. `None` for all calls that cost nothing.
    charge: Option<(Date, &'static str, &'static str)>,
}

struct Count {
    units: u64,
    last_at: Instant,
}

/// The database knows a batch by its id, and counts it once however often it is sent.
struct Batch {
    id: Uuid,
    lines: Vec<(Line, Count)>,
}

#[derive(Default)]
pub struct Spending {
    counts: Mutex<BTreeMap<Line, Count>>,
    /// The batch that the database has not confirmed yet. A task holds this lock while it writes.
    unconfirmed: tokio::sync::Mutex<Option<Batch>>,
}

impl Spending {
    pub fn count(&self, call: &Call, reply: &Reply) {
        let Some(key_id) = call.key_id.filter(|_| reply.accepts_key()) else {
            return;
        };
        let charge = reply.units_charged.and(reply.charged_at).map(|at| {
            let name = if call.operation == "charge_wait" {
                "wait"
            } else {
                call.operation
            };
            (
                at.to_utc().date(),
                name,
                reply.status().map_or("OK", Status::as_str),
            )
        });
        let units = reply.units_charged.map_or(0, i32::unsigned_abs).into();
        self.add(
            Line {
                project_id: call.project_id,
                key_id,
                charge,
            },
            units,
        );
    }

    fn add(&self, line: Line, units: u64) {
        let (mut counts, last_at) = (self.counts(), Instant::now());
        if let Some(count) = counts.get_mut(&line) {
            *count = Count {
                units: count.units + units,
                last_at,
            };
        } else if counts.len() < MAX_LINES {
            counts.insert(line, Count { units, last_at });
        }
    }

    /// Removes a batch of lines, starting at `first`. With a `project_id`, it takes only that project's lines.
    fn take_batch(&self, first: &Line, project_id: Option<Uuid>) -> Option<Batch> {
        let mut counts = self.counts();
        let lines = counts.range(first..).map(|(line, _)| line.clone());
        let lines = lines.take_while(|line| project_id.is_none_or(|id| id == line.project_id));
        let lines: Vec<Line> = lines.take(LINES_PER_BATCH).collect();
        let lines: Vec<_> = lines
            .iter()
            .filter_map(|line| counts.remove_entry(line))
            .collect();
        (!lines.is_empty()).then(|| Batch {
            id: Uuid::new_v4(),
            lines,
        })
    }

    fn counts(&self) -> MutexGuard<'_, BTreeMap<Line, Count>> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Batch {
    /// Each element is of the SQL type `spending`.
    fn to_json(&self) -> Value {
        let line = |(line, count): &(Line, Count)| {
            json!({
                "project_id": line.project_id, "key_id": line.key_id,
                "day": line.charge.map(|(day, ..)| day.to_string()),
                "call": line.charge.map(|(_, call, _)| call),
                "status": line.charge.map(|(.., status)| status),
                "units": count.units, "idle_ms": count.last_at.elapsed().as_millis() as u64,
            })
        };
        self.lines.iter().map(line).collect()
    }
}

impl Db {
    /// Writes what this process has counted, for one project or for all. After an error or a cancellation,
    /// the next call goes on where this one stopped.
    pub async fn write_spending(&self, project_id: Option<Uuid>) -> Result<()> {
        let spending = &self.pool.connector.spending;
        let mut next = Some(Line {
            project_id: project_id.unwrap_or_default(),
            ..Line::default()
        });
        let mut unconfirmed = spending.unconfirmed.lock().await;
        loop {
            if let Some(batch) = &*unconfirmed {
                let record = self.node_function("record_spending").bind(batch.id);
                record.bind(batch.to_json()).fetch::<()>().await?;
            }
            // Make only one pass, since calls keep adding lines.
            *unconfirmed = next
                .take()
                .and_then(|first| spending.take_batch(&first, project_id));
            let Some(Batch { lines, .. }) = &*unconfirmed else {
                return Ok(());
            };
            next = lines.get(LINES_PER_BATCH - 1).map(|(line, _)| line.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(project: u128, key: usize) -> Line {
        Line {
            project_id: Uuid::from_u128(project),
            key_id: Uuid::from_u128(key as u128),
            charge: None,
        }
    }

    #[test]
    fn a_full_count_takes_no_new_line_and_goes_on_with_those_that_it_has() {
        let spending = Spending::default();
        (0..MAX_LINES + 10).for_each(|key| spending.add(line(1, key), 1));
        spending.add(line(1, 0), 2);
        assert_eq!(spending.counts().len(), MAX_LINES);
        assert_eq!(spending.counts()[&line(1, 0)].units, 3);
    }

    #[test]
    fn a_batch_for_one_project_leaves_the_others() {
        let spending = Spending::default();
        (1..=3).for_each(|project| spending.add(line(project, 7), 1));
        let batch = spending
            .take_batch(&line(2, 0), Some(Uuid::from_u128(2)))
            .unwrap();
        assert!(batch.lines.iter().map(|(line, _)| line).eq([&line(2, 7)]));
        assert!(spending.counts().keys().eq([&line(1, 7), &line(3, 7)]));
    }
}
