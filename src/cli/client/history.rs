//! `history`.

use clap::Args;
use fencepost_client::Client;
use fencepost_client::wire::{self, HistoryRequest, Lease, LeasePage};

use super::audit::who;
use super::lists::{Paging, footer};
use super::output::Output;
use super::{Action, Failure, scope};
use crate::cli::text::{Text, heading_if, moment, or_dash, span};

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
        output.show(&client.history(request).await?, describe)
    }
}

fn describe(page: &LeasePage) -> Text {
    let any = |has: fn(&Lease) -> bool| page.leases.iter().any(has);
    let is_partial = any(|lease| scope::is_partial(Some(lease.mode), &lease.paths));
    let headings = [
        "TOKEN",
        "HOLDER",
        "GRANTED",
        "HELD",
        "RENEWALS",
        "STALE",
        "TAKEOVER",
        "END",
        heading_if(any(|lease| lease.failure.is_some()), "FAILURE"),
        heading_if(any(|lease| lease.run_id.is_some()), "RUN"),
        heading_if(is_partial, "MODE"),
        heading_if(is_partial, "PATHS"),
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
            or_dash(lease.failure.as_ref().and_then(cause)),
            or_dash(lease.run_id.as_ref()),
            lease.mode.to_string(),
            scope::paths(&lease.paths),
        ]
    });
    let footer = footer(&page.leases, page.next_cursor.as_deref(), "leases");
    Text::default().table(headings, rows).note(footer)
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
