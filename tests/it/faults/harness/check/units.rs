//! Units equal decided calls.
//!
//! Grants and renewals are counted from the leases' rows, so a lost reply leaves no doubt about
//! them. Other unanswered calls may or may not have cost their units. The capped project makes none
//! of those, so its count must be exact. So must the bulk project's, but for an unanswered renewal
//! that renewed nothing.

use std::ops::RangeInclusive;

use fencepost_client::wire::Status;

use super::pauses::LONGEST_PAUSE;
use super::{Facts, Rule, Verdict};
use crate::faults::harness::history::Call;
use crate::faults::harness::reply::Reply;
use crate::faults::harness::request::{Kind, Op};
use crate::faults::harness::system::{BULK_PROJECT, CAPPED_PROJECT, PROJECTS};

pub fn check(facts: &Facts, verdict: &mut Verdict) {
    let (mut sure, mut doubtful) = ([0; PROJECTS], [0; PROJECTS]);
    for row in &facts.ledger.leases {
        sure[row.project] += 1 + row.renewals;
    }
    for call in &facts.events.calls {
        let (project, op) = (call.request.project, &call.request.op);
        match &call.reply {
            _ if matches!(op, Op::RenewMany { .. }) => {
                let (least, most) = beyond_the_rows(facts, call).into_inner();
                sure[project] += least;
                doubtful[project] += most - least;
            }
            Some(_) if matches!(op, Op::Conflicts(..)) => sure[project] += price(op),
            Some(reply) if is_charged_without_a_row(reply) => sure[project] += price(op),
            None if !is_never_denied(op) || may_meet_a_pause(facts, call) => {
                doubtful[project] += price(op)
            }
            _ => {}
        }
    }
    for (project, units) in facts.ledger.units.iter().enumerate() {
        let expected = sure[project]..=sure[project] + doubtful[project];
        verdict.count("units charged", units.cast_unsigned());
        verdict.count("units in doubt", doubtful[project].cast_unsigned());
        if project == CAPPED_PROJECT && expected.start() == expected.end() {
            verdict.count("units checked exactly", units.cast_unsigned());
        } else if project == BULK_PROJECT {
            verdict.count("units charged in bulk", units.cast_unsigned());
            verdict.count("units in doubt in bulk", doubtful[project].cast_unsigned());
        }
        if !expected.contains(units) {
            let what = format!("project {project} was charged {units} units, not {expected:?}");
            verdict.report(Rule::Units, &what, &[]);
        }
        // A node may report a unit whose charge the database has lost.
        let attributed = facts.ledger.attributed_units[project];
        verdict.count("units attributed", attributed.cast_unsigned());
        if attributed > *units && facts.events.losses.is_empty() {
            let what =
                format!("project {project} has {attributed} units in its breakdown, of {units}");
            verdict.report(Rule::Units, &what, &[]);
        }
    }
}

/// A renewal of many costs one unit, but shows in the row of each lease that it renewed.
fn beyond_the_rows(facts: &Facts, call: &Call) -> RangeInclusive<i64> {
    let leases = call.request.op.leases();
    let count = |number: usize| i64::try_from(number).unwrap();
    let renewed = match &call.reply {
        Some(reply) => count(
            reply
                .leases
                .iter()
                .filter(|entry| entry.is(Status::Renewed))
                .count(),
        ),
        None if leases[0].resource.kind == Kind::Solo => {
            let rows = leases.iter().filter_map(|lease| facts.rows.get(&lease.id));
            match rows.map(|row| row.renewals).sum() {
                0 => return 0..=1,
                renewed => renewed,
            }
        }
        None => return 1 - count(leases.len())..=1,
    };
    1 - renewed..=1 - renewed
}

/// Of a call that leaves no row.
fn price(op: &Op) -> i64 {
    match op {
        Op::Renew { .. }
        | Op::Checkpoint { .. }
        | Op::Verify(_)
        | Op::Status(_)
        | Op::Wait(_)
        | Op::Conflicts(..)
        | Op::Batch { count: Some(_), .. } => 1,
        _ => op.wanted().len().try_into().unwrap(),
    }
}

fn is_never_denied(op: &Op) -> bool {
    matches!(op.wanted(), [resource, ..] if resource.kind == Kind::Solo)
}

/// An unanswered call may also arrive late.
fn may_meet_a_pause(facts: &Facts, call: &Call) -> bool {
    let mut losses = facts.events.losses.iter();
    losses.any(|loss| (loss.start - LONGEST_PAUSE..loss.end + LONGEST_PAUSE).contains(&call.sent))
}

fn is_charged_without_a_row(reply: &Reply) -> bool {
    use Status::{Available, Busy, Completed, Current, Denied, Expired, Saved, Stale, Superseded};
    !reply.replayed
        && matches!(
            reply.status,
            Some(
                Denied
                    | Completed
                    | Superseded
                    | Expired
                    | Saved
                    | Stale
                    | Current
                    | Available
                    | Busy
            )
        )
}
