//! The steps of every call: the checks of its role, input, prefix, rate and share of open calls, and
//! then the database.

use super::Engine;
use super::call::{Call, Checked};
use super::keyring::new_key;
use super::maintenance::count_ended_leases;
use super::open_calls::OpenCall;
use super::rates::Bucket;
use crate::db::{CALL_DEADLINE, Deadline, Decision};
use crate::domain::answer::{Answer, Encoded};
use crate::domain::caller::Caller;
use crate::domain::fields::Value;
use crate::domain::wire::Status;
use crate::domain::{Error, Result};
use crate::ops::{Operation, Work, encode};

/// A successful answer.
pub struct Reply<T> {
    pub body: T,
    /// Set only if the project's plan has a cap.
    pub units_remaining: Option<i64>,
}

impl Engine {
    pub async fn execute<Op: Operation>(
        &self,
        caller: &Caller,
        input: Result<Op>,
    ) -> Result<Reply<Op::Reply>> {
        self.execute_checked(caller, Checked::new(caller, input))
            .await
    }

    pub async fn execute_checked<Op: Operation>(
        &self,
        caller: &Caller,
        checked: Result<Checked<Op>>,
    ) -> Result<Reply<Op::Reply>> {
        let Checked { request, call } = self.for_current_key(caller, checked).await?;
        let decision = self.decide(caller, call).await?;
        self.reply(caller, request, decision)
    }

    /// As [`Self::execute`], but returns the reply as JSON. A reply that many observers share is then not copied.
    pub async fn execute_encoded<Op: Operation>(
        &self,
        caller: &Caller,
        input: Result<Op>,
    ) -> Result<Reply<Encoded>> {
        let checked = Checked::new(caller, input);
        let Checked { request, call } = self.for_current_key(caller, checked).await?;
        let decision = self.decide(caller, call).await?;
        Ok(Reply {
            units_remaining: decision.units_remaining,
            body: match decision.outcome {
                Ok(Some(Answer {
                    shared: Some(shared),
                    ..
                })) => shared,
                _ => encode(&self.reply(caller, request, decision)?.body)?,
            },
        })
    }

    fn reply<Op: Operation>(
        &self,
        caller: &Caller,
        request: Op,
        decision: Decision,
    ) -> Result<Reply<Op::Reply>> {
        let mut body = request.reply(decision.outcome?.unwrap_or_default())?;
        let waited = decision.sent_at.duration_since(caller.received_at);
        Op::add_wait(&mut body, waited.as_millis().try_into().unwrap_or(0));
        (self.rates).count_rows(caller, Bucket::of(Op::WORK), Op::count_rows(&body));
        count_ended_leases("released", Op::count_released(&body) as u64);
        Ok(Reply {
            body,
            units_remaining: decision.units_remaining,
        })
    }

    /// Admits the call and gets the database's decision. This is not generic over the operation, so it
    /// is compiled once.
    async fn decide(&self, caller: &Caller, mut call: Call) -> Result<Decision> {
        call.arguments.node_id = self.id;
        let open = self.admit(caller, &call)?;
        if call.units > 0 && self.out_of_units.contains_key(&caller.project_id) {
            Box::pin(self.confirm_units(caller, &call)).await?;
        }
        if call.shows_spending {
            Box::pin(self.flush_spending(caller.project_id)).await;
        }
        let mut secret = None;
        if call.work == Work::NewKey {
            let (plain, hash) = Box::pin(new_key(&self.db, Some(caller.project_id))).await?;
            call.add_arguments([
                ("new_key_id", Value::Uuid(plain.id())),
                ("secret_hash", Value::Text(hash.for_storage().to_owned())),
            ]);
            secret = Some(plain.reveal());
        }
        let mut decision = match call.waiting.clone() {
            Some((waiting, resource)) => self.wait(caller, call, open, waiting, &resource).await?,
            // Boxed, to keep the future of a waiting call small.
            None => Box::pin(self.send(caller, call)).await?,
        };
        self.update_caches(caller, &decision);
        if let Ok(Some(Answer { new_key, .. })) = &mut decision.outcome {
            *new_key = secret;
        }
        Ok(decision)
    }

    /// Applies the limits that can refuse a call before it queues for the database.
    fn admit(&self, caller: &Caller, call: &Call) -> Result<OpenCall> {
        let admitted = match caller.is_shed {
            true => Err(Error::shed()),
            false => self.rates.admit(caller, call.bucket),
        };
        let (priority, bytes) = (call.lane.priority, call.request_bytes());
        admitted
            .and_then(|()| self.open_calls.open(caller.project_id, priority, bytes))
            .inspect_err(|refusal| self.places.keep(call, Some(refusal)))
    }

    /// Asks the database, with one cheap read, whether the project is still out of units. The node
    /// cannot refuse the call by itself, since the plan may have changed and a replay is free.
    async fn confirm_units(&self, caller: &Caller, call: &Call) -> Result<()> {
        let mut confirm = Call::bare(caller, "confirm_units", Work::Short);
        let request_id = call.request_id().map(|id| Value::Text(id.to_owned()));
        confirm.add_arguments([
            ("units", Value::Integer(call.units)),
            ("request_id", request_id.unwrap_or(Value::Absent)),
        ]);
        let decision = self.send(caller, confirm).await?;
        self.update_caches(caller, &decision);
        decision.outcome?;
        self.out_of_units.remove(&caller.project_id);
        Ok(())
    }

    async fn send(&self, caller: &Caller, call: Call) -> Result<Decision> {
        let deadline = Deadline::new(caller.received_at + CALL_DEADLINE);
        self.db.call(call.lane, deadline, call.arguments).await
    }

    /// Updates what the node has cached about the caller's key, rate and quota.
    fn update_caches(&self, caller: &Caller, decision: &Decision) {
        let refusal = decision.outcome.as_ref().err().map(Error::status);
        if refusal == Some(Status::QuotaExceeded) {
            self.out_of_units.insert(caller.project_id, ());
        }
        match (refusal, caller.key_id) {
            // Forget a revoked or expired key, so that it cannot use up the project's rate.
            (Some(Status::Unauthorized), Some(key_id)) => self.keyring.forget(key_id),
            _ => self.rates.set_rate(caller.project_id, decision.rate),
        }
    }

    /// Asks the database whether the key is still valid, for an MCP message that would not otherwise
    /// reach the database.
    pub async fn confirm_key(&self, caller: &Caller) -> Result<()> {
        self.confirm_key_in_bucket(caller, Bucket::Protocol).await
    }

    async fn confirm_key_in_bucket(&self, caller: &Caller, bucket: Bucket) -> Result<()> {
        let mut call = Call::bare(caller, "confirm_key", Work::Short);
        call.bucket = bucket;
        let _open = self.admit(caller, &call)?;
        let decision = self.send(caller, call).await?;
        self.update_caches(caller, &decision);
        decision.outcome.map(drop)
    }

    /// Passes on the result of a check that the node made without the database. If the check failed and
    /// the key has been revoked or has expired, the caller is told only that the key is invalid.
    pub async fn for_current_key<T>(&self, caller: &Caller, checked: Result<T>) -> Result<T> {
        // The key's check counts against the rate limit, so a flood of bad requests cannot flood the database.
        if checked.is_err()
            && caller.key_id.is_some()
            && let Err(error) = Box::pin(self.confirm_key_in_bucket(caller, Bucket::Others)).await
            && error.status() == Status::Unauthorized
        {
            return Err(error);
        }
        checked
    }
}
