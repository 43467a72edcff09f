//! Calls that wait: attempt, sleep until rung, attempt again. Only the last attempt has an effect.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::Service;
use super::rooms::Seat;
use crate::domain::acquire_inputs::Acquire;
use crate::domain::caller::Caller;
use crate::domain::resource_inputs::Wait;
use crate::domain::wire::{Grant, ResourceStatus, Status};
use crate::domain::{Error, Result};
use crate::store::{Attempt, Decision};

const LEAVE_RETRY: Duration = Duration::from_millis(500);

impl Service {
    pub(super) async fn watch_until_available(
        &self,
        caller: &Caller,
        request: &Wait,
    ) -> Result<Decision<ResourceStatus>> {
        let seat = self.rooms.take_seat(caller.project_id, &request.resource)?;
        let attempt = |attempt| self.store.watch(caller, &request.resource, attempt);
        attempt_until_decided(&seat, caller, request.timeout, &self.stopping, attempt).await
    }

    /// Runs in a task of its own, which outlives a client that hangs up: the ticket must be given
    /// up, and only after the attempt that may be writing it.
    pub(super) async fn acquire_in_turn(
        &self,
        caller: &Caller,
        request: Acquire,
    ) -> Result<Decision<Grant>> {
        let seat = self.rooms.take_seat(caller.project_id, &request.resource)?;
        let give_up = self.stopping.child_token();
        let _on_hang_up = give_up.clone().drop_guard();
        let (answer, answered) = oneshot::channel();
        let (service, caller) = (self.clone(), caller.clone());
        tokio::spawn(async move {
            let mut attempts = 0;
            let attempt = |attempt| {
                attempts += 1;
                service
                    .store
                    .acquire(&caller, &request, service.id, attempt)
            };
            let ending =
                attempt_until_decided(&seat, &caller, request.wait, &give_up, attempt).await;
            let may_hold_ticket = may_hold_ticket(&ending, attempts);
            let _ = answer.send(ending);
            if may_hold_ticket {
                service.leave_queue(&caller, &request, &seat).await;
            }
        });
        answered.await.map_err(Error::internal)?
    }

    /// Tries for as long as the ticket could hold others up. A stopping node's tickets all lapse
    /// with its last heartbeat.
    async fn leave_queue(&self, caller: &Caller, request: &Acquire, seat: &Seat) {
        let lapses_at = caller.received_at + request.wait;
        while !self.stopping.is_cancelled()
            && self
                .store
                .leave_queue(caller.project_id, request, seat.waiter_id)
                .await
                .is_err()
            && Instant::now() < lapses_at
        {
            sleep(LEAVE_RETRY).await;
        }
    }
}

/// A grant or a denial settles the ticket in its own transaction. A first attempt that was turned
/// away wrote none, and leaving the queue for it would only add to the overload.
fn may_hold_ticket(ending: &Result<Decision<Grant>>, attempts: u32) -> bool {
    match ending.as_ref().map(|decision| &decision.outcome) {
        Ok(Ok(_)) => false,
        Ok(Err(refusal)) => attempts > 1 && refusal.status() != Status::Denied,
        Err(error) => attempts > 1 || !error.is_overload(),
    }
}

async fn attempt_until_decided<T, Attempting>(
    seat: &Seat,
    caller: &Caller,
    wait: Duration,
    give_up: &CancellationToken,
    mut attempt: impl FnMut(Attempt) -> Attempting,
) -> Result<Decision<T>>
where
    Attempting: Future<Output = Result<Decision<Option<T>>>>,
{
    let deadline = caller.received_at + wait;
    // The first attempt always has time left, so that even a slow start takes a place.
    let (mut started_at, waiter_id) = (caller.received_at, Some(seat.waiter_id));
    loop {
        let time_left = deadline.saturating_duration_since(started_at);
        let decision = attempt(Attempt {
            waiter_id,
            time_left,
            started_at,
        })
        .await?;
        if time_left.is_zero() {
            return must_be_decided(decision);
        }
        if let Some(decision) = decision.transpose() {
            return Ok(decision);
        }
        tokio::select! {
            biased;
            () = give_up.cancelled() => return Err(Error::refused(
                Status::Unavailable,
                "the node is stopping; send the same request again, and a request_id keeps your place",
            )),
            () = sleep_until(deadline) => {}
            () = seat.rung() => {}
        }
        started_at = Instant::now();
    }
}

pub fn must_be_decided<T>(decision: Decision<Option<T>>) -> Result<Decision<T>> {
    decision
        .transpose()
        .ok_or_else(|| Error::internal("a last attempt was told to wait"))
}
