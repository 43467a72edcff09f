//! Tells the operator of a pause in grants, in the log and in the metrics.

use crate::db::Findings;
use crate::domain::wire::{Pause, PauseCause};

const CAUSES: [PauseCause; 4] = [
    PauseCause::NewServer,
    PauseCause::LostCommits,
    PauseCause::UnconfirmedHistory,
    PauseCause::Operator,
];

#[derive(Default)]
pub struct PauseWatch {
    logged: Option<Pause>,
}

impl PauseWatch {
    pub fn note(&mut self, findings: &Findings) {
        for cause in CAUSES {
            let pause = findings.pause.as_ref().filter(|pause| pause.cause == cause);
            let left = pause.map_or(0.0, |pause| {
                (pause.until.0 - findings.time.0).as_seconds_f64()
            });
            metrics::gauge!("fencepost_pause_seconds", "cause" => cause.as_str()).set(left);
        }
        match (&self.logged, &findings.pause) {
            (None, None) => return,
            (Some(logged), Some(pause)) if is_same(logged, pause) => return,
            (Some(_), None) => tracing::info!("the pause in grants is over"),
            (_, Some(Pause { cause, until, .. })) => {
                tracing::warn!(%cause, %until, "grants are paused");
            }
        }
        self.logged.clone_from(&findings.pause);
    }
}

/// A roll call's end is worked out anew each time.
fn is_same(one: &Pause, other: &Pause) -> bool {
    one.cause == other.cause && (one.until.0 - other.until.0).whole_seconds() == 0
}
