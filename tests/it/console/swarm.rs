//! Five workers share 30 resumable tasks, and are frozen and killed. Afterwards the API, the command line
//! and the console can each say what happened.

use futures_util::future::join_all;
use nix::sys::signal::Signal::SIGCONT;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::site::Site;
use crate::client::process::{Ended, Process};
use crate::client::site::isolated;
use crate::support::api::{assert_fields, column, resource_path};
use crate::support::{Api, eventually};

const WORKERS: usize = 5;
const KILLED: [usize; 3] = [3, 13, 23];
const FROZEN: [usize; 3] = [6, 16, 26];
const HOPELESS: usize = 29;

/// `$1` is what befalls the first attempt, after it has saved its checkpoint. A frozen job wakes up and writes.
const JOB: &str = r#"
    [ "$1" != fail ] || exit 3
    if [ "$FENCEPOST_ATTEMPT" != 1 ]; then test "$FENCEPOST_CHECKPOINT" = '{"page":1}'; exit; fi
    fencepost checkpoint '{"page":1}' >/dev/null
    case $1 in
        kill) kill -KILL $PPID; sleep 60 ;;
        freeze) fencepost renew >/dev/null; kill -STOP $PPID; echo frozen
                until [ -e thaw ] || [ ! -d "$PWD" ]; do sleep 0.2; done
                fencepost verify --operation "write page 2"; echo thawed ;;
    esac"#;

struct Swarm {
    folder: TempDir,
    workers: Vec<Api>,
}

impl Swarm {
    fn start(&self, api: &Api, words: &str, last: &[&str]) -> Process {
        let mut command = isolated("fencepost", self.folder.path());
        command
            .env("FENCEPOST_URL", &api.url)
            .env("FENCEPOST_API_KEY", &api.key);
        Process::start(command.args(words.split(' ')).args(last))
    }

    async fn cli(&self, api: &Api, words: &str) -> Ended {
        self.start(api, words, &[]).ended().await
    }

    fn attempt(&self, worker: usize, task: usize) -> Process {
        let fate = match task {
            HOPELESS => "fail",
            _ if KILLED.contains(&task) => "kill",
            _ if FROZEN.contains(&task) => "freeze",
            _ => "none",
        };
        let words = format!(
            "run task/{task} --once --max-attempts 2 --ttl 600 --agent-id worker-{worker} -- sh -c"
        );
        self.start(&self.workers[worker], &words, &[JOB, "sh", fate])
    }

    /// Each worker goes through its share of the tasks. Returns the processes that are frozen.
    async fn first_round(&self) -> Vec<Process> {
        let work = async |worker| {
            let mut frozen = Vec::new();
            for task in (worker..30).step_by(WORKERS) {
                let process = self.attempt(worker, task);
                if FROZEN.contains(&task) {
                    process.shows("frozen").await;
                    frozen.push(process);
                } else {
                    let is_fine = task != HOPELESS && !KILLED.contains(&task);
                    assert_eq!(
                        process.ended().await.status.success(),
                        is_fine,
                        "task {task}"
                    );
                }
            }
            frozen
        };
        join_all((0..WORKERS).map(work))
            .await
            .into_iter()
            .flatten()
            .collect()
    }
}

