//! Which of a scheduler's leases are due for renewal. No I/O.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::renewer::Held;

pub(super) struct Timetable {
    /// Keyed by the address of the `Held`, since two guards can have the same lease id.
    entries: HashMap<usize, Entry>,
    /// No lease is due before this.
    next_due_at: Duration,
}

struct Entry {
    lease: Arc<Held>,
    is_being_sent: bool,
}

fn key(lease: &Arc<Held>) -> usize {
    Arc::as_ptr(lease).addr()
}

impl Timetable {
    pub(super) fn new() -> Self {
        Self {
            entries: HashMap::new(),
            next_due_at: Duration::MAX,
        }
    }

    pub(super) fn add(&mut self, lease: Arc<Held>) {
        self.next_due_at = self.next_due_at.min(lease.watch.renewal_due_at());
        let is_being_sent = false;
        self.entries.insert(
            key(&lease),
            Entry {
                lease,
                is_being_sent,
            },
        );
    }

    pub(super) fn remove(&mut self, lease: &Arc<Held>) {
        self.entries.remove(&key(lease));
    }

    /// Schedules a lease from [`take_due`](Self::take_due) again, once its renewal has been
    /// answered.
    pub(super) fn put_back(&mut self, lease: Arc<Held>) {
        if self.entries.contains_key(&key(&lease)) && lease.watch.is_live() {
            self.add(lease);
        }
    }

    pub(super) fn next_due_at(&self) -> Duration {
        self.next_due_at
    }

    /// If any lease is due, returns every lease that is due or nearly due. This gathers renewals
    /// into few calls, and scans the entries only a few times in a TTL.
    pub(super) fn take_due(&mut self, now: Duration) -> Vec<Arc<Held>> {
        let mut taken = Vec::new();
        if now < self.next_due_at {
            return taken;
        }
        let is_waiting = |entry: &&mut Entry| !entry.is_being_sent && entry.lease.watch.is_live();
        let waiting: Vec<_> = self.entries.values_mut().filter(is_waiting).collect();
        let is_any_due = waiting
            .iter()
            .any(|entry| entry.lease.watch.renewal_due_at() <= now);
        self.next_due_at = Duration::MAX;
        for entry in waiting {
            let due_at = entry.lease.watch.renewal_due_at();
            if is_any_due && due_at <= now + entry.lease.timing.max_early() {
                entry.is_being_sent = true;
                taken.push(Arc::clone(&entry.lease));
            } else {
                self.next_due_at = self.next_due_at.min(due_at);
            }
        }
        // A call uses the shortest timeout among its leases, so leases with similar TTLs go
        // together.
        taken.sort_by_key(|lease| lease.timing.ttl);
        taken
    }

    pub(super) fn reset_timers(&self) {
        for entry in self.entries.values() {
            entry.lease.watch.reset_timers();
        }
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::super::LeaseWatch;
    use super::super::timing::Timing;
    use super::*;

    /// With a TTL of 60 s, so it may be sent 10 s early.
    fn due_at(timetable: &mut Timetable, seconds: u64) -> Arc<Held> {
        let (lease_id, timing) = (Uuid::new_v4(), Timing::checked(60, None).unwrap());
        let due_at = Duration::from_secs(seconds);
        let lease = Arc::new(Held {
            lease_id,
            resource: seconds.to_string(),
            timing,
            watch: LeaseWatch::new(lease_id, Duration::MAX, timing.margin, due_at),
        });
        timetable.add(Arc::clone(&lease));
        lease
    }

    fn taken_at(timetable: &mut Timetable, seconds: u64) -> Vec<String> {
        let taken = timetable.take_due(Duration::from_secs(seconds));
        let mut names: Vec<_> = taken.iter().map(|lease| lease.resource.clone()).collect();
        names.sort();
        names
    }

    #[test]
    fn a_lease_that_is_due_takes_along_those_nearly_due_and_each_is_sent_once() {
        let mut timetable = Timetable::new();
        let leases = [20, 30, 31].map(|seconds| due_at(&mut timetable, seconds));
        assert!(taken_at(&mut timetable, 19).is_empty());
        assert_eq!(taken_at(&mut timetable, 20), ["20", "30"]);
        assert_eq!(timetable.next_due_at(), Duration::from_secs(31));
        assert_eq!(taken_at(&mut timetable, 31), ["31"]);
        timetable.put_back(Arc::clone(&leases[0]));
        assert_eq!(taken_at(&mut timetable, 32), ["20"]);
    }

    #[test]
    fn a_lease_that_has_ended_is_not_sent_and_hurries_no_other() {
        let mut timetable = Timetable::new();
        let leases = [20, 21, 25].map(|seconds| due_at(&mut timetable, seconds));
        timetable.remove(&leases[0]);
        timetable.put_back(Arc::clone(&leases[0]));
        leases[1].watch.abandon();
        assert!(taken_at(&mut timetable, 22).is_empty());
        assert_eq!(taken_at(&mut timetable, 25), ["25"]);
    }
}
