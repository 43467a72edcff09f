//! What passes from one holder of a run to the next: checkpoints, completion and the count of attempts.

use std::collections::HashMap;

use fencepost_client::wire::{FencingToken, Status};

use super::story::Story;
use super::{Facts, Rule, Verdict, group};
use crate::faults::harness::history::Call;
use crate::faults::harness::reply::{Checkpoint, Reply};
use crate::faults::harness::request::{Kind, Op};

pub fn check(facts: &Facts, verdict: &mut Verdict) {
    let clearings = facts
        .events
        .calls
        .iter()
        .filter_map(|call| match call.request.op {
            Op::ClearProgress(resource) => Some((resource, call.sent)),
            _ => None,
        });
    let clearings = group(clearings, |clearing| clearing.0);
    for (resource, stories) in &facts.stories {
        let cleared_from = clearings.get(resource).map(|all| all[0].1);
        for of_one_run in group(stories, |story| story.lease.run).into_values() {
            completion_is_final(&of_one_run, cleared_from, verdict);
            // The workload clears these jobs, which drops their checkpoints.
            if resource.kind != Kind::Job {
                checkpoints_are_handed_over(facts, &of_one_run, verdict);
            }
            if resource.kind == Kind::Recurring {
                attempts_rise(&of_one_run, verdict);
            }
        }
    }
    only_completed_runs_are_refused(facts, verdict);
}

/// A grant whose reply was lost has used a number too, so there may be gaps.
fn attempts_rise(by_token: &[&Story], verdict: &mut Verdict) {
    for (story, next) in by_token.iter().zip(&by_token[1..]) {
        if next.terms.attempt <= story.terms.attempt {
            let what = "an attempt's number is not above that of the one before";
            verdict.report(Rule::Progress, what, &[story.grant, next.grant]);
        }
    }
}

fn saves<'a>(story: &Story<'a>) -> impl Iterator<Item = (Checkpoint, &'a Call)> {
    story.calls.iter().filter_map(|call| match call.request.op {
        Op::Checkpoint { lease, sequence } => {
            let saved = Checkpoint {
                fencing_token: FencingToken(lease.token),
                data: sequence,
            };
            Some((saved, *call))
        }
        _ => None,
    })
}

fn checkpoints_are_handed_over(facts: &Facts, by_token: &[&Story], verdict: &mut Verdict) {
    let mut last_saved: Option<(Checkpoint, &Call)> = None;
    for (index, story) in by_token.iter().enumerate() {
        let (grant, handed) = (story.grant, story.terms.checkpoint);
        let carries_one =
            story.lease.exclusive && !matches!(grant.request.op, Op::Batch { count: None, .. });
        if let Some((saved, call)) = last_saved
            && carries_one
            && handed < Some(saved)
        {
            let what = "a grant lacks the last acknowledged checkpoint";
            verdict.report(Rule::Progress, what, &[call, grant]);
        }
        if let Some(handed) = handed {
            let earlier = &by_token[..index];
            let author = earlier.binary_search_by_key(&handed.fencing_token.0, |it| it.lease.token);
            let is_source = |(sent, call): (Checkpoint, &Call)| {
                sent == handed && call.reply.as_ref().is_none_or(Reply::had_effect)
            };
            let has_source = match author {
                Ok(author) => saves(earlier[author]).any(is_source),
                Err(_) => was_saved_in_doubt(facts, story, handed),
            };
            if !has_source {
                let what = "a grant has a checkpoint that no earlier holder of its run saved";
                verdict.report(Rule::Progress, what, &[grant]);
            }
            let has_id = story.lease.run.is_some();
            verdict.count("checkpoints handed over within a run", has_id.into());
        }
        let acknowledged = saves(story).filter(|(_, call)| is(call, Status::Saved));
        last_saved = acknowledged.max_by_key(|save| save.0).or(last_saved);
    }
}

/// Whether an earlier holder sent this checkpoint, whose grant has no story since it might have been lost.
fn was_saved_in_doubt(facts: &Facts, successor: &Story, handed: Checkpoint) -> bool {
    let next = successor.lease;
    facts.events.calls.iter().any(|call| match call.request.op {
        Op::Checkpoint { lease, sequence } => {
            (lease.token, sequence) == (handed.fencing_token.0, handed.data)
                && (lease.resource, lease.run) == (next.resource, next.run)
                && lease.token < next.token
                && call.reply.as_ref().is_none_or(Reply::had_effect)
        }
        _ => false,
    })
}

fn completion_is_final(by_token: &[&Story], cleared_from: Option<i64>, verdict: &mut Verdict) {
    for (story, next) in by_token.iter().zip(&by_token[1..]) {
        let completes = |call: &&&Call| {
            matches!(call.request.op, Op::Release { completed, .. } if completed)
                && is(call, Status::Released)
        };
        if let Some(completion) = story.calls.iter().find(completes)
            && cleared_from.is_none_or(|cleared| cleared > next.grant.finished)
        {
            let what = "completed work was granted again";
            verdict.report(Rule::Progress, what, &[completion, next.grant]);
        }
    }
}

fn only_completed_runs_are_refused(facts: &Facts, verdict: &mut Verdict) {
    let mut completed_from = HashMap::new();
    for call in &facts.events.calls {
        if let Op::Release {
            lease,
            completed: true,
            ..
        } = call.request.op
            && call.reply.as_ref().is_none_or(Reply::had_effect)
        {
            completed_from
                .entry((lease.resource, lease.run))
                .or_insert(call.sent);
        }
    }
    for (call, reply) in facts.answered() {
        if let Op::Acquire { resource, run, .. } = call.request.op
            && reply.is(Status::Completed)
        {
            verdict.count("completed runs refused", run.is_some().into());
            let from = completed_from.get(&(resource, run));
            if from.is_none_or(|from| *from > call.finished) {
                let what = "a run that nobody had completed was refused as completed";
                verdict.report(Rule::Progress, what, &[call]);
            }
        }
    }
}

fn is(call: &Call, status: Status) -> bool {
    call.reply.as_ref().is_some_and(|reply| reply.is(status))
}
