//! Sends renewals, alone or together, until they are answered.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use uuid::Uuid;

use super::LeaseWatch;
use super::timing::Timing;
use crate::call::Call;
use crate::retries::{Failed, Retries};
use crate::wire::{Renewal, RenewalEntry, Renewals, Status};
use crate::{Client, Error, Loss, clock};

/// What the scheduler needs to renew one lease.
#[derive(Debug)]
pub(super) struct Held {
    pub(super) lease_id: Uuid,
    pub(super) resource: String,
    pub(super) timing: Timing,
    pub(super) watch: LeaseWatch,
}

impl Held {
    pub(super) fn renewed(&self, deadline: Duration, renewable: bool) {
        let deadline = deadline.max(self.watch.deadline());
        let due_at = match renewable {
            true => self.timing.renew_at(deadline),
            // Keep renewing a lease at its `max_hold_seconds`, to learn of a revoke or a raised
            // limit.
            false => clock::now() + self.timing.ttl / 3,
        };
        self.watch.renewed(deadline, renewable, due_at);
    }

    fn failed(&self, error: &Error) {
        if !self.watch.lose_if_fatal(error) {
            self.watch.mark_uncertain(error);
        }
    }

    /// Applies this lease's entry of a reply. Returns false if the lease must be renewed alone
    /// instead.
    fn settle(&self, entry: &RenewalEntry) -> bool {
        match entry.status {
            Status::Renewed => self.renewed(entry.deadline(), entry.renewable),
            Status::Expired => self.failed(&Loss::ended(self.lease_id, entry.reason).into()),
            _ => return false,
        }
        true
    }
}

/// What became of some renewals.
pub(super) struct Outcome {
    pub(super) settled: Vec<Arc<Held>>,
    /// These must be sent alone, to wait for a lock or to hear why they were refused.
    pub(super) unsettled: Vec<Arc<Held>>,
}

/// Repeats one `request_id` until it is answered or the lease ends. Each attempt takes a permit.
pub(super) async fn renew_alone(
    client: Client,
    lease: Arc<Held>,
    permits: Arc<Semaphore>,
) -> Outcome {
    match client.renew_call(&lease.lease_id.into()) {
        Ok(call) => tokio::select! {
            biased;
            () = lease.watch.ended() => {}
            () = repeat(&call, &lease, &permits) => {}
        },
        Err(error) => lease.failed(&error),
    }
    Outcome {
        settled: vec![lease],
        unsettled: Vec::new(),
    }
}

async fn repeat(call: &Call<'_>, lease: &Held, permits: &Semaphore) {
    let mut retries = Retries::connected();
    loop {
        let permit = permits.acquire().await;
        // A process that wakes from a pause must not extend a lease that it has given up.
        if !lease.watch.is_live() {
            return;
        }
        let attempted = call.attempt::<Renewal>(lease.timing.attempt_time()).await;
        drop(permit);
        let failed = match attempted.and_then(|answered| Ok(answered.renewed()?)) {
            Ok(renewal) => return lease.renewed(renewal.deadline(), renewal.renewable),
            Err(failed) => failed,
        };
        lease.failed(&failed.error);
        clock::sleep_until(clock::now() + retries.pause_after(&failed)).await;
    }
}

/// Renews the leases in one call, retried until it is answered. Leases that end meanwhile are left
/// out.
pub(super) async fn renew_together(client: Client, mut leases: Vec<Arc<Held>>) -> Outcome {
    let mut retries = Retries::connected();
    let entries = loop {
        leases.retain(|lease| lease.watch.is_live());
        let times = leases.iter().map(|lease| lease.timing.attempt_time());
        let Some(timeout) = times.min() else {
            break Vec::new();
        };
        let failed = match attempt_together(&client, &leases, timeout).await {
            Ok(renewals) => break renewals.leases,
            Err(failed) => failed,
        };
        for lease in &leases {
            lease.failed(&failed.error);
        }
        clock::sleep_until(clock::now() + retries.pause_after(&failed)).await;
    };
    let entries: HashMap<_, _> = entries
        .iter()
        .map(|entry| (entry.lease_id, entry))
        .collect();
    let (settled, unsettled) = leases
        .into_iter()
        .partition(|lease| lease.settle(entries[&lease.lease_id]));
    Outcome { settled, unsettled }
}

async fn attempt_together(
    client: &Client,
    leases: &[Arc<Held>],
    timeout: Duration,
) -> Result<Renewals, Failed> {
    // A replayed acquire gives two guards of one lease, and the server refuses a repeated id.
    let mut seen = HashSet::new();
    let ids = leases.iter().map(|lease| lease.lease_id);
    let ids: Vec<Uuid> = ids.filter(|&id| seen.insert(id)).collect();
    let call = client.renew_many_call(&ids.clone().into())?;
    Ok(call
        .attempt::<Renewals>(timeout)
        .await?
        .in_order_of(&ids, client)?)
}
