//! `status`.

use clap::Args;
use fencepost_client::Client;
use fencepost_client::wire::{Holder, JsonText, LastLease, ResourceStatus, StatusRequest, Waiter};

use super::output::Output;
use super::{Action, Exit, Failure, blocked, scope};
use crate::cli::text::{Text, heading_if, moment, or_dash};

#[derive(Args)]
pub struct Status {
    #[arg(env = "FENCEPOST_RESOURCE")]
    resource: String,
    /// Show this run's checkpoint and completion [default: those of the run with no id]
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    /// Exit 1 if the resource is overdue; see `policy --expect-every`
    #[arg(long)]
    check: bool,
}

impl Action for Status {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let mut request = StatusRequest::new(self.resource);
        request.run_id = self.run_id;
        let status = client.status(request).await?;
        output.show(&status, describe)?;
        if !(self.check && status.overdue) {
            return Ok(());
        }
        let since = match status.last_completed_at {
            Some(time) => format!("it last completed at {}", moment(time)),
            None => "no completion is on record".to_owned(),
        };
        let message = format!("{} is overdue: {since}", status.resource);
        Err(Failure::new(Exit::Failed, message))
    }
}

fn describe(status: &ResourceStatus) -> Text {
    let checkpoint = status.checkpoint.as_ref().map(|saved| {
        format!(
            "saved at {} with token {}",
            moment(saved.saved_at),
            saved.fencing_token
        )
    });
    let text = Text::default()
        .field("resource", &status.resource)
        .field("status", status.status)
        .optional("mode", status.mode)
        .field("held", occupancy(status))
        .field("queued", status.queued)
        .optional("completed_at", status.completed_at.map(moment))
        .optional("checkpoint", checkpoint)
        .optional("last", status.last.as_ref().map(last_lease))
        .optional("last_completed_at", status.last_completed_at.map(moment))
        .optional("overdue", status.overdue.then_some("yes"));
    let text = with_waiters(with_holders(text, &status.holders), &status.waiters);
    blocked::describe(text, &status.blocked)
}

pub fn with_holders(text: Text, holders: &[Holder]) -> Text {
    let rows = holders.iter().map(|holder| {
        [
            or_dash(holder.agent_id.as_ref()),
            holder.slot.to_string(),
            holder.fencing_token.to_string(),
            moment(holder.expires_at),
            or_dash(holder.lease_id),
            or_dash(holder.metadata.as_ref().map(JsonText::as_str)),
            or_dash(holder.run_id.as_ref()),
            or_dash(holder.mode),
            scope::paths(&holder.paths),
        ]
    });
    let has_runs = holders.iter().any(|holder| holder.run_id.is_some());
    let is_partial = holders
        .iter()
        .any(|holder| scope::is_partial(holder.mode, &holder.paths));
    let headings = [
        "HOLDER",
        "SLOT",
        "TOKEN",
        "EXPIRES",
        "LEASE",
        "METADATA",
        heading_if(has_runs, "RUN"),
        heading_if(is_partial, "MODE"),
        heading_if(is_partial, "PATHS"),
    ];
    text.table(headings, rows)
}

fn with_waiters(text: Text, waiters: &[Waiter]) -> Text {
    let rows = waiters.iter().map(|waiter| {
        [
            or_dash(waiter.agent_id.as_ref()),
            moment(waiter.queued_at),
            or_dash(waiter.run_id.as_ref()),
            or_dash(waiter.mode),
            scope::paths(&waiter.paths),
        ]
    });
    let has_runs = waiters.iter().any(|waiter| waiter.run_id.is_some());
    let is_partial = waiters
        .iter()
        .any(|waiter| scope::is_partial(waiter.mode, &waiter.paths));
    let headings = [
        "WAITER",
        "SINCE",
        heading_if(has_runs, "RUN"),
        heading_if(is_partial, "MODE"),
        heading_if(is_partial, "PATHS"),
    ];
    text.table(headings, rows)
}

fn last_lease(last: &LastLease) -> String {
    let holder = last
        .agent_id
        .as_ref()
        .map(|name| format!(", held by {name}"));
    let run = last.run_id.as_ref().map(|id| format!(", run {id}"));
    format!(
        "{} at {}{}{}",
        ending(last),
        moment(last.ended_at),
        holder.unwrap_or_default(),
        run.unwrap_or_default(),
    )
}

/// The outcome that its holder gave, or else how it ended.
pub fn ending(last: &LastLease) -> &'static str {
    last.outcome
        .map_or(last.reason.as_str(), |outcome| outcome.as_str())
}

pub fn occupancy(status: &ResourceStatus) -> String {
    // A capacity of 1 sets no limit on shared leases and leases on paths.
    let is_partial = status
        .holders
        .iter()
        .any(|holder| scope::is_partial(holder.mode, &holder.paths));
    match status.capacity {
        Some(capacity) if !is_partial => format!("{} of {capacity}", status.active),
        _ => status.active.to_string(),
    }
}
