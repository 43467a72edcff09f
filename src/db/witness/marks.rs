//! The marks that a node looks for, to learn whether the database has lost a commit.
//!
//! A database loses commits only from the end of its log. So if a mark has survived, so has every commit
//! that was acknowledged before the mark was sent. The node therefore needs to keep only a few marks.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

/// By then, every lease from before the mark has expired. Sweeps wait longer than this before they delete a mark.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(3 * 86_400);

#[derive(Default)]
pub struct Marks {
    last_number: i64,
    kept: Vec<Kept>,
    /// The marks of the statements in flight, each with the lowest mark that its statement looks for.
    pending: BTreeMap<i64, i64>,
    deleted_below: i64,
}

struct Kept {
    number: i64,
    acknowledged_at: Duration,
    /// Its commit did not wait for the synchronous standby, so a promotion may rightly lose it.
    is_local: bool,
}

/// A mark to write, and the earlier marks that the database must already have.
pub struct NewMark {
    pub number: i64,
    pub earlier: Vec<i64>,
}

impl Marks {
    pub fn begin(&mut self, now: Duration) -> NewMark {
        (self.kept).retain(|kept| now < kept.acknowledged_at + FORGOTTEN_AFTER);
        self.last_number += 1;
        let number = self.last_number;
        let earlier: Vec<_> = self.kept.iter().map(|kept| kept.number).collect();
        let lowest = earlier.iter().copied().min().unwrap_or(number);
        self.pending.insert(number, lowest);
        NewMark { number, earlier }
    }

    pub fn acknowledge(&mut self, mark: &NewMark, is_local: bool, now: Duration) {
        let stands_for =
            |kept: &Kept| mark.earlier.contains(&kept.number) && (kept.is_local || !is_local);
        self.kept.retain(|kept| !stands_for(kept));
        self.kept.push(Kept {
            number: mark.number,
            acknowledged_at: now,
            is_local,
        });
    }

    /// Call this when the mark's statement has ended, with or without success.
    pub fn end(&mut self, mark: &NewMark) {
        self.pending.remove(&mark.number);
    }

    pub fn forget_local(&mut self) {
        self.kept.retain(|kept| !kept.is_local);
    }

    /// The marks that are still stored, and that no statement will look for again.
    pub fn unneeded(&self) -> Range<i64> {
        let kept = self.kept.iter().map(|kept| kept.number);
        let lowest = kept.chain(self.pending.values().copied()).min();
        self.deleted_below..lowest.unwrap_or(self.deleted_below)
    }

    pub fn note_deleted(&mut self, deleted: &Range<i64>) {
        self.deleted_below = deleted.end;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Duration = Duration::ZERO;

    fn commit(marks: &mut Marks, mark: &NewMark, is_local: bool) {
        marks.acknowledge(mark, is_local, NOW);
        marks.end(mark);
    }

    #[test]
    fn marks_that_overlapped_are_all_kept_until_a_later_one_stands_for_them() {
        let mut marks = Marks::default();
        let (first, second) = (marks.begin(NOW), marks.begin(NOW));
        commit(&mut marks, &second, false);
        assert_eq!(marks.unneeded(), 0..1, "the first may yet be acknowledged");
        commit(&mut marks, &first, false);

        let (third, slow) = (marks.begin(NOW), marks.begin(NOW));
        assert_eq!(third.earlier, [2, 1]);
        commit(&mut marks, &third, false);
        assert_eq!(marks.unneeded(), 0..1, "the slow group names them");
        marks.end(&slow);
        assert_eq!(marks.unneeded(), 0..3);
        assert_eq!(marks.begin(NOW).earlier, [3]);
    }

    #[test]
    fn a_mark_that_did_not_wait_for_the_standby_stands_only_for_its_own_kind() {
        let mut marks = Marks::default();
        for is_local in [false, true, true] {
            let mark = marks.begin(NOW);
            commit(&mut marks, &mark, is_local);
        }
        assert_eq!(marks.begin(NOW).earlier, [1, 3]);
        marks.forget_local();
        assert_eq!(marks.begin(NOW).earlier, [1]);
        assert!(marks.begin(FORGOTTEN_AFTER).earlier.is_empty());
    }
}
