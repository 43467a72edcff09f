//! `list`, and the paging that every list shares.

use clap::Args;
use fencepost_client::Client;
use fencepost_client::wire::{LeasePage, PageRequest, ResourcePage};

use super::output::Output;
use super::resources::occupancy;
use super::{Action, Failure};
use crate::cli::text::{Text, moment, or_dash};

#[derive(Args)]
pub struct Paging {
    /// How many rows to show, up to 1000 [default: 100]
    #[arg(long, env = "FENCEPOST_LIMIT", value_name = "N")]
    limit: Option<u32>,
    /// Go on from where the page before ended
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
}

impl From<Paging> for PageRequest {
    fn from(Paging { limit, cursor }: Paging) -> Self {
        Self { limit, cursor }
    }
}

/// The line under a page: that it is empty, or how to get the next.
pub fn footer<T>(rows: &[T], next_cursor: Option<&str>, what: &str) -> Option<String> {
    match next_cursor {
        Some(cursor) => Some(format!("There are more: add --cursor {cursor}")),
        None => rows.is_empty().then(|| format!("No {what}.")),
    }
}

#[derive(Args)]
pub struct List {
    /// Only resources whose names start with this
    #[arg(long)]
    prefix: Option<String>,
    /// Only this agent's leases
    #[arg(long, value_name = "NAME", conflicts_with = "resources")]
    agent_id: Option<String>,
    /// List resources, idle ones too, in place of leases
    #[arg(long)]
    resources: bool,
    #[command(flatten)]
    paging: Paging,
}

impl Action for List {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let (prefix, page) = (self.prefix.as_deref(), self.paging.into());
        if self.resources {
            let resources = client.list_resources(prefix, page).await?;
            output.show(&resources, describe_resources)
        } else {
            let agent_id = self.agent_id.as_deref();
            let leases = client.list_leases(prefix, agent_id, page).await?;
            output.show(&leases, describe_leases)
        }
    }
}

fn describe_leases(page: &LeasePage) -> Text {
    let rows = page.leases.iter().map(|lease| {
        [
            lease.resource.clone(),
            or_dash(lease.agent_id.as_ref()),
            lease.slot.to_string(),
            lease.fencing_token.to_string(),
            moment(lease.expires_at),
            or_dash(lease.lease_id),
        ]
    });
    let headings = ["RESOURCE", "HOLDER", "SLOT", "TOKEN", "EXPIRES", "LEASE"];
    let footer = footer(&page.leases, page.next_cursor.as_deref(), "live leases");
    Text::default().table(headings, rows).note(footer)
}

fn describe_resources(page: &ResourcePage) -> Text {
    let rows = page.resources.iter().map(|status| {
        [
            status.resource.clone(),
            status.status.to_string(),
            occupancy(status),
            status.queued.to_string(),
            or_dash(status.completed_at.map(moment)),
        ]
    });
    let headings = ["RESOURCE", "STATUS", "HELD", "QUEUED", "COMPLETED"];
    let footer = footer(&page.resources, page.next_cursor.as_deref(), "resources");
    Text::default().table(headings, rows).note(footer)
}
