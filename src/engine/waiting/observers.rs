//! Observers: calls that wait for a resource to change. After a change the room reads the status once.
//! Each observer then needs only a small transaction, which checks its key and charges its unit.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::db::{CALL_DEADLINE, Deadline, Decision};
use crate::domain::caller::Caller;
use crate::domain::fields::Value;
use crate::domain::wire::Status;
use crate::domain::{Error, Result};
use crate::engine::Engine;
use crate::engine::call::Call;
use crate::engine::rooms::Seat;

impl Engine {
    pub(super) async fn wait_for_change(
        &self,
        caller: &Caller,
        call: Call,
        seat: Seat,
        wait: Duration,
        version: String,
    ) -> Result<Decision> {
        let waits_until = caller.received_at + wait;
        let send = |arguments| {
            let deadline = Deadline::new(waits_until + CALL_DEADLINE);
            // Boxed, to keep the future of a sleeping call small.
            Box::pin(self.db.call(call.lane.clone(), deadline, arguments))
        };
        let mut snapshots = seat.subscribe();
        let mut time_left = wait;
        loop {
            let decision = send(call.attempt(seat.seat_id, time_left)).await?;
            if !matches!(decision.outcome, Ok(None)) {
                return Ok(decision);
            }
            let unchanged_at = Instant::now();
            let snapshot = tokio::select! {
                () = self.stopping.cancelled() => {
                    let message = "the node is stopping; send the same request again";
                    return Err(Error::refused(Status::Unavailable, message));
                }
                () = sleep_until(waits_until) => None,
                snapshot = seat.next_snapshot(&mut snapshots, &version) => Some(snapshot),
            };
            // A snapshot from before the last attempt may be older than the caller's version. In that
            // case, loop and ask the database again.
            if let Some(snapshot) = snapshot.filter(|snapshot| snapshot.asked_at >= unchanged_at) {
                let mut charge = Call::bare(caller, "charge_wait", call.work);
                let status = snapshot.status.as_str().to_owned();
                charge.add_arguments([("status", Value::Text(status))]);
                let mut decision = send(charge.arguments).await?;
                if decision.outcome.is_ok() {
                    decision.outcome = Ok(Some(snapshot.answer_for(caller.role).await));
                }
                return Ok(decision);
            }
            time_left = waits_until.saturating_duration_since(Instant::now());
        }
    }
}
