//! `renew`, `release`, `checkpoint` and `revoke`.

use std::env;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use fencepost_client::Client;
use fencepost_client::wire::{
    CheckpointRequest, DropCheckpointRequest, JsonText, Outcome, ReleaseRequest, RenewRequest,
    RevokeRequest, Status,
};
use uuid::Uuid;

use super::output::Output;
use super::values::{json, json_or_stdin, min_hold};
use super::{Action, Exit, Failure, many, warn};
use crate::cli::text::{Text, moment, or_dash, time_left};
use crate::domain::duration::whole_seconds;

// The flag has no environment variable: an id that stayed set would turn the next call into a replay.
#[derive(Args)]
pub struct RequestId {
    /// Names this request, so that repeating the command has no second effect [default: random]
    #[arg(long, value_name = "ID")]
    pub request_id: Option<String>,
}

#[derive(Args)]
pub struct Renew {
    /// One lease, or up to 1,000
    #[arg(
        value_name = "LEASE_ID",
        required = true,
        env = "FENCEPOST_LEASE_ID",
        hide_env_values = true
    )]
    lease_ids: Vec<Uuid>,
    /// Counted from now [default: the acquire's]
    #[arg(long, env = "FENCEPOST_TTL", value_name = "SECONDS", value_parser = whole_seconds)]
    ttl: Option<u32>,
    /// Replace the JSON object that others see beside the lease
    #[arg(long, value_name = "JSON", value_parser = json)]
    metadata: Option<JsonText>,
    #[command(flatten)]
    id: RequestId,
}

impl Action for Renew {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let [lease_id] = self.lease_ids[..] else {
            if self.metadata.is_some() || self.id.request_id.is_some() {
                return Err(Failure::usage(
                    "--metadata and --request-id need a single lease",
                ));
            }
            return many::renew(client, &self.lease_ids, self.ttl, output).await;
        };
        let mut request = RenewRequest::new(lease_id);
        (request.ttl_seconds, request.metadata) = (self.ttl, self.metadata);
        request.request_id = self.id.request_id;
        let renewal = client.renew(request).await?;
        output.show(&renewal, |renewal| {
            let capped = "The policy's max_hold_seconds allows no further renewal.";
            Text::default()
                .field("status", renewal.status)
                .field("fencing_token", renewal.fencing_token)
                .field("expires_at", or_dash(renewal.expires_at.map(moment)))
                .field("valid_for", time_left(renewal.deadline()))
                .note((!renewal.renewable).then_some(capped))
        })
    }
}

#[derive(Args)]
pub struct Release {
    /// One lease, or up to 1,000
    #[arg(
        value_name = "LEASE_ID",
        required = true,
        env = "FENCEPOST_LEASE_ID",
        hide_env_values = true
    )]
    lease_ids: Vec<Uuid>,
    /// What became of the work. After `completed`, `run --once` skips the resource
    #[arg(long, value_parser = outcome())]
    outcome: Option<Outcome>,
    /// JSON to keep with the outcome, or - for stdin
    #[arg(long, value_name = "JSON", requires = "outcome", value_parser = json_or_stdin)]
    result: Option<JsonText>,
    /// Keep the slot empty until this long after the grant
    #[arg(long, value_name = "SECONDS", value_parser = min_hold)]
    min_hold: Option<u32>,
    #[command(flatten)]
    id: RequestId,
}

fn outcome() -> impl TypedValueParser<Value = Outcome> {
    PossibleValuesParser::new(["completed", "failed"])
        .try_map(|word| serde_json::from_value(word.into()))
}

impl Action for Release {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let [lease_id] = self.lease_ids[..] else {
            if self.outcome.is_some() || self.min_hold.is_some() || self.id.request_id.is_some() {
                return Err(Failure::usage(
                    "--outcome, --min-hold and --request-id need a single lease",
                ));
            }
            return many::release(client, &self.lease_ids, output).await;
        };
        let mut request = ReleaseRequest::new(lease_id);
        (request.outcome, request.result) = (self.outcome, self.result);
        request.min_hold_seconds = self.min_hold;
        request.request_id = self.id.request_id;
        let release = client.release(request).await?;
        output.show(&release, |release| {
            let text = Text::default().field("status", release.status);
            text.optional("reason", release.reason)
                .optional("available_at", release.available_at.map(moment))
        })?;
        if release.completion_recorded == Some(false) {
            warn(
                "no completion was recorded: a shared lease, or one on paths, cannot complete the whole name",
            );
        }
        ensure_was_live(release.status, Status::Released)
    }
}

