//! Turns a tool call into a service call, and its answer into a tool result.

use std::collections::BTreeMap;

use rmcp::model::{CallToolResult, ContentBlock};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Envelope;
use super::tools::Tool;
use crate::domain::fields::Fields;
use crate::domain::wire::{Holder, ResourceStatus, Status};
use crate::domain::{Error, Result};
use crate::service::Service;

pub async fn call(service: &Service, tool: Tool, envelope: &Envelope) -> CallToolResult {
    let decided = decide(service, tool, envelope).await;
    decided.unwrap_or_else(|error| {
        let mut refusal = error.into_refusal();
        hide_lease_ids(refusal.holders.as_deref_mut().unwrap_or_default());
        result(&refusal, true)
    })
}

async fn decide(service: &Service, tool: Tool, envelope: &Envelope) -> Result<CallToolResult> {
    let (caller, fields) = (envelope.caller.clone(), arguments(&envelope.body)?);
    Ok(match tool {
        Tool::Acquire => success(
            service
                .acquire(&caller.permit()?, fields.parse()?)
                .await?
                .body,
        ),
        Tool::Renew => {
            let renewal = service
                .renew(&caller.permit()?, fields.parse()?)
                .await?
                .body;
            // HTTP says 200 here. An agent that reads only `isError` must still stop.
            result(&renewal, renewal.status != Status::Renewed)
        }
        Tool::Release => success(
            service
                .release(&caller.permit()?, fields.parse()?)
                .await?
                .body,
        ),
        Tool::Status => snapshot(
            service
                .status(&caller.permit()?, fields.parse()?)
                .await?
                .body,
        ),
        Tool::Wait => snapshot(service.wait(&caller.permit()?, fields.parse()?).await?.body),
        Tool::Checkpoint => {
            let (worker, request) = (caller.permit()?, fields.parse()?);
            success(service.save_checkpoint(&worker, request).await?.body)
        }
        Tool::Verify => success(
            service
                .verify(&caller.permit()?, fields.parse()?)
                .await?
                .body,
        ),
    })
}

/// From the message as it was sent: rmcp's copy has merged repeated fields and rounded long numbers.
fn arguments(message: &[u8]) -> Result<Fields> {
    #[derive(Deserialize)]
    struct Message {
        params: Params,
    }
    #[derive(Deserialize)]
    struct Params {
        arguments: Option<Fields>,
    }
    let message: Message = serde_json::from_slice(message)
        .map_err(|cause| Error::invalid("arguments", format!("cannot read arguments: {cause}")))?;
    Ok(message.params.arguments.unwrap_or_default())
}

fn snapshot(mut status: ResourceStatus) -> CallToolResult {
    hide_lease_ids(&mut status.holders);
    success(status)
}

/// Even from an admin key: an agent that sees another's lease id may release it to get ahead.
fn hide_lease_ids(holders: &mut [Holder]) {
    for holder in holders {
        holder.lease_id = None;
    }
}

fn success(body: impl Serialize) -> CallToolResult {
    result(&body, false)
}

fn result(body: &impl Serialize, is_error: bool) -> CallToolResult {
    let text = serde_json::to_string(body).expect("a reply is JSON");
    let members: BTreeMap<String, &RawValue> =
        serde_json::from_str(&text).expect("a reply is an object");
    // Users' JSON may be beyond a `Value` (1e999). That must not cost the caller its grant.
    let members = members.into_iter().map(|(name, raw)| {
        let value = serde_json::from_str(raw.get()).unwrap_or_else(|_| Value::from(raw.get()));
        (name, value)
    });
    let mut result = CallToolResult::structured(Value::Object(members.collect()));
    result.content = vec![ContentBlock::text(text)];
    result.is_error = Some(is_error);
    result
}
