//! What the database's clock can have read at a moment, given the steps that were made to it.

use std::time::{SystemTime, UNIX_EPOCH};

/// Microseconds: since 1970 for a moment. Postgres runs on this machine, so its clock is this one
/// plus the shift.
pub type Micros = i64;

pub const MILLISECOND: Micros = 1_000;
pub const SECOND: Micros = 1_000_000;
pub const NEVER: Micros = Micros::MAX;

pub fn now() -> Micros {
    let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    since_1970.as_micros().try_into().unwrap()
}

/// The shift took a new value at some moment between `began` and `finished`.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub began: Micros,
    pub finished: Micros,
    pub shift: Micros,
}

/// A time in which a shift may have been in force. Neighbours overlap.
struct Span {
    from: Micros,
    to: Micros,
    shift: Micros,
}

pub struct Clock(Vec<Span>);

impl Clock {
    pub fn new(steps: &[Step]) -> Self {
        let span = |from, shift| Span {
            from,
            to: NEVER,
            shift,
        };
        let mut spans = vec![span(0, 0)];
        for step in steps {
            spans.last_mut().unwrap().to = step.finished;
            spans.push(span(step.began, step.shift));
        }
        Self(spans)
    }

    fn spans_since(&self, moment: Micros) -> &[Span] {
        &self.0[self.0.partition_point(|span| span.to < moment)..]
    }

    fn shifts(&self, from: Micros, to: Micros) -> impl Iterator<Item = Micros> + Clone {
        let spans = self.spans_since(from).iter();
        spans
            .take_while(move |span| span.from <= to.max(from))
            .map(|span| span.shift)
    }

    /// The lowest reading between two moments.
    pub fn at_least(&self, from: Micros, to: Micros) -> Micros {
        from + self.shifts(from, to).min().unwrap()
    }

    /// The most by which two readings between these moments can differ.
    pub fn spread(&self, from: Micros, to: Micros) -> Micros {
        let shifts = self.shifts(from, to);
        to - from + shifts.clone().max().unwrap() - shifts.min().unwrap()
    }

    /// The first moment from `since` on at which the clock may have reached a reading.
    pub fn first_reaches(&self, reading: Micros, since: Micros) -> Micros {
        let reached = |span: &Span| {
            Some((reading - span.shift).max(span.from).max(since)).filter(|at| *at <= span.to)
        };
        let spans = self.spans_since(since).iter();
        spans.filter_map(reached).min().unwrap()
    }

    /// The last moment at which the clock may have shown a reading.
    pub fn last_shows(&self, reading: Micros) -> Option<Micros> {
        let shown = |span: &Span| {
            Some(reading - span.shift).filter(|at| (span.from..=span.to).contains(at))
        };
        self.0.iter().filter_map(shown).max()
    }
}

#[test]
fn a_step_counts_from_its_start_and_the_old_shift_until_its_end() {
    let step = |began, finished, shift| Step {
        began,
        finished,
        shift,
    };
    let clock = Clock::new(&[step(100, 110, 1_000), step(200, 210, -50)]);

    assert_eq!(clock.at_least(105, 120), 105);
    assert_eq!(clock.at_least(111, 120), 1_111);
    assert_eq!(clock.at_least(111, 200), 61);
    assert_eq!(clock.spread(10, 99), 89);
    assert_eq!(clock.spread(10, 300), 1_340);
    assert_eq!(clock.first_reaches(90, 10), 90);
    assert_eq!(clock.first_reaches(500, 10), 100);
    assert_eq!(clock.first_reaches(500, 211), 550);
    assert_eq!(clock.last_shows(1_150), Some(1_200));
    assert_eq!(clock.last_shows(120), None);
}
