//! The checker. It reports only what no order of events could explain: an answered call took place
//! at some moment between its sending and its reply, and an unanswered one at any later moment, or
//! never.

mod batches;
mod database;
mod gates;
mod grants;
mod guard;
mod lifetime;
mod once;
mod pauses;
mod progress;
mod replies;
mod story;
mod trees;
mod units;
mod verdict;

use std::collections::HashMap;

use uuid::Uuid;

pub use verdict::{Rule, Verdict, Violation};

use super::clock::{Clock, Micros, SECOND};
use super::history::{Call, Events};
use super::reply::Reply;
use super::request::Resource;
use super::system::{LeaseRow, Ledger, RETENTION};
use story::Story;

pub fn check(events: &Events, ledger: &Ledger) -> Verdict {
    let (facts, mut verdict) = (Facts::new(events, ledger), Verdict::of(events));
    // These hold whatever the database loses.
    grants::check_exclusion(&facts, &mut verdict);
    guard::check(&facts, &mut verdict);
    pauses::check(&facts, &mut verdict);
    replies::check(&facts, &mut verdict);
    database::check(&facts, &mut verdict);
    batches::check(&facts, &mut verdict);
    gates::check_refusals(&facts, &mut verdict);

    // These hold for the commits that it keeps.
    let kept = (!events.losses.is_empty()).then(|| events.without_lost_replies());
    let facts = kept.as_ref().map_or(facts, |kept| Facts::new(kept, ledger));
    grants::check_replacement(&facts, &mut verdict);
    lifetime::check(&facts, &mut verdict);
    once::check(&facts, &mut verdict);
    progress::check(&facts, &mut verdict);
    gates::check_grants(&facts, &mut verdict);
    units::check(&facts, &mut verdict);
    replies::check_access(&facts, &mut verdict);
    verdict
}

struct Facts<'a> {
    events: &'a Events,
    ledger: &'a Ledger,
    clock: Clock,
    /// The sendings of each request, in order.
    requests: HashMap<u64, Vec<&'a Call>>,
    rows: HashMap<Uuid, &'a LeaseRow>,
    /// The acknowledged leases of each resource, by token.
    stories: HashMap<Resource, Vec<Story<'a>>>,
}

impl<'a> Facts<'a> {
    fn new(events: &'a Events, ledger: &'a Ledger) -> Self {
        let mut facts = Self {
            events,
            ledger,
            clock: Clock::new(&events.steps),
            requests: group(&events.calls, |call| call.request.id),
            rows: ledger.leases.iter().map(|row| (row.id, row)).collect(),
            stories: HashMap::new(),
        };
        facts.stories = story::gather(&facts);
        facts
    }

    /// The calls that a node decided.
    fn answered(&self) -> impl Iterator<Item = (&'a Call, &'a Reply)> + use<'a> {
        let calls = self.events.calls.iter();
        calls.filter_map(|call| Some((call, call.reply.as_ref()?)))
    }

    fn first_sent(&self, request: u64) -> Micros {
        self.requests[&request][0].sent
    }

    /// Whether sweeps may by `until` have deleted what was written at `written`. A sweep reads the
    /// clock a little before it deletes.
    fn may_forget(&self, written: Micros, until: Micros) -> bool {
        let spread = self.clock.spread(written - SECOND, until);
        i128::from(spread) >= RETENTION.as_micros().cast_signed()
    }

    /// The same, up to a reading of the database's clock.
    fn may_forget_by_reading(&self, written: Micros, reading: Micros) -> bool {
        let until = self.clock.last_shows(reading);
        until.is_some_and(|until| self.may_forget(written, until))
    }
}

fn group<T, Key: Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> Key,
) -> HashMap<Key, Vec<T>> {
    let mut groups: HashMap<Key, Vec<T>> = HashMap::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups
}
