//! What an operator does: policies, freezes, revoking and recovery.

use serde_json::{Value, json};

use super::{Model, status};
use crate::core::model::operations::{Name, Policy};
use crate::core::model::requests::policy_json;

impl Model {
    pub(super) fn set_policy(&mut self, name: Name, policy: Policy) -> Value {
        self.settle(name);
        let resource = self.resources.entry(name).or_default();
        resource.unpinned |= resource.policy.capacity.is_some() && policy.capacity.is_none();
        if resource.policy.expect_every.is_none() {
            resource.expected_since = self.now;
        } else if policy.expect_every != resource.policy.expect_every {
            resource.expected_since = resource
                .last_completed_at
                .unwrap_or(resource.expected_since);
        }
        resource.policy = policy;
        resource.capacity = policy
            .capacity
            .filter(|_| resource.is_semaphore)
            .unwrap_or(resource.capacity);
        policy_json(&policy)
    }

    pub(super) fn update_policy(&mut self, name: Name, changes: Policy, named: &[&str]) -> Value {
        let current = self.resource(name).policy;
        let source = |field| {
            if named.contains(&field) {
                changes
            } else {
                current
            }
        };
        let policy = Policy {
            capacity: source("capacity").capacity,
            max_hold: source("max_hold_seconds").max_hold,
            lock_delay: source("lock_delay_seconds").lock_delay,
            expect_every: source("expect_every_seconds").expect_every,
        };
        self.set_policy(name, policy)
    }

    /// A frozen name takes only another reason.
    pub(super) fn freeze(&mut self, name: Name, reason: Option<&'static str>) -> Value {
        let frozen = &mut self.resources.entry(name).or_default().frozen;
        if frozen.is_none_or(|(before, _)| reason.is_some() && reason != before) {
            *frozen = Some((reason, self.now));
        }
        json!({"status": "FROZEN", "frozen": self.frozen_json(name)})
    }

    pub(super) fn unfreeze(&mut self, name: Name) -> Value {
        let lifted = self.resources.entry(name).or_default().frozen.take();
        json!({"status": "UNFROZEN", "was_frozen": lifted.is_some()})
    }

    pub(super) fn revoke(&mut self, index: usize, immediate: bool) -> Value {
        self.settle(self.leases[index].resource);
        let frees_at = self.frees_at(&self.leases[index]);
        let lease = &mut self.leases[index];
        lease.is_evicted |= immediate && !lease.vacated;
        if lease.ended.is_none() {
            (lease.ended, lease.ended_at) = (Some("revoked"), Some(self.now));
            lease.blocks_until = Some(frees_at);
        }
        if immediate {
            lease.vacate(self.now);
        }
        status(if lease.ended == Some("revoked") {
            "REVOKED"
        } else {
            "NOT_ACTIVE"
        })
    }

    pub(super) fn recover(&mut self, pause: i64) -> Value {
        let mut revoked = 0;
        for lease in self.leases.iter_mut().filter(|lease| lease.ended.is_none()) {
            let is_live = lease.expires_at > self.now;
            revoked += i32::from(is_live);
            lease.ended = Some(if is_live { "revoked" } else { "expired" });
            lease.ended_at = is_live.then_some(self.now);
            lease.vacate(self.now);
        }
        self.paused_until = Some(self.now + pause);
        json!({"revoked_leases": revoked})
    }
}
