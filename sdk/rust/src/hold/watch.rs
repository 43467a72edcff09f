//! The state of a held lease. It does no I/O, and checks the clock each time it is read.

use std::time::Duration;

use tokio::sync::watch;
use uuid::Uuid;

use crate::wire::EndReason;
use crate::{Error, Loss, LossReason, clock};

/// What the holder of a lease may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LeaseState {
    /// It is safe to start work.
    Held,
    /// The last renewal failed. Finish what has started, and start nothing new.
    Uncertain,
    /// Stop the work. This is final.
    Lost,
    /// The holder gave the lease up before any loss. This is final.
    Released,
}

/// A view of a held lease for other tasks and threads. It does not keep the lease alive.
#[derive(Clone, Debug)]
pub struct LeaseWatch {
    lease_id: Uuid,
    margin: Duration,
    tenure: watch::Sender<Tenure>,
}

#[derive(Debug)]
struct Tenure {
    state: LeaseState,
    deadline: Duration,
    /// When the next renewal is due. Only a successful renewal changes it.
    renewal_due_at: Duration,
    /// Why the lease is lost, or would be if the margin began now.
    cause: (LossReason, String),
}

fn no_renewal_in_time() -> (LossReason, String) {
    let detail = "no renewal was answered in time";
    (LossReason::Deadline, detail.to_owned())
}

impl LeaseWatch {
    /// The lease's state. Each call reads the clock, so the state is right even just after a pause.
    pub fn state(&self) -> LeaseState {
        self.update(|_| false);
        self.tenure.borrow().state
    }

    /// The earliest time, on [`clock::now`], at which the server may expire the lease.
    pub fn deadline(&self) -> Duration {
        self.tenure.borrow().deadline
    }

    /// How long before the deadline the lease counts as lost.
    pub fn margin(&self) -> Duration {
        self.margin
    }

    /// Why the lease is lost, if it is.
    pub fn loss(&self) -> Option<Loss> {
        (self.state() == LeaseState::Lost).then(|| {
            let (reason, detail) = self.tenure.borrow().cause.clone();
            Loss {
                lease_id: self.lease_id,
                reason,
                detail,
            }
        })
    }

    /// Completes when the lease is lost, and never if it is released first.
    pub async fn lost(&self) -> Loss {
        self.until(Self::loss).await
    }

    /// Waits while the lease is uncertain. It also waits for a renewal that is due, so that work
    /// which blocks the runtime between calls cannot starve renewals. `Ok` means that it is safe to
    /// start work.
    pub async fn until_safe(&self) -> Result<(), Loss> {
        let due_at = self.renewal_due_at();
        let is_due = due_at <= clock::now();
        self.until(|lease| match lease.state() {
            LeaseState::Held if is_due && lease.renewal_due_at() == due_at => None,
            LeaseState::Held => Some(Ok(())),
            LeaseState::Uncertain => None,
            LeaseState::Lost => lease.loss().map(Err),
            LeaseState::Released => {
                Some(Err(Loss::ended(lease.lease_id, Some(EndReason::Released))))
            }
        })
        .await
    }

    /// Completes when the state or the deadline differs from the one given.
    pub async fn changed_from(&self, state: LeaseState, deadline: Duration) {
        self.until(|lease| (lease.state() != state || lease.deadline() != deadline).then_some(()))
            .await;
    }

    async fn until<T>(&self, check: impl Fn(&Self) -> Option<T>) -> T {
        let mut changes = self.tenure.subscribe();
        loop {
            let loss_at = match self.state() {
                LeaseState::Held | LeaseState::Uncertain => self.loss_at(),
                LeaseState::Lost | LeaseState::Released => Duration::MAX,
            };
            if let Some(found) = check(self) {
                return found;
            }
            tokio::select! {
                _ = changes.changed() => {}
                // This timer stops during system sleep, so the scheduler calls `reset_timers`
                // afterwards.
                () = tokio::time::sleep(clock::until(loss_at)) => {}
            }
        }
    }

    pub(super) fn new(
        lease_id: Uuid,
        deadline: Duration,
        margin: Duration,
        renewal_due_at: Duration,
    ) -> Self {
        let tenure = watch::Sender::new(Tenure {
            state: LeaseState::Held,
            deadline,
            renewal_due_at,
            cause: no_renewal_in_time(),
        });
        Self {
            lease_id,
            margin,
            tenure,
        }
    }

    /// Whether it is neither lost nor released.
    pub(super) fn is_live(&self) -> bool {
        matches!(self.state(), LeaseState::Held | LeaseState::Uncertain)
    }

