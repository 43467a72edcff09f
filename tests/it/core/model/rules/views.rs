//! What replies show of leases and resources.

use serde_json::{Value, json};

use super::{Lease, Model, Waiter, merged, timestamp};
use crate::core::model::expectation::in_any_order;
use crate::core::model::operations::{Mode, Name, Policy, RunId, Scope};
use crate::core::model::paths::Path;
use crate::core::model::requests::metadata_json;
use crate::core::model::versions::State;

impl Lease {
    pub(super) fn terms_json(&self) -> Value {
        let scope = &self.terms.scope;
        json!({"slot": self.slot, "mode": scope.mode.word(), "paths": scope.paths, "run_id": self.terms.run})
    }

    fn end_time(&self) -> i64 {
        self.ended_at.unwrap_or(self.expires_at)
    }
}

impl Model {
    pub(super) fn token(&self, lease: &Lease) -> &Value {
        &self.grants[lease.index]["fencing_token"]
    }

    pub(super) fn view(&self, lease: &Lease) -> Value {
        let details = json!({
            "resource": lease.resource, "expires_at": timestamp(lease.expires_at), "metadata": metadata_json(lease.metadata),
            "attempt": lease.attempt, "stale_attempts": lease.stale_attempts.len(),
        });
        merged(merged(lease.terms_json(), self.ending(lease)), details)
    }

    pub(super) fn ending(&self, lease: &Lease) -> Value {
        json!({
            "fencing_token": self.token(lease), "agent_id": lease.terms.agent, "run_id": lease.terms.run,
            "reason": self.end_of(lease), "outcome": lease.outcome,
        })
    }

    pub(super) fn history(&self, name: Name) -> Value {
        json!({"leases": self.leases_of(name).rev().map(|lease| self.view(lease)).collect::<Value>()})
    }

    /// Leases that ended at one moment are in an order of the service's own.
    pub fn incidents(&self) -> Value {
        let is_incident = |lease: &&Lease| {
            matches!(self.end_of(lease), Some("expired" | "revoked"))
                || lease.outcome == Some("failed")
                || !lease.stale_attempts.is_empty()
        };
        json!({"leases": in_any_order(self.leases.iter().filter(is_incident).map(|lease| self.view(lease)))})
    }

    fn attempts(&self, name: Name, run: RunId) -> Value {
        let progress = self.progress(name, run);
        json!({"attempts": progress.attempts, "exhausted": self.is_exhausted(name, run, progress.max_attempts)})
    }

    pub(super) fn full_progress(&self, name: Name, run: RunId) -> Value {
        let progress = self.progress(name, run);
        let saved = json!({
            "checkpoint": progress.checkpoint.map(|data| json!({"data": data})),
            "completion": progress.completed_at.map(|at| json!({"completed_at": timestamp(at)})),
        });
        merged(saved, self.attempts(name, run))
    }

    pub(super) fn live_leases(&self) -> Value {
        let mut live: Vec<_> = self
            .leases
            .iter()
            .filter(|lease| self.end_of(lease).is_none())
            .collect();
        live.sort_by_key(|lease| (lease.resource, lease.slot));
        // Shared and path leases are all in slot 0, which leaves their order open.
        let is_ordered = live
            .iter()
            .all(|lease| !lease.terms.scope.is_shared_or_has_paths());
        let rows = live.into_iter().map(|lease| self.view(lease));
        json!({"leases": if is_ordered { rows.collect() } else { in_any_order(rows) }})
    }

    /// With `asked`, a holder's paths are cut to those that overlap it.
    pub(super) fn holders_and_blocked(&self, occupants: &[&Lease], asked: Option<&Scope>) -> Value {
        let (live, ended): (Vec<&Lease>, Vec<&Lease>) = occupants
            .iter()
            .partition(|lease| self.end_of(lease).is_none());
        let holder = |lease: &Lease| {
            let mut paths = lease.terms.scope.paths.clone();
            let is_shown = |path: &Path| asked.is_none_or(|asked| asked.overlaps(path));
            paths.iter_mut().for_each(|paths| paths.retain(is_shown));
            merged(
                lease.terms_json(),
                json!({
                    "fencing_token": self.token(lease), "agent_id": lease.terms.agent, "paths": paths,
                    "expires_at": timestamp(lease.expires_at), "metadata": metadata_json(lease.metadata),
                    "last_renewed_at": lease.last_renewed_at.map(timestamp),
                }),
            )
        };
        let blocked = |lease: &Lease| {
            json!({
                "lease_id": self.grants[lease.index]["lease_id"], "slot": lease.slot, "agent_id": lease.terms.agent,
                "reason": self.end_of(lease), "available_at": timestamp(self.frees_at(lease)),
                "paths": lease.terms.scope.paths,
            })
        };
        json!({
            "holders": in_any_order(live.into_iter().map(holder)),
            "blocked": in_any_order(ended.into_iter().map(blocked)),
        })
    }

