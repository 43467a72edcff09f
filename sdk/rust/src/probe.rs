//! Detects a node that hangs during a long wait. The call cannot tell, since a healthy node is
//! silent too.

use std::time::Duration;

use tokio::sync::Mutex;

use crate::addresses::Address;
use crate::clock;

const INTERVAL: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(3);

/// The last check of a node's `/healthz`, which costs no unit. All calls that wait on the node
/// share it.
#[derive(Debug, Default)]
pub(crate) struct Probe(Mutex<Check>);

#[derive(Debug, Default)]
struct Check {
    ended_at: Duration,
    failed: bool,
}

impl Address {
    /// Completes when the node has stopped answering.
    pub(crate) async fn hangs(&self) {
        let mut due_at = clock::now() + INTERVAL;
        loop {
            tokio::time::sleep(clock::until(due_at)).await;
            let mut last = self.probe.0.lock().await;
            if clock::now() >= last.ended_at + INTERVAL {
                let request = self.http.get(format!("{}/healthz", self.url()));
                let answer = request.timeout(TIMEOUT).send().await;
                // A 4xx counts as healthy, since a gateway may not pass this route.
                last.failed = !answer.is_ok_and(|answer| !answer.status().is_server_error());
                last.ended_at = clock::now();
            }
            if last.failed {
                return;
            }
            due_at = last.ended_at + INTERVAL;
        }
    }
}
