//! `freeze` and `unfreeze`, and the message that describes a freeze.

use clap::Args;
use fencepost_client::Client;
use fencepost_client::wire::{self, FreezeRequest, ListResourcesRequest};

use super::audit::who;
use super::output::Output;
use super::{Action, Failure, warn};
use crate::cli::text::{Text, moment};

#[derive(Args)]
pub struct Freeze {
    resource: String,
    /// Shown in the status, and to each caller that is denied
    #[arg(long)]
    reason: Option<String>,
}

impl Action for Freeze {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let mut request = FreezeRequest::new(&self.resource);
        request.reason = self.reason;
        output.show(&client.freeze(request).await?, |frozen| {
            let text = Text::default().field("status", frozen.status);
            text.field("grants", explanation(&frozen.frozen))
        })?;
        // Listing costs no units, unlike a status call. A name sorts first among those that it is a
        // prefix of.
        let first = ListResourcesRequest::new().prefix(&self.resource).limit(1);
        let listed = client.list_resources(first).await.ok();
        match listed.and_then(|page| page.resources.into_iter().next()) {
            Some(status) if status.active > 0 => warn(format!(
                "{} is still held, and its holders go on; `fencepost revoke` ends a lease",
                self.resource
            )),
            Some(status) if status.last.is_none() && status.queued == 0 => warn(format!(
                "{} has no lease on record; check the name, which is matched exactly",
                self.resource
            )),
            _ => {}
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Unfreeze {
    resource: String,
}

impl Action for Unfreeze {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let unfrozen = client.unfreeze(self.resource).await?;
        if !unfrozen.was_frozen {
            warn(format!("{} was not frozen", unfrozen.resource));
        }
        output.show(&unfrozen, |unfrozen| {
            Text::default().field("status", unfrozen.status)
        })
    }
}

pub fn explanation(freeze: &wire::Freeze) -> String {
    let reason = freeze.reason.as_ref().map(|reason| format!(": {reason}"));
    format!(
        "frozen by {} since {}{}",
        who(&freeze.by),
        moment(freeze.at),
        reason.unwrap_or_default()
    )
}
