//! Lays out a resource's timeline: a lane for each slot, and in it a bar for each lease. Shared and
//! path leases all have slot 0, and get as many lanes as keep them from overlapping.

mod scale;

use std::collections::BTreeMap;

use time::Duration;

use super::show::{ShowCount, ShowHolder, ShowLease, ShowTime};
use crate::domain::coverage::Covers;
use crate::domain::wire::{Lease, Mode, Timestamp};
use crate::hosting::dashboard::{Inspection, LeaseEntry};
use scale::{Scale, Tick, anchor, round};

const MAX_LANES: usize = 16;
/// In pixels. `timeline.html` places things within a lane.
const LANE_HEIGHT: usize = 104;
const TOP: usize = 16;
const AXIS_HEIGHT: usize = 40;
/// In percent of the width.
const THINNEST_BAR: f64 = 0.25;
const ROOM_FOR_TOKEN: f64 = 18.0;
const ROOM_FOR_GAP_LABEL: f64 = 14.0;

pub struct Timeline {
    pub lanes: Vec<Lane>,
    pub hidden_lanes: usize,
    pub scale: Scale,
    pub ticks: Vec<Tick>,
    /// The position and text anchor of the "now" marker. Only the page of the newest leases has it.
    pub now: Option<(f64, &'static str)>,
    pub axis_y: usize,
    pub height: usize,
}

pub struct Lane {
    /// `None` in a slot's further lanes, and for shared and path leases.
    pub slot: Option<u32>,
    pub y: usize,
    pub bars: Vec<Bar>,
}

pub struct Stretch {
    pub x: f64,
    pub width: f64,
}

pub struct Mark {
    pub x: f64,
    pub title: String,
}

pub struct Bar {
    pub whole: Stretch,
    /// The width of the part that has passed. It is less than `whole` while the lease is live.
    pub elapsed: f64,
    /// A long live bar is labelled at the present time, because that is the part which a narrow
    /// screen shows first.
    pub is_labelled_at_end: bool,
    pub holder: String,
    /// The lease's token or, for a shared or path lease, what it covers.
    pub token: String,
    pub renewals: String,
    pub fate: &'static str,
    pub title: String,
    pub renewal: Option<Mark>,
    pub checkpoint: Option<Mark>,
    /// The time from the loss of the lease to the next grant of its slot, with its label.
    pub gap: Option<(Stretch, String)>,
    pub is_gap_labelled: bool,
    pub stale: Vec<Mark>,
}

impl Stretch {
    pub fn middle(&self) -> f64 {
        round(self.x + self.width / 2.0)
    }

    pub fn end(&self) -> f64 {
        round(self.x + self.width)
    }
}

impl Timeline {
    /// `None` if there is nothing to draw.
    pub fn new(resource: &Inspection, is_newest_page: bool) -> Option<Self> {
        // Add the holders and the blocked slots, which can be older than every lease on this page
        // of the history.
        let occupants = (resource.holders.entries.iter()).chain(&resource.blocked.first);
        let occupants = occupants.filter(|_| is_newest_page);
        let rows = rows(resource.history.entries.iter().chain(occupants));
        let drawn = || rows.iter().take(MAX_LANES).flatten();
        let now = Some(resource.now).filter(|_| is_newest_page);
        let spans: Vec<_> = drawn()
            .map(|one| (one.lease.granted_at, end(&one.lease)))
            .collect();
        let scale = Scale::new(&spans, drawn().flat_map(|one| moments(one)).collect(), now);

        let tokens = || drawn().map(|one| one.lease.fencing_token);
        let (lowest, highest) = (tokens().min()?.to_string(), tokens().max()?.to_string());
        let shared_digits = lowest
            .bytes()
            .zip(highest.bytes())
            .take_while(|(a, b)| a == b)
            .count();
        let (mut lanes, mut last_slot) = (Vec::new(), None);
        for row in rows.iter().take(MAX_LANES) {
            let slot = row[0].lease.slot;
            let has_slot = last_slot != Some(slot) && !row.iter().any(|one| one.lease.is_partial());
            let bar = |one: &&LeaseEntry| Bar::new(one, &scale, resource.now, shared_digits);
            let mut bars: Vec<_> = row.iter().map(bar).collect();
            label_gaps(&mut bars);
            lanes.push(Lane {
                slot: has_slot.then_some(slot),
                y: TOP + lanes.len() * LANE_HEIGHT,
                bars,
            });
            last_slot = Some(slot);
        }
        let axis_y = TOP + lanes.len() * LANE_HEIGHT;
        Some(Self {
            hidden_lanes: rows.len() - lanes.len(),
            lanes,
            ticks: scale.ticks(),
            now: now.map(|now| (scale.x(now), anchor(scale.x(now)))),
            scale,
            axis_y,
            height: axis_y + AXIS_HEIGHT,
        })
    }
}

/// The leases of each lane, oldest first. A lease goes into its slot's first lane that is free by then.
fn rows<'a>(entries: impl Iterator<Item = &'a LeaseEntry>) -> Vec<Vec<&'a LeaseEntry>> {
    let in_order: BTreeMap<_, _> = entries
        .map(|one| ((one.lease.slot, one.lease.fencing_token), one))
        .collect();
    let mut rows = Vec::<Vec<&LeaseEntry>>::new();
    for entry in in_order.into_values() {
        let lease = &entry.lease;
        let has_room = |row: &&mut Vec<&LeaseEntry>| {
            let before = &row[row.len() - 1].lease;
            let free_at = taken_over_at(before).unwrap_or(end(before));
            before.slot == lease.slot && free_at <= lease.granted_at
        };
        match rows.iter_mut().find(has_room) {
            Some(row) => row.push(entry),
            None => rows.push(vec![entry]),
        }
    }
    rows
}

