//! Passes the database's notifications on to the waiting rooms.

use std::time::Duration;

use tokio::time::sleep;

use super::Engine;
use crate::domain::Result;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Long, since a retry can succeed only after the operator changes the pooler's settings.
const PAUSE_BEHIND_POOLER: Duration = Duration::from_secs(60);
/// Where connections are scarce, a node listens only if it had a waiter within this time.
const NEEDED_FOR: Duration = Duration::from_secs(10);
const BEHIND_POOLER: &str = "the database's notifications do not arrive, as behind a pooler in \
    transaction mode; connect directly, or set pool_mode = session";

enum Ending {
    Unneeded,
    Undelivered,
}

impl Engine {
    pub(super) async fn listen(self) {
        // Zero while all is well, so that a lasting failure is logged once.
        let mut pause = Duration::ZERO;
        loop {
            self.until_listening_is_needed(true).await;
            let outcome = self.relay_notifications(&mut pause).await;
            let (cause, next_pause) = match outcome {
                Ok(Ending::Unneeded) => continue,
                Ok(Ending::Undelivered) => (BEHIND_POOLER.to_owned(), PAUSE_BEHIND_POOLER),
                Err(error) => (
                    error.to_string(),
                    (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE),
                ),
            };
            metrics::counter!("fencepost_listen_failures_total").increment(1);
            if pause.is_zero() || (next_pause == PAUSE_BEHIND_POOLER && pause != next_pause) {
                tracing::warn!(
                    ?cause,
                    "LISTEN failed, so waiters are woken up to a second late"
                );
            }
            pause = next_pause;
            sleep(pause).await;
        }
    }

    async fn relay_notifications(&self, pause: &mut Duration) -> Result<Ending> {
        let mut notifications = self.db.listen().await?;
        if !notifications.are_delivered().await? {
            return Ok(Ending::Undelivered);
        }
        if !std::mem::take(pause).is_zero() {
            tracing::info!("LISTEN works again");
        }
        self.rooms.recheck_all();
        let relay = async {
            loop {
                self.rooms.deliver(notifications.next().await?);
            }
        };
        tokio::select! {
            failure = relay => failure,
            () = self.until_listening_is_needed(false) => Ok(Ending::Unneeded),
        }
    }

    async fn until_listening_is_needed(&self, needed: bool) {
        while needed != (!self.db.connections_are_scarce() || self.rooms.used_within(NEEDED_FOR)) {
            sleep(FIRST_PAUSE).await;
        }
    }
}
