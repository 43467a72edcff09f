//! `key`. `admin key` reuses the table of keys and the `Revoke` command.

use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use fencepost_client::Client;
use fencepost_client::wire::{
    IssuedKey, Key, KeyRequest, ListKeysRequest, RevokeKeyRequest, RevokedKey, Role, RotateRequest,
    Timestamp,
};
use uuid::Uuid;

use super::lists::{self, Paging};
use super::output::Output;
use super::{Action, Failure, Remote};
use crate::cli::text::{Table, Text, moment};
use crate::domain::duration::whole_seconds;

const MAX_IDLE_ROUNDS: u32 = 20;

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Make a key, and show it this once
    Create(Remote<Create>),
    /// List the project's keys
    List(Remote<List>),
    /// Replace a key with a new one
    Rotate(Remote<Rotate>),
    /// Revoke a key, and show its live leases and the keys that it made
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
        output.show(&client.list_keys(request).await?, |page| {
            lists::page(table(&page.keys), &page.next_cursor, "keys")
        })
    }
}

pub fn table(keys: &[Key]) -> Table<'_, Key> {
    Table::of(keys)
        .column("KEY", |key| key.key_id)
        .column("NAME", |key| &key.name)
        .column("ROLE", |key| key.role)
        .optional("PREFIX", |key| key.prefix.as_ref())
        .column("STATUS", |key| key.status)
        .optional("EXPIRES", |key| key.expires_at.map(moment))
        .optional("LAST USED", |key| key.last_used_at.map(moment))
        .optional("MADE BY", |key| {
            key.created_by.as_ref().map(super::audit::who)
        })
}

#[derive(Args)]
#[group(skip)]
pub struct Revoke {
    key_id: Uuid,
    /// Also revoke the keys that it made, directly or through other keys
    #[arg(long)]
    revoke_made_keys: bool,
    /// Also revoke the live leases that the revoked keys took
    #[arg(long)]
    revoke_leases: bool,
    /// Free those leases' slots now, while their holders may still be working
    #[arg(long, requires = "revoke_leases")]
    immediate: bool,
}

impl Revoke {
    /// Repeats the call, because each call revokes a limited number of leases and skips locked resources.
    pub async fn send<E>(
        &self,
        call: impl AsyncFn(RevokeKeyRequest) -> Result<RevokedKey, E>,
    ) -> Result<RevokedKey, E> {
        let request = RevokeKeyRequest::new(self.key_id)
            .revoke_made_keys(self.revoke_made_keys)
            .revoke_leases(self.revoke_leases)
            .immediate(self.immediate);
        let mut total = call(request.clone()).await?;
        let mut idle_rounds = 0;
        while self.revoke_leases && !total.live_leases.is_empty() && idle_rounds < MAX_IDLE_ROUNDS {
            let mut next = call(request.clone()).await?;
            idle_rounds += u32::from(next.revoked_leases == 0);
            next.revoked_keys += total.revoked_keys;
            next.revoked_leases += total.revoked_leases;
            total = next;
        }
        Ok(total)
    }

    pub fn describe(&self, revoked: &RevokedKey) -> Text {
        let more = |list: &str| match revoked.left_out.iter().flatten().any(|cut| cut == list) {
            true => ", and others,",
            false => "",
        };
        let leases = format!(
            "These leases{} are still live. To end them, run this again with --revoke-leases.",
            more("live_leases")
        );
        let keys = format!(
            "These keys{} were made with it and still work. To end them, run this again with --revoke-made-keys.",
            more("made_keys")
        );
        Text::default()
            .field("status", revoked.status)
            .optional(
                "revoked_keys",
                self.revoke_made_keys.then_some(revoked.revoked_keys),
            )
            .optional(
                "revoked_leases",
                self.revoke_leases.then_some(revoked.revoked_leases),
            )
            .table(lists::live_leases(&revoked.live_leases))
            .note((!revoked.live_leases.is_empty()).then_some(leases))
            .table(table(&revoked.made_keys))
            .note((!revoked.made_keys.is_empty()).then_some(keys))
    }
}

impl Action for Revoke {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let revoked = self
            .send(async |request| client.revoke_key(request).await)
            .await?;
        output.show(&revoked, |revoked| self.describe(revoked))
    }
}
