//! Reports on stderr why `--wait` is still waiting.

use std::sync::Once;

use fencepost_client::wire::ResourceStatus;
use fencepost_client::{Client, Error, WaitEvent};

use super::{Failure, enclosing, freezing, some_of, warn};

/// Each reason is reported only once. `is_quiet` suppresses the report of ordinary queueing.
pub fn reporting_waits(client: Client, is_quiet: bool) -> Client {
    let (queued, retrying, over_quota) = (Once::new(), Once::new(), Once::new());
    client.on_wait(move |event| match event {
        WaitEvent::Queued(status) if enclosing::holds_alone(&status.holders, status.active) => {
            let why = enclosing::explanation(&status.resource);
            queued.call_once(|| warn(format!("waiting in vain: {why}")));
        }
        WaitEvent::Queued(status) if !is_quiet || status.frozen.is_some() => {
            queued.call_once(|| warn(in_queue(&status)))
        }
        WaitEvent::Busy(refusal) if !is_quiet => queued.call_once(|| {
            let busy = some_of(refusal.busy.as_deref().unwrap_or_default());
            warn(format!("waiting, since these are busy: {busy}"));
        }),
        WaitEvent::Retrying(error @ Error::QuotaExceeded(_)) => {
            over_quota.call_once(|| warn(format!("waiting for units: {error}")));
        }
        WaitEvent::Retrying(error) => retrying.call_once(|| {
            // What follows a semicolon is advice for a caller that has given up.
            let message = Failure::from(error).message;
            let cause = message.split("; ").next().unwrap_or_default();
            warn(format!("retrying until --wait runs out: {cause}"));
        }),
        _ => {}
    })
}

fn in_queue(status: &ResourceStatus) -> String {
    if let Some(freeze) = &status.frozen {
        return format!(
            "waiting in the queue for {}, which is {}",
            status.resource,
            freezing::explanation(freeze)
        );
    }
    let first = status.holders.first();
    let holder = match (
        status.active,
        first.and_then(|holder| holder.agent_id.as_ref()),
    ) {
        (1, Some(agent_id)) => format!(", which {agent_id} holds"),
        (count @ 2.., _) => format!(", which has {count} holders"),
        _ => String::new(),
    };
    format!("waiting in the queue for {}{holder}", status.resource)
}