    pub(super) async fn ended(&self) {
        self.until(|lease| (!lease.is_live()).then_some(())).await;
    }

    /// Wakes every task that waits on the lease, so that it reads the clock again.
    pub(super) fn reset_timers(&self) {
        self.tenure.send_modify(|_| {});
    }

    pub(super) fn renewal_due_at(&self) -> Duration {
        self.tenure.borrow().renewal_due_at
    }

    pub(super) fn renewed(&self, deadline: Duration, renewable: bool, next_due_at: Duration) {
        let cause = if renewable {
            no_renewal_in_time()
        } else {
            let detail = "it reached its policy's max_hold_seconds";
            (LossReason::MaxHold, detail.to_owned())
        };
        self.update(|tenure| {
            tenure.deadline = tenure.deadline.max(deadline);
            tenure.renewal_due_at = next_due_at.max(clock::now());
            tenure.enter(LeaseState::Held, cause)
        });
    }

    pub(super) fn mark_uncertain(&self, error: &Error) {
        let detail = format!("it could not be renewed in time; {error}");
        self.update(|tenure| tenure.enter(LeaseState::Uncertain, (LossReason::Deadline, detail)));
    }

    /// Marks the lease as lost if no retry can mend the error. Returns whether the error was of
    /// that kind.
    pub(super) fn lose_if_fatal(&self, error: &Error) -> bool {
        let cause = match error {
            Error::Lost(loss) => (loss.reason, loss.detail.clone()),
            Error::Unauthorized(_) => (LossReason::Unauthorized, error.to_string()),
            Error::NotFound(_) => (LossReason::NotFound, error.to_string()),
            _ => return false,
        };
        self.update(|tenure| tenure.enter(LeaseState::Lost, cause));
        true
    }

    pub(super) fn abandon(&self) {
        let cause = (LossReason::Abandoned, "its holder abandoned it".to_owned());
        self.update(|tenure| tenure.enter(LeaseState::Lost, cause));
    }

    /// The work has stopped, so nothing that happens from now on is a loss.
    pub(super) fn end(&self) {
        self.update(|tenure| tenure.enter(LeaseState::Released, no_renewal_in_time()));
    }

    fn loss_at(&self) -> Duration {
        self.deadline().saturating_sub(self.margin)
    }

    /// Applies a change to a live lease. If the margin has begun, marks the lease as lost instead.
    fn update(&self, change: impl FnOnce(&mut Tenure) -> bool) {
        self.tenure.send_if_modified(|tenure| match tenure.state {
            LeaseState::Lost | LeaseState::Released => false,
            _ if clock::until(tenure.deadline) <= self.margin => {
                tenure.state = LeaseState::Lost;
                true
            }
            _ => change(tenure),
        });
    }
}

impl Tenure {
    fn enter(&mut self, state: LeaseState, cause: (LossReason, String)) -> bool {
        (self.state, self.cause) = (state, cause);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn lease_with(time_left: Duration) -> LeaseWatch {
        LeaseWatch::new(Uuid::nil(), clock::now() + time_left, MINUTE, Duration::MAX)
    }

    #[test]
    fn a_renewal_ends_the_doubt_and_never_shortens_the_deadline() {
        let lease = lease_with(MINUTE * 5);
        let deadline = lease.deadline();
        lease.mark_uncertain(&Error::Unreachable("down".into()));
        assert_eq!(lease.state(), LeaseState::Uncertain);
        lease.renewed(deadline - MINUTE, true, Duration::MAX);
        assert_eq!(lease.state(), LeaseState::Held);
        assert_eq!(lease.deadline(), deadline);
    }

    #[test]
    fn a_renewal_that_arrives_within_the_margin_revives_nothing() {
        let lease = lease_with(MINUTE);
        lease.renewed(clock::now() + MINUTE * 5, true, Duration::MAX);
        assert_eq!(lease.loss().unwrap().reason, LossReason::Deadline);
        lease.end();
        assert_eq!(lease.state(), LeaseState::Lost);
    }

    #[test]
    fn nothing_after_a_release_is_a_loss() {
        let lease = lease_with(MINUTE * 5);
        lease.end();
        lease.lose_if_fatal(&Loss::ended(Uuid::nil(), None).into());
        assert_eq!(lease.state(), LeaseState::Released);
        assert!(lease.loss().is_none());
    }

    #[tokio::test]
    async fn the_clock_alone_signals_a_loss() {
        let lease = lease_with(MINUTE + Duration::from_millis(20));
        assert_eq!(lease.lost().await.reason, LossReason::Deadline);
        assert!(lease.until_safe().await.is_err());
    }
}
