//! Places moments on the timeline.
//!
//! Time runs evenly, except that a long stretch in which nothing happens is cut short. Otherwise a
//! job that runs for seconds once a day would be invisible. The future is cut short too, so that
//! a live lease's remaining time leaves room for what has happened.

use crate::console::show::{ShowTime, span};
use crate::domain::wire::Timestamp;

/// In percent of the picture's width, as are all positions.
const MARGIN: f64 = 0.8;
const TICK_SPACING: f64 = 15.0;
/// The future is drawn at most this long, as a share of the past.
const LONGEST_FUTURE: f64 = 0.2;
const SHORTEST_TYPICAL_MS: i64 = 50;

pub struct Scale {
    /// Each moment at which something happened, and its position.
    knots: Vec<(Timestamp, f64)>,
    pub cuts: Vec<Cut>,
}

pub struct Cut {
    pub x: f64,
    pub length: String,
}

pub struct Tick {
    pub x: f64,
    pub clock: String,
    /// Set only if the day differs from the previous tick's.
    pub day: Option<String>,
    pub anchor: &'static str,
}

impl Scale {
    /// `leases` are the spans in which a lease was held, or will be.
    pub fn new(
        leases: &[(Timestamp, Timestamp)],
        mut moments: Vec<Timestamp>,
        now: Option<Timestamp>,
    ) -> Self {
        moments.extend(leases.iter().flat_map(|&(from, to)| [from, to]).chain(now));
        moments.sort();
        moments.dedup();
        let future =
            moments.split_off(moments.partition_point(|&at| now.is_none_or(|now| at <= now)));
        let so_far =
            |&(from, to): &(Timestamp, Timestamp)| from.ms_until(&to.min(now.unwrap_or(to)));
        let mut lengths: Vec<i64> = leases.iter().map(so_far).collect();
        lengths.sort_unstable();
        let median = lengths.get(lengths.len() / 2).copied().unwrap_or_default();
        let typical = median.max(SHORTEST_TYPICAL_MS) as f64;

        let (mut knots, mut cuts, mut total) = (Vec::<(Timestamp, f64)>::new(), Vec::new(), 0.0);
        for moment in moments {
            if let Some(&(before, _)) = knots.last() {
                let is_held = leases
                    .iter()
                    .any(|&(from, to)| from <= before && moment <= to);
                let room = if is_held {
                    typical * 2.0
                } else {
                    typical / 2.0
                };
                let length = (moment.0 - before.0).as_seconds_f64() * 1_000.0;
                if length > room * 2.0 {
                    cuts.push(Cut {
                        x: total + room / 2.0,
                        length: span(before.ms_until(&moment)),
                    });
                    total += room;
                } else {
                    total += length;
                }
            }
            knots.push((moment, total));
        }
        if let Some((now, last)) = now.zip(future.last()) {
            // With no past at all, the present is still drawn near the right edge.
            if total == 0.0 {
                total = typical;
                knots.iter_mut().for_each(|(_, x)| *x = total);
            }
            let length = (now.ms_until(last) as f64).max(1.0);
            let room = length.min(total * LONGEST_FUTURE);
            let place = |at: &Timestamp| (*at, total + now.ms_until(at) as f64 / length * room);
            knots.extend(future.iter().map(place));
            if room < length {
                cuts.push(Cut {
                    x: total + room / 2.0,
                    length: span(now.ms_until(last)),
                });
            }
            total += room;
        }
        let positions = knots
            .iter_mut()
            .map(|(_, x)| x)
            .chain(cuts.iter_mut().map(|cut| &mut cut.x));
        for x in positions {
            *x = round(MARGIN + *x / total.max(f64::MIN_POSITIVE) * (100.0 - 2.0 * MARGIN));
        }
        Self { knots, cuts }
    }

    /// The position of a moment that the scale was made with.
    pub fn x(&self, moment: Timestamp) -> f64 {
        let index = self.knots.partition_point(|(knot, _)| *knot < moment);
        self.knots.get(index).map_or(100.0 - MARGIN, |(_, x)| *x)
    }

    pub fn ticks(&self) -> Vec<Tick> {
        let (mut ticks, mut last_day) = (Vec::<Tick>::new(), String::new());
        for &(moment, x) in &self.knots {
            if ticks.last().is_none_or(|last| x - last.x >= TICK_SPACING) {
                let day = moment.day();
                ticks.push(Tick {
                    x,
                    clock: moment.clock(),
                    day: (day != last_day).then(|| day.clone()),
                    anchor: anchor(x),
                });
                last_day = day;
            }
        }
        ticks
    }
}

/// The SVG text anchor that keeps a label at `x` inside the picture.
pub fn anchor(x: f64) -> &'static str {
    match x {
        ..4.0 => "start",
        96.0.. => "end",
        _ => "middle",
    }
}

pub fn round(x: f64) -> f64 {
    (x * 100.0).round() / 100.0
}

#[cfg(test)]
mod tests {
    use time::OffsetDateTime;

    use super::{Scale, Timestamp};

    fn at(seconds: i64) -> Timestamp {
        Timestamp(OffsetDateTime::from_unix_timestamp(seconds).unwrap())
    }

    #[test]
    fn short_leases_a_day_apart_stay_wide() {
        let scale = Scale::new(
            &[(at(0), at(10)), (at(86_410), at(86_420))],
            vec![at(5)],
            None,
        );
        assert_eq!(
            [0, 5, 10, 86_410, 86_420].map(|s| scale.x(at(s))),
            [0.8, 20.48, 40.16, 59.84, 99.2]
        );
        assert_eq!(
            scale
                .cuts
                .iter()
                .map(|cut| (cut.x, &*cut.length))
                .collect::<Vec<_>>(),
            [(50.0, "1 d 0 h")]
        );
    }

    #[test]
    fn a_long_future_leaves_room_for_the_past() {
        let scale = Scale::new(&[(at(0), at(5)), (at(5), at(605))], vec![], Some(at(6)));
        assert_eq!([5, 6, 605].map(|s| scale.x(at(s))), [69.13, 82.8, 99.2]);
        let just_granted = Scale::new(&[(at(0), at(600))], vec![], Some(at(0)));
        assert_eq!(just_granted.x(at(0)), 82.8);
    }

    #[test]
    fn a_lease_of_no_length_has_a_position() {
        assert_eq!(Scale::new(&[(at(7), at(7))], vec![], None).x(at(7)), 0.8);
    }
}
