//! `watch`.

use clap::Args;
use fencepost_client::wire::{Holder, ResourceStatus, Timestamp};
use fencepost_client::{Client, WaitEvent};
use time::OffsetDateTime;

use super::output::Output;
use super::{Action, Failure, blocked, freezing, scope, warn};
use crate::cli::text::{Text, moment};

#[derive(Args)]
pub struct Watch {
    #[arg(env = "FENCEPOST_RESOURCE")]
    resource: String,
}

impl Action for Watch {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let client = client.clone().on_wait(|event| {
            if let WaitEvent::Retrying(error) = event {
                warn(format!("retrying: {}", Failure::from(error).message));
            }
        });
        let mut changes = client.observe(self.resource);
        while output
            .show_next(&changes.next().await?, describe)?
            .is_continue()
        {}
        Ok(())
    }
}

fn describe(status: &ResourceStatus) -> Text {
    let state = match (&status.holders[..], status.blocked.first(), &status.last) {
        ([], Some(slot), _) => blocked::explanation(slot),
        ([], None, Some(last)) => format!("no holder (last: {})", last.fate()),
        ([], None, None) => "no holder".to_owned(),
        (holders, _, _) => {
            let holders: Vec<_> = holders.iter().map(holder).collect();
            format!("held by {}", holders.join("; "))
        }
    };
    let now = moment(Timestamp(OffsetDateTime::now_utc()));
    let frozen = (status.frozen.as_ref()).map_or(String::new(), |freeze| {
        format!("; {}", freezing::explanation(freeze))
    });
    Text::default().note(Some(format!("{now} {state}{frozen}")))
}

fn holder(holder: &Holder) -> String {
    let metadata = holder
        .metadata
        .as_ref()
        .map(|json| format!(" {}", json.as_str()));
    format!(
        "{} with token {}{}",
        scope::holder_with_paths(holder),
        holder.fencing_token,
        metadata.unwrap_or_default(),
    )
}
