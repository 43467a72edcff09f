//! `history`.

use clap::Args;
use fencepost_client::Client;
use fencepost_client::wire::{Lease, LeasePage};

use super::lists::{Paging, footer};
use super::output::Output;
use super::{Action, Failure};
use crate::cli::text::{Text, moment, or_dash, span};

#[derive(Args)]
pub struct History {
    #[arg(env = "FENCEPOST_RESOURCE")]
    resource: String,
    #[command(flatten)]
    paging: Paging,
}

impl Action for History {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let page = client.history(&self.resource, self.paging.into()).await?;
        output.show(&page, describe)
    }
}

fn describe(page: &LeasePage) -> Text {
    let headings = [
        "TOKEN", "HOLDER", "GRANTED", "HELD", "RENEWALS", "STALE", "TAKEOVER", "END",
    ];
    let rows = page.leases.iter().map(|lease| {
        let held = lease.ended_at.map(|end| end.0 - lease.granted_at.0);
        let held_ms = held.and_then(|held| held.whole_milliseconds().try_into().ok());
        [
            lease.fencing_token.to_string(),
            or_dash(lease.agent_id.as_ref()),
            moment(lease.granted_at),
            or_dash(held_ms.map(span)),
            lease.renewals.to_string(),
            lease.stale_attempts.to_string(),
            or_dash(lease.takeover_ms.map(span)),
            ending(lease),
        ]
    });
    let footer = footer(&page.leases, page.next_cursor.as_deref(), "leases");
    Text::default().table(headings, rows).note(footer)
}

fn ending(lease: &Lease) -> String {
    match (lease.outcome, lease.reason, &lease.revoke_reason) {
        (Some(outcome), _, _) => outcome.to_string(),
        (None, Some(reason), Some(why)) => format!("{reason}: {why}"),
        (None, Some(reason), None) => reason.to_string(),
        (None, None, _) => "live".to_owned(),
    }
}
