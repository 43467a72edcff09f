//! The one path of every call: role, input, prefix, rate, and then the database.

use std::sync::Arc;

use super::Engine;
use super::call::{Call, Checked, priority};
use super::keyring::new_key;
use super::lease_ends::count_ended_leases;
use crate::db::{CALL_DEADLINE, Decision, Patience, Priority};
use crate::domain::answer::Answer;
use crate::domain::caller::Caller;
use crate::domain::fields::Value;
use crate::domain::wire::Status;
use crate::domain::{Error, Result};
use crate::ops::{Operation, Work};

/// A successful answer.
pub struct Reply<T> {
    pub body: T,
    /// For capped plans.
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
        let mut body = request.reply(decision.outcome?.unwrap_or_default())?;
        let waited = decision.sent_at.duration_since(caller.received_at);
        Op::add_wait(&mut body, waited.as_millis().try_into().unwrap_or(0));
        (self.rates).count_rows(caller, priority(Op::WORK), Op::count_rows(&body));
        count_ended_leases("released", Op::count_released(&body) as u64);
        Ok(Reply {
            body,
            units_remaining: decision.units_remaining,
        })
    }

    /// The part that is the same for all operations, and so is compiled once.
    async fn decide(&self, caller: &Caller, mut call: Call) -> Result<Decision> {
        call.arguments.node_id = self.id;
        if call.is_rate_limited {
            self.rates.admit(caller, call.lane.priority)?;
        }
        let mut secret = None;
        if call.work == Work::NewKey {
            let (plain, hash) = Box::pin(new_key()).await?;
            Arc::make_mut(&mut call.arguments.request).extend([
                ("new_key_id", Value::Uuid(plain.id())),
                ("secret_hash", Value::Text(hash.for_storage().to_owned())),
            ]);
            secret = Some(plain.reveal());
        }
        let mut decision = match call.waiting.take() {
            Some((waiting, resource)) => self.wait(caller, call, waiting, &resource).await?,
            None => self.send(caller, call).await?,
        };
        self.learn_from(caller, &decision);
        if let Ok(Some(Answer { new_key, .. })) = &mut decision.outcome {
            *new_key = secret;
        }
        Ok(decision)
    }

    async fn send(&self, caller: &Caller, call: Call) -> Result<Decision> {
        let patience = Patience {
            deadline: caller.received_at + CALL_DEADLINE,
            withdrawn: None,
        };
        self.db.call(call.lane, patience, call.arguments).await
    }

    /// Takes from a decision what it says of the caller's key and plan.
    fn learn_from(&self, caller: &Caller, decision: &Decision) {
        let refusal = decision.outcome.as_ref().err().map(Error::status);
        match (refusal, caller.key_id) {
            // Once forgotten, a key that has ended cannot use up the project's rate.
            (Some(Status::Unauthorized), Some(key_id)) => self.keyring.forget(key_id),
            _ => self.rates.follow_plan(caller.project_id, decision.rate),
        }
    }

    /// Asks the database whether the key is still good, for an answer that needs nothing else from
    /// it. Not rate limited: an MCP client must be able to connect in order to renew.
    pub async fn confirm_key(&self, caller: &Caller) -> Result<()> {
        let call = Call::bare(caller, "confirm_key", Work::Short);
        let decision = self.send(caller, call).await?;
        self.learn_from(caller, &decision);
        decision.outcome.map(drop)
    }

    /// Passes on the result of a check that the node made by itself. If it failed and the key has
    /// ended, that is all that the caller is told.
    pub async fn for_current_key<T>(&self, caller: &Caller, checked: Result<T>) -> Result<T> {
        // Past the rate limit, a flood of bad requests is kept from the database.
        if checked.is_err()
            && caller.key_id.is_some()
            && self.rates.admit(caller, Priority::Ordinary).is_ok()
            && let Err(error) = Box::pin(self.confirm_key(caller)).await
            && error.status() == Status::Unauthorized
        {
            return Err(error);
        }
        checked
    }
}
