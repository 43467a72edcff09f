//! Detects a queue that is overloaded for some time, as opposed to one that has had a short burst.

use std::time::Duration;

use tokio::time::Instant;

use crate::db::pool::limits::{BURST_TIME, SHORT_QUEUE, TARGET_WAIT};

/// The mean time between departures is a moving average over about this many.
const SMOOTHING: u32 = 32;

/// The length and the pace of one queue.
#[derive(Default)]
pub struct Backlog {
    length: usize,
    /// When the queue grew long, if it has not been empty since.
    long_since: Option<Instant>,
    /// The latest departure, or else the first arrival.
    moved_at: Option<Instant>,
    mean_gap: Duration,
}

impl Backlog {
    pub fn enter(&mut self) {
        self.length += 1;
        self.moved_at.get_or_insert_with(Instant::now);
        if self.length >= SHORT_QUEUE {
            self.long_since.get_or_insert_with(Instant::now);
        }
    }

    /// Records that a statement left from the front of the queue, which updates the pace.
    pub fn advance(&mut self) {
        let now = Instant::now();
        if let Some(before) = self.moved_at.replace(now) {
            self.mean_gap = (self.mean_gap * (SMOOTHING - 1) + (now - before)) / SMOOTHING;
        }
        self.leave();
    }

    /// Records that a statement left the queue, without updating the pace.
    pub fn leave(&mut self) {
        self.length -= 1;
        if self.length == 0 {
            *self = Self::default();
        }
    }

    /// Whether a new statement should be refused now, because it would wait too long.
    pub fn is_overloaded(&self) -> bool {
        let has_lasted = |since: Option<Instant>, time| since.is_some_and(|at| at.elapsed() > time);
        let length = u32::try_from(self.length).unwrap_or(u32::MAX);
        self.length >= SHORT_QUEUE
            && has_lasted(self.long_since, BURST_TIME)
            && (self.mean_gap * length > TARGET_WAIT || has_lasted(self.moved_at, TARGET_WAIT))
    }
}
