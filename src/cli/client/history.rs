//! `history` and `incidents`.

use clap::Args;
use fencepost_client::Client;
use fencepost_client::wire::{self, HistoryRequest, IncidentsRequest, Lease};

use super::audit::who;
use super::lists::{self, Paging};
use super::output::Output;
use super::{Action, Failure, scope};
use crate::cli::text::{Table, moment, span};

#[derive(Args)]
pub struct History {
    #[arg(env = "FENCEPOST_RESOURCE")]
    resource: String,
    #[command(flatten)]
    paging: Paging,
}

impl Action for History {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let mut request = HistoryRequest::new(self.resource);
        (request.limit, request.cursor) = self.paging.into();
        output.show(&client.history(request).await?, |page| {
            lists::page(
                columns(Table::of(&page.leases)),
                &page.next_cursor,
                "leases",
            )
        })
    }
}

#[derive(Args)]
pub struct Incidents {
    /// Only resources whose names start with this
    #[arg(long)]
    prefix: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

impl Action for Incidents {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let mut request = IncidentsRequest::new();
        (request.prefix, (request.limit, request.cursor)) = (self.prefix, self.paging.into());
        output.show(&client.incidents(request).await?, |page| {
            let table = Table::of(&page.leases).column("RESOURCE", |lease| &lease.resource);
            lists::page(columns(table), &page.next_cursor, "incidents are on record")
        })
    }
}

fn columns(table: Table<'_, Lease>) -> Table<'_, Lease> {
    let table = table
        .column("TOKEN", |lease| lease.fencing_token)
        .optional("HOLDER", |lease| lease.agent_id.as_ref())
        .column("GRANTED", |lease| moment(lease.granted_at))
        .optional("HELD", held_for)
        .column("RENEWALS", |lease| lease.renewals)
        .column("STALE", |lease| lease.stale_attempts)
        .optional("TAKEOVER", |lease| lease.takeover_ms.map(span))
        .column("END", ending)
        .if_present("FAILURE", |lease| lease.failure.as_ref().and_then(cause))
        .if_present("RUN", |lease| lease.run_id.as_ref())
        .if_present("ATTEMPT", |lease| lease.attempt);
    scope::columns(table)
}

fn held_for(lease: &Lease) -> Option<String> {
    let held = lease.ended_at?.0 - lease.granted_at.0;
    held.whole_milliseconds().try_into().ok().map(span)
}

fn cause(failure: &wire::Failure) -> Option<String> {
    let exit = failure.exit_code.map(|code| format!("exit {code}"));
    exit.or(failure.signal.clone()).or(failure.error.clone())
}

fn ending(lease: &Lease) -> String {
    let by =
        (lease.revoked_by.as_ref()).map_or(String::new(), |actor| format!(" (by {})", who(actor)));
    match (lease.outcome, lease.reason, &lease.revoke_reason) {
        (Some(outcome), _, _) => outcome.to_string(),
        (None, Some(reason), Some(why)) => format!("{reason}: {why}{by}"),
        (None, Some(reason), None) => format!("{reason}{by}"),
        (None, None, _) => "live".to_owned(),
    }
}
