//! `key` and `usage`: the commands about the project itself.

use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use fencepost_client::Client;
use fencepost_client::wire::{
    IssuedKey, KeyPage, KeyRequest, ListKeysRequest, Role, RotateRequest, Timestamp,
};
use uuid::Uuid;

use super::lists::{self, Paging};
use super::output::Output;
use super::{Action, Failure, Remote};
use crate::cli::text::{Table, Text, moment};
use crate::domain::duration::whole_seconds;

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Make a key, and show it this once
    Create(Remote<Create>),
    /// List the project's keys
    List(Remote<List>),
    /// Replace a key with a new one
    Rotate(Remote<Rotate>),
    /// Revoke a key
    Revoke(Remote<Revoke>),
}

impl KeyCommand {
    pub(super) fn run(self) -> ExitCode {
        match self {
            Self::Create(command) => command.run(),
            Self::List(command) => command.run(),
            Self::Rotate(command) => command.run(),
            Self::Revoke(command) => command.run(),
        }
    }
}

#[derive(Args)]
pub struct Create {
    name: Option<String>,
    /// What the key may do [default: worker]
    #[arg(long, value_parser = role())]
    role: Option<Role>,
    /// Let it reach only resources whose names start with this
    #[arg(long)]
    prefix: Option<String>,
    /// When it stops working, such as 2027-01-31T00:00:00Z
    #[arg(long, value_name = "TIME", value_parser = timestamp)]
    expires_at: Option<Timestamp>,
}

fn role() -> impl TypedValueParser<Value = Role> {
    PossibleValuesParser::new(["reader", "worker", "admin"])
        .try_map(|word| serde_json::from_value(word.into()))
}

fn timestamp(text: &str) -> Result<Timestamp, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "give a time such as 2027-01-31T00:00:00Z")
}

impl Action for Create {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let mut request = KeyRequest::new();
        (request.name, request.role) = (self.name, self.role);
        (request.prefix, request.expires_at) = (self.prefix, self.expires_at);
        output.show(&client.create_key(request).await?, describe_issued)
    }
}

#[derive(Args)]
pub struct Rotate {
    key_id: Uuid,
    /// How long the old key goes on working [default: 0]
    #[arg(long, value_name = "SECONDS", value_parser = whole_seconds)]
    overlap: Option<u32>,
}

impl Action for Rotate {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let mut request = RotateRequest::new(self.key_id);
        request.overlap_seconds = self.overlap;
        output.show(&client.rotate_key(request).await?, describe_issued)
    }
}

fn describe_issued(issued: &IssuedKey) -> Text {
    Text::default()
        .field("key_id", issued.key.key_id)
        .field("role", issued.key.role)
        .field("api_key", &issued.api_key)
        .note(Some("Store the key now: it is not shown again."))
}

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    paging: Paging,
}

impl Action for List {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let mut request = ListKeysRequest::new();
        (request.limit, request.cursor) = self.paging.into();
        output.show(&client.list_keys(request).await?, describe_keys)
    }
}

fn describe_keys(page: &KeyPage) -> Text {
    let table = Table::of(&page.keys)
        .column("KEY", |key| key.key_id)
        .column("NAME", |key| &key.name)
        .column("ROLE", |key| key.role)
        .optional("PREFIX", |key| key.prefix.as_ref())
        .column("STATUS", |key| key.status)
        .optional("EXPIRES", |key| key.expires_at.map(moment))
        .optional("MADE BY", |key| {
            key.created_by.as_ref().map(super::audit::who)
        });
    lists::page(table, &page.next_cursor, "keys")
}

#[derive(Args)]
pub struct Revoke {
    key_id: Uuid,
}

impl Action for Revoke {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        output.show(&client.revoke_key(self.key_id).await?, |key| {
            Text::default().field("status", key.status)
        })
    }
}

#[derive(Args)]
pub struct Usage {}

impl Action for Usage {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        output.show(&client.usage().await?, |usage| {
            let units = match usage.units_limit {
                Some(limit) => format!("{} of {limit}", usage.units_used),
                None => format!("{} (no cap)", usage.units_used),
            };
            let reserve = usage.reserve_limit;
            let reserve = reserve.map(|limit| format!("{} of {limit}", usage.reserve_used));
            Text::default()
                .field("plan", &usage.plan)
                .field("period", &usage.period)
                .field("units", units)
                .optional("reserve", reserve)
                .field("resets_at", moment(usage.resets_at))
        })
    }
}
