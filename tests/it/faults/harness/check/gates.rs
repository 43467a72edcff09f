//! What keeps a caller from a name that nobody holds: freezes, supersede numbers, cancels and minimum holds.

use std::collections::HashMap;

use fencepost_client::wire::Status;

use super::story::Story;
use super::{Facts, Rule, Verdict, group};
use crate::faults::harness::clock::{Micros, SECOND};
use crate::faults::harness::history::Call;
use crate::faults::harness::request::{Kind, MIN_HOLD, Op, Resource};

/// Each of these is lost with its commit, so `facts` must have no reply whose commit may be.
pub fn check_grants(facts: &Facts, verdict: &mut Verdict) {
    for (resource, calls) in gated_calls(facts) {
        let stories = facts.stories.get(&resource).map_or(&[][..], Vec::as_slice);
        none_while_frozen(&calls, stories, verdict);
        minimum_holds_are_kept(facts, stories, verdict);
    }
    numbers_never_fall(facts, verdict);
}

/// No caller is turned away for a cause that nobody gave.
pub fn check_refusals(facts: &Facts, verdict: &mut Verdict) {
    let gated = gated_calls(facts);
    for (call, reply) in facts.answered() {
        let op = &call.request.op;
        let (rule, what, is_cause): (_, _, &dyn Fn(&Op) -> bool) = match reply.status {
            Some(Status::Denied) if reply.frozen.is_some() => {
                (Rule::Freezes, "denials while frozen", &|other| {
                    matches!(other, Op::Freeze(_))
                })
            }
            Some(Status::Superseded) => (Rule::Supersede, "callers superseded", &|other| {
                op.supersede().is_some()
                    && other.supersede() > op.supersede()
                    && other.supersede() == reply.superseded_by
            }),
            Some(Status::Cancelled) if !op.wanted().is_empty() => {
                (Rule::Errors, "waits cancelled", &|other| {
                    matches!(other, Op::Cancel(..))
                })
            }
            _ => continue,
        };
        verdict.count(what, 1);
        let mut others = op
            .wanted()
            .iter()
            .filter_map(|wanted| gated.get(wanted))
            .flatten();
        if !others.any(|other| other.sent <= call.finished && is_cause(&other.request.op)) {
            verdict.report(rule, &format!("one of the {what} has no cause"), &[call]);
        }
    }
}

/// The calls that name one such resource alone.
fn gated_calls<'a>(facts: &Facts<'a>) -> HashMap<Resource, Vec<&'a Call>> {
    let mut calls: HashMap<_, Vec<_>> = HashMap::new();
    for call in &facts.events.calls {
        if let Op::Acquire { resource, .. }
        | Op::Freeze(resource)
        | Op::Unfreeze(resource)
        | Op::Cancel(resource, _) = call.request.op
            && resource.kind == Kind::Gated
        {
            calls.entry(resource).or_default().push(call);
        }
    }
    calls
}

/// A name is surely frozen from a freeze's reply until the sending of any unfreeze that may have come after it.
fn none_while_frozen(calls: &[&Call], by_token: &[Story], verdict: &mut Verdict) {
    let freezes = calls.iter().filter(|call| {
        call.reply
            .as_ref()
            .is_some_and(|reply| reply.is(Status::Frozen))
    });
    for freeze in freezes {
        let unfreezes = calls
            .iter()
            .filter(|call| matches!(call.request.op, Op::Unfreeze(_)));
        let lifts = unfreezes.filter(|unfreeze| unfreeze.finished >= freeze.sent);
        let frozen_until = lifts
            .map(|unfreeze| unfreeze.sent)
            .min()
            .unwrap_or(Micros::MAX);
        verdict.count(
            "freezes that surely held",
            (freeze.finished < frozen_until).into(),
        );

        // One that had queued before the freeze was granted no sooner than its predecessor left.
        let mut taken_until = 0;
        for story in by_token {
            if freeze.finished < story.asked_at.max(taken_until)
                && story.grant.finished < frozen_until
            {
                let what = "a lease was granted while its name was frozen";
                verdict.report(Rule::Freezes, what, &[freeze, story.grant]);
            }
            taken_until = story.held_until();
        }
    }
}

/// A number is stored in the commit of its grant, so the leases that the database has kept must be in
/// order, whether or not anyone was told of them. The workload clears no such name.
fn numbers_never_fall(facts: &Facts, verdict: &mut Verdict) {
    let numbered = facts.ledger.leases.iter().filter_map(|row| {
        let number = facts.requests[&row.request][0].request.op.supersede()?;
        Some((row, number))
    });
    for mut grants in group(numbered, |(row, _)| (row.project, &row.resource)).into_values() {
        grants.sort_by_key(|(row, _)| row.token);
        for (earlier, later) in grants.iter().zip(&grants[1..]) {
            verdict.count("numbers granted after another", 1);
            if later.1 < earlier.1 {
                let what = "a number was granted after a higher one";
                verdict.report(Rule::Supersede, what, &[earlier, later]);
            }
        }
    }
}

fn minimum_holds_are_kept(facts: &Facts, by_token: &[Story], verdict: &mut Verdict) {
    for (story, next) in by_token.iter().zip(by_token.iter().skip(1)) {
        let release = story.sightings.iter().find(|seen| {
            matches!(seen.call.request.op, Op::Release { min_hold: true, .. })
                && seen.status == Some(Status::Released)
        });
        let (Some(release), Some(row)) = (release, facts.rows.get(&story.lease.id)) else {
            continue;
        };
        let ends_at = row.granted_at + Micros::from(MIN_HOLD) * SECOND;
        let freed_from = story.first_sent(|op| {
            matches!(
                op,
                Op::Revoke {
                    immediate: true,
                    ..
                }
            )
        });
        verdict.count("grants after a minimum hold", 1);
        if next.grant.finished
            < facts
                .clock
                .first_reaches(ends_at, story.asked_at)
                .min(freed_from)
        {
            let what = "a lease was granted within its predecessor's minimum hold";
            verdict.report(Rule::MinimumHolds, what, &[row, release.call, next.grant]);
        }
    }
}
