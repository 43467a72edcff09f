//! How long a free resource stands idle while someone waits for it on another node.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use tokio::time::sleep;

use super::QUEUE;
use crate::measure::Latencies;
use crate::systems::fencepost::Fencepost;

const SAMPLES: u32 = 1000;
/// Resources that are measured at once, each with its own holder and waiter.
const LANES: u32 = 50;

pub async fn run(program: &Path) -> Result<()> {
    let first = Fencepost::start(program, &[]).await?;
    let second = first.second_node().await?;
    println!("| From | To | Samples | p50 ms | p99 ms |\n|---|---|--:|--:|--:|");
    for (event, held_ms) in [
        ("a release, 50 a second", Some(1000)),
        ("a release, 200 a second", Some(250)),
        ("an expiry, 50 a second", None),
    ] {
        eprintln!("measuring from {event}");
        let lanes = (0..LANES).map(|lane| measure_lane([&first, &second], lane, held_ms));
        let delays = Latencies::new(try_join_all(lanes).await?.concat())?;
        let (p50, p99) = (delays.percentile_ms(50), delays.percentile_ms(99));
        let count = delays.count();
        println!("| {event} | the waiter's grant | {count} | {p50:.1} | {p99:.1} |");
    }
    Ok(())
}

/// The holder releases after `held_ms` on average, or else lets its lease expire.
async fn measure_lane(
    nodes: [&Fencepost; 2],
    lane: u32,
    held_ms: Option<u64>,
) -> Result<Vec<Duration>> {
    let (mut holder, mut waiter) = (nodes[0].client().await?, nodes[1].client().await?);
    let (name, mut delays) = (format!("wake/{lane}"), Vec::new());
    sleep(Duration::from_secs(1) * lane / LANES).await;
    for _ in 0..=SAMPLES / LANES {
        let sent_at = Instant::now();
        let held = holder
            .acquire_for(&name, if held_ms.is_some() { 60 } else { 1 }, "")
            .await?;
        let freed_at = async {
            let Some(mean) = held_ms else {
                // The holder's deadline is never after the expiry, so this errs against us.
                return Ok(sent_at + Duration::from_millis(held.valid_for_ms));
            };
            sleep(Duration::from_millis(fastrand::u64(mean / 2..mean * 3 / 2))).await;
            let now = Instant::now();
            holder.release(&held.lease_id).await.map(|()| now)
        };
        let granted = async { Ok((waiter.acquire(&name, QUEUE).await?, Instant::now())) };
        let (freed_at, (grant, granted_at)) = tokio::try_join!(freed_at, granted)?;
        delays.push(granted_at - freed_at);
        waiter.release(&grant.lease_id).await?;
    }
    // The first turn opens connections and makes plans.
    Ok(delays.split_off(1))
}
