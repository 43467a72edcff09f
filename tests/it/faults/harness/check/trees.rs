//! Shared and path leases: no two that conflict are ever live together.

use std::cmp::Reverse;

use super::story::Story;
use super::{Rule, Verdict};
use crate::faults::harness::clock::Micros;
use crate::faults::harness::scope::FILES;

/// A lease with a lower token was granted earlier, so its holder's claim must be over by the time
/// that a conflicting grant is acknowledged.
pub fn rivals_had_left(by_token: &[Story], verdict: &mut Verdict) {
    let mut longest_held = Rivals::<Micros>::default();
    let mut anyone_held_until = 0;
    for story in by_token {
        let grant = story.grant;
        match longest_held.of(story) {
            Some((held_until, rival)) if held_until > grant.finished => {
                let what = "a lease was granted while one that conflicts with it was held";
                verdict.report(Rule::Conflicts, what, &[grant, &rival.sightings]);
            }
            Some((held_until, _)) if held_until > grant.sent => {
                let waited = grant.request.op.wait_seconds() > 0 && !story.lease.scope.is_plain();
                verdict.count("paths granted after a wait", waited.into());
            }
            _ => {}
        }
        let beside_another = anyone_held_until > grant.finished;
        verdict.count("leases held side by side in a tree", beside_another.into());

        let held_until = story.held_until();
        anyone_held_until = anyone_held_until.max(held_until);
        longest_held.add(held_until, story);
    }
}

/// Once a conflicting lease has been granted, the earlier one is never live again.
pub fn replaced_leases_are_over(by_token: &[Story], verdict: &mut Verdict) {
    let mut first_successors = Rivals::<Reverse<Micros>>::default();
    for story in by_token.iter().rev() {
        if let Some((_, successor)) = first_successors.of(story) {
            story.must_be_over_after(successor, verdict);
        }
        first_successors.add(Reverse(story.grant.finished), story);
    }
}

type Ranked<'a, Rank> = Option<(Rank, &'a Story<'a>)>;

/// For each file, the lease of the highest rank among all that cover it, and among those that may
/// write to it.
#[derive(Default)]
struct Rivals<'a, Rank> {
    holders: [Ranked<'a, Rank>; FILES],
    writers: [Ranked<'a, Rank>; FILES],
}

impl<'a, Rank: Ord + Copy> Rivals<'a, Rank> {
    fn add(&mut self, rank: Rank, story: &'a Story<'a>) {
        let raise = |highest: &mut Ranked<'a, Rank>| {
            if highest.is_none_or(|(so_far, _)| so_far < rank) {
                *highest = Some((rank, story));
            }
        };
        for file in story.lease.scope.files() {
            raise(&mut self.holders[file]);
            if !story.lease.scope.shared {
                raise(&mut self.writers[file]);
            }
        }
    }

    /// The highest of those that conflict with this lease.
    fn of(&self, story: &Story) -> Ranked<'a, Rank> {
        let scope = story.lease.scope;
        let by_file = if scope.shared {
            &self.writers
        } else {
            &self.holders
        };
        let rivals = scope.files().filter_map(|file| by_file[file]);
        rivals.max_by_key(|(rank, _)| *rank)
    }
}
