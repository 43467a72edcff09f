//! Three hosts run one job while an asynchronous standby that lacks its grant takes over.

use std::fs;

use tempfile::TempDir;

use crate::client::process::Process;
use crate::faults::replication::Pair;
use crate::support::proxy::Link;
use crate::support::{eventually, fencepost};

/// A run holds the folder `running`, and takes a while to stop. Only a later one finishes.
const JOB: &str = "
    mkdir running || { echo overlap >> log; exit 1; }
    trap 'rm -r running' EXIT
    trap 'sleep 1; echo stopped >> log; exit 1' TERM
    if [ -e log ]; then echo finished >> log; exit; fi
    echo began >> log
    sleep 600 & wait";

#[tokio::test(flavor = "multi_thread")]
async fn the_job_never_runs_twice_at_once_and_completes_with_no_further_command() {
    let (mut pair, folder) = (Pair::asynchronous().await, TempDir::new().unwrap());
    let (nodes, [api, _]) = pair.nodes();
    pair.standby.await_replay_of(&pair.primary).await;
    pair.replication.set(Link::Cut);

    let hosts = [0, 1, 0].map(|first| {
        let urls = format!("{},{}", nodes[first].url, nodes[1 - first].url);
        Process::start(
            fencepost()
                .args(["run", "nightly", "--once", "--wait", "1h", "--ttl", "15"])
                .args(["--", "sh", "-c", JOB])
                .env("FENCEPOST_URL", urls)
                .env("FENCEPOST_API_KEY", &pair.key)
                .current_dir(&folder),
        )
    });
    let log = || fs::read_to_string(folder.path().join("log")).unwrap_or_default();
    eventually("the job runs", async || log() == "began\n").await;
    api.await_queued("nightly", 2).await;

    pair.fail_over().await;
    let mut exits = Vec::new();
    for host in hosts {
        exits.push(host.ended().await.status.code().unwrap());
    }
    exits.sort_unstable();
    assert_eq!(log(), "began\nstopped\nfinished\n");
    assert_eq!(exits, [0, 0, 76]);
    assert!(api.status("nightly").await["last_completed_at"].is_string());
}
