//! One effect per `request_id` while its receipt is kept, and none for a refused request.

use fencepost_client::wire::Status;

use super::story::Story;
use super::{Facts, Rule, Verdict, group};
use crate::faults::harness::history::Call;
use crate::faults::harness::reply::Reply;
use crate::faults::harness::system::LeaseRow;

pub fn check(facts: &Facts, verdict: &mut Verdict) {
    for sendings in facts.requests.values() {
        replies_agree(facts, sendings, verdict);
    }
    for (request, rows) in group(&facts.ledger.leases, |row| row.request) {
        grants_were_asked_for(facts, &facts.requests[&request], &rows, verdict);
    }
    for story in facts.stories.values().flatten() {
        renewals_add_up(facts, story, verdict);
    }
}

fn may_have_had_effect(call: &Call) -> bool {
    call.reply.as_ref().is_none_or(Reply::had_effect)
}

fn replies_agree(facts: &Facts, sendings: &[&Call], verdict: &mut Verdict) {
    let answered = || (sendings.iter()).filter_map(|call| Some((*call, call.reply.as_ref()?)));
    for (call, reply) in answered() {
        let (op, conflict) = (&call.request.op, reply.is(Status::RequestIdConflict));
        let has_cause = sendings.iter().any(|other| {
            let fits = (other.request.op == *op) == reply.replayed;
            fits && other.sent <= call.finished && may_have_had_effect(other)
        });
        if (reply.replayed || conflict) && !has_cause {
            let what = "a request_id was taken although it had had no effect";
            verdict.report(Rule::Once, what, &[&sendings]);
        }

        for (other, other_reply) in answered() {
            if std::ptr::eq(call, other) || !other_reply.shows_effect() {
                continue;
            }
            let as_promised = if other.finished >= call.sent {
                !(reply.had_effect() && other_reply.had_effect())
            } else if other.request.op == *op {
                reply.replayed
            } else {
                conflict
            };
            let until = call.finished.max(other.finished);
            if !as_promised && !facts.may_forget(sendings[0].sent, until) {
                let what = "a request_id that had had its effect was decided anew";
                verdict.report(Rule::Once, what, &[other, call]);
            }
        }
    }
}

fn grants_were_asked_for(
    facts: &Facts,
    sendings: &[&Call],
    rows: &[&LeaseRow],
    verdict: &mut Verdict,
) {
    let times_granted = rows.len().div_ceil(sendings[0].request.op.count());
    let chances = sendings.iter().filter(|call| may_have_had_effect(call));
    let forgot = |row: &&LeaseRow| facts.may_forget_by_reading(sendings[0].sent, row.granted_at);
    let what = if times_granted > chances.count() {
        "a refused or replayed request was granted"
    } else if times_granted > 1 && !rows.iter().any(forgot) {
        "a request_id was granted twice"
    } else {
        let was_told = |call: &&Call| call.reply.as_ref().is_some_and(Reply::had_effect);
        let lost = !sendings.iter().any(was_told);
        return verdict.count("grants whose reply was lost", lost.into());
    };
    verdict.report(Rule::Once, what, &[&sendings, &rows]);
}

fn renewals_add_up(facts: &Facts, story: &Story, verdict: &mut Verdict) {
    let Some(row) = facts.rows.get(&story.lease.id) else {
        return;
    };
    let calls = story.calls.iter().copied();
    let renewals = calls.filter(|call| call.request.op.renews());
    let (mut least, mut most) = (0, 0);
    for sendings in group(renewals, |call| call.request.id).into_values() {
        let confirms = |call: &&Call| call.reply_about(row.id).is_some_and(Reply::shows_effect);
        let chances =
            (sendings.iter()).filter(|call| call.reply_about(row.id).is_none_or(Reply::had_effect));
        let forgot = |reading| facts.may_forget_by_reading(story.asked_at, reading);
        least += i64::from(sendings.iter().any(confirms));
        most += match i64::try_from(chances.count()).unwrap() {
            several @ 2.. if row.last_renewed_at.is_some_and(forgot) => several,
            chances => chances.min(1),
        };
    }
    if row.renewals < least {
        let what = "an acknowledged renewal is not in the database";
        verdict.report(Rule::Durability, what, &[row, &story.calls]);
    } else if row.renewals > most {
        let what = "a lease was renewed more often than was asked";
        verdict.report(Rule::Once, what, &[row, &story.calls]);
    }
}
