//! The calls that take many leases at once. Rates and CPU time are per lease.

use anyhow::Result;

use super::{Programs, Turns, row};
use crate::load::{Load, Names};
use crate::measure::Measure;
use crate::systems::etcd::Etcd;
use crate::systems::fencepost::{Client, Fencepost};

const RENEWED_AT_ONCE: usize = 500;
const BATCH_SIZE: usize = 32;
const RENEWING: &str = "renewals in calls of 500";
const CYCLING: &str = "leases taken and released";
const ETCD: &str = "etcd, a lease per client, 64 clients";

pub async fn run(programs: &Programs, turns: &Turns) -> Result<()> {
    let fencepost = &Fencepost::start(&programs.fencepost, &[]).await?;
    let etcd = &Etcd::start(&programs.etcd[0]).await?;
    println!("{}; {}", fencepost.versions()?, etcd.version);

    let load = |clients| turns.load(clients, Names::Own);
    let rows = vec![
        row(RENEWING, "Fencepost, 1 client", move || {
            renewals(fencepost, load(1))
        }),
        row(RENEWING, "Fencepost, 4 clients", move || {
            renewals(fencepost, load(4))
        }),
        row(CYCLING, "Fencepost, batches of 32, 4 clients", move || {
            batches(fencepost, load(4))
        }),
        row(CYCLING, "Fencepost, batches of 32, 64 clients", move || {
            batches(fencepost, load(64))
        }),
        row(CYCLING, ETCD, move || etcd.lease_per_client(load(64))),
    ];
    let figures = turns.take(rows).await?;
    if let Some(peer) = figures.iter().find(|row| row.system == ETCD) {
        println!();
        for ours in figures
            .iter()
            .filter(|row| row.work == CYCLING && row.system != ETCD)
        {
            let ratio = ours.median.per_second / peer.median.per_second;
            println!("{}: {ratio:.2} × etcd", ours.system);
        }
    }
    Ok(())
}

/// Each client renews its own leases over and over.
async fn renewals(fencepost: &Fencepost, load: Load) -> Result<Measure> {
    let (mut owner, mut held) = (fencepost.client().await?, Vec::new());
    for names in names_under("renewed", load.clients * RENEWED_AT_ONCE).chunks(BATCH_SIZE) {
        held.extend(owner.acquire_batch(names).await?);
    }
    let shares: Vec<&[String]> = held.chunks(RENEWED_AT_ONCE).collect();
    let connect = async |index: usize| Ok((fencepost.client().await?, index));
    let step =
        async |(client, index): &mut (Client, usize), _| client.renew_many(shares[*index]).await;
    let measured = load.drive(&fencepost.server, connect, step).await?;
    let mut owner = fencepost.client().await?;
    for share in &shares {
        owner.release_many(share).await?;
    }
    Ok(measured.per_lease(RENEWED_AT_ONCE))
}

/// One batch acquire, and one release for all its leases.
async fn batches(fencepost: &Fencepost, load: Load) -> Result<Measure> {
    let connect = async |_| fencepost.client().await;
    let step = async |client: &mut Client, name: String| {
        let held = client
            .acquire_batch(&names_under(&name, BATCH_SIZE))
            .await?;
        client.release_many(&held).await
    };
    let measured = load.drive(&fencepost.server, connect, step).await?;
    Ok(measured.per_lease(BATCH_SIZE))
}

fn names_under(prefix: &str, count: usize) -> Vec<String> {
    (0..count)
        .map(|index| format!("{prefix}/{index}"))
        .collect()
}
