//! Waits for a database that is asleep, starting or full. A process that is starting has no caller
//! to answer, so it can wait far longer than a call.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::{Connector, HostFailure, HostFailures, Purpose, Session, TOO_MANY_CONNECTIONS};
use crate::db::errors::has_code;
use crate::db::tunnel::UNREACHABLE;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// After this time, unanswered attempts are dropped and a new search begins.
const LONGEST_SEARCH: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_millis(250);
/// A shorter wait is not worth a line in the log.
const QUIET_TIME: Duration = Duration::from_secs(2);
/// Too many connections, and a server that is starting or stopping.
const TEMPORARY_REFUSALS: [&str; 2] = [TOO_MANY_CONNECTIONS, "57P03"];

impl Connector {
    pub async fn while_starting<T>(&self, work: impl Future<Output = T>) -> T {
        self.starting.store(true, Ordering::Relaxed);
        let outcome = work.await;
        self.starting.store(false, Ordering::Relaxed);
        outcome
    }

    pub(super) async fn await_database(&self, purpose: Purpose) -> Result<Session, String> {
        let limit = self.connect_timeout.unwrap_or(DEFAULT_TIMEOUT);
        let (began, seconds) = (Instant::now(), limit.as_secs());
        let mut cause = self.describe(&HostFailures::new());
        let mut has_reported = false;
        while let Some(left) = limit.checked_sub(began.elapsed()) {
            let search = self.search(purpose, left.clamp(PAUSE, LONGEST_SEARCH));
            tokio::pin!(search);
            let outcome = loop {
                tokio::select! {
                    outcome = &mut search => break outcome,
                    () = sleep_until(began + QUIET_TIME), if !has_reported => {
                        tracing::warn!(?cause, "waiting up to {seconds} s for the database");
                        has_reported = true;
                    }
                }
            };
            let failures = match outcome {
                Ok(session) => return Ok(session),
                Err(failures) => failures,
            };
            cause = self.describe(&failures);
            if !(0..self.hosts.len()).any(|host| self.is_temporary(failures.get(&host))) {
                return Err(cause);
            }
            sleep(PAUSE).await;
        }
        Err(format!(
            "{cause}; gave up after {seconds} s, which connect_timeout in the URL changes"
        ))
    }

    /// Whether it is worth waiting for this failure to pass. A closed port is more often a mistake than
    /// a slow start, so it counts only if the operator set `connect_timeout`.
    fn is_temporary(&self, failure: Option<&HostFailure>) -> bool {
        match failure {
            None => true,
            Some(HostFailure::NotPrimary(_)) => false,
            Some(HostFailure::Failed(sqlx::Error::Io(_))) => self.connect_timeout.is_some(),
            Some(HostFailure::Failed(error)) => {
                TEMPORARY_REFUSALS.iter().any(|code| has_code(error, code))
                    || (has_code(error, UNREACHABLE) && self.connect_timeout.is_some())
            }
        }
    }
}
