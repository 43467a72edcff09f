//! Calls that wait: attempt, sleep until rung, attempt again. Only the last attempt has an effect.

mod observers;
#[cfg(test)]
mod tests;

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::Engine;
use super::call::Call;
use super::open_calls::OpenCall;
use super::rooms::Seat;
use crate::db::{self, CALL_DEADLINE, Deadline, Decision};
use crate::domain::caller::Caller;
use crate::domain::wire::Status;
use crate::domain::{Error, Result};
use crate::ops::Waiting;

const LEAVE_RETRY: Duration = Duration::from_millis(500);
const SLOW_ATTEMPT: Duration = Duration::from_secs(2);

impl Engine {
    /// The work runs in a task of its own, which outlives a client that hangs up: a ticket must be
    /// given up, and only after the attempt that may be writing it.
    pub(super) async fn wait(
        &self,
        caller: &Caller,
        call: Call,
        open: OpenCall,
        waiting: Waiting,
        resource: &str,
    ) -> Result<Decision> {
        let seat = self.rooms.take_seat(caller.project_id, resource);
        let (wait, is_in_queue) = match waiting {
            Waiting::InQueue(wait) => (wait, true),
            Waiting::UntilAvailable(wait) => (wait, false),
            Waiting::UntilChanged(wait, version) => {
                return Box::pin(self.wait_for_change(caller, call, seat, wait, version)).await;
            }
        };
        let give_up = self.stopping.child_token();
        let _on_hang_up = give_up.clone().drop_guard();
        let (answer, answered) = oneshot::channel();
        let (engine, waits_until) = (self.clone(), caller.received_at + wait);
        tokio::spawn(async move {
            let _open = open;
            let mut attempts = WaitingCall {
                engine: &engine,
                call: &call,
                seat: &seat,
                waits_until,
                give_up: &give_up,
            };
            let ending =
                attempt_until_decided(&seat, wait, waits_until, &give_up, &mut attempts).await;
            let may_hold_ticket = is_in_queue && ending.may_hold_ticket();
            let _ = answer.send(ending.outcome);
            if may_hold_ticket {
                engine.leave_queue(&call, &seat, waits_until).await;
            }
        });
        answered.await.map_err(Error::internal)?
    }

    /// Tries for as long as the ticket could hold others up. A stopping node's tickets all lapse
    /// with its last heartbeat.
    async fn leave_queue(&self, call: &Call, seat: &Seat, lapses_at: Instant) {
        let mut arguments = call.attempt(seat.seat_id, Duration::ZERO);
        arguments.operation = "leave_queue";
        while !self.stopping.is_cancelled() {
            let deadline = Deadline::new(Instant::now() + CALL_DEADLINE);
            let left = Box::pin(self.db.call(call.lane.clone(), deadline, arguments.clone()));
            if left.await.is_ok() || Instant::now() >= lapses_at {
                return;
            }
            sleep(LEAVE_RETRY).await;
        }
    }
}

/// The two ways in which a waiting call reaches the database. Tests stand in for it.
trait Attempts {
    /// Zero makes it the last attempt.
    async fn attempt(&mut self, time_left: Duration) -> Result<Decision>;

    /// Sleeps until `woken`, unless a release takes an attempt along first.
    async fn follow(
        &mut self,
        place: i64,
        woken: impl Future<Output = ()>,
    ) -> Option<Result<Decision>>;
}

struct WaitingCall<'a> {
    engine: &'a Engine,
    call: &'a Call,
    seat: &'a Seat,
    waits_until: Instant,
    give_up: &'a CancellationToken,
}

impl Attempts for WaitingCall<'_> {
    /// A waiter does not lose its place while its attempt is in line.
    async fn attempt(&mut self, time_left: Duration) -> Result<Decision> {
        let deadline = Deadline {
            at: self.waits_until + CALL_DEADLINE,
            cancel: Some(self.give_up.clone()),
        };
        let arguments = self.call.attempt(self.seat.seat_id, time_left);
        // Boxed, so that a sleeping call does not carry it.
        let mut attempt = Box::pin(self.engine.db.call(
            self.call.lane.clone(),
            deadline,
            arguments,
        ));
        loop {
            match timeout(SLOW_ATTEMPT, &mut attempt).await {
                Ok(outcome) => return outcome,
                Err(_) => self.engine.places.keep(self.call, None),
            }
        }
    }

    async fn follow(
        &mut self,
        place: i64,
        woken: impl Future<Output = ()>,
    ) -> Option<Result<Decision>> {
        if !self.call.lane.is_grouped {
            woken.await;
            return None;
        }
        let arguments = db::Call {
            seat_id: Some(self.seat.seat_id),
            follows_until: Some(self.waits_until),
            ..self.call.arguments.clone()
        };
        self.engine
            .db
            .follow(&self.call.lane, place, arguments, woken)
            .await
    }
}

struct Ending {
    outcome: Result<Decision>,
    /// Whether the call was told to wait, or may have been.
    was_queued: bool,
}

impl Ending {
    /// A grant or a denial settles the ticket in its own transaction.
    fn may_hold_ticket(&self) -> bool {
        self.was_queued
            && match self.outcome.as_ref().map(|decision| &decision.outcome) {
                Ok(Ok(_)) => false,
                Ok(Err(refusal)) => refusal.status() != Status::Denied,
                Err(_) => true,
            }
    }
}

async fn attempt_until_decided(
    seat: &Seat,
    wait: Duration,
    waits_until: Instant,
    give_up: &CancellationToken,
    attempts: &mut impl Attempts,
) -> Ending {
    // The first attempt always has time left, so that even a slow start takes a place.
    let (mut time_left, mut was_queued) = (wait, false);
    let (mut is_due, mut place) = (true, None);
    let outcome = loop {
        if give_up.is_cancelled() {
            break Err(Error::refused(
                Status::Unavailable,
                "the node is stopping; send the same request again, and a request_id keeps your place",
            ));
        }
        let outcome = if std::mem::take(&mut is_due) {
            attempts.attempt(time_left).await
        } else {
            let woken = async {
                tokio::select! {
                    () = give_up.cancelled() => {}
                    () = sleep_until(waits_until) => {}
                    () = seat.woken() => {}
                }
                is_due = true;
            };
            let followed = match place {
                Some(place) => attempts.follow(place, woken).await,
                None => {
                    woken.await;
                    None
                }
            };
            // A release sends its follower no notification, so one that has not run must try for itself.
            is_due |= followed.is_none();
            time_left = waits_until.saturating_duration_since(Instant::now());
            match followed {
                None => continue,
                Some(Ok(Decision {
                    outcome: Ok(None), ..
                })) => continue,
                Some(outcome) => outcome,
            }
        };
        match outcome {
            Ok(decision) if !matches!(decision.outcome, Ok(None)) => break Ok(decision),
            Ok(_) if time_left.is_zero() => {
                break Err(Error::internal("a last attempt was told to wait"));
            }
            Ok(decision) => (was_queued, place) = (true, decision.place),
            Err(error) if error.is_overload() && give_up.is_cancelled() => {}
            Err(error) => {
                // An attempt that was never sent wrote no ticket.
                was_queued |= !error.is_overload();
                break Err(error);
            }
        }
    };
    Ending {
        outcome,
        was_queued,
    }
}
