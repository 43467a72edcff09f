//! How a resource's grants relate to each other: capacity, tokens, and replacement.

use super::story::Story;
use super::{Facts, Rule, Verdict, trees};
use crate::faults::harness::request::{Kind, MAX_CAPACITY, Op};

pub fn check_exclusion(facts: &Facts, verdict: &mut Verdict) {
    for (resource, stories) in &facts.stories {
        verdict.count("leases acknowledged", stories.len() as u64);
        tokens_rise(stories, verdict);
        match resource.kind {
            Kind::Tree => trees::rivals_had_left(stories, verdict),
            _ => capacity_holds(stories, verdict),
        }
    }
}

pub fn check_replacement(facts: &Facts, verdict: &mut Verdict) {
    for (resource, stories) in &facts.stories {
        match resource.kind {
            Kind::Tree => trees::replaced_leases_are_over(stories, verdict),
            _ => replaced_leases_are_over(stories, verdict),
        }
    }
}

/// No lease may be asked for after one with a higher token was acknowledged.
fn tokens_rise(by_token: &[Story], verdict: &mut Verdict) {
    let mut last_asked = &by_token[0];
    for (lower, story) in by_token.iter().zip(&by_token[1..]) {
        if lower.asked_at > last_asked.asked_at {
            last_asked = lower;
        }
        if lower.lease.token == story.lease.token {
            let what = "two leases share a token";
            verdict.report(Rule::Tokens, what, &[lower.grant, story.grant]);
        } else if story.grant.finished < last_asked.asked_at {
            let what = "a later grant has a lower token";
            verdict.report(Rule::Tokens, what, &[story.grant, last_asked.grant]);
        }
    }
}

/// A lease with a lower token was granted earlier. If its holder was still entitled to it when a
/// grant was acknowledged, it was held at that grant.
fn capacity_holds(by_token: &[Story], verdict: &mut Verdict) {
    // Acknowledgements come in any order, so a holder counts until all later ones have passed it.
    let mut earliest_later_reply: Vec<_> = (by_token.iter().rev())
        .scan(i64::MAX, |earliest, story| {
            *earliest = story.grant.finished.min(*earliest);
            Some(*earliest)
        })
        .collect();
    let mut earlier: Vec<(&Story, i64)> = Vec::new();
    for story in by_token {
        let horizon = earliest_later_reply.pop().unwrap();
        earlier.retain(|(_, held_until)| *held_until > horizon);
        let holders: Vec<_> = (earlier.iter())
            .filter(|(_, held_until)| *held_until > story.grant.finished)
            .map(|(holder, _)| *holder)
            .collect();

        let capacity = story.terms.capacity.unwrap_or(0);
        let clashes = |holder: &&Story| {
            holder.lease.exclusive || story.lease.exclusive || holder.lease.slot == story.lease.slot
        };
        if !may_have_capacity(story, capacity) || story.lease.slot >= capacity {
            let what = "a grant has a capacity that nobody asked for, or a slot beyond it";
            verdict.report(Rule::Capacity, what, &[story.grant]);
        } else if holders.len() >= capacity as usize || holders.iter().any(clashes) {
            let held: Vec<_> = holders.iter().map(|holder| &holder.sightings).collect();
            let what = "a lease was granted while others held the room for it";
            verdict.report(Rule::Capacity, what, &[story.grant, &held]);
        }
        earlier.push((story, story.held_until()));
    }
}

fn may_have_capacity(story: &Story, granted: u32) -> bool {
    match story.grant.request.op {
        _ if story.lease.exclusive => granted == 1,
        _ if story.lease.resource.kind == Kind::Pinned => granted <= MAX_CAPACITY,
        Op::Acquire { capacity, .. } => granted == capacity,
        _ => false,
    }
}

/// Once a slot has a new holder, the old one's lease is never live again.
fn replaced_leases_are_over(by_token: &[Story], verdict: &mut Verdict) {
    let mut first_successors: [Option<&Story>; MAX_CAPACITY as usize] = Default::default();
    for story in by_token.iter().rev() {
        let Some(first) = first_successors.get_mut(story.lease.slot as usize) else {
            continue;
        };
        if let Some(successor) = *first {
            story.must_be_over_after(successor, verdict);
        }
        if first.is_none_or(|successor| story.grant.finished < successor.grant.finished) {
            *first = Some(story);
        }
    }
}
