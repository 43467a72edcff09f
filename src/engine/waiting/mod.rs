//! Calls that wait: attempt, sleep until woken, attempt again. Only the last attempt can grant or charge.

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
    /// Runs the attempts in a separate task, which goes on if the client hangs up. The task must then
    /// give up the ticket, and can do so only after any attempt that is writing the ticket has ended.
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

    /// Gives up the ticket, and retries for as long as the ticket could hold up other waiters. A
    /// stopping node need not retry, since its last heartbeat ends all its tickets.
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

/// The two ways in which a waiting call reaches the database. Tests use a fake.
trait Attempts {
    /// Sends an attempt. A `time_left` of zero makes it the last.
    async fn attempt(&mut self, time_left: Duration) -> Result<Decision>;

    /// Sleeps until `woken` and returns `None`. If a release first takes this call's attempt into its
    /// group, this returns the attempt's result.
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
    /// Keeps the waiter's place for as long as the attempt waits for a connection.
    async fn attempt(&mut self, time_left: Duration) -> Result<Decision> {
        let deadline = Deadline {
            at: self.waits_until + CALL_DEADLINE,
            cancel: Some(self.give_up.clone()),
        };
        let arguments = self.call.attempt(self.seat.seat_id, time_left);
        // Boxed, to keep the future of a sleeping call small.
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
    /// A grant or a denial deals with the ticket in its own transaction. Any other ending may leave the
    /// ticket behind.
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
    // The first attempt gets the whole wait, so that it takes a place even if the call was slow to start.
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
            // A release sends no notification to its follower. So a follower that was not run must
            // attempt by itself.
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
