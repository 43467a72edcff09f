//! Workers that share a list of tasks, and each ask for the next unfinished one.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::systems::fencepost::{Fencepost, new_request_id};

const TASKS: usize = 1_000;
const WORKERS: usize = 20;
const WORK: Duration = Duration::from_millis(10);
/// As the SDKs pause after a first denial.
const PAUSE: Duration = Duration::from_millis(500);
const MOST_CALLS_EACH: f64 = 1.1;

#[derive(Default)]
struct Tally {
    done: Vec<String>,
    /// Of each call to acquire.
    times: Vec<Duration>,
}

pub async fn run(program: &Path) -> Result<()> {
    let fencepost = Fencepost::start(program, &[]).await?;
    let second = fencepost.second_node().await?;
    println!("{}", fencepost.versions()?);
    println!("\n| Names | Acquires a task | Tasks a second | An acquire: p50 ms | p99 ms |");
    println!("|---|--:|--:|--:|--:|");
    // Names that have been used are all ranked by how long they have been free.
    for (run_id, title) in [("1", "new"), ("2", "used before")] {
        let began = Instant::now();
        let workers = (0..WORKERS).map(|index| work([&fencepost, &second][index % 2], run_id));
        let tallies = try_join_all(workers).await?;
        let rate = TASKS as f64 / began.elapsed().as_secs_f64();
        let done: Vec<_> = tallies.iter().flat_map(|tally| &tally.done).collect();
        let mut times: Vec<_> = tallies.iter().flat_map(|tally| &tally.times).collect();
        times.sort();
        let ms = |percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1000.0;
        let calls_each = times.len() as f64 / TASKS as f64;
        println!(
            "| {title} | {calls_each:.3} | {rate:.0} | {:.0} | {:.0} |",
            ms(50),
            ms(99)
        );
        let different = BTreeSet::from_iter(&done).len();
        ensure!(
            (done.len(), different) == (TASKS, TASKS),
            "{different} tasks were done, {} times in all",
            done.len()
        );
        ensure!(calls_each < MOST_CALLS_EACH, "too many calls to acquire");
    }
    Ok(())
}

async fn work(node: &Fencepost, run_id: &str) -> Result<Tally> {
    let (mut client, mut tally) = (node.client().await?, Tally::default());
    let names: Vec<_> = (0..TASKS).map(|number| format!("tasks/{number}")).collect();
    let mut request =
        json!({"resources": names, "count": 1, "run_id": run_id, "unless_completed": true});
    loop {
        request["request_id"] = new_request_id().into();
        let (body, sent_at) = (request.to_string(), Instant::now());
        let (_, reply) = client.0.exchange("POST", "/v1/leases/batch", body).await?;
        tally.times.push(sent_at.elapsed());
        let reply: Value = serde_json::from_slice(&reply)?;
        match reply["status"].as_str() {
            Some("COMPLETED") => return Ok(tally),
            Some("DENIED") => tokio::time::sleep(PAUSE.mul_f64(0.5 + fastrand::f64() / 2.0)).await,
            Some("GRANTED") => {
                let field = |name: &str| reply["leases"][0][name].as_str().unwrap_or_default();
                tokio::time::sleep(WORK).await;
                tally.done.push(field("resource").to_owned());
                let path = format!("/v1/leases/{}/release", field("lease_id"));
                let body = json!({"outcome": "completed", "request_id": new_request_id()});
                let released: Value = client.0.send("POST", &path, body.to_string()).await?;
                ensure!(released["completion_recorded"] == true, "{released}");
            }
            _ => bail!("{reply}"),
        }
    }
}
