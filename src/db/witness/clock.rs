//! Detects steps of the database's clock by comparing it with the node's own clock, which never steps
//! and keeps counting while the machine sleeps.

use std::time::Duration;

/// Microseconds. A time by the database's clock counts from 1970.
pub type Micros = i64;

/// A smaller step goes unnoticed. `clock_lead` in the SQL has the same figure.
const TOLERANCE: Micros = 100_000;
/// The two clocks may drift apart by one part in this many.
const DRIFT: Micros = 1_000;
/// A node that is alive checks in well within this time.
const WAIT_FOR_OTHERS: Duration = Duration::from_secs(3);

/// The database's time, as one check-in read it between `sent` and `received`.
pub struct Reading {
    pub sent: Duration,
    pub received: Duration,
    pub time: Micros,
    /// The sum of the steps that the database has recorded.
    pub stepped: Micros,
    /// The latest database time that another node has confirmed against its own clock.
    pub vouched: Option<Micros>,
}

pub struct DatabaseClock {
    /// The database's clock is ahead of the node's by at least and at most this much.
    least: Micros,
    most: Micros,
    read_at: Duration,
    pub stepped: Micros,
    start: Option<UnconfirmedStart>,
}

/// The database's clock may have jumped just before this node first read it, and no other node has reported that
/// yet. Until another node confirms the time, this node assumes the largest possible jump.
struct UnconfirmedStart {
    first_time: Micros,
    possible_jump: Micros,
    until: Duration,
}

fn micros(span: Duration) -> Micros {
    span.as_micros().try_into().unwrap_or(Micros::MAX)
}

impl Reading {
    fn offsets(&self) -> (Micros, Micros) {
        (
            self.time - micros(self.received),
            self.time - micros(self.sent),
        )
    }
}

impl DatabaseClock {
    pub fn new(first: &Reading) -> Self {
        let (least, most) = first.offsets();
        Self {
            least,
            most,
            read_at: first.sent,
            stepped: first.stepped,
            start: first.vouched.map(|vouched| UnconfirmedStart {
                first_time: first.time,
                possible_jump: (first.time - vouched).max(0),
                until: first.received + WAIT_FOR_OTHERS,
            }),
        }
    }

    /// A lower bound on the database's time, if its clock has not stepped.
    pub fn expected_time(&self, now: Duration) -> Micros {
        micros(now) + self.least - self.start.as_ref().map_or(0, |start| start.possible_jump)
    }

    /// If the database's clock shows less than this, it has stepped back.
    pub fn earliest_time(&self, now: Duration) -> Micros {
        micros(now) + self.least - TOLERANCE
    }

    /// Takes in a reading, and returns any step that the database has yet to record. Until the step is
    /// recorded, the node keeps to the old time.
    ///
    /// A step forward is reported at its largest possible size, and a step back at its smallest. A step
    /// back is reported only if this node saw it. Otherwise a node that started after a jump would take
    /// the record of that jump for a mistake, and undo it.
    pub fn follow(&mut self, reading: &Reading) -> Option<Micros> {
        let drift = micros(reading.received.saturating_sub(self.read_at)) / DRIFT;
        let recorded = reading.stepped - self.stepped;
        let (least, most) = reading.offsets();
        let (least_step, most_step) = (least - self.most - drift, most - self.least + drift);
        if least_step - recorded > TOLERANCE {
            return Some(most_step - recorded);
        } else if most_step - recorded.min(0) < -TOLERANCE {
            return Some(most_step - recorded.min(0));
        }

        // A slow reading has wide bounds, which could hide a step. So keep the earlier bounds where
        // they are narrower.
        if recorded == 0 {
            let small_step = 0.clamp(least_step, most_step);
            self.least = least.max(self.least - drift + small_step);
            self.most = most.min(self.most + drift + small_step);
        } else {
            (self.least, self.most) = (least, most);
        }
        (self.read_at, self.stepped) = (reading.sent, reading.stepped);
        self.start.take_if(|start| {
            let is_confirmed = reading.vouched.is_none_or(|time| time >= start.first_time);
            is_confirmed || reading.received > start.until
        });
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Micros = 1_000;
    const OFFSET: Micros = 1_800_000_000_000 * MS;

    /// In milliseconds. The database reads its clock as the statement is sent.
    fn reading(sent: u64, took: u64, shift: Micros, stepped: Micros) -> Reading {
        Reading {
            sent: Duration::from_millis(sent),
            received: Duration::from_millis(sent + took),
            time: OFFSET + (sent.cast_signed() + shift) * MS,
            stepped: stepped * MS,
            vouched: None,
        }
    }

    fn clock() -> DatabaseClock {
        DatabaseClock::new(&reading(0, 1, 0, 0))
    }

    /// How far the node takes the clock to be shifted, in milliseconds.
    fn shift(clock: &DatabaseClock) -> Micros {
        (clock.expected_time(Duration::ZERO) - OFFSET) / MS
    }

    #[test]
    fn a_jump_is_followed_only_once_it_is_recorded() {
        let mut clock = clock();
        let step = clock.follow(&reading(750, 1, 500, 0)).unwrap();
        assert!((500 * MS..505 * MS).contains(&step), "{step}");
        assert_eq!(shift(&clock), -1);
        assert_eq!(clock.follow(&reading(760, 1, 500, 500)), None);
        assert_eq!(shift(&clock), 499);
    }

    #[test]
    fn slow_replies_drift_and_long_silence_are_no_step() {
        let mut clock = clock();
        for slow in [
            reading(750, 4_000, 0, 0),
            reading(5_000, 1, 60, 0),
            reading(6_000, 1, 0, 0),
            reading(3_600_000, 1, 400, 0),
        ] {
            assert_eq!(clock.follow(&slow), None);
        }
    }

    #[test]
    fn a_jump_during_a_slow_reply_is_found_by_the_next() {
        let mut clock = clock();
        assert_eq!(clock.follow(&reading(750, 4_000, 3_000, 0)), None);
        assert!(shift(&clock) < 0);
        assert!(clock.follow(&reading(5_000, 1, 3_000, 0)) >= Some(3_000 * MS));
    }

    #[test]
    fn a_step_back_is_given_once() {
        let step = clock().follow(&reading(750, 1, -700, 0)).unwrap();
        assert!((-700 * MS..-695 * MS).contains(&step), "{step}");
        assert_eq!(clock().follow(&reading(750, 1, -700, -700)), None);
    }

    #[test]
    fn the_end_of_a_dip_that_only_another_node_saw_is_a_jump() {
        assert!(clock().follow(&reading(750, 1, 0, -700)) >= Some(700 * MS));
    }

    #[test]
    fn a_node_that_starts_after_a_jump_keeps_to_the_others_time_and_undoes_nothing() {
        let vouched = |time: Micros, reading| Reading {
            vouched: Some(OFFSET + time * MS),
            ..reading
        };
        let mut clock = DatabaseClock::new(&vouched(-200, reading(0, 1, 60_000, 0)));
        assert_eq!(clock.follow(&vouched(90, reading(100, 1, 60_000, 0))), None);
        assert_eq!(shift(&clock), -201);
        let recorded = vouched(60_700, reading(750, 1, 60_000, 60_000));
        assert_eq!(clock.follow(&recorded), None);
        assert_eq!(shift(&clock), 59_999);
    }
}
