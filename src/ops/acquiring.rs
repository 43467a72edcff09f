//! The operations that grant leases.

use std::time::Duration;

use super::fingerprint::{Fingerprint, fingerprint, text};
use super::{Operation, Route, Scope, Waiting, Work, ms_between};
use crate::domain::answer::{Answer, Row};
use crate::domain::fields::common::MAX_BATCH;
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
        conflict: "DENIED, COMPLETED, EXHAUSTED, SUPERSEDED, CANCELLED, CAPACITY_CONFLICT, REQUEST_ID_CONFLICT, or EXPIRED on a replay",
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
                ("supersede", self.supersede.is_some()),
            ];
            let need =
                "an exclusive lease on the whole resource; leave out paths, mode and capacity";
            refuse_any_of(given, need)?;
        }
        check_attempts(self.max_attempts, self.unless_completed)?;
        self.priority = self.priority.filter(|&priority| priority != 0);
        Ok(self)
    }

    fn scope(&self) -> Scope<'_> {
        Scope::Grants(std::slice::from_ref(&self.resource))
    }

    /// An acquire's paths are compared with those of every holder and waiter.
    fn is_slow(&self) -> bool {
        self.paths.is_some()
    }

    fn units(&self) -> u32 {
        1
    }

    /// `capacity` is left out: the database compares it, since only the database knows its default.
    /// `wait_seconds` is left out because a retry may change it.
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
            ..exclusive_grant(answer.into_row()?)?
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
        description: "Exclusive, with no waiting. Needs the role `worker`. Costs one unit per resource. With `count`\n\
                      it costs one per lease, or one for a refusal.",
        has_body: true,
        success: "GRANTED",
        conflict: "DENIED, COMPLETED, CAPACITY_CONFLICT, REQUEST_ID_CONFLICT, or EXPIRED on a replay",
    }];

    fn checked(self) -> Result<Self> {
        let names = self.resources.len();
        match self.count {
            // With `unless_completed` the caller takes whatever is left, so `count` may exceed the names.
            Some(count) if count as usize > names && self.unless_completed != Some(true) => {
                let message = format!("count is {count}, but resources has only {names}");
                return Err(Error::invalid("count", message));
            }
            Some(_) => check_attempts(self.max_attempts, self.unless_completed)?,
            None if names > MAX_BATCH => {
                let message = format!(
                    "resources has {names} names; a batch takes up to {MAX_BATCH}, or give count to take some of them"
                );
                return Err(Error::invalid("resources", message));
            }
            None => {
                let given = [
                    ("run_id", self.run_id.is_some()),
                    ("unless_completed", self.unless_completed == Some(true)),
                    ("max_attempts", self.max_attempts.is_some()),
                ];
                refuse_any_of(given, "count, which says how many of the resources to take")?;
            }
        }
        Ok(self)
    }

    fn scope(&self) -> Scope<'_> {
        match self.count {
            Some(count) => Scope::Picks(&self.resources, count),
            None => Scope::Grants(&self.resources),
        }
    }

    fn units(&self) -> u32 {
        self.count.map_or(self.resources.len() as u32, |_| 1)
    }

    fn fingerprint(&self) -> Option<Fingerprint> {
        let terms = (self.ttl_seconds, &self.agent_id, text(&self.metadata));
        let known = "resources ttl_seconds agent_id metadata";
        fingerprint(self, known, ("batch", &self.resources, terms))
    }

    fn reply(self, answer: Answer) -> Result<BatchGrant> {
        let grant = |row| {
            Ok(Grant {
                run_id: self.run_id.clone(),
                ..exclusive_grant(row)?
            })
        };
        let leases: Vec<Grant> = answer.rows.into_iter().map(grant).collect::<Result<_>>()?;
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

/// Refuses the first of these fields that is given, with a message that says what it needs.
fn refuse_any_of<const N: usize>(fields: [(&str, bool); N], need: &str) -> Result<()> {
    match fields.into_iter().find(|(_, is_given)| *is_given) {
        Some((field, _)) => Err(Error::invalid(field, format!("{field} needs {need}"))),
        None => Ok(()),
    }
}

fn check_attempts(max_attempts: Option<u32>, unless_completed: Option<bool>) -> Result<()> {
    let is_alone = max_attempts.is_some() && unless_completed != Some(true);
    let need = "unless_completed, since only those grants count as attempts";
    refuse_any_of([("max_attempts", is_alone)], need)
}

/// `row` is of the SQL type `granted`.
fn exclusive_grant(mut row: Row) -> Result<Grant> {
    let expires_at = row.take("expires_at")?;
    let checkpoint = row
        .take::<Option<JsonText>>("checkpoint")?
        .map(|json| json.parse());
    Ok(Grant {
        status: Status::Granted,
        lease_id: row.take("lease_id")?,
        resource: row.take("resource")?,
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
        left_out: row.take("left_out")?,
        sent_at: Duration::ZERO,
    })
}
