//! Gathers all that was said about each lease.

use std::collections::HashMap;

use fencepost_client::wire::{EndReason, Status};
use uuid::Uuid;

use super::{Facts, Rule, Verdict, group};
use crate::faults::harness::clock::{MILLISECOND, Micros, NEVER};
use crate::faults::harness::history::Call;
use crate::faults::harness::reply::Reply;
use crate::faults::harness::request::{Lease, Op, Resource};

pub struct Story<'a> {
    pub lease: Lease,
    /// The first call to learn of the grant, and this lease's part of its reply.
    pub grant: &'a Call,
    pub terms: &'a Reply,
    /// It was granted after this, and before `grant` finished.
    pub asked_at: Micros,
    /// Every call that names it or returns it, in the order sent.
    pub calls: Vec<&'a Call>,
    pub sightings: Vec<Sighting<'a>>,
}

/// What one answered call said about a lease.
#[derive(Debug)]
pub struct Sighting<'a> {
    pub call: &'a Call,
    pub status: Option<Status>,
    /// The lease was live when the call was decided.
    pub live: bool,
    /// It had ended by the time of the reply. A release is both.
    pub ended: bool,
    pub reason: Option<EndReason>,
    pub expiry: Option<Micros>,
    /// The holder's own deadline, from `valid_for_ms`. Until then nobody else may have its slot.
    pub deadline: Option<Micros>,
    /// The same, brought forward if the clock jumped ahead. Until then the lease may not expire.
    pub promised_until: Option<Micros>,
}

impl Story<'_> {
    /// When the first call of some kind was sent, answered or not.
    pub fn first_sent(&self, wanted: impl Fn(&Op) -> bool) -> Micros {
        let first = self.calls.iter().find(|call| wanted(&call.request.op));
        first.map_or(NEVER, |call| call.sent)
    }

    /// Until when its holder was entitled to the slot. A gentle revoke leaves the deadline true.
    pub fn held_until(&self) -> Micros {
        let deadlines = self.sightings.iter().filter_map(|seen| seen.deadline);
        let given_up = self.first_sent(|op| match op {
            Op::Revoke { immediate, .. } => *immediate,
            _ => op.releases(),
        });
        deadlines.max().unwrap_or(0).min(given_up)
    }

    pub fn must_be_over_after(&self, successor: &Story, verdict: &mut Verdict) {
        let replaced_by = successor.grant.finished;
        let mut sightings = self.sightings.iter();
        if let Some(seen) = sightings.find(|seen| seen.live && seen.call.sent > replaced_by) {
            let what = "a lease was live after it had been replaced";
            verdict.report(Rule::Ended, what, &[successor.grant, seen.call]);
        }
    }
}

pub fn gather<'a>(facts: &Facts<'a>) -> HashMap<Resource, Vec<Story<'a>>> {
    let mut stories: HashMap<Uuid, Story> = HashMap::new();
    for (call, reply) in facts.answered() {
        for (lease, terms) in reply.grants(&call.request.op) {
            let story = stories.entry(lease.id).or_insert_with(|| Story {
                lease,
                grant: call,
                terms,
                asked_at: facts.first_sent(call.request.id),
                calls: Vec::new(),
                sightings: Vec::new(),
            });
            if call.finished < story.grant.finished {
                (story.grant, story.terms) = (call, terms);
            }
            if !reply.replayed {
                story.asked_at = call.sent;
            }
        }
    }
    for call in &facts.events.calls {
        for (id, reply) in mentions(call) {
            if let Some(story) = stories.get_mut(&id) {
                story.calls.push(call);
                let sighting = reply.map(|reply| sighting(facts, call, reply));
                story.sightings.extend(sighting);
            }
        }
    }
    let mut by_resource = group(stories.into_values(), |story| story.lease.resource);
    for stories in by_resource.values_mut() {
        stories.sort_by_key(|story| story.lease.token);
    }
    by_resource
}

/// The leases that a call is about, each with its part of the reply.
fn mentions(call: &Call) -> Vec<(Uuid, Option<&Reply>)> {
    let op = &call.request.op;
    match (op.leases(), call.reply.as_ref()) {
        (named @ [_, ..], reply) => (named.iter())
            .map(|lease| (lease.id, reply.map(|reply| reply.about(op, lease.id))))
            .collect(),
        ([], Some(reply)) if reply.is(Status::Expired) => {
            Vec::from_iter(reply.lease_id.map(|id| (id, Some(reply))))
        }
        ([], Some(reply)) => {
            let grants = reply.grants(op);
            grants.map(|(lease, part)| (lease.id, Some(part))).collect()
        }
        ([], None) => Vec::new(),
    }
}

fn sighting<'a>(facts: &Facts, call: &'a Call, reply: &Reply) -> Sighting<'a> {
    let inspected = matches!(call.request.op, Op::Inspect(_));
    let (live, ended, reason) = match reply.status {
        Some(Status::Granted | Status::Renewed | Status::Current | Status::Active) => {
            (true, false, None)
        }
        Some(Status::Saved) => (!reply.replayed, false, None),
        Some(Status::Released) => {
            let did_it = !reply.replayed && !inspected;
            (did_it, true, Some(EndReason::Released))
        }
        Some(Status::Revoked) => (false, true, Some(EndReason::Revoked)),
        Some(Status::Expired | Status::NotActive) => (false, true, reply.reason),
        // Without a reason, the sequence was old or the lease is forgotten.
        Some(Status::Stale) => (false, reply.reason.is_some(), reply.reason),
        _ => (false, false, None),
    };
    let valid_for_ms = reply.valid_for_ms.filter(|_| live);
    let by_the_clock = |valid_for_ms| {
        let sent_by_clock = facts.clock.at_least(call.sent, call.finished);
        (facts.clock).first_reaches(sent_by_clock + valid_for_ms * MILLISECOND, call.sent)
    };
    Sighting {
        call,
        status: reply.status,
        live,
        ended,
        reason,
        expiry: reply.expiry(),
        deadline: valid_for_ms.map(|valid_for_ms| call.sent + valid_for_ms * MILLISECOND),
        promised_until: valid_for_ms.map(by_the_clock),
    }
}
