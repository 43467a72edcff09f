//! The operations of a lease's holder.

use std::time::Duration;

use super::fingerprint::{Fingerprint, fingerprint, text};
use super::{Operation, Route, Scope, Work, ms_between};
use crate::domain::answer::Answer;
use crate::domain::fields::{FieldType, Value};
use crate::domain::wire::*;
use crate::domain::{Error, Result};

const MAX_CAUSE_CHARS: usize = 200;

impl Operation for RenewRequest {
    type Reply = Renewal;

    const FUNCTION: &str = "renew";
    const ROLE: Role = Role::Worker;
    const WORK: Work = Work::Holder;
    const ROUTES: &[Route] = &[Route {
        line: "POST /v1/leases/{lease_id}/renew",
        id: "renew",
        summary: "Renew a lease",
        description: "Never moves the expiry earlier. Needs the role `worker`. Costs one unit.",
        has_body: true,
        success: "RENEWED, or EXPIRED if the lease has ended",
        conflict: "REQUEST_ID_CONFLICT",
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Lease(self.lease_id)
    }

    /// The TTL is left out. The database compares it, since only the database knows its default.
    fn fingerprint(&self) -> Option<Fingerprint> {
        let input = ("renew", self.lease_id, text(&self.metadata));
        fingerprint(self, "lease_id metadata ttl_seconds", input)
    }

    fn reply(self, answer: Answer) -> Result<Renewal> {
        let mut row = answer.into_row()?;
        let expires_at: Option<Timestamp> = row.take("expires_at")?;
        let (decided_at, reason): (_, Option<_>) =
            (row.take("decided_at")?, row.take("end_reason")?);
        Ok(Renewal {
            status: reason.map_or(Status::Renewed, |_| Status::Expired),
            lease_id: self.lease_id,
            fencing_token: row.take("token")?,
            expires_at,
            valid_for_ms: expires_at.map_or(0, |expiry| ms_between(decided_at, expiry)),
            renewable: row.take("renewable")?,
            reason,
            replayed: row.take("replayed")?,
            sent_at: Duration::ZERO,
        })
    }

    fn add_wait(renewal: &mut Renewal, waited_ms: u64) {
        if renewal.status == Status::Renewed {
            renewal.valid_for_ms += waited_ms;
        }
    }
}

const BY_DELETE: Route = Route {
    line: "DELETE /v1/leases/{lease_id}",
    id: "release",
    summary: "Release a lease",
    description: "Call it only after the work has stopped. Needs the role `worker`.",
    has_body: true,
    success: "RELEASED or NOT_ACTIVE",
    conflict: "REQUEST_ID_CONFLICT",
};

impl Operation for ReleaseRequest {
    type Reply = Release;

    const FUNCTION: &str = "release";
    const ROLE: Role = Role::Worker;
    const WORK: Work = Work::Holder;
    const FREES_SLOT: bool = true;
    const ROUTES: &[Route] = &[
        BY_DELETE,
        Route {
            line: "POST /v1/leases/{lease_id}/release",
            id: "release_by_post",
            summary: "Release a lease, by POST",
            description: "The same call as the DELETE. Use it to send an outcome: some gateways drop a DELETE's body.",
            ..BY_DELETE
        },
    ];

    fn checked(mut self) -> Result<Self> {
        self.min_hold_seconds = self.min_hold_seconds.filter(|&seconds| seconds > 0);
        if self.result.is_some() && self.outcome.is_none() {
            let message = "outcome (completed or failed) is required with a result";
            return Err(Error::invalid("outcome", message));
        }
        Ok(self)
    }

    fn scope(&self) -> Scope<'_> {
        Scope::Lease(self.lease_id)
    }

    fn fingerprint(&self) -> Option<Fingerprint> {
        let input = ("release", self.lease_id, (self.outcome, text(&self.result)));
        fingerprint(self, "lease_id outcome result", input)
    }

    /// The cause of a failed run, taken from its result, for lists to show.
    fn added_argument(&self) -> Option<(&'static str, Value)> {
        let result = (self.result.as_ref()).filter(|_| self.outcome == Some(Outcome::Failed));
        Some(("failure", result.and_then(failure).to_value()))
    }

