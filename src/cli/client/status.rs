//! `status`.

use clap::Args;
use fencepost_client::Client;
use fencepost_client::wire::{
    Holder, LastLease, OverdueCause, ResourceStatus, StatusRequest, Waiter,
};

use super::output::Output;
use super::{Action, Exit, Failure, blocked, freezing, scope};
use crate::cli::text::{Table, Text, moment};
use crate::domain::coverage::Covers;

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
        let message = format!(
            "{} is overdue: {since}{}",
            status.resource,
            because(&status)
        );
        Err(Failure::new(Exit::Failed, message))
    }
}

fn because(status: &ResourceStatus) -> String {
    let cause = status.overdue_cause.map(OverdueCause::explanation);
    cause.map_or(String::new(), |cause| format!(", because {cause}"))
}

fn describe(status: &ResourceStatus) -> Text {
    let checkpoint = status.checkpoint.as_ref().map(|saved| {
        format!(
            "saved at {} with token {}",
            moment(saved.saved_at),
            saved.fencing_token
        )
    });
    let attempts = match (status.attempts, status.exhausted) {
        (0, _) => None,
        (count, true) => Some(format!("{count}, all that it may have: it has failed")),
        (count, false) => Some(count.to_string()),
    };
    let text = Text::default()
        .field("resource", &status.resource)
        .field("status", status.status)
        .optional("grants", status.frozen.as_ref().map(freezing::explanation))
        .optional("grants", status.pause.as_ref().map(blocked::paused))
        .optional("mode", status.mode)
        .field("held", occupancy(status))
        .field("queued", status.queued)
        .optional("completed_at", status.completed_at.map(moment))
        .optional("supersede", status.supersede)
        .optional("attempts", attempts)
        .optional("checkpoint", checkpoint)
        .optional("last", status.last.as_ref().map(last_lease))
        .optional("last_completed_at", status.last_completed_at.map(moment))
        .optional(
            "overdue",
            status.overdue.then(|| format!("yes{}", because(status))),
        );
    let text = with_waiters(with_holders(text, &status.holders), &status.waiters);
    let left_out = (status.left_out.as_ref())
        .map(|lists| format!("Only the first are shown of: {}.", lists.join(", ")));
    blocked::describe(text, &status.blocked).note(left_out)
}

pub fn with_holders(text: Text, holders: &[Holder]) -> Text {
    let table = Table::of(holders)
        .optional("HOLDER", |holder| holder.agent_id.as_ref())
        .column("SLOT", |holder| holder.slot)
        .column("TOKEN", |holder| holder.fencing_token)
        .if_present("RENEWED", |holder| holder.last_renewed_at.map(moment))
        .column("EXPIRES", |holder| moment(holder.expires_at))
        .optional("LEASE", |holder| holder.lease_id)
        .optional("METADATA", |holder| {
            Some(holder.metadata.as_ref()?.as_str())
        })
        .if_present("RUN", |holder| holder.run_id.as_ref());
    text.table(scope::columns(table))
}

fn with_waiters(text: Text, waiters: &[Waiter]) -> Text {
    let table = Table::of(waiters)
        .optional("WAITER", |waiter| waiter.agent_id.as_ref())
        .column("SINCE", |waiter| moment(waiter.queued_at))
        .column("WAITER_ID", |waiter| waiter.waiter_id)
        .if_any(
            |waiter| waiter.priority != 0,
            |table| table.column("PRIORITY", |waiter| waiter.priority),
        )
        .if_present("SUPERSEDE", |waiter| waiter.supersede)
        .if_present("METADATA", |waiter| {
            Some(waiter.metadata.as_ref()?.as_str())
        })
        .if_present("RUN", |waiter| waiter.run_id.as_ref());
    text.table(scope::columns(table))
}

fn last_lease(last: &LastLease) -> String {
    let holder = last
        .agent_id
        .as_ref()
        .map(|name| format!(", held by {name}"));
    let run = last.run_id.as_ref().map(|id| format!(", run {id}"));
    format!(
        "{} at {}{}{}",
        last.fate(),
        moment(last.ended_at),
        holder.unwrap_or_default(),
        run.unwrap_or_default(),
    )
}

pub fn occupancy(status: &ResourceStatus) -> String {
    // A capacity of 1 sets no limit on shared leases and leases on paths.
    let is_partial = status.holders.iter().any(Holder::is_partial);
    match status.capacity {
        Some(capacity) if !is_partial => format!("{} of {capacity}", status.active),
        _ => status.active.to_string(),
    }
}