#[derive(Args)]
#[command(override_usage = "fencepost checkpoint [OPTIONS] [LEASE_ID] <DATA>
       fencepost checkpoint [OPTIONS] [LEASE_ID] --drop")]
pub struct Checkpoint {
    /// The lease [env: FENCEPOST_LEASE_ID], then any JSON up to 32 KiB, or - for stdin
    #[arg(
        required_unless_present = "drop",
        value_name = "DATA",
        allow_negative_numbers = true
    )]
    words: Vec<String>,
    /// Forget the checkpoint, so that the next holder starts afresh
    #[arg(long)]
    drop: bool,
    /// Refuse this checkpoint if the lease has saved a higher sequence
    #[arg(long, value_name = "N")]
    sequence: Option<u64>,
    #[command(flatten)]
    id: RequestId,
}

impl Action for Checkpoint {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        match self.drop {
            true => self.drop(client, output).await,
            false => self.save(client, output).await,
        }
    }
}

impl Checkpoint {
    async fn drop(self, client: &Client, output: Output) -> Result<(), Failure> {
        let lease_id = match &self.words[..] {
            [] => env::var("FENCEPOST_LEASE_ID")
                .unwrap_or_default()
                .parse()
                .ok(),
            [lease_id] => lease_id.parse().ok(),
            _ => None,
        };
        let no_lease = "--drop takes no data: give only the lease's id, or set FENCEPOST_LEASE_ID";
        let lease_id = lease_id.ok_or_else(|| Failure::usage(no_lease))?;
        let mut request = DropCheckpointRequest::new(lease_id);
        (request.sequence, request.request_id) = (self.sequence, self.id.request_id);
        output.show(&client.drop_checkpoint(request).await?, |dropped| {
            Text::default().field("status", dropped.status)
        })
    }

    async fn save(self, client: &Client, output: Output) -> Result<(), Failure> {
        let (lease_id, data) = match &self.words[..] {
            [data] => (&env::var("FENCEPOST_LEASE_ID").unwrap_or_default(), data),
            [lease_id, data] => (lease_id, data),
            _ => {
                return Err(Failure::usage(
                    "give the data as one word: put it in quotes",
                ));
            }
        };
        let no_lease = "give the lease's id before the data, or set FENCEPOST_LEASE_ID";
        let lease_id = lease_id.parse().map_err(|_| Failure::usage(no_lease))?;
        let data =
            json_or_stdin(data).map_err(|cause| Failure::usage(format!("the data is {cause}")))?;
        let mut request = CheckpointRequest::new(lease_id, data);
        (request.sequence, request.request_id) = (self.sequence, self.id.request_id);
        output.show(&client.checkpoint(request).await?, |saved| {
            Text::default().field("status", saved.status)
        })
    }
}

#[derive(Args)]
pub struct Revoke {
    /// `status` and `list` show it to an admin key
    lease_id: Uuid,
    /// Shown in the resource's history
    #[arg(long)]
    reason: Option<String>,
    /// Free the slot now, while the holder may still be working
    #[arg(long)]
    immediate: bool,
}

impl Action for Revoke {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let mut request = RevokeRequest::new(self.lease_id).immediate(self.immediate);
        request.reason = self.reason;
        let revocation = client.revoke(request).await?;
        output.show(&revocation, |revocation| {
            Text::default()
                .field("status", revocation.status)
                .field("available_at", moment(revocation.available_at))
        })?;
        if self.immediate && revocation.status == Status::NotActive {
            let message = "the lease had already ended; it blocks nothing now";
            return Err(Failure::new(Exit::Ended, message));
        }
        ensure_was_live(revocation.status, Status::Revoked)
    }
}

fn ensure_was_live(status: Status, success: Status) -> Result<(), Failure> {
    if status == success {
        return Ok(());
    }
    Err(Failure::new(Exit::Ended, "the lease had already ended"))
}
