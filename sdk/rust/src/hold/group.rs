//! Several leases under which one piece of work runs.

use std::time::Duration;

use futures_util::future::{join_all, select_all};

use super::guard::{cause, race};
use super::{LeaseGuard, LeaseState, LeaseWatch};
use crate::wire::JsonText;
use crate::{Loss, Result};

/// One or more held leases. The loss of any is the loss of the group.
///
/// Ending it, or dropping it, ends each lease as its own guard would.
#[derive(Debug)]
#[must_use = "dropping the group releases the leases"]
pub struct LeaseGroup {
    leases: Vec<LeaseGuard>,
    watch: GroupWatch,
}

/// A view of a group for other tasks and threads. It does not keep the leases alive.
#[derive(Clone, Debug)]
pub struct GroupWatch(Vec<LeaseWatch>);

impl From<LeaseGuard> for LeaseGroup {
    fn from(lease: LeaseGuard) -> Self {
        Self::new(vec![lease])
    }
}

impl LeaseGroup {
    pub(super) fn new(leases: Vec<LeaseGuard>) -> Self {
        let watch = GroupWatch(leases.iter().map(|lease| lease.watch().clone()).collect());
        Self { leases, watch }
    }

    /// The leases, in the order in which their names were given.
    pub fn leases(&self) -> &[LeaseGuard] {
        &self.leases
    }

    /// Splits the group, so that the work can end each lease separately.
    pub fn into_leases(self) -> Vec<LeaseGuard> {
        self.leases
    }

    /// The state and the deadline of the group.
    pub fn watch(&self) -> &GroupWatch {
        &self.watch
    }

    /// Completes when any of the leases is lost.
    pub async fn lost(&self) -> Loss {
        self.watch.lost().await
    }

    /// As [`LeaseGuard::while_held`], for all the leases.
    pub async fn while_held<T>(&self, work: impl Future<Output = T>) -> Result<T, Loss> {
        race(work, self.lost(), || self.watch.loss()).await
    }

    /// See [`LeaseGuard::set_min_hold_seconds`].
    pub fn set_min_hold_seconds(&mut self, seconds: Option<u32>) {
        for lease in &mut self.leases {
            lease.set_min_hold_seconds(seconds);
        }
    }

    /// Releases every lease, and returns the first error.
    pub async fn release(self) -> Result<()> {
        self.end(LeaseGuard::release).await
    }

    /// Completes each lease. If one is lost, the work was cut short, and the others are recorded as failed.
    pub async fn complete(self, result: Option<JsonText>) -> Result<()> {
        match self.watch.loss() {
            None => self.end(|lease| lease.complete(result.clone())).await,
            Some(loss) => {
                self.fail(cause(&format!("lease lost: {}", loss.reason)))
                    .await
                    .ok();
                Err(loss.into())
            }
        }
    }

    /// Records that the work under each lease failed.
    pub async fn fail(self, result: Option<JsonText>) -> Result<()> {
        self.end(|lease| lease.fail(result.clone())).await
    }

    /// Stops renewing and leaves the leases to expire.
    pub fn abandon(self) {
        self.leases.into_iter().for_each(LeaseGuard::abandon);
    }

    async fn end<Ending: Future<Output = Result<()>>>(
        self,
        end: impl FnMut(LeaseGuard) -> Ending,
    ) -> Result<()> {
        join_all(self.leases.into_iter().map(end))
            .await
            .into_iter()
            .collect()
    }
}

impl GroupWatch {
    /// The worst state among the leases.
    pub fn state(&self) -> LeaseState {
        let states: Vec<_> = self.0.iter().map(LeaseWatch::state).collect();
        [
            LeaseState::Lost,
            LeaseState::Released,
            LeaseState::Uncertain,
        ]
        .into_iter()
        .find(|state| states.contains(state))
        .unwrap_or(LeaseState::Held)
    }

    /// The earliest of the leases' deadlines.
    pub fn deadline(&self) -> Duration {
        self.0
            .iter()
            .map(LeaseWatch::deadline)
            .min()
            .unwrap_or_default()
    }

    /// The margin, which is the same for every lease.
    pub fn margin(&self) -> Duration {
        self.0[0].margin()
    }

    /// The loss of the first lost lease, if there is one.
    pub fn loss(&self) -> Option<Loss> {
        self.0.iter().find_map(LeaseWatch::loss)
    }

    /// Completes when any of the leases is lost.
    pub async fn lost(&self) -> Loss {
        select_all(self.0.iter().map(|lease| Box::pin(lease.lost())))
            .await
            .0
    }

    /// Completes when the state or the deadline differs from the one given.
    pub async fn changed_from(&self, state: LeaseState, deadline: Duration) {
        loop {
            // Each lease is read before the group, so that a change between the two readings is not
            // missed.
            let changes = (self.0.iter())
                .map(|lease| Box::pin(lease.changed_from(lease.state(), lease.deadline())));
            let any_change = select_all(changes);
            if (self.state(), self.deadline()) != (state, deadline) {
                return;
            }
            any_change.await;
        }
    }
}
