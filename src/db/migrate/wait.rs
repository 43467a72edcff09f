//! Pauses between tries, and tells the operator who is in the way.

use std::time::Duration;

use tokio::time::{Instant, sleep};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Nodes that start together wait briefly for each other, which is not worth logging.
const FIRST_REPORT: Duration = Duration::from_secs(1);
const REPORT_INTERVAL: Duration = Duration::from_secs(30);

pub struct Wait<'a> {
    task: &'a str,
    pause: Duration,
    next_report: Instant,
}

impl<'a> Wait<'a> {
    pub fn new(task: &'a str) -> Self {
        Self {
            task,
            pause: FIRST_PAUSE,
            next_report: Instant::now() + FIRST_REPORT,
        }
    }

    pub fn is_report_due(&self) -> bool {
        Instant::now() >= self.next_report
    }

    /// If there are no blockers to name, nothing is logged and the report stays due.
    pub fn report(&mut self, blockers: &[String]) {
        if !blockers.is_empty() {
            let (task, waits_for) = (self.task, blockers.join("; "));
            tracing::warn!(?waits_for, "{task} is waiting; running nodes go on serving");
            self.next_report = Instant::now() + REPORT_INTERVAL;
        }
    }

    pub async fn pause(&mut self) {
        sleep(self.pause).await;
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
    }
}

/// SQL that describes a row of `pg_stat_activity`, given the row's alias.
pub fn describe_session(row: &str) -> String {
    format!(
        "format('process %s (%s)', {row}.pid,
                concat_ws(', ', nullif({row}.application_name, ''), 'user ' || {row}.usename))"
    )
}
