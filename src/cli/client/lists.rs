//! `list`, and the paging that every list shares.

use clap::Args;
use fencepost_client::Client;
use fencepost_client::wire::{
    LastLease, Lease, LeasePage, ListLeasesRequest, ListResourcesRequest, ResourcePage,
    ResourceStatus,
};

use super::output::Output;
use super::status::occupancy;
use super::{Action, Failure, scope};
use crate::cli::text::{Table, Text, moment};
use crate::domain::coverage::Covers;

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

/// The table, and a line that says that it is empty or how to get the next page.
pub fn page<Row>(table: Table<'_, Row>, next_cursor: &Option<String>, what: &str) -> Text {
    let footer = match next_cursor {
        Some(cursor) => Some(format!("There are more: add --cursor {cursor}")),
        None => table.rows.is_empty().then(|| format!("No {what}.")),
    };
    Text::default().table(table).note(footer)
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

fn describe_leases(found: &LeasePage) -> Text {
    page(
        live_leases(&found.leases),
        &found.next_cursor,
        "live leases",
    )
}

pub fn live_leases(leases: &[Lease]) -> Table<'_, Lease> {
    let table = Table::of(leases)
        .column("RESOURCE", |lease| &lease.resource)
        .optional("HOLDER", |lease| lease.agent_id.as_ref())
        .column("SLOT", |lease| lease.slot)
        .column("TOKEN", |lease| lease.fencing_token)
        .column("EXPIRES", |lease| moment(lease.expires_at))
        .optional("LEASE", |lease| lease.lease_id)
        .if_present("RUN", |lease| lease.run_id.as_ref());
    scope::columns(table)
}

fn describe_resources(found: &ResourcePage, what: &str) -> Text {
    let completed = |status: &ResourceStatus| status.last_completed_at.or(status.completed_at);
    let overdue = |status: &ResourceStatus| if status.overdue { "yes" } else { "no" };
    let table = Table::of(&found.resources)
        .column("RESOURCE", |status| &status.resource)
        .column("STATUS", |status| status.status)
        .column("HELD", occupancy)
        .column("QUEUED", |status| status.queued)
        .optional("COMPLETED", |status| completed(status).map(moment))
        .if_present("LAST", |status| status.last.as_ref().map(LastLease::fate))
        .if_present("RUN", |status| status.last.as_ref()?.run_id.as_ref())
        .if_any(
            |status| status.overdue,
            |table| (table.column("OVERDUE", overdue)).optional("CAUSE", |it| it.overdue_cause),
        )
        .if_any(
            |status| status.holders.iter().any(Covers::is_partial),
            |table| table.optional("MODE", |status| status.mode),
        )
        .if_present("FROZEN", |status| {
            Some(status.frozen.as_ref()?.reason.as_deref().unwrap_or("yes"))
        });
    page(table, &found.next_cursor, what)
}
