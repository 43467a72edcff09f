//! `list`, and the paging that every list shares.

use clap::Args;
use fencepost_client::Client;
use fencepost_client::wire::{
    LeasePage, ListLeasesRequest, ListResourcesRequest, ResourcePage, ResourceStatus,
};

use super::output::Output;
use super::status::{ending, occupancy};
use super::{Action, Failure, scope};
use crate::cli::text::{Text, heading_if, moment, or_dash};

#[derive(Args)]
pub struct Paging {
    /// How many rows to show, up to 1000 [default: 100]
    #[arg(long, env = "FENCEPOST_LIMIT", value_name = "N")]
    limit: Option<u32>,
    /// Go on from where the page before ended
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
}

/// A request's `limit` and `cursor`.
impl From<Paging> for (Option<u32>, Option<String>) {
    fn from(Paging { limit, cursor }: Paging) -> Self {
        (limit, cursor)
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
    #[arg(long, value_name = "NAME", conflicts_with_all = ["resources", "overdue"])]
    agent_id: Option<String>,
    /// List resources, idle ones too, in place of leases
    #[arg(long)]
    resources: bool,
    /// List only the resources that are overdue; see `policy --expect-every`
    #[arg(long)]
    overdue: bool,
    #[command(flatten)]
    paging: Paging,
}

impl Action for List {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        if self.resources || self.overdue {
            let mut request = ListResourcesRequest::new().overdue(self.overdue);
            request.prefix = self.prefix;
            (request.limit, request.cursor) = self.paging.into();
            let what = if self.overdue {
                "overdue resources"
            } else {
                "resources"
            };
            output.show(&client.list_resources(request).await?, |page| {
                describe_resources(page, what)
            })
        } else {
            let mut request = ListLeasesRequest::new();
            (request.prefix, request.agent_id) = (self.prefix, self.agent_id);
            (request.limit, request.cursor) = self.paging.into();
            output.show(&client.list_leases(request).await?, describe_leases)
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
            or_dash(lease.run_id.as_ref()),
            lease.mode.to_string(),
            scope::paths(&lease.paths),
        ]
    });
    let has_runs = page.leases.iter().any(|lease| lease.run_id.is_some());
    let is_partial = page
        .leases
        .iter()
        .any(|lease| scope::is_partial(Some(lease.mode), &lease.paths));
    let headings = [
        "RESOURCE",
        "HOLDER",
        "SLOT",
        "TOKEN",
        "EXPIRES",
        "LEASE",
        heading_if(has_runs, "RUN"),
        heading_if(is_partial, "MODE"),
        heading_if(is_partial, "PATHS"),
    ];
    let footer = footer(&page.leases, page.next_cursor.as_deref(), "live leases");
    Text::default().table(headings, rows).note(footer)
}

fn describe_resources(page: &ResourcePage, what: &str) -> Text {
    let rows = page.resources.iter().map(|status| {
        let last = status.last.as_ref();
        [
            status.resource.clone(),
            status.status.to_string(),
            occupancy(status),
            status.queued.to_string(),
            or_dash(status.last_completed_at.or(status.completed_at).map(moment)),
            or_dash(last.map(ending)),
            or_dash(last.and_then(|last| last.run_id.as_ref())),
            if status.overdue { "yes" } else { "no" }.to_owned(),
            or_dash(status.mode),
        ]
    });
    let any = |has: fn(&ResourceStatus) -> bool| page.resources.iter().any(has);
    let has_runs = any(|status| {
        status
            .last
            .as_ref()
            .is_some_and(|last| last.run_id.is_some())
    });
    let is_partial = any(|status| {
        status
            .holders
            .iter()
            .any(|holder| scope::is_partial(holder.mode, &holder.paths))
    });
    let headings = [
        "RESOURCE",
        "STATUS",
        "HELD",
        "QUEUED",
        "COMPLETED",
        heading_if(any(|status| status.last.is_some()), "LAST"),
        heading_if(has_runs, "RUN"),
        heading_if(any(|status| status.overdue), "OVERDUE"),
        heading_if(is_partial, "MODE"),
    ];
    let footer = footer(&page.resources, page.next_cursor.as_deref(), what);
    Text::default().table(headings, rows).note(footer)
}
