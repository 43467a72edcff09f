//! Grants pause only after commits were lost, and not for long.

use fencepost_client::wire::PauseCause;

use super::{Facts, Rule, Verdict};
use crate::faults::harness::clock::{Micros, SECOND};

/// Well above the longest TTL of any client, and the time that the nodes take to come back.
pub const LONGEST_PAUSE: Micros = 120 * SECOND;

pub fn check(facts: &Facts, verdict: &mut Verdict) {
    for (call, reply) in facts.answered() {
        let cause = reply.pause.as_ref().map(|pause| pause.cause);
        let Some(cause) = cause.filter(|cause| *cause != PauseCause::NewServer) else {
            continue;
        };
        verdict.count(&format!("paused for {cause}"), 1);
        let mut losses = facts.events.losses.iter();
        if !losses.any(|loss| loss.start < call.finished && call.sent < loss.end + LONGEST_PAUSE) {
            verdict.report(Rule::Pauses, "grants were paused with no loss", &[call]);
        }
    }
}