    fn reply(self, answer: Answer) -> Result<Release> {
        let mut row = answer.into_row()?;
        let reason: Option<_> = row.take("end_reason")?;
        Ok(Release {
            status: reason.map_or(Status::Released, |_| Status::NotActive),
            lease_id: self.lease_id,
            reason,
            outcome: row.take("outcome")?,
            completion_recorded: row.take("completion_recorded")?,
            available_at: row.take("available_at")?,
            replayed: row.take("replayed")?,
        })
    }

    fn count_released(release: &Release) -> usize {
        (release.status == Status::Released && !release.replayed).into()
    }
}

fn failure(result: &JsonText) -> Option<JsonText> {
    let mut failure: serde_json::Map<String, serde_json::Value> = result.parse().ok()?;
    failure.retain(|name, value| match name.as_str() {
        "exit_code" => value.is_i64(),
        "signal" | "error" => {
            (value.as_str()).is_some_and(|text| text.chars().count() <= MAX_CAUSE_CHARS)
        }
        _ => false,
    });
    JsonText::of(&failure).ok().filter(|_| !failure.is_empty())
}

impl Operation for CheckpointRequest {
    type Reply = Saved;

    const FUNCTION: &str = "save_checkpoint";
    const ROLE: Role = Role::Worker;
    const WORK: Work = Work::Holder;
    const ROUTES: &[Route] = &[Route {
        line: "PUT /v1/leases/{lease_id}/checkpoint",
        id: "save_checkpoint",
        summary: "Save a checkpoint",
        description: "The next grant carries it. Exclusive leases only. Needs the role `worker`. Costs one unit.",
        has_body: true,
        success: "SAVED",
        conflict: "STALE or REQUEST_ID_CONFLICT",
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Lease(self.lease_id)
    }

    fn fingerprint(&self) -> Option<Fingerprint> {
        let input = (
            "checkpoint",
            self.lease_id,
            (self.data.as_str(), self.sequence),
        );
        fingerprint(self, "lease_id data sequence", input)
    }
}

impl Operation for DropCheckpointRequest {
    type Reply = CheckpointDropped;

    const FUNCTION: &str = "drop_checkpoint";
    const ROLE: Role = Role::Worker;
    const WORK: Work = Work::Holder;
    const ROUTES: &[Route] = &[Route {
        line: "DELETE /v1/leases/{lease_id}/checkpoint",
        id: "drop_checkpoint",
        summary: "Drop the checkpoint",
        description: "The next holder starts afresh. Exclusive leases only. Needs the role `worker`. Costs one unit.",
        has_body: true,
        success: "CLEARED",
        conflict: "STALE or REQUEST_ID_CONFLICT",
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Lease(self.lease_id)
    }

    fn fingerprint(&self) -> Option<Fingerprint> {
        let input = ("drop_checkpoint", self.lease_id, self.sequence);
        fingerprint(self, "lease_id sequence", input)
    }
}

// The calls on many leases have no scope: they skip locked resources, and the database checks each lease's prefix.

impl Operation for RenewManyRequest {
    type Reply = Renewals;

    const FUNCTION: &str = "renew_many";
    const ROLE: Role = Role::Worker;
    const WORK: Work = Work::ManyHolders;
    const ROUTES: &[Route] = &[Route {
        line: "POST /v1/leases/renew",
        id: "renew_many",
        summary: "Renew many leases",
        description: "Safe to repeat. Needs the role `worker`. Costs one unit for each 100 ids begun.",
        has_body: true,
        success: "An entry for each lease",
        ..Route::BLANK
    }];

    fn add_wait(renewals: &mut Renewals, waited_ms: u64) {
        for entry in &mut renewals.leases {
            if entry.status == Status::Renewed {
                entry.valid_for_ms += waited_ms;
            }
        }
    }

    fn count_rows(renewals: &Renewals) -> usize {
        renewals.leases.len()
    }
}

impl Operation for ReleaseManyRequest {
    type Reply = Releases;

    const FUNCTION: &str = "release_many";
    const ROLE: Role = Role::Worker;
    const WORK: Work = Work::ManyHolders;
    const ROUTES: &[Route] = &[Route {
        line: "POST /v1/leases/release",
        id: "release_many",
        summary: "Release many leases",
        description: "Safe to repeat. Needs the role `worker`.",
        has_body: true,
        success: "An entry for each lease",
        ..Route::BLANK
    }];

    fn count_rows(releases: &Releases) -> usize {
        releases.leases.len()
    }

    fn count_released(releases: &Releases) -> usize {
        let entries = releases.leases.iter();
        entries
            .filter(|entry| entry.status == Status::Released)
            .count()
    }
}
