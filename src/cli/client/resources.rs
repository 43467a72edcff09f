//! `verify`, `progress`, `clear` and `cancel`.

use clap::Args;
use fencepost_client::Client;
use fencepost_client::wire::{
    CancelRequest, ClearRequest, FencingToken, ProgressRequest, VerifyRequest,
};
use uuid::Uuid;

use super::output::Output;
use super::values::{fencing_token, trimmed};
use super::{Action, Failure, work_tree};
use crate::cli::text::{Text, moment, time_left};

#[derive(Args)]
pub struct Verify {
    #[arg(env = "FENCEPOST_RESOURCE")]
    resource: String,
    #[arg(env = "FENCEPOST_TOKEN", value_parser = fencing_token)]
    token: FencingToken,
    /// What you are about to do. History shows it if the token is stale
    #[arg(long)]
    operation: Option<String>,
    /// The token is current only if its lease is exclusive and covers this path; repeat it for more
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<String>,
}

impl Action for Verify {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let mut request = VerifyRequest::new(self.resource, self.token);
        request.operation = self.operation;
        request.paths = work_tree::typed_paths(&self.paths)?;
        let current = client.verify(request).await?;
        output.show(&current, |current| {
            Text::default()
                .field("status", current.status)
                .field("expires_at", moment(current.expires_at))
                .field("valid_for", time_left(current.deadline()))
        })
    }
}

#[derive(Args)]
pub struct Progress {
    #[arg(env = "FENCEPOST_RESOURCE")]
    resource: String,
    /// The run to show [default: the one with no id]
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
}

impl Action for Progress {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let mut request = ProgressRequest::new(self.resource);
        request.run_id = self.run_id;
        output.show(&client.progress(request).await?, |progress| {
            let (saved, done) = (progress.checkpoint.as_ref(), progress.completion.as_ref());
            let state = match (done, progress.exhausted) {
                (Some(_), _) => "completed",
                (None, true) => "failed: it has used all its attempts",
                (None, false) => "not completed",
            };
            Text::default()
                .field("resource", &progress.resource)
                .optional("run_id", progress.run_id.as_ref())
                .field("state", state)
                .field("attempts", progress.attempts)
                .optional("saved_at", saved.map(|saved| moment(saved.saved_at)))
                .optional("checkpoint", saved.map(|saved| saved.data.as_str()))
                .optional("completed_at", done.map(|done| moment(done.completed_at)))
                .optional("completed_by", done.and_then(|done| done.agent_id.as_ref()))
                .optional(
                    "result",
                    done.and_then(|done| Some(done.result.as_ref()?.as_str())),
                )
        })
    }
}

#[derive(Args)]
pub struct Clear {
    resource: String,
    /// The run to forget [default: the one with no id]
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
}

impl Action for Clear {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let mut request = ClearRequest::new(self.resource);
        request.run_id = self.run_id;
        let cleared = client.clear_checkpoint(request).await?;
        output.show(&cleared, |cleared| {
            Text::default().field("status", cleared.status)
        })
    }
}

#[derive(Args)]
pub struct Cancel {
    resource: String,
    /// The waiter's id, as `status` shows it
    #[arg(value_parser = trimmed::<Uuid>)]
    waiter_id: Uuid,
    /// Shown to the waiter
    #[arg(long)]
    reason: Option<String>,
}

impl Action for Cancel {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let mut request = CancelRequest::new(self.resource, self.waiter_id);
        request.reason = self.reason;
        output.show(&client.cancel(request).await?, |cancelled| {
            Text::default().field("status", cancelled.status)
        })
    }
}
