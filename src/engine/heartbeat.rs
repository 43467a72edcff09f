//! A node's heartbeat. It tells other nodes that this node's waiters are alive, and tells this node
//! whether it is ready to serve. Each heartbeat is also a check-in: see `db/witness`.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::Engine;
use crate::db::{Control, Findings, OUTDATED, Topology};
use crate::domain::wire::{Pause, PauseCause};
use crate::domain::{Error, Result};

const INTERVAL: Duration = Duration::from_millis(750);
/// The shortest time between heartbeats, for when the pool asks for an early one.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(25);
/// How long a heartbeat keeps the node's tickets valid. With the rooms' polls, a dead node's waiters
/// are skipped within 5 s.
const ALIVE_FOR: Duration = Duration::from_secs(3);
/// How often a starting node asks whether the roll call is over.
const ROLL_CALL_INTERVAL: Duration = Duration::from_millis(100);
const COMMITS_STUCK: &str = "commits are stuck, waiting for the database's synchronous standby";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Health {
    #[default]
    Good,
    Unreachable,
    CommitsStuck,
    /// A later release has applied a breaking migration.
    Outdated,
}

impl Engine {
    /// Waits for any roll call to end, which takes 5 s at most, so that the node's first acquire gets no 503.
    pub(super) async fn start_heartbeat(&self, topology: Topology) -> Result<()> {
        let mut control = self.db.control(self.id, topology);
        let epoch = loop {
            let findings = control.heartbeat(ALIVE_FOR).await?.findings;
            if !findings.is_roll_call {
                break findings.epoch;
            }
            sleep(ROLL_CALL_INTERVAL).await;
        };
        self.background.spawn(self.clone().beat(control, epoch));
        Ok(())
    }

    /// `None` if the node should be sent calls.
    pub fn why_not_ready(&self) -> Option<&'static str> {
        match *self.health.borrow() {
            _ if self.stopping.is_cancelled() => Some("the node is stopping"),
            Health::Unreachable => Some("the node cannot reach the database"),
            Health::CommitsStuck => Some(COMMITS_STUCK),
            Health::Outdated => Some(OUTDATED),
            Health::Good => None,
        }
    }

    async fn beat(self, mut control: Control, mut epoch: Uuid) {
        let mut pauses = PauseReporter::default();
        loop {
            let delay = async {
                sleep(SHORTEST_INTERVAL).await;
                let _ = timeout(INTERVAL - SHORTEST_INTERVAL, control.needed()).await;
            };
            if self.stopping.run_until_cancelled(delay).await.is_none() {
                break;
            }
            let heartbeat = control.heartbeat(ALIVE_FOR).await;
            if let Ok(heartbeat) = &heartbeat {
                pauses.note(&heartbeat.findings);
                if std::mem::replace(&mut epoch, heartbeat.findings.epoch) != epoch {
                    self.rooms.wake_all();
                }
            }
            self.note_health(heartbeat.map(|heartbeat| heartbeat.stuck_commits));
        }
        // Tell the other nodes that this node's waiters have gone. If that fails, the last heartbeat soon expires.
        let _ = control.heartbeat(Duration::ZERO).await;
    }

    fn note_health(&self, stuck_commits: Result<usize>) {
        let health = match stuck_commits {
            Ok(0) => Health::Good,
            Ok(_) => Health::CommitsStuck,
            Err(Error::Unavailable {
                summary: OUTDATED, ..
            }) => Health::Outdated,
            Err(_) => Health::Unreachable,
        };
        metrics::gauge!("fencepost_database_up").set(u8::from(stuck_commits.is_ok()));
        metrics::gauge!("fencepost_stuck_commits")
            .set(*stuck_commits.as_ref().unwrap_or(&0) as f64);
        if self.health.send_replace(health) != health {
            match stuck_commits {
                Ok(0) => tracing::info!("the database is back"),
                Ok(_) => tracing::error!("{COMMITS_STUCK}"),
                Err(error) => tracing::error!("{error}"),
            }
        }
    }
}

const PAUSE_CAUSES: [PauseCause; 4] = [
    PauseCause::NewServer,
    PauseCause::LostCommits,
    PauseCause::UnconfirmedHistory,
    PauseCause::Operator,
];

/// Reports a pause in grants to the operator, in the log and in the metrics.
#[derive(Default)]
struct PauseReporter {
    logged: Option<Pause>,
}

impl PauseReporter {
    fn note(&mut self, findings: &Findings) {
        for cause in PAUSE_CAUSES {
            let pause = findings.pause.as_ref().filter(|pause| pause.cause == cause);
            let left = pause.map_or(0.0, |pause| {
                (pause.until.0 - findings.time.0).as_seconds_f64()
            });
            metrics::gauge!("fencepost_pause_seconds", "cause" => cause.as_str()).set(left);
        }
        match (&self.logged, &findings.pause) {
            (None, None) => return,
            (Some(logged), Some(pause)) if is_same_pause(logged, pause) => return,
            (Some(_), None) => tracing::info!("the pause in grants is over"),
            (_, Some(Pause { cause, until, .. })) => {
                tracing::warn!(%cause, %until, "grants are paused");
            }
        }
        self.logged.clone_from(&findings.pause);
    }
}

/// Ignores a difference of under a second, since each check-in computes the end of a roll call again.
fn is_same_pause(one: &Pause, other: &Pause) -> bool {
    one.cause == other.cause && (one.until.0 - other.until.0).whole_seconds() == 0
}
