//! `renew` and `release` of several leases.

use std::time::Duration;

use fencepost_client::Client;
use fencepost_client::wire::{Releases, RenewManyRequest, Renewals, Status};
use uuid::Uuid;

use super::output::Output;
use super::{Exit, Failure};
use crate::cli::text::{Table, Text, moment};

/// The pauses between retries. The server skips a lease whose resource is locked, and locks are brief.
const RETRY_PAUSES: [Duration; 4] = [
    Duration::from_millis(20),
    Duration::from_millis(100),
    Duration::from_millis(400),
    Duration::from_secs(1),
];

pub async fn renew(
    client: &Client,
    ids: &[Uuid],
    ttl: Option<u32>,
    output: Output,
) -> Result<(), Failure> {
    let send = async |ids: &[Uuid]| {
        let mut request = RenewManyRequest::new(ids);
        request.ttl_seconds = ttl;
        client.renew_many(request).await
    };
    let mut renewals = send(ids).await?;
    let again = async |ids: &[Uuid]| Ok(send(ids).await?.leases);
    repeat_skipped(
        &mut renewals.leases,
        |entry| (entry.lease_id, entry.status),
        again,
    )
    .await?;
    output.show(&renewals, describe_renewals)?;
    ensure_all(
        renewals.leases.iter().map(|entry| entry.status),
        Status::Renewed,
    )
}

pub async fn release(client: &Client, ids: &[Uuid], output: Output) -> Result<(), Failure> {
    let mut releases = client.release_many(ids).await?;
    let again = async |ids: &[Uuid]| Ok(client.release_many(ids).await?.leases);
    repeat_skipped(
        &mut releases.leases,
        |entry| (entry.lease_id, entry.status),
        again,
    )
    .await?;
    output.show(&releases, describe_releases)?;
    ensure_all(
        releases.leases.iter().map(|entry| entry.status),
        Status::Released,
    )
}

async fn repeat_skipped<Entry>(
    entries: &mut [Entry],
    read: fn(&Entry) -> (Uuid, Status),
    send: impl AsyncFn(&[Uuid]) -> Result<Vec<Entry>, Failure>,
) -> Result<(), Failure> {
    for pause in RETRY_PAUSES {
        let is_skipped = |entry: &&mut Entry| read(entry).1 == Status::Unavailable;
        let skipped: Vec<_> = entries.iter_mut().filter(is_skipped).collect();
        if skipped.is_empty() {
            break;
        }
        tokio::time::sleep(pause).await;
        let ids: Vec<_> = skipped.iter().map(|entry| read(entry).0).collect();
        for (entry, answer) in skipped.into_iter().zip(send(&ids).await?) {
            *entry = answer;
        }
    }
    Ok(())
}

/// Fails with the exit code that the first failed lease would have caused on its own.
fn ensure_all(statuses: impl Iterator<Item = Status>, success: Status) -> Result<(), Failure> {
    let failed: Vec<_> = statuses.filter(|&status| status != success).collect();
    let (exit, cause) = match failed.first() {
        None => return Ok(()),
        Some(Status::Expired | Status::NotActive) => (Exit::Ended, "had already ended"),
        Some(Status::Unavailable) => (
            Exit::Unavailable,
            "has a resource that is locked: try again",
        ),
        Some(Status::Forbidden) => (Exit::NotAllowed, "is outside this key's prefix"),
        Some(_) => (Exit::Failed, "is not known in this project"),
    };
    let done = success.as_str().to_lowercase();
    let message = format!(
        "{} of the leases could not be {done}; the first {cause}",
        failed.len()
    );
    Err(Failure::new(exit, message))
}

fn describe_renewals(renewals: &Renewals) -> Text {
    let table = Table::of(&renewals.leases)
        .column("LEASE", |entry| entry.lease_id)
        .column("STATUS", |entry| entry.status)
        .optional("EXPIRES", |entry| entry.expires_at.map(moment))
        .optional("REASON", |entry| entry.reason);
    Text::default().table(table)
}

fn describe_releases(releases: &Releases) -> Text {
    let table = Table::of(&releases.leases)
        .column("LEASE", |entry| entry.lease_id)
        .column("STATUS", |entry| entry.status)
        .optional("REASON", |entry| entry.reason);
    Text::default().table(table)
}
