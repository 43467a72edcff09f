//! `audit`.

use clap::Args;
use fencepost_client::Client;
use fencepost_client::wire::{Actor, AuditEntry, AuditPage, AuditRequest};
use serde_json::{Map, Value};

use super::lists::{self, Paging};
use super::output::Output;
use super::{Action, Failure};
use crate::cli::text::{Table, Text, moment};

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
    let table = Table::of(&page.entries)
        .column("TIME", |entry| moment(entry.at))
        .column("BY", |entry| who(&entry.actor))
        .column("ACTION", |entry| &entry.action)
        .optional("RESOURCE", |entry| entry.resource.as_ref())
        .column("DETAIL", detail);
    lists::page(table, &page.next_cursor, "entries")
}

/// A key's name is prefixed with "key", because the name could be chosen to look like a person's address.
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
