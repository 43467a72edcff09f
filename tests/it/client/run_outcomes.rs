//! What `run` records of a command that did not simply succeed.

use nix::sys::signal::Signal;
use serde_json::json;

use super::process::{Process, is_alive};
use super::site::Site;
use crate::support::Proxy;
use crate::support::api::assert_fields;
use crate::support::proxy::Link;

const UNTIL_STOPPED: &str = "echo > $FENCEPOST_RESOURCE; exec sleep 100";

#[tokio::test]
async fn a_failure_is_recorded_with_its_cause_without_once_too() {
    let site = Site::new().await;
    site.write("plain", "");
    for (words, code, cause) in [
        ("-- false", 1, json!({"exit_code": 1})),
        ("--run-id monday -- false", 1, json!({"exit_code": 1})),
        ("-- ./absent", 127, json!({"error": "command not found"})),
        (
            "--once -- ./plain",
            126,
            json!({"error": "command not executable"}),
        ),
    ] {
        site.cli(&format!("run a {words}")).await.exits(code);
        let failed = json!({"status": "RELEASED", "outcome": "failed", "failure": cause});
        assert_fields(&site.last_lease("a").await, failed);
    }
    site.cli("history a")
        .await
        .shows("failed command not found");
}

#[tokio::test]
async fn a_stop_is_a_failure_for_a_job_and_not_for_a_service() {
    let site = Site::new().await;
    for (name, flags, outcome) in [
        ("service", "", json!(null)),
        ("job", "--run-id monday", json!("failed")),
    ] {
        let run = site.run(&format!("{name} {flags}"), UNTIL_STOPPED);
        site.line_in(name).await;
        run.signal(Signal::SIGTERM);
        run.ended().await.exits(143);
        let ended = json!({"status": "RELEASED", "outcome": outcome});
        assert_fields(&site.last_lease(name).await, ended);
    }
}

#[tokio::test]
async fn a_loss_that_the_server_does_not_know_of_is_recorded() {
    let site = Site::new().await;
    // The lease is then still live when the release arrives, however late that is.
    site.db.freeze_clock().await;
    let proxy = Proxy::to_node(&site.api.url).await;
    let script = "trap '' TERM; echo > a; until [ -e go ]; do sleep 0.05; done";
    let run = site.run(&format!("a --ttl 4 --margin 2 --url {}", proxy.url), script);
    site.line_in("a").await;
    proxy.set(Link::RepliesDropped);
    run.ended().await.exits(76).says("lost");
    let failed = json!({"outcome": "failed", "failure": {"error": "lease lost: deadline"}});
    assert_fields(&site.last_lease("a").await, failed);
}

#[tokio::test]
async fn a_job_whose_work_had_to_be_killed_is_not_completed() {
    let site = Site::new().await;
    let runs = [("a", "sleep 100"), ("b", "timeout 100 sleep 100")].map(|(name, work)| {
        let script = format!("{work} & echo $! > {name}");
        (name, site.run(&format!("{name} --once"), &script))
    });
    for (name, run) in runs {
        let ended = run.ended().await.exits(1).says("is not marked completed");
        ended.says("such as sleep (process ");
        assert!(!site.pids_in(name).await.iter().any(is_alive));
        let cause = &site.last_lease(name).await["failure"]["error"];
        assert!(cause.as_str().unwrap().starts_with("left running: sleep"));
        site.api
            .status(name)
            .await
            .has(json!({"completed_at": null}));
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_daemon_and_the_shells_own_children_are_no_part_of_the_job() {
    let site = Site::new().await;
    site.write(
        "job.sh",
        "/usr/bin/setsid sh -c 'echo $$ > daemon; exec sleep 60' &
         until [ -s daemon ]; do sleep 0.02; done",
    );
    let script = "sleep 60 & plain=$!; timeout 60 sleep 60 & echo $plain $! > earlier
                  until [ $(cut -d ' ' -f 5 /proc/$!/stat) = $! ]; do sleep 0.02; done
                  exec fencepost run a --once -- sh job.sh";
    let run = super::process::Process::start(site.program("sh").args(["-c", script]));
    assert_eq!(run.ended().await.exits(0).stderr, "");
    for pid in [site.pids_in("daemon").await, site.pids_in("earlier").await].concat() {
        assert!(is_alive(&pid));
        nix::sys::signal::kill(pid, Signal::SIGTERM).unwrap();
    }
}

#[tokio::test]
async fn a_part_of_a_name_cannot_be_run_once_nor_complete_it() {
    let site = Site::new().await;
    for flags in [
        "--once --path a",
        "--once --shared",
        "--once-per day --shared",
    ] {
        let refused = site.cli(&format!("run tree {flags} -- true")).await;
        refused.exits(2).says("a name of its own");
    }
    assert_eq!(site.api.units_used().await, 0);

    let part = site
        .api
        .acquire(json!({"resource": "tree", "paths": ["a"]}));
    let release = format!(
        "release {} --outcome completed",
        part.await.text("lease_id")
    );
    let released = site.cli(&release).await;
    released.exits(0).says("no completion was recorded");
}

#[tokio::test]
async fn a_limit_on_attempts_belongs_to_one_run_and_is_never_passed_over_in_silence() {
    let site = Site::new().await;
    site.cli("run a --max-attempts 2 -- true")
        .await
        .exits(2)
        .says("add --once");
    site.cli("acquire a --max-attempts 2")
        .await
        .exits(2)
        .says("--unless-completed");
    let nested = "run a --once --run-id monday -- fencepost run b -- sh -c";
    let mut command = site.command(nested);
    command
        .arg("echo ${FENCEPOST_ATTEMPT-none}; exit 3")
        .env("FENCEPOST_MAX_ATTEMPTS", "1");
    Process::start(&mut command)
        .ended()
        .await
        .exits(3)
        .shows("none");

    let again = "run a --once --run-id monday --max-attempts 1 --restart -E 0 -- true";
    site.cli(again)
        .await
        .exits(1)
        .says("a (run monday) has used all its attempts (1)");
    site.cli("status a --run-id monday")
        .await
        .shows("it has failed");
    site.cli("clear a --run-id monday").await.exits(0);
    site.cli(again).await.exits(0);
}
