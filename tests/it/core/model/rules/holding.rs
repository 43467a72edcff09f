//! What a holder does with its lease.

use serde_json::{Value, json};

use super::{Lease, Model, status, timestamp};
use crate::core::model::operations::Mode;
use crate::core::model::paths::Path;

impl Lease {
    pub(super) fn vacate(&mut self, now: i64) {
        if !self.vacated {
            (self.vacated, self.blocks_until) = (true, Some(now));
        }
    }
}

impl Model {
    /// As `witness_end`, for a call that may be a stale attempt.
    fn try_to_use(&mut self, index: usize, call: &'static str) -> Option<&'static str> {
        let reason = self.witness_end(index)?;
        let lease = &mut self.leases[index];
        let is_stale = match reason {
            "expired" => true,
            "revoked" if lease.is_evicted || lease.expires_at <= self.now => true,
            _ => lease.vacated && matches!(call, "checkpoint" | "verify"),
        };
        let attempt = (call, self.request_id);
        let is_retry = attempt.1.is_some()
            && lease
                .stale_attempts
                .iter()
                .rev()
                .take(10)
                .any(|earlier| *earlier == attempt);
        if is_stale && !is_retry {
            lease.stale_attempts.push(attempt);
        }
        Some(reason)
    }

    pub(super) fn renew(&mut self, index: usize, ttl: Option<i64>, metadata: Option<u8>) -> Value {
        if let Some(reason) = self.try_to_use(index, "renew") {
            return expired(reason);
        }
        let hold_limit = self.hold_limit(&self.leases[index]);
        let lease = &mut self.leases[index];
        let wanted = self.now + ttl.unwrap_or(lease.terms.ttl);
        lease.expires_at = lease.expires_at.max(wanted.min(hold_limit));
        lease.last_renewed_at = Some(self.now);
        lease.metadata = metadata.or(lease.metadata);
        self.renewed(index)
    }

    pub(super) fn renewed(&self, index: usize) -> Value {
        let lease = &self.leases[index];
        json!({
            "status": "RENEWED", "fencing_token": self.token(lease), "expires_at": timestamp(lease.expires_at),
            "renewable": lease.expires_at < self.hold_limit(lease),
        })
    }

    fn hold_limit(&self, lease: &Lease) -> i64 {
        let max_hold = self.resource(lease.resource).policy.max_hold;
        max_hold.map_or(i64::MAX, |max_hold| lease.granted_at + max_hold)
    }

    pub(super) fn release(
        &mut self,
        index: usize,
        outcome: Option<&'static str>,
        min_hold: Option<i64>,
    ) -> Value {
        let ended = self.try_to_use(index, "release");
        let hold_limit = self.hold_limit(&self.leases[index]);
        let lease = &mut self.leases[index];
        if ended == Some("revoked") {
            lease.vacate(self.now);
        }
        if ended.is_some() {
            return json!({"status": "NOT_ACTIVE", "reason": ended});
        }
        (lease.ended, lease.ended_at, lease.outcome) = (Some("released"), Some(self.now), outcome);
        let kept_until = min_hold.map(|hold| hold_limit.min(lease.granted_at + hold));
        lease.blocks_until = kept_until.filter(|until| *until > self.now);
        let available_at = lease.blocks_until.map(timestamp);
        if available_at.is_none() {
            lease.vacate(self.now);
        }
        let completes = (outcome == Some("completed")).then(|| lease.terms.scope.can_complete());
        if completes == Some(true) {
            let progress = self
                .runs
                .entry((lease.resource, lease.terms.run))
                .or_default();
            progress.checkpoint = None;
            progress.completed_at.get_or_insert(self.now);
            let resource = self.resources.entry(lease.resource).or_default();
            resource.last_completed_at = resource.last_completed_at.max(Some(self.now));
        }
        json!({"status": "RELEASED", "outcome": outcome, "completion_recorded": completes, "available_at": available_at})
    }

    /// Unlike a single release, one that finds its lease released records no other lease's expiry.
    pub(super) fn release_among_many(&mut self, index: usize) -> Value {
        match self.leases[index].ended {
            Some("released") => json!({"status": "NOT_ACTIVE", "reason": "released"}),
            _ => self.release(index, None, None),
        }
    }

    pub(super) fn checkpoint(
        &mut self,
        index: usize,
        data: Option<u8>,
        sequence: Option<u8>,
    ) -> Value {
        if !self.leases[index].terms.scope.is_whole_and_exclusive() {
            return status("INVALID_REQUEST");
        }
        self.units += 1;
        let has_ended = self.try_to_use(index, "checkpoint").is_some();
        let lease = &mut self.leases[index];
        if has_ended || (sequence.is_some() && sequence < lease.sequence) {
            return status("STALE");
        }
        lease.sequence = sequence.or(lease.sequence);
        self.runs
            .entry((lease.resource, lease.terms.run))
            .or_default()
            .checkpoint = data;
        checkpointed(data)
    }

    pub(super) fn verify(&mut self, index: usize, paths: Option<&[Path]>) -> Value {
        self.units += 1;
        let is_live = self.try_to_use(index, "verify").is_none();
        let scope = &self.leases[index].terms.scope;
        let may_write = |paths: &[Path]| {
            scope.mode == Mode::Exclusive && paths.iter().all(|path| scope.covers(path))
        };
        if is_live && paths.is_none_or(may_write) {
            json!({"status": "CURRENT", "slot": self.leases[index].slot})
        } else {
            status("STALE")
        }
    }
}

pub fn expired(reason: &str) -> Value {
    json!({"status": "EXPIRED", "reason": reason})
}

pub fn checkpointed(data: Option<u8>) -> Value {
    status(if data.is_some() { "SAVED" } else { "CLEARED" })
}