#[tokio::test]
async fn every_takeover_attempt_and_unit_of_a_swarm_can_be_explained() {
    let site = Site::new().await;
    let db = &site.world.db;
    db.set_clock("'2030-01-15 12:00:00Z'").await;
    let mut owner = site.member("ops@example.com", "swarm").await;
    let api = owner.api.clone();
    let key = async |worker| {
        let maker = site.world.either(worker).with_key(&api.key);
        maker
            .with_new_key(json!({"name": format!("key-{worker}")}))
            .await
    };
    let swarm = Swarm {
        folder: TempDir::new().unwrap(),
        workers: join_all((0..WORKERS).map(key)).await,
    };
    let frozen = swarm.first_round().await;

    // Who holds this task, and when did it last renew?
    db.step_clock(20).await;
    let holder = json!({"agent_id": "worker-1", "last_renewed_at": "2030-01-15T12:00:00.000000Z"});
    assert_fields(&api.status("task/6").await["holders"][0], holder);
    let task_page = "/resource?resource=task/6";
    (owner.get(task_page).await)
        .says("Held by worker-1")
        .says("Last renewed 20 s ago")
        .says("None reported");

    // Each lost task is taken over a second later than the one before.
    db.step_clock(580).await;
    for task in KILLED.into_iter().chain(FROZEN) {
        db.step_clock(1).await;
        swarm
            .attempt(0, task)
            .ended()
            .await
            .exits(0)
            .says("resumes from the checkpoint");
    }
    swarm.attempt(0, HOPELESS).ended().await.exits(3);
    swarm
        .attempt(2, HOPELESS)
        .ended()
        .await
        .exits(1)
        .says("task/29 has used all its attempts (2)");
    std::fs::write(swarm.folder.path().join("thaw"), "").unwrap();
    for process in frozen {
        process.shows("thawed").await;
        process.signal(SIGCONT);
        process.ended().await.exits(76);
    }

    // Were stale writes tried, and how long did each takeover take?
    let incidents = api.all("/v1/incidents?prefix=task/", "leases").await;
    assert_eq!(incidents.len(), 8);
    for (task, seconds) in KILLED.into_iter().chain(FROZEN).zip(1..) {
        let lease = incidents
            .iter()
            .find(|lease| lease["resource"] == format!("task/{task}"))
            .unwrap();
        assert_fields(
            lease,
            json!({"status": "EXPIRED", "attempt": 1, "takeover_ms": seconds * 1000}),
        );
        let late_calls = if FROZEN.contains(&task) {
            json!(["verify", "release"])
        } else {
            json!([])
        };
        assert_eq!(column(&lease["recent_stale_attempts"], "call"), late_calls);
    }
    let metrics = api.get("/v1/metrics").await.body.to_string();
    assert!(
        metrics.contains("takeovers_total 6\\n") && metrics.contains("stale_attempts_total 6\\n")
    );
    (owner.get("/incidents").await)
        .says("task/6 worker-1 attempt 1 2030-01-15 12:10:00 expired 4.0 s 2 rejected")
        .says("task/13 worker-3 attempt 1 2030-01-15 12:10:00 expired 2.0 s none reported")
        .says("task/29 worker-0 attempt 2 2030-01-15 12:10:06 failed exit code 3");
    owner
        .get("/incidents?prefix=task/1")
        .await
        .says("task/16")
        .lacks("task/6");
    owner
        .get("/incidents?prefix=task*")
        .await
        .is(400)
        .says("* is no pattern");
    owner
        .get(task_page)
        .await
        .says("verify: write page 2")
        .says("2 attempts.");
    swarm
        .cli(&api, "incidents --prefix task/6")
        .await
        .exits(0)
        .shows("1 2 4.0s expired 1");

    // How many attempts did each task take?
    for task in 0..30 {
        let progress = api
            .get(&resource_path(&format!("task/{task}"), "progress"))
            .await;
        let was_tried_again = task == HOPELESS || KILLED.contains(&task) || FROZEN.contains(&task);
        assert_eq!(progress["completion"].is_null(), task == HOPELESS);
        progress.has(
            json!({"attempts": 1 + u32::from(was_tried_again), "exhausted": task == HOPELESS}),
        );
    }
    owner
        .get("/resource?resource=task/29")
        .await
        .says("failed after 2 attempts");
    owner
        .get("?view=failed")
        .await
        .says("task/29")
        .lacks("task/6");
    swarm
        .cli(&api, "progress task/6")
        .await
        .exits(0)
        .shows("state completed attempts 2");

    // Which key spent the units on what?
    let mut rows = Vec::new();
    eventually("both nodes have reported", async || {
        rows = api.breakdown().await;
        rows.iter().all(|row| row["call"] != "unattributed")
    })
    .await;
    let units = |row: &Value| row["units"].as_i64().unwrap();
    assert_eq!(rows.iter().map(units).sum::<i64>(), api.units_used().await);
    let of_key = |name: &str| -> Vec<String> {
        let own = rows.iter().filter(|row| row["key_name"] == name);
        own.map(|row| {
            format!("{} {} {}", row["call"], row["status"], row["units"]).replace('"', "")
        })
        .collect()
    };
    assert_eq!(
        of_key("key-1"),
        [
            "acquire GRANTED 6",
            "renew RENEWED 3",
            "save_checkpoint SAVED 6",
            "verify STALE 3"
        ]
    );
    assert_eq!(
        of_key("key-2"),
        [
            "acquire EXHAUSTED 1",
            "acquire GRANTED 6",
            "save_checkpoint SAVED 6"
        ]
    );
    let usage = owner.get("/usage").await.says("Units first key fp_").text();
    assert!(usage.find("progress OK 31").unwrap() < usage.find("acquire GRANTED 13").unwrap());
    owner.get("/keys").await.says("2030-01-15 12:10 active");
    swarm
        .cli(&api, "usage --breakdown")
        .await
        .exits(0)
        .shows("key-1 verify STALE 3");
}
