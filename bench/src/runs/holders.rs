//! Renewals, and what a semaphore's other holders cost a call.

use std::path::Path;

use anyhow::Result;

use super::{Turns, row};
use crate::load::{Load, Names};
use crate::measure::Measure;
use crate::systems::fencepost::{Client, Fencepost};

const CAPACITY: usize = 1000;
const SEMAPHORE: &str = r#","capacity":1000"#;

pub async fn run(program: &Path, turns: &Turns) -> Result<()> {
    let fencepost = &Fencepost::start(program, &[]).await?;
    let mut rows = Vec::new();
    for (cycling, renewing, clients) in [
        ("1 client, acquire + release", "1 client, renew", 1),
        ("64 clients, acquire + release", "64 clients, renew", 64),
    ] {
        let own = turns.load(clients, Names::Own);
        let shared = turns.load(clients, Names::Shared);
        let (exclusive, semaphore) = ("an exclusive name each", "one semaphore, 1,000 holders");
        rows.extend([
            row(cycling, exclusive, move || fencepost.cycles(own, "")),
            row(cycling, semaphore, move || {
                with_others_holding(fencepost, shared, fencepost.cycles(shared, SEMAPHORE))
            }),
            row(renewing, exclusive, move || renewals(fencepost, own, "")),
            row(renewing, semaphore, move || {
                with_others_holding(fencepost, shared, renewals(fencepost, shared, SEMAPHORE))
            }),
        ]);
    }
    turns.take(rows).await.map(drop)
}

/// Holds every slot that the load's own clients do not need, from the lowest up.
async fn with_others_holding(
    fencepost: &Fencepost,
    load: Load,
    measure: impl Future<Output = Result<Measure>>,
) -> Result<Measure> {
    let (mut client, mut held) = (fencepost.client().await?, Vec::new());
    for _ in load.clients..CAPACITY {
        held.push(client.acquire(&load.name(0), SEMAPHORE).await?.lease_id);
    }
    let measured = measure.await?;
    release_all(fencepost, &held).await?;
    Ok(measured)
}

async fn renewals(fencepost: &Fencepost, load: Load, terms: &str) -> Result<Measure> {
    let (mut client, mut held) = (fencepost.client().await?, Vec::new());
    for index in 0..load.clients {
        held.push(client.acquire(&load.name(index), terms).await?.lease_id);
    }
    let connect = async |index: usize| Ok((fencepost.client().await?, index));
    let step = async |(client, index): &mut (Client, usize), _| client.renew(&held[*index]).await;
    let measured = load.drive(&fencepost.server, connect, step).await?;
    release_all(fencepost, &held).await?;
    Ok(measured)
}

async fn release_all(fencepost: &Fencepost, lease_ids: &[String]) -> Result<()> {
    let mut client = fencepost.client().await?;
    for lease_id in lease_ids {
        client.release(lease_id).await?;
    }
    Ok(())
}