    pub(super) fn conflicts(&self, name: Name, scope: &Scope, except_agent: Option<&str>) -> Value {
        let is_anothers =
            |lease: &&Lease| except_agent.is_none() || lease.terms.agent != except_agent;
        let rivals: Vec<_> = self.rivals(name, scope).filter(is_anothers).collect();
        self.holders_and_blocked(&rivals, Some(scope))
    }

    pub(super) fn full_status(&self, name: Name, run: RunId) -> Value {
        let occupants: Vec<_> = self.occupants(name).collect();
        let mut status = merged(
            self.summary(name, run),
            self.holders_and_blocked(&occupants, None),
        );
        status["waiters"] = self.queue(name).into_iter().map(Waiter::json).collect();
        status
    }

    pub(super) fn frozen_json(&self, name: Name) -> Value {
        let frozen = self.resource(name).frozen;
        json!(frozen.map(|(reason, at)| json!({"reason": reason, "at": timestamp(at)})))
    }

    /// What a status has in common with a row of the list of resources.
    pub fn summary(&self, name: Name, run: RunId) -> Value {
        let live: Vec<_> = self
            .leases_of(name)
            .filter(|lease| self.end_of(lease).is_none())
            .collect();
        // Of those that have ended, the one that was granted last.
        let last = self
            .leases_of(name)
            .rfind(|lease| self.end_of(lease).is_some());
        let progress = self.progress(name, run);
        let mut summary = json!({
            "status": if self.is_available(name) { "AVAILABLE" } else { "BUSY" },
            "active": live.len(),
            "queued": self.queue(name).len(),
            "pause": self.pause(),
            "frozen": self.frozen_json(name),
            "supersede": self.progress(name, None).supersede,
            "next_expiry": live.iter().map(|lease| lease.expires_at).min().map(timestamp),
            "checkpoint": progress.checkpoint.map(|_| json!({})),
            "completed_at": progress.completed_at.map(timestamp),
            "last": last.map(|lease| merged(self.ending(lease), json!({"ended_at": timestamp(lease.end_time())}))),
            "last_completed_at": self.resource(name).last_completed_at.map(timestamp),
            "overdue": self.is_overdue(name),
            "overdue_cause": self.is_overdue(name).then(|| self.overdue_cause(name, last, live.len())),
        });
        if live
            .iter()
            .any(|lease| lease.terms.scope.is_shared_or_has_paths())
        {
            let all_shared = live
                .iter()
                .all(|lease| lease.terms.scope.mode == Mode::Shared);
            summary["mode"] = json!(if all_shared { "shared" } else { "exclusive" });
        }
        merged(summary, self.attempts(name, run))
    }

    fn is_overdue(&self, name: Name) -> bool {
        let resource = self.resource(name);
        let since = resource
            .expected_since
            .max(resource.last_completed_at.unwrap_or(i64::MIN));
        resource
            .policy
            .expect_every
            .is_some_and(|every| since + every <= self.now)
    }

    fn overdue_cause(&self, name: Name, last: Option<&Lease>, live: usize) -> &'static str {
        let ending = last.map(|lease| (self.end_of(lease), lease.outcome, lease.terms.run));
        let is_done = self.progress(name, None).completed_at.is_some();
        let run = last.and_then(|lease| lease.terms.run);
        match ending {
            _ if self.resource(name).frozen.is_some() => "frozen",
            _ if self.is_exhausted(name, run, self.progress(name, run).max_attempts) => "failed",
            Some((Some("released"), None, _)) => "no_completion",
            Some((_, Some("completed"), _))
                if last.is_some_and(|lease| !lease.terms.scope.can_complete()) =>
            {
                "no_completion"
            }
            _ if live > 0 => "running",
            Some((_, Some("failed"), _)) => "failed",
            Some((Some("expired" | "revoked"), ..)) => "lost",
            Some((_, _, None)) | None if is_done => "already_completed",
            _ => "not_started",
        }
    }

    pub(super) fn overdue_resources(&self) -> Value {
        let names = self.names_in_use().filter(|name| self.is_overdue(name));
        json!({"resources": names.map(|name| json!({"resource": name, "overdue": true})).collect::<Value>()})
    }

    /// In the order of a list.
    pub fn names_in_use(&self) -> impl Iterator<Item = Name> {
        let is_in_use = |name: &Name| {
            let resource = self.resource(name);
            self.leases_of(name).next().is_some()
                || resource.policy != Policy::default()
                || resource.frozen.is_some()
                || !self.queue(name).is_empty()
        };
        self.resources.keys().copied().filter(is_in_use)
    }

    pub fn state(&self, name: Name) -> State {
        let live = self
            .leases_of(name)
            .filter(|lease| self.end_of(lease).is_none());
        State {
            grants: self.leases_of(name).count(),
            holders: live.map(|lease| (lease.index, lease.metadata)).collect(),
            frozen: self.frozen_json(name),
        }
    }
}
