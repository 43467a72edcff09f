//! A node's resident memory. Postgres's is not included.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use tokio::task::JoinSet;

use super::QUEUE;
use crate::systems::fencepost::Fencepost;

const WAITERS: usize = 10_000;
/// Arrivals at a time. All at once would be an overload, and some would be turned away.
const WAVE: usize = 500;

#[derive(Deserialize)]
struct Status {
    queued: usize,
}

pub async fn run(program: &Path) -> Result<()> {
    let fencepost = Fencepost::start(program, &[]).await?;
    let server = &fencepost.server;
    let mut holder = fencepost.client().await?;
    holder.acquire("busy", "").await?;
    println!("idle: {:.0} MB", server.resident_megabytes()?);

    let mut waiters = JoinSet::new();
    while waiters.len() < WAITERS {
        for _ in 0..WAVE {
            let mut client = fencepost.client().await?;
            waiters.spawn(async move { client.acquire("busy", QUEUE).await.map(drop) });
        }
        let all_queued = async || {
            let path = "/v1/resources/busy/status";
            let Status { queued } = holder.0.send("GET", path, String::new()).await?;
            anyhow::ensure!(queued == waiters.len(), "{queued} are queued");
            Ok(())
        };
        server.await_ready(all_queued).await?;
        eprintln!("{} are waiting", waiters.len());
    }
    println!(
        "with {WAITERS} waiters: {:.0} MB",
        server.resident_megabytes()?
    );
    Ok(())
}
