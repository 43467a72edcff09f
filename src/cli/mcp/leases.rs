//! The agent's leases, and the losses that have not yet been reported to the agent. No I/O.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::time::{Duration, Instant};

use fencepost_client::wire::{FencingToken, JsonText};
use fencepost_client::{LeaseGuard, Loss};
use rmcp::model::RequestId;
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

pub const MAX_LEASES: usize = 10_000;
const MAX_RECENT_ANSWERS: usize = 1000;
/// A cancellation within this time of an answer may have been sent before the answer arrived. Later
/// cancellations are ignored, because some clients cancel calls that ended long ago.
const RECENT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Leases {
    /// A lease stays here from its grant until the server has answered its release.
    leases: BTreeMap<Uuid, Lease>,
    unreported: Vec<LostLease>,
    recent: VecDeque<Answer>,
}

struct Lease {
    resource: String,
    paths: Option<Vec<String>>,
    fencing_token: FencingToken,
    /// `None` once renewal has stopped. Abandon a guard instead of dropping it: a drop releases the
    /// lease, which the agent may still be using.
    guard: Option<LeaseGuard>,
    loss: Option<LostLease>,
    /// It was acquired `unless_completed`, so its work is unfinished until the agent says otherwise.
    once: bool,
}

impl Lease {
    /// The result to record if this process gave the lease up. The server does not know of such a
    /// loss, and its history would show an ordinary release.
    fn cause_of_loss(&self) -> Option<JsonText> {
        let reason = self.loss.as_ref()?.reason;
        matches!(reason, "deadline" | "max_hold" | "idle").then_some(())?;
        cause(&format!("lease lost: {reason}"))
    }
}

fn cause(error: &str) -> Option<JsonText> {
    JsonText::of(&json!({ "error": error })).ok()
}

/// An entry of a result's `lost_leases`.
#[derive(Clone, Serialize)]
pub struct LostLease {
    pub lease_id: Uuid,
    pub resource: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
    pub fencing_token: FencingToken,
    pub reason: &'static str,
    pub message: String,
}

/// What a recent result reported. It is kept because an MCP client discards the result of a cancelled call.
struct Answer {
    call_id: RequestId,
    at: Instant,
    new_lease_id: Option<Uuid>,
    losses: Vec<LostLease>,
}

impl Leases {
    /// Returns whether another lease may be added. At the limit, it first forgets leases that are
    /// no longer renewed.
    pub fn make_room(&mut self) -> bool {
        if self.leases.len() >= MAX_LEASES {
            self.leases.retain(|_, lease| lease.guard.is_some());
        }
        self.leases.len() < MAX_LEASES
    }

    /// Keeps the lease renewed. Returns `false` if the lease is being renewed already, as after a
    /// replayed acquire.
    pub fn add(&mut self, guard: LeaseGuard, once: bool) -> bool {
        self.collect_losses();
        let grant = guard.grant();
        let lease_id = grant.lease_id;
        if self
            .leases
            .get(&lease_id)
            .is_some_and(|lease| lease.guard.is_some())
        {
            guard.abandon();
            self.note_use(lease_id);
            return false;
        }
        // The server has just granted this lease again, so a pending report of its loss is out of date.
        self.unreported.retain(|loss| loss.lease_id != lease_id);
        let lease = Lease {
            resource: grant.resource.clone(),
            paths: grant.paths.clone(),
            fencing_token: grant.fencing_token,
            guard: Some(guard),
            loss: None,
            once,
        };
        self.leases.insert(lease_id, lease);
        true
    }

    pub fn id_of(&self, resource: &str, token: FencingToken) -> Option<Uuid> {
        let mut leases = self.leases.iter();
        let found =
            leases.find(|(_, lease)| lease.fencing_token == token && lease.resource == resource);
        found.map(|(lease_id, _)| *lease_id)
    }

    pub fn loss_of(&mut self, lease_id: Uuid) -> Option<LostLease> {
        self.collect_losses();
        self.leases.get(&lease_id)?.loss.clone()
    }

    pub fn cause_of_loss(&self, lease_id: Uuid) -> Option<JsonText> {
        self.leases.get(&lease_id)?.cause_of_loss()
    }

    /// Notes that the agent has used this lease's id, which proves that it received the grant.
    pub fn note_use(&mut self, lease_id: Uuid) {
        for answer in &mut self.recent {
            answer.new_lease_id.take_if(|granted| *granted == lease_id);
        }
    }

