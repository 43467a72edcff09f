//! `acquire`, of one resource or a batch.

use clap::Args;
use fencepost_client::Client;
use fencepost_client::wire::{BatchGrant, Grant, Mode};

use super::leases::RequestId;
use super::output::Output;
use super::{Action, Failure, Terms, batch, reporting_waits};
use crate::cli::text::{Table, Text, moment, time_left};
use crate::domain::coverage::Covers;

#[derive(Args)]
pub struct Acquire {
    /// Several are granted together, each as an exclusive lease; see also --any
    #[arg(value_name = "RESOURCE", required = true)]
    resources: Vec<String>,
    #[command(flatten)]
    terms: Terms,
    /// Exit 73, with no lease, if the resource has been completed, or with --any if all have
    #[arg(long)]
    unless_completed: bool,
    #[command(flatten)]
    id: RequestId,
}

impl Action for Acquire {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let explain = |error| self.terms.explain(error, self.terms.run_id().as_deref());
        let mut request =
            (self.terms.request(&self.resources[0])?).agent_id(self.terms.host_agent_id());
        if request.max_attempts.is_some() && !self.unless_completed {
            return Err(Failure::usage("--max-attempts needs --unless-completed"));
        }
        request.unless_completed = self.unless_completed.then_some(true);
        request.request_id = self.id.request_id.clone();
        let client = reporting_waits(client.clone(), false);
        let count = self.terms.count()?;
        if count.is_none() && self.resources.len() == 1 {
            let granted = client.acquire(request).await;
            return output.show(&granted.map_err(explain)?, describe_grant);
        }
        if count.is_none() && self.terms.wait > 0 {
            let message =
                "--wait needs a single resource, or --any; `fencepost run` can wait for several";
            return Err(Failure::usage(message));
        }
        let batch = batch(&request, &self.resources, count)?;
        let granted = client.acquire_batch_within(batch, self.terms.wait).await;
        output.show(&granted.map_err(explain)?, describe_batch)
    }
}

fn describe_grant(grant: &Grant) -> Text {
    let slot = format!("{} (capacity {})", grant.slot, grant.capacity);
    let checkpoint = grant.checkpoint.as_ref();
    Text::default()
        .field("status", grant.status)
        .field("resource", &grant.resource)
        .field("lease_id", grant.lease_id)
        .field("fencing_token", grant.fencing_token)
        .field("expires_at", moment(grant.expires_at))
        .field("valid_for", time_left(grant.deadline()))
        .optional("slot", (grant.mode == Mode::Semaphore).then_some(slot))
        .optional("mode", grant.is_partial().then_some(grant.mode))
        .optional("paths", grant.paths.as_ref().map(|paths| paths.join(", ")))
        .optional("run_id", grant.run_id.as_ref())
        .optional("attempt", grant.attempt)
        .optional("checkpoint", checkpoint.map(|saved| saved.data.as_str()))
}

fn describe_batch(batch: &BatchGrant) -> Text {
    let table = Table::of(&batch.leases)
        .column("RESOURCE", |grant| &grant.resource)
        .column("TOKEN", |grant| grant.fencing_token)
        .column("EXPIRES", |grant| moment(grant.expires_at))
        .column("LEASE", |grant| grant.lease_id)
        .if_present("ATTEMPT", |grant| grant.attempt)
        .if_present("CHECKPOINT", |grant| match grant.left_out {
            Some(_) => Some("see `fencepost progress`"),
            None => Some(grant.checkpoint.as_ref()?.data.as_str()),
        });
    Text::default().table(table)
}
