//! Carries out a tool's request in this node's engine.

use std::sync::OnceLock;
use std::time::Duration;

use axum::body::Bytes;
use uuid::Uuid;

use super::cancellations::OpenCall;
use super::undelivered_grant::PossibleGrant;
use crate::domain::caller::Caller;
use crate::domain::wire::{FencingToken, Status};
use crate::domain::{Error, Result};
use crate::engine::{Checked, Engine};
use crate::mcp::dispatch::{Backend, Failed, Perform};
use crate::ops::{HasStatus, Operation};

/// A result contains the reply twice, as text and as a value, and each copy can be larger than the
/// reply. This page size keeps a result under 1 MiB.
const PAGE_BYTES: u32 = 192 * 1024;

/// One HTTP request to `/mcp`.
pub struct Exchange {
    pub engine: Engine,
    pub caller: Caller,
    pub body: Bytes,
    pub call: OpenCall,
    /// The result of checking the key in the database. Unset until the key has been checked.
    pub key_check: OnceLock<Result<()>>,
    /// The `status` of the tool's result, for the log and the metrics.
    pub status: OnceLock<Option<Status>>,
}

impl Backend for Exchange {
    const NEEDS_AGENT_ID: bool = true;

    /// This server keeps no sessions.
    fn own_lease_id(&self, _: &str, _: FencingToken) -> Option<Uuid> {
        None
    }

    fn age(&self, _: Duration) -> Duration {
        self.caller.received_at.elapsed()
    }
}

impl<Op: Operation> Perform<Op> for Exchange {
    async fn perform(&self, request: Result<Op>) -> std::result::Result<Op::Reply, Failed> {
        let answer = self.execute(request).await;
        self.key_check.get_or_init(|| match &answer {
            Err(error) if error.status() == Status::Unauthorized => Err(error.clone()),
            _ => Ok(()),
        });
        self.status.get_or_init(|| match &answer {
            Ok(reply) => reply.status(),
            Err(error) => Some(error.status()),
        });
        Ok(answer?)
    }
}

impl Exchange {
    async fn execute<Op: Operation>(&self, request: Result<Op>) -> Result<Op::Reply> {
        let (engine, caller) = (&self.engine, &self.caller);
        let checked = Checked::new(caller, request).map(|call| call.with_page_bytes(PAGE_BYTES));
        let possible_grant = checked
            .as_ref()
            .ok()
            .and_then(|checked| PossibleGrant::of(engine, caller, checked));
        let can_be_cancelled =
            possible_grant.is_some() || checked.as_ref().is_ok_and(Checked::waits);
        // The error invites a retry, because the cancellation may have come from another client
        // with the same key.
        let message = "a client with this key cancelled a call with this JSON-RPC id; \
                       to go on, call again with the same arguments: a request_id keeps your place";
        let answer = tokio::select! {
            biased;
            () = self.call.cancelled(), if can_be_cancelled => Err(Error::refused(Status::Unavailable, message)),
            answer = engine.execute_checked(caller, checked) => answer,
        };
        let is_unknown =
            |error: &Error| error.status() == Status::Unavailable && !error.is_overload();
        if let Some(possible_grant) =
            possible_grant.filter(|_| !answer.as_ref().is_err_and(is_unknown))
        {
            possible_grant.forget();
            if answer.is_ok() {
                self.call.note_grant(caller);
            }
        }
        Ok(answer?.body)
    }
}
