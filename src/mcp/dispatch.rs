//! Turns a tool call into a request, and the reply into a tool result. A [`Backend`] carries the request
//! out: the engine at `/mcp`, or a client in `fencepost mcp`.

use std::time::Duration;

use uuid::Uuid;

use super::arguments::read_arguments;
use super::results::{ListsLeases, ToolReply};
use super::tools::Tool;
use crate::domain::wire::*;
use crate::domain::{self, Error};
use crate::ops::Operation;

pub enum Failed {
    Refused(Box<Refusal>),
    /// A failure that is not one of the API's refusals, such as a lost lease that only the client
    /// knows about.
    Other(serde_json::Value),
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self::Refused(Box::new(error.into_refusal()))
    }
}

pub trait Perform<Op: Operation> {
    /// `request` may be a parse error. The backend receives it so that it can report a bad key or role first.
    fn perform(
        &self,
        request: domain::Result<Op>,
    ) -> impl Future<Output = Result<Op::Reply, Failed>> + Send;
}

pub trait Backend:
    Perform<AcquireRequest>
    + Perform<BatchRequest>
    + Perform<RenewRequest>
    + Perform<ReleaseRequest>
    + Perform<StatusRequest>
    + Perform<WaitRequest>
    + Perform<CheckpointRequest>
    + Perform<DropCheckpointRequest>
    + Perform<VerifyRequest>
    + Perform<ListLeasesRequest>
    + Perform<ConflictsRequest>
    + Perform<ProgressRequest>
{
    /// Whether only the `agent_id` tells apart agents that share a key.
    const NEEDS_AGENT_ID: bool;

    /// The id of the lease with this resource and token, if it is known to be the agent's.
    fn own_lease_id(&self, resource: &str, token: FencingToken) -> Option<Uuid>;

    /// The time that has passed since a reply's `valid_for_ms` began to count. A client records
    /// that start in the reply's `sent_at`.
    fn age(&self, sent_at: Duration) -> Duration;
}

/// `message` is the JSON-RPC request as it was sent.
pub async fn call_tool(backend: &impl Backend, tool: Tool, message: &[u8]) -> ToolReply {
    match answer(backend, tool, message).await {
        Ok(reply) => reply,
        Err(Failed::Refused(refusal)) => ToolReply::error(&with_own_ids(backend, *refusal)),
        Err(Failed::Other(body)) => ToolReply::error(&body),
    }
}

async fn answer<B: Backend>(backend: &B, tool: Tool, message: &[u8]) -> Result<ToolReply, Failed> {
    // An agent counts from the reply, and not from its request, so subtract the time that has already passed.
    let time_left = |valid_for_ms: u64, sent_at| {
        let age_ms = backend.age(sent_at).as_micros().div_ceil(1000);
        valid_for_ms.saturating_sub(age_ms.try_into().unwrap_or(u64::MAX))
    };
    let granted = |mut grant: Grant| {
        grant.valid_for_ms = time_left(grant.valid_for_ms, grant.sent_at);
        grant.waited_ms = Some(0);
        ToolReply::success(&grant)
    };
    Ok(match tool {
        Tool::Acquire => {
            let request = read_arguments(message).and_then(|request: AcquireRequest| {
                check_agent::<B>(&request.agent_id, &request.request_id).map(|()| request)
            });
            granted(backend.perform(request).await?)
        }
        Tool::AcquireAny => {
            let request = read_arguments(message).and_then(for_one_lease::<B>);
            granted(backend.perform(request).await?.leases.remove(0))
        }
        Tool::Renew => {
            let mut renewal = perform::<RenewRequest>(backend, message).await?;
            renewal.valid_for_ms = time_left(renewal.valid_for_ms, renewal.sent_at);
            match renewal.status {
                Status::Renewed => ToolReply::success(&renewal),
                // HTTP says 200 here. An agent that reads only `isError` must still stop.
                _ => ToolReply::error(&renewal),
            }
        }
        Tool::Verify => {
            let mut current = perform::<VerifyRequest>(backend, message).await?;
            current.valid_for_ms = time_left(current.valid_for_ms, current.sent_at);
            ToolReply::success(&current)
        }
        Tool::Release => ToolReply::success(&perform::<ReleaseRequest>(backend, message).await?),
        Tool::Checkpoint => {
            ToolReply::success(&perform::<CheckpointRequest>(backend, message).await?)
        }
        Tool::DropCheckpoint => {
            ToolReply::success(&perform::<DropCheckpointRequest>(backend, message).await?)
        }
        Tool::Progress => ToolReply::success(&perform::<ProgressRequest>(backend, message).await?),
        Tool::Status => listing(backend, perform::<StatusRequest>(backend, message).await?),
        Tool::Wait => listing(backend, perform::<WaitRequest>(backend, message).await?),
        Tool::List => listing(
            backend,
            perform::<ListLeasesRequest>(backend, message).await?,
        ),
        Tool::Conflicts => listing(
            backend,
            perform::<ConflictsRequest>(backend, message).await?,
        ),
    })
}

/// Requires an `agent_id` beside a `request_id`. Agents choose request ids such as `1`, so two
/// unnamed agents could send the same request and both be given the same lease.
fn check_agent<B: Backend>(
    agent_id: &Option<String>,
    request_id: &Option<String>,
) -> domain::Result<()> {
    let is_unnamed = agent_id.as_ref().is_none_or(|name| name.trim().is_empty());
    if B::NEEDS_AGENT_ID && request_id.is_some() && is_unnamed {
        let message = "agent_id is required beside a request_id; give a name that no other agent has, \
                       such as one that ends in a random UUID";
        return Err(Error::invalid("agent_id", message));
    }
    Ok(())
}

fn for_one_lease<B: Backend>(request: BatchRequest) -> domain::Result<BatchRequest> {
    check_agent::<B>(&request.agent_id, &request.request_id)?;
    match request.count {
        None | Some(1) => Ok(request.count(1)),
        Some(_) => Err(Error::invalid(
            "count",
            "this tool takes one resource; call it again for another",
        )),
    }
}

async fn perform<Op: Operation>(
    backend: &impl Perform<Op>,
    message: &[u8],
) -> Result<Op::Reply, Failed> {
    backend.perform(read_arguments(message)).await
}

fn listing(backend: &impl Backend, reply: impl ListsLeases + serde::Serialize) -> ToolReply {
    ToolReply::success(&with_own_ids(backend, reply))
}

/// Shows the ids of the agent's own leases, so that it can find and release a lease that it has forgotten.
fn with_own_ids<Reply: ListsLeases>(backend: &impl Backend, reply: Reply) -> Reply {
    reply.with_only_own_ids(&|resource, token| backend.own_lease_id(resource, token))
}