    pub fn note_loss(&mut self, loss: &Loss) {
        self.lose(loss.lease_id, loss.reason.as_str(), &loss.detail);
    }

    /// Records that a call is being answered, and returns the losses that its result must report.
    pub fn note_answer(
        &mut self,
        call_id: RequestId,
        new_lease_id: Option<Uuid>,
    ) -> Vec<LostLease> {
        self.collect_losses();
        let losses = mem::take(&mut self.unreported);
        if new_lease_id.is_some() || !losses.is_empty() {
            if self.recent.len() == MAX_RECENT_ANSWERS {
                self.recent.pop_front();
            }
            self.recent.push_back(Answer {
                call_id,
                at: Instant::now(),
                new_lease_id,
                losses: losses.clone(),
            });
        }
        losses
    }

    /// If the call was answered recently, the next result reports its losses again. A lease that it
    /// was granted is left to expire, and not released, because the agent may have read the grant
    /// after all.
    pub fn note_cancellation(&mut self, call_id: &RequestId) {
        self.recent.retain(|answer| answer.at.elapsed() < RECENT);
        let index = self
            .recent
            .iter()
            .position(|answer| answer.call_id == *call_id);
        let Some(answer) = index.and_then(|index| self.recent.remove(index)) else {
            return;
        };
        self.unreported.extend(answer.losses);
        if let Some(lease_id) = answer.new_lease_id {
            let message = "its claim_acquire was cancelled, so it is not renewed";
            self.lose(lease_id, "cancelled", message);
        }
    }

    /// For a lease that the agent is done with. A loss before now is still reported.
    pub fn stop_renewing(&mut self, lease_id: Uuid) {
        self.collect_losses();
        if let Some(guard) = self
            .leases
            .get_mut(&lease_id)
            .and_then(|lease| lease.guard.take())
        {
            guard.abandon();
        }
    }

    pub fn forget(&mut self, lease_id: Uuid) {
        self.stop_renewing(lease_id);
        self.leases.remove(&lease_id);
    }

    /// Returns the number of leases that were being renewed.
    pub fn stop_renewing_all(&mut self, idle: Duration) -> usize {
        self.collect_losses();
        let renewed = self
            .leases
            .iter()
            .filter(|(_, lease)| lease.guard.is_some());
        let lease_ids: Vec<Uuid> = renewed.map(|(lease_id, _)| *lease_id).collect();
        let message = format!(
            "renewal stopped after {} s with no tool call",
            idle.as_secs()
        );
        for &lease_id in &lease_ids {
            self.lose(lease_id, "idle", &message);
        }
        lease_ids.len()
    }

    /// Stops all renewal. Returns the id of each lease to release, with the result to record if its
    /// work failed.
    pub fn take_all(&mut self) -> Vec<(Uuid, Option<JsonText>)> {
        self.collect_losses();
        let leases = mem::take(&mut self.leases).into_iter();
        let ended = leases.map(|(lease_id, mut lease)| {
            let is_unfinished = lease.guard.take().map(LeaseGuard::abandon).is_some() && lease.once;
            let unfinished = cause("the agent exited").filter(|_| is_unfinished);
            (lease_id, lease.cause_of_loss().or(unfinished))
        });
        ended.collect()
    }

    fn collect_losses(&mut self) {
        let guards = self
            .leases
            .values()
            .filter_map(|lease| lease.guard.as_ref());
        let losses: Vec<Loss> = guards.filter_map(|guard| guard.watch().loss()).collect();
        for loss in &losses {
            self.note_loss(loss);
        }
    }

    /// Does nothing to a lease that is not being renewed, so each loss is reported once.
    fn lose(&mut self, lease_id: Uuid, reason: &'static str, message: &str) {
        let Some(lease) = self.leases.get_mut(&lease_id) else {
            return;
        };
        let Some(guard) = lease.guard.take() else {
            return;
        };
        guard.abandon();
        let loss = LostLease {
            lease_id,
            resource: lease.resource.clone(),
            paths: lease.paths.clone(),
            fencing_token: lease.fencing_token,
            reason,
            message: message.to_owned(),
        };
        self.unreported.push(loss.clone());
        lease.loss = Some(loss);
    }
}
