//! One agent's session: its open calls, its idle timeout, and the release of its leases at the end.

use std::convert::Infallible;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fencepost_client::wire::{JsonText, Outcome, ReleaseRequest, Status};
use fencepost_client::{Client, Error};
use futures_util::future::{try_join, try_join_all};
use futures_util::{StreamExt, TryStreamExt, stream};
use sha2::{Digest, Sha256};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use super::leases::Leases;
use crate::cli::client::{Exit, Failure, warn};

const MAX_OPEN_CALLS: usize = 256;
const MAX_IDS_PER_RELEASE: usize = 1000;
const MAX_CONCURRENT_FAILURES: usize = 16;
/// How long an exit waits for a server that does not answer.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Session {
    pub client: Client,
    pub agent_id: String,
    /// The `process_session_id` of the agent's leases, unless it gives its own.
    pub id: Uuid,
    /// Cancelled when the agent has gone.
    pub closing: CancellationToken,
    /// The background tasks that look for grants which never reached the agent.
    pub searches: TaskTracker,
    leases: Mutex<Leases>,
    open_calls: watch::Sender<usize>,
}

/// Counts as activity until it is dropped.
pub struct OpenCall<'a>(&'a Session);

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        self.0.open_calls.send_modify(|count| *count -= 1);
    }
}

impl Session {
    pub fn new(client: Client, agent_id: String) -> Self {
        Self {
            client,
            agent_id,
            id: Uuid::new_v4(),
            closing: CancellationToken::new(),
            searches: TaskTracker::new(),
            leases: Mutex::default(),
            open_calls: watch::Sender::new(0),
        }
    }

    pub fn leases(&self) -> MutexGuard<'_, Leases> {
        self.leases.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the agent's request id unique to this session. Agents often share a key and a name,
    /// and choose ids such as "1". Two agents that sent the same acquire would otherwise both be
    /// given the same lease.
    pub fn own_request_id(&self, id: &str) -> String {
        hex::encode(Sha256::digest(format!("{}{id}", self.id)))
    }

    /// `None` if too many are open.
    pub fn open_call(&self) -> Option<OpenCall<'_>> {
        if *self.open_calls.borrow() + self.searches.len() >= MAX_OPEN_CALLS {
            return None;
        }
        self.open_calls.send_modify(|count| *count += 1);
        Some(OpenCall(self))
    }

    pub async fn stop_renewing_when_idle(&self, idle: Duration) -> Infallible {
        let mut open_calls = self.open_calls.subscribe();
        loop {
            let is_quiet = *open_calls.borrow_and_update() == 0;
            if timeout(idle, open_calls.changed()).await.is_err() && is_quiet {
                let stopped = self.leases().stop_renewing_all(idle);
                if stopped > 0 {
                    let seconds = idle.as_secs();
                    warn(format!(
                        "no tool call for {seconds} s; leases left to expire: {stopped}"
                    ));
                }
            }
        }
    }

    /// Releases every lease. Lost leases are included, because a revoked lease blocks its slot
    /// until it is released.
    pub async fn close(&self) -> Result<(), Failure> {
        self.closing.cancel();
        self.searches.close();
        let (mut lease_ids, mut failures) = (Vec::new(), Vec::new());
        for (lease_id, failure) in self.leases().take_all() {
            match failure {
                Some(result) => failures.push(self.fail(lease_id, result)),
                None => lease_ids.push(lease_id),
            }
        }
        let failures = stream::iter(failures).buffer_unordered(MAX_CONCURRENT_FAILURES);
        let releases = lease_ids.chunks(MAX_IDS_PER_RELEASE);
        let releases = try_join_all(releases.map(|lease_ids| self.release(lease_ids)));
        let (released, _) = tokio::join!(
            timeout(
                RELEASE_TIMEOUT,
                try_join(releases, failures.try_collect::<()>())
            ),
            timeout(RELEASE_TIMEOUT, self.searches.wait())
        );
        let mut failure = match released {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err(error)) => Failure::from(error),
            Err(_) => Failure::new(Exit::Unavailable, "the server did not answer"),
        };
        failure.message = format!("the agent's leases are left to expire: {}", failure.message);
        Err(failure)
    }

    async fn fail(&self, lease_id: Uuid, result: JsonText) -> Result<(), Error> {
        let request = ReleaseRequest::new(lease_id).outcome(Outcome::Failed);
        self.client.release(request.result(result)).await.map(drop)
    }

    async fn release(&self, lease_ids: &[Uuid]) -> Result<(), Error> {
        for entry in self.client.release_many(lease_ids).await?.leases {
            // The server skipped this lease because its resource was locked. A single release waits
            // for the lock.
            if entry.status == Status::Unavailable {
                self.client.release(entry.lease_id).await?;
            }
        }
        Ok(())
    }
}
