//! The one task that keeps all of a client's holds alive. It never waits for the network itself.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use tokio::runtime::{self, Handle};
use tokio::sync::{Notify, Semaphore};
use tokio::task::{AbortHandle, JoinSet};

use super::renewer::{Held, Outcome, renew_alone, renew_together};
use super::timetable::Timetable;
use crate::{Client, clock};

const LEASES_IN_A_CALL: usize = 500;
/// Calls on one resource wait for the same lock, so more would only use up connections.
const CALLS_ON_ONE_RESOURCE: usize = 4;
const SHORTEST_SLEEP_NOTICED: Duration = Duration::from_millis(20);

/// A client's running schedulers: one for each Tokio runtime, so that a hold depends on no runtime
/// but the one that took it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Schedulers(Arc<Mutex<HashMap<runtime::Id, Weak<Scheduler>>>>);

/// A lease's place in a scheduler. It is renewed until this is dropped.
pub(super) struct Scheduled {
    scheduler: Arc<Scheduler>,
    lease: Arc<Held>,
}

/// The scheduler's task stops when its last lease is removed.
struct Scheduler {
    shared: Arc<Shared>,
    task: AbortHandle,
}

struct Shared {
    timetable: Mutex<Timetable>,
    added: Notify,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Scheduled {
    pub(super) fn start(client: &Client, lease: Arc<Held>) -> Self {
        let scheduler = Scheduler::of(client);
        lock(&scheduler.shared.timetable).add(Arc::clone(&lease));
        scheduler.shared.added.notify_one();
        Self { scheduler, lease }
    }
}

impl Drop for Scheduled {
    fn drop(&mut self) {
        lock(&self.scheduler.shared.timetable).remove(&self.lease);
    }
}

impl fmt::Debug for Scheduled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduled").finish_non_exhaustive()
    }
}

impl Scheduler {
    fn of(client: &Client) -> Arc<Self> {
        let runtime = Handle::current();
        let mut running = lock(&client.schedulers.0);
        let found = running.get(&runtime.id()).and_then(Weak::upgrade);
        // The id of a runtime that has shut down can be used again.
        if let Some(scheduler) = found.filter(|scheduler| !scheduler.task.is_finished()) {
            return scheduler;
        }
        let shared = Arc::new(Shared {
            timetable: Mutex::new(Timetable::new()),
            added: Notify::new(),
        });
        let task = runtime
            .spawn(run(client.clone(), Arc::clone(&shared)))
            .abort_handle();
        let scheduler = Arc::new(Self { shared, task });
        running.retain(|_, scheduler| scheduler.strong_count() > 0);
        running.insert(runtime.id(), Arc::downgrade(&scheduler));
        scheduler
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn run(client: Client, shared: Arc<Shared>) {
    let mut calls = Calls {
        client,
        running: JoinSet::new(),
    };
    let mut last_reading = (clock::now(), Instant::now());
    loop {
        let next_due_at = lock(&shared.timetable).next_due_at();
        let settled = tokio::select! {
            () = tokio::time::sleep(clock::until(next_due_at).min(clock::TICK)) => Vec::new(),
            () = shared.added.notified() => Vec::new(),
            Some(Ok(outcome)) = calls.running.join_next() => calls.follow_up(outcome),
        };
        let (now, awake) = (clock::now(), Instant::now());
        let has_slept = now - last_reading.0 > awake - last_reading.1 + SHORTEST_SLEEP_NOTICED;
        last_reading = (now, awake);

        let due = {
            let mut timetable = lock(&shared.timetable);
            if has_slept {
                timetable.reset_timers();
            }
            for lease in settled {
                timetable.put_back(lease);
            }
            timetable.take_due(now)
        };
        for leases in due.chunks(LEASES_IN_A_CALL) {
            calls.send(leases.to_vec());
        }
    }
}

/// The renewal calls in flight. Each lease is in at most one call.
struct Calls {
    client: Client,
    running: JoinSet<Outcome>,
}

impl Calls {
    fn send(&mut self, leases: Vec<Arc<Held>>) {
        if leases.len() > 1 {
            self.running
                .spawn(renew_together(self.client.clone(), leases));
        } else {
            self.send_alone(leases);
        }
    }

    /// Renews each lease in a call of its own. The leases must all be on one resource.
    fn send_alone(&mut self, leases: Vec<Arc<Held>>) {
        let permits = Arc::new(Semaphore::new(CALLS_ON_ONE_RESOURCE));
        for lease in leases {
            let client = self.client.clone();
            self.running
                .spawn(renew_alone(client, lease, Arc::clone(&permits)));
        }
    }

    /// Sends each unsettled lease again, alone, and returns the settled leases.
    fn follow_up(&mut self, outcome: Outcome) -> Vec<Arc<Held>> {
        let Outcome {
            settled,
            mut unsettled,
        } = outcome;
        // Each resource has its own permits, so that a stalled resource delays no other.
        unsettled.sort_by(|first, second| first.resource.cmp(&second.resource));
        for leases in unsettled.chunk_by(|first, second| first.resource == second.resource) {
            self.send_alone(leases.to_vec());
        }
        settled
    }
}
