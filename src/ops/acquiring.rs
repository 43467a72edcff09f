//! The operations that grant leases.

use std::time::Duration;

use super::fingerprint::{Fingerprint, fingerprint, text};
use super::{Operation, Route, Scope, Waiting, Work, ms_between};
use crate::domain::answer::{Answer, Row};
use crate::domain::wire::{
    AcquireRequest, BatchGrant, BatchRequest, Grant, JsonText, Mode, Previous, Role, Status,
};
use crate::domain::{Error, Result};

impl Operation for AcquireRequest {
    type Reply = Grant;

    const FUNCTION: &str = "acquire";
    const ROLE: Role = Role::Worker;
    const WORK: Work = Work::Short;
    const ROUTES: &[Route] = &[Route {
        line: "POST /v1/leases",
        id: "acquire",
        summary: "Acquire a lease",
        description: "Takes an exclusive lease, a shared one or a semaphore slot. Needs the role `worker`. Costs one unit.",
        has_body: true,
        success: "GRANTED",
        conflict: "DENIED, COMPLETED, EXHAUSTED, CAPACITY_CONFLICT, REQUEST_ID_CONFLICT, or EXPIRED on a replay",
    }];

    fn checked(mut self) -> Result<Self> {
        (self.mode, self.capacity) = match (self.mode, self.capacity) {
            (None | Some(Mode::Exclusive), None | Some(1)) => (Some(Mode::Exclusive), Some(1)),
            (Some(Mode::Shared), None | Some(1)) => (Some(Mode::Shared), Some(1)),
            (Some(mode @ (Mode::Exclusive | Mode::Shared)), _) => {
                let message =
                    format!("capacity must be 1 with mode {mode}; use mode semaphore for more");
                return Err(Error::invalid("capacity", message));
            }
            (_, capacity) => (Some(Mode::Semaphore), capacity),
        };
        if self.paths.is_some() && self.mode == Some(Mode::Semaphore) {
            let message = "paths go with mode exclusive or shared, and not with a semaphore or a capacity above 1";
            return Err(Error::invalid("paths", message));
        }
        if self.covers_a_part() || self.mode == Some(Mode::Semaphore) {
            let given = [
                ("run_id", self.run_id.is_some()),
                ("max_attempts", self.max_attempts.is_some()),
            ];
            if let Some((field, _)) = given.into_iter().find(|(_, is_given)| *is_given) {
                let message = format!(
                    "{field} needs an exclusive lease on the whole resource; leave out paths, mode and capacity"
                );
                return Err(Error::invalid(field, message));
            }
        }
        if self.max_attempts.is_some() && self.unless_completed != Some(true) {
            let message =
                "max_attempts needs unless_completed, since only those grants count as attempts";
            return Err(Error::invalid("max_attempts", message));
        }
        Ok(self)
    }

    fn scope(&self) -> Scope<'_> {
        Scope::Grants(std::slice::from_ref(&self.resource))
    }

    /// Its paths are compared with those of every holder and waiter.
    fn is_slow(&self) -> bool {
        self.paths.is_some()
    }

    fn units(&self) -> u32 {
        1
    }

    /// The database compares the capacity, as only it knows the default. A retry may wait for another time.
    fn fingerprint(&self) -> Option<Fingerprint> {
        let terms = (self.ttl_seconds, &self.agent_id, text(&self.metadata));
        let input = (
            "acquire",
            &self.resource,
            self.mode,
            terms,
            self.unless_completed,
        );
        let known = "resource mode ttl_seconds agent_id metadata unless_completed paths run_id capacity wait_seconds";
        match (&self.paths, &self.run_id) {
            (None, None) => fingerprint(self, known, input),
            added => fingerprint(self, known, (input, added)),
        }
    }

    fn waiting(&self) -> Option<Waiting> {
        let seconds = self.wait_seconds.filter(|&seconds| seconds > 0)?;
        Some(Waiting::InQueue(Duration::from_secs(seconds.into())))
    }

    fn reply(self, answer: Answer) -> Result<Grant> {
        Ok(Grant {
            mode: self.mode.unwrap_or(Mode::Exclusive),
            paths: self.paths,
            run_id: self.run_id,
            ..exclusive_grant(self.resource, answer.into_row()?)?
        })
    }

    fn add_wait(grant: &mut Grant, waited_ms: u64) {
        grant.valid_for_ms += waited_ms;
        grant.waited_ms = Some(waited_ms);
    }
}

impl Operation for BatchRequest {
    type Reply = BatchGrant;

    const FUNCTION: &str = "acquire_batch";
    const ROLE: Role = Role::Worker;
    const WORK: Work = Work::Alone;
    const ROUTES: &[Route] = &[Route {
        line: "POST /v1/leases/batch",
        id: "acquire_batch",
        summary: "Acquire several leases, or none",
        description: "Exclusive, with no waiting. Needs the role `worker`. Costs one unit per resource.",
        has_body: true,
        success: "GRANTED",
        conflict: "DENIED, CAPACITY_CONFLICT, REQUEST_ID_CONFLICT, or EXPIRED on a replay",
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Grants(&self.resources)
    }

    fn units(&self) -> u32 {
        self.resources.len() as u32
    }

    fn fingerprint(&self) -> Option<Fingerprint> {
        let terms = (self.ttl_seconds, &self.agent_id, text(&self.metadata));
        let known = "resources ttl_seconds agent_id metadata";
        fingerprint(self, known, ("batch", &self.resources, terms))
    }

    fn reply(self, answer: Answer) -> Result<BatchGrant> {
        let granted = self.resources.into_iter().zip(answer.rows);
        let leases = granted.map(|(resource, row)| exclusive_grant(resource, row));
        let leases: Vec<Grant> = leases.collect::<Result<_>>()?;
        Ok(BatchGrant {
            status: Status::Granted,
            replayed: leases.iter().all(|grant| grant.replayed),
            leases,
        })
    }

    fn add_wait(batch: &mut BatchGrant, waited_ms: u64) {
        for grant in &mut batch.leases {
            AcquireRequest::add_wait(grant, waited_ms);
        }
    }
}

/// `row` is of the SQL type `granted`.
fn exclusive_grant(resource: String, mut row: Row) -> Result<Grant> {
    let expires_at = row.take("expires_at")?;
    let checkpoint = row
        .take::<Option<JsonText>>("checkpoint")?
        .map(|json| json.parse());
    Ok(Grant {
        status: Status::Granted,
        lease_id: row.take("lease_id")?,
        resource,
        fencing_token: row.take("token")?,
        expires_at,
        valid_for_ms: ms_between(row.take("decided_at")?, expires_at),
        waited_ms: None,
        slot: row.take("slot")?,
        mode: Mode::Exclusive,
        capacity: row.take("capacity")?,
        paths: None,
        run_id: None,
        attempt: row.take("attempt")?,
        replayed: row.take("replayed")?,
        checkpoint: checkpoint.transpose().map_err(Error::internal)?,
        previous: match row.take("previous_token")? {
            None => None,
            Some(fencing_token) => Some(Previous {
                fencing_token,
                agent_id: row.take("previous_agent_id")?,
                reason: row.take("previous_reason")?,
                outcome: row.take("previous_outcome")?,
                run_id: row.take("previous_run_id")?,
            }),
        },
        sent_at: Duration::ZERO,
    })
}
