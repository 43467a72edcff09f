//! The connection pool. It runs each statement within a deadline.
//!
//! Calls that are already queued are sent together as a group, to share a round trip and a flush.
//!
//! sqlx's pool would not do. It pings a connection on every return, which adds a round trip to each
//! call. It has one queue for all callers, and it replaces a connection whose backend still runs.

mod connections;
mod driver;
mod following;
mod lane;
mod limits;
mod queue;
mod sending;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

pub use driver::{Backend, ConnectFailure, Driver, GroupReply, SendFailure, Statement};
pub use lane::{Deadline, Lane, Priority, Target, Tenant};
pub use limits::CALL_DEADLINE;

use super::errors::database_error;
use crate::domain::{Error, Result};
use connections::Connections;
use limits::{GROUP_STUCK_TIME, STALL_TIME, TIME_TO_EXECUTE};
use queue::{Id, Queue};

const WITHDRAWN: &str = "the call was withdrawn before its turn";

pub struct Pool<D: Driver> {
    pub connector: D,
    state: Mutex<State<D>>,
    /// Signalled when a backend is abandoned, so that the heartbeat can end it.
    pub abandonment: Notify,
}

struct State<D: Driver> {
    queue: Queue<Job<D>>,
    connections: Connections<D::Connection>,
    answered_at: Instant,
}

impl<D: Driver> State<D> {
    /// An error that blames the database, if it has answered nothing for a while. A call that is turned
    /// away then gets this error, and not an overload.
    fn stall(&self) -> Option<Error> {
        (self.answered_at.elapsed() > STALL_TIME)
            .then(|| database_error("no connection came free, as it answers no statement"))
    }
}

struct Job<D: Driver> {
    statement: Statement<D>,
    answer: oneshot::Sender<Answer<D>>,
}

enum Answer<D: Driver> {
    Final(Result<Executed<D::Row>>),
    /// Its group did not run it, so it is to be sent again.
    Returned {
        statement: Statement<D>,
        cause: NotRun,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum NotRun {
    /// It would have had to wait for a lock.
    Blocked,
    BehindBlocked,
    /// The group had run for too long.
    CutOff,
}

pub struct Executed<Row> {
    /// The whole reply has been read, so the transaction has committed.
    pub row: Row,
    /// Just before the statement was sent.
    pub sent_at: Instant,
}

/// Takes a statement out of the queue when its caller leaves.
struct Queued<'a, D: Driver>(&'a Arc<Pool<D>>, Id);

/// Keeps other calls with these targets out of groups, until it is dropped.
struct Blocked<'a, D: Driver>(&'a Pool<D>, Lane);

impl<D: Driver> Pool<D> {
    pub fn new(connector: D, max_connections: usize) -> Arc<Self> {
        Arc::new(Self {
            connector,
            state: Mutex::new(State {
                queue: Queue::default(),
                connections: Connections::new(max_connections),
                answered_at: Instant::now(),
            }),
            abandonment: Notify::new(),
        })
    }

    /// If the caller drops this future, a statement that is still queued is not sent. A statement that was sent is
    /// never cancelled, since under synchronous replication a cancelled commit reports success.
    pub async fn execute(
        self: &Arc<Self>,
        mut lane: Lane,
        deadline: Deadline,
        mut statement: Statement<D>,
    ) -> Result<Executed<D::Row>> {
        let mut _blocked = None;
        loop {
            let cause;
            (statement, cause) = match self.submit(lane.clone(), &deadline, statement).await? {
                Answer::Final(outcome) => return outcome,
                Answer::Returned { statement, cause } => (statement, cause),
            };
            lane.is_grouped &= cause == NotRun::CutOff;
            if cause == NotRun::Blocked {
                self.state().queue.block(&lane);
                _blocked = Some(Blocked(self, lane.clone()));
            }
        }
    }

    async fn submit(
        self: &Arc<Self>,
        lane: Lane,
        deadline: &Deadline,
        statement: Statement<D>,
    ) -> Result<Answer<D>> {
        if deadline
            .cancel
            .as_ref()
            .is_some_and(|token| token.is_cancelled())
        {
            return Err(Error::overloaded(WITHDRAWN));
        }
        let (answer, mut answered) = oneshot::channel();
        let queued = self.enqueue(lane, Job { statement, answer })?;
        let outcome = tokio::select! {
            biased;
            outcome = &mut answered => Ok(outcome),
            error = self.give_up(deadline) => {
                if queued.withdraw() {
                    return Err(error);
                }
                timeout_at(deadline.at, answered).await
            }
        };
        // The statement has left the queue, so skip the withdrawal in `drop`.
        std::mem::forget(queued);
        outcome
            .map_err(|_| database_error("no answer before the deadline"))?
            .map_err(Error::internal)
    }

    fn enqueue(self: &Arc<Self>, lane: Lane, job: Job<D>) -> Result<Queued<'_, D>> {
        let mut state = self.state();
        let pushed = state.queue.push(lane, job);
        let id = pushed.map_err(|overload| state.stall().unwrap_or(overload))?;
        self.dispatch(&mut state);
        Ok(Queued(self, id))
    }

    /// Resolves when a statement that is still queued should not be sent, and says why.
    async fn give_up(self: &Arc<Self>, deadline: &Deadline) -> Error {
        let too_late = deadline.at - TIME_TO_EXECUTE;
        let time_runs_out = async {
            // A waiter's deadline is later than that of other calls, but it gives up as early if the
            // database has stalled.
            let mut check_at = Instant::now() + CALL_DEADLINE - TIME_TO_EXECUTE;
            // If the running groups are stuck, no other event would start the next group.
            sleep(GROUP_STUCK_TIME).await;
            self.dispatch(&mut self.state());
            loop {
                sleep_until(check_at.min(too_late)).await;
                if let Some(stall) = self.state().stall() {
                    return stall;
                } else if check_at >= too_late {
                    return Error::overloaded("no connection came free in time");
                }
                check_at += STALL_TIME;
            }
        };
        match &deadline.cancel {
            Some(cancel) => (cancel.run_until_cancelled(time_runs_out).await)
                .unwrap_or_else(|| Error::overloaded(WITHDRAWN)),
            None => time_runs_out.await,
        }
    }

    /// Starts every statement that can run now. Call it after each change that could let a statement start.
    fn dispatch(self: &Arc<Self>, state: &mut State<D>) {
        while let Some(id) = state.queue.peek(state.connections.working()) {
            let Some(connection) = state.connections.take_trusted(&self.connector) else {
                self.prepare_connection(state);
                break;
            };
            let (lane, jobs) = state.queue.start(id);
            tokio::spawn(self.clone().send(connection, lane, jobs));
        }
        if !state.queue.is_empty() && state.connections.was_refused() {
            // After a refusal the shares shrink to the open connections, so the loop above never opens
            // more. Try here, so that the pool can grow again.
            self.open_connection(state);
        }
    }

    fn state(&self) -> MutexGuard<'_, State<D>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<D: Driver> Queued<'_, D> {
    /// False if the statement has been sent.
    fn withdraw(&self) -> bool {
        let mut state = self.0.state();
        let was_queued = state.queue.withdraw(self.1).is_some();
        if was_queued {
            self.0.dispatch(&mut state);
        }
        was_queued
    }
}

impl<D: Driver> Drop for Queued<'_, D> {
    fn drop(&mut self) {
        self.withdraw();
    }
}

impl<D: Driver> Drop for Blocked<'_, D> {
    fn drop(&mut self) {
        self.0.state().queue.unblock(&self.1);
    }
}