/// Labels a gap only if its label would not overlap the lane's label or the previous gap's.
fn label_gaps(bars: &mut [Bar]) {
    let mut last_label = 0.0;
    for bar in bars {
        let Some((gap, _)) = &bar.gap else { continue };
        let room = last_label + ROOM_FOR_GAP_LABEL..100.0 - ROOM_FOR_GAP_LABEL / 2.0;
        bar.is_gap_labelled = gap.width >= 2.0 && room.contains(&gap.middle());
        if bar.is_gap_labelled {
            last_label = gap.middle();
        }
    }
}

/// Such as `shared: src, docs`. `None` for a lease that has a slot to itself.
fn coverage(lease: &Lease) -> Option<String> {
    let paths = lease.paths.as_ref().map(|paths| paths.join(", "));
    match (lease.mode, paths) {
        (Mode::Shared, Some(paths)) => Some(format!("shared: {paths}")),
        (Mode::Shared, None) => Some("shared".to_owned()),
        (_, paths) => paths,
    }
}

impl Bar {
    /// The edge that the bar's label starts from, and the label's offset to the right in pixels.
    pub fn label_position(&self) -> (&'static str, i32) {
        if self.is_labelled_at_end {
            ("100%", -7)
        } else {
            ("0", 7)
        }
    }

    fn new(entry: &LeaseEntry, scale: &Scale, now: Timestamp, shared_digits: usize) -> Self {
        let lease = &entry.lease;
        let stretch = |from, to| Stretch {
            x: scale.x(from),
            width: round(scale.x(to) - scale.x(from)).max(THINNEST_BAR),
        };
        let mark = |what: &str, at: Timestamp| Mark {
            x: scale.x(at),
            title: format!("{what} at {} UTC", at.clock()),
        };
        let whole = stretch(lease.granted_at, end(lease));
        let (holder, token) = (lease.agent_id.named(), lease.fencing_token.to_string());
        let renewals = lease.renewals.of("renewal");
        let stale = entry.lease.recent_stale_attempts.iter().map(|attempt| {
            let operation = attempt.operation.as_ref().map(|text| format!(" ({text})"));
            let what = format!(
                "Rejected: {}{} by {holder}",
                attempt.call,
                operation.unwrap_or_default()
            );
            mark(&what, attempt.at)
        });
        let elapsed = stretch(lease.granted_at, lease.ended_at.unwrap_or(now)).width;
        Self {
            elapsed,
            is_labelled_at_end: lease.ended_at.is_none() && elapsed >= ROOM_FOR_TOKEN,
            title: format!(
                "{holder}, token {token}: {} after {}, {renewals}",
                lease.fate(),
                lease.held_for(&now)
            ),
            holder: holder.to_owned(),
            // A narrow bar omits the leading digits that all tokens share. The rest still show the order.
            token: coverage(lease).unwrap_or_else(|| match token.get(shared_digits..) {
                Some(rest) if whole.width < ROOM_FOR_TOKEN && !rest.is_empty() => {
                    format!("…{rest}")
                }
                _ => token.clone(),
            }),
            renewals,
            fate: lease.fate(),
            renewal: lease.last_renewed_at.map(|at| mark("Last renewal", at)),
            checkpoint: entry.checkpointed_at.map(|at| mark("Last checkpoint", at)),
            gap: taken_over_at(lease)
                .map(|at| stretch(end(lease), at))
                .zip(lease.takeover_gap()),
            is_gap_labelled: false,
            stale: stale.collect(),
            whole,
        }
    }
}

fn end(lease: &Lease) -> Timestamp {
    lease.ended_at.unwrap_or(lease.expires_at)
}

fn taken_over_at(lease: &Lease) -> Option<Timestamp> {
    let gap = Duration::milliseconds(lease.takeover_ms?.try_into().ok()?);
    end(lease).0.checked_add(gap).map(Timestamp)
}

/// The times that get a mark, apart from the lease's start and end.
fn moments(entry: &LeaseEntry) -> impl Iterator<Item = Timestamp> {
    let lease = &entry.lease;
    let stale = entry
        .lease
        .recent_stale_attempts
        .iter()
        .map(|attempt| attempt.at);
    [
        lease.last_renewed_at,
        entry.checkpointed_at,
        taken_over_at(lease),
    ]
    .into_iter()
    .flatten()
    .chain(stale)
}
