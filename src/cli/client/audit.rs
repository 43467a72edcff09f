//! `audit`.

use clap::Args;
use fencepost_client::Client;
use fencepost_client::wire::{Actor, AuditEntry, AuditPage, AuditRequest};
use serde_json::{Map, Value};

use super::lists::{Paging, footer};
use super::output::Output;
use super::{Action, Failure};
use crate::cli::text::{Text, moment, or_dash};

#[derive(Args)]
pub struct Audit {
    #[command(flatten)]
    paging: Paging,
}

impl Action for Audit {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let mut request = AuditRequest::new();
        (request.limit, request.cursor) = self.paging.into();
        output.show(&client.audit(request).await?, describe)
    }
}

fn describe(page: &AuditPage) -> Text {
    let rows = page.entries.iter().map(|entry| {
        [
            moment(entry.at),
            who(&entry.actor),
            entry.action.clone(),
            or_dash(entry.resource.as_ref()),
            detail(entry),
        ]
    });
    let footer = footer(&page.entries, page.next_cursor.as_deref(), "entries");
    Text::default()
        .table(["TIME", "BY", "ACTION", "RESOURCE", "DETAIL"], rows)
        .note(footer)
}

/// A key is called one, since its name could be made to look like a person's address.
pub fn who(actor: &Actor) -> String {
    match actor.kind.as_str() {
        "key" => format!("key {}", actor.name),
        _ => actor.name.clone(),
    }
}

fn detail(entry: &AuditEntry) -> String {
    let fields: Map<String, Value> = entry.detail.parse().unwrap_or_default();
    let set = fields.iter().filter(|(_, value)| !value.is_null());
    let pairs: Vec<_> = set.map(|(name, value)| format!("{name}={value}")).collect();
    pairs.join(" ")
}
