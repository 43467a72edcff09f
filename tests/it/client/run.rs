//! `fencepost run` when nothing goes wrong with the lease.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use nix::sys::signal::Signal;
use serde_json::json;

use super::process::{Process, is_alive};
use super::site::Site;
use crate::support::api::assert_fields;
use crate::support::eventually;

#[tokio::test]
async fn streams_arguments_and_the_exit_code_pass_through() {
    let site = Site::new().await;
    let mut command = site.command("run a -- sh -c");
    command.args([
        r#"cat; echo "$0|$1"; echo oops >&2; exit 42"#,
        "two words",
        "--ttl",
    ]);
    let mut run = Process::start(command.stdin(Stdio::piped()));
    run.child
        .stdin
        .take()
        .unwrap()
        .write_all(b"input\n")
        .unwrap();
    let ended = run.ended().await.exits(42);
    assert_eq!(ended.stdout, "input\ntwo words|--ttl\n");
    assert_eq!(ended.stderr, "oops\n");
    assert_fields(
        &site.last_lease("a").await,
        json!({"status": "RELEASED", "failure": {"exit_code": 42}}),
    );

    site.run("a", "kill -KILL $$").ended().await.exits(137);
}

#[tokio::test]
async fn the_command_is_told_of_its_lease() {
    let site = Site::new().await;
    let semaphore = json!({"resource": "pool", "capacity": 2, "ttl_seconds": 600});
    site.api.acquire(semaphore).await.is(200, "GRANTED");
    let script = "echo $FENCEPOST_RESOURCE $FENCEPOST_TOKEN $FENCEPOST_LEASE_ID $FENCEPOST_SLOT \
                  ${FENCEPOST_CHECKPOINT-none}";
    let mut command = site.command("run pool --capacity 2 -- sh -c");
    command.arg(script).env("FENCEPOST_CHECKPOINT", "outer");
    let ended = Process::start(&mut command).ended().await.exits(0);
    let lease = site.last_lease("pool").await;
    let expected = format!(
        "pool {} {} 1 none\n",
        lease["fencing_token"], lease["lease_id"]
    );
    assert_eq!(ended.stdout, expected.replace('"', ""));
}

#[tokio::test]
async fn a_command_that_cannot_start_gives_the_lease_back() {
    let site = Site::new().await;
    site.write("plain", "");
    site.cli("run a -- ./absent")
        .await
        .exits(127)
        .says("./absent");
    site.cli("run a -- ./plain")
        .await
        .exits(126)
        .says("./plain");
    site.api.status("a").await.is(200, "AVAILABLE");
}

#[tokio::test]
async fn a_denial_or_a_wait_that_runs_out_never_starts_the_command() {
    let site = Site::new().await;
    site.api.hold("a", 600).await;
    for words in ["a", "a --wait 1", "a --once --wait 1"] {
        site.run(words, "touch started")
            .ended()
            .await
            .exits(75)
            .ends_with("denied");
    }
    assert!(!site.has_file("started"));
}

#[tokio::test]
async fn with_a_conflict_exit_code_losers_are_quiet_and_faults_are_not() {
    let site = Site::new().await;
    site.api.hold("busy", 600).await;
    site.cli("run done --once -- true").await.exits(0);
    for (words, code) in [
        ("busy --conflict-exit-code 0", 0),
        ("busy -E 9 --wait 2", 9),
        ("done -E 9 --once", 0),
    ] {
        let ended = site.run(words, "touch started").ended().await;
        assert_eq!(ended.exits(code).stderr, "");
    }
    let wrong_key = site.run("a -E 0 --api-key fp_wrong", "touch started");
    wrong_key.ended().await.exits(77).says("FENCEPOST_API_KEY");
    let too_large = site.run("a -E 256", "touch started");
    too_large
        .ended()
        .await
        .exits(2)
        .says("--conflict-exit-code");
    assert!(!site.has_file("started"));
    site.run("a -E 0", "exit 75").ended().await.exits(75);
}

#[tokio::test]
async fn the_command_finds_fencepost_whatever_the_path() {
    let site = Site::new().await;
    for path in [Some("/usr/bin:/bin"), None] {
        let mut command = site.command("run a -- sh -c");
        command.arg("fencepost verify && ls /");
        match path {
            Some(path) => command.env("PATH", path),
            None => command.env_remove("PATH"),
        };
        let ended = Process::start(&mut command).ended().await;
        ended.exits(0).shows("CURRENT");
    }
}

#[tokio::test]
async fn three_crontabs_run_the_job_once() {
    let site = Site::new().await;
    let job = "echo ran >> log; until [ -e go ]; do sleep 0.05; done";
    let runs = [(); 3].map(|()| site.run("nightly --once --wait 1h", job));
    site.api.await_queued("nightly", 2).await;
    site.write("go", "");
    let mut skipped = 0;
    for run in runs {
        skipped += run
            .ended()
            .await
            .exits(0)
            .stderr
            .matches("already completed")
            .count();
    }
    assert_eq!((skipped, site.line_in("log").await.as_str()), (2, "ran"));

    site.cli("clear nightly").await.exits(0);
    site.run("nightly --once", "echo again")
        .ended()
        .await
        .shows("again");
}

#[tokio::test]
async fn a_failed_job_is_resumed_from_its_checkpoint() {
    let site = Site::new().await;
    let first = site.run("job --once", r#"fencepost checkpoint '{"row":7}'; exit 3"#);
    first.ended().await.exits(3);
    assert_eq!(site.last_lease("job").await["outcome"], "failed");
    let second = site.run("job --once", r#"echo "$FENCEPOST_CHECKPOINT""#);
    second.says("job resumes from the checkpoint").await;
    assert_eq!(second.ended().await.exits(0).stdout, "{\"row\":7}\n");
    assert_eq!(site.last_lease("job").await["outcome"], "completed");
}

#[tokio::test]
async fn signals_reach_the_command_which_keeps_the_lease_until_it_ends() {
    let site = Site::new().await;
    let script = "for s in HUP INT QUIT TERM USR1 USR2 WINCH; do trap \"echo > SIG$s\" $s; done
                  ulimit -c 0; echo > ready; until [ -e go ]; do sleep 0.05; done; exit 9";
    let run = site.run("a", script);
    site.line_in("ready").await;
    use Signal::*;
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH] {
        run.signal(signal);
        site.line_in(signal.as_str()).await;
    }
    site.api.status("a").await.is(200, "BUSY");
    site.write("go", "");
    run.ended().await.exits(9);
    site.api.status("a").await.is(200, "AVAILABLE");
}

#[tokio::test]
async fn a_signal_that_was_ignored_stays_ignored() {
    let site = Site::new().await;
    let script = "trap '' HUP; exec fencepost run a -- sh -c 'kill -HUP $$ $PPID; echo survived'";
    let run = Process::start(site.program("sh").args(["-c", script]));
    run.ended().await.exits(0).shows("survived");
}

#[tokio::test]
async fn a_signal_during_the_wait_leaves_the_queue() {
    let site = Site::new().await;
    let holder = site.api.hold("a", 600).await;
    let run = site.run("a --wait 1h", "touch started");
    site.api.await_queued("a", 1).await;
    run.signal(Signal::SIGTERM);
    assert_eq!(
        run.ended().await.status.signal(),
        Some(Signal::SIGTERM as i32)
    );
    site.api.await_queued("a", 0).await;
    site.api
        .release(&holder, json!({}))
        .await
        .is(200, "RELEASED");
    site.api.hold("a", 1).await;
    assert!(!site.has_file("started"));
}

#[tokio::test]
async fn what_the_command_leaves_behind_is_gone_before_the_release() {
    let site = Site::new().await;
    let script = "trap '' TERM; sleep 100 & echo $! > pids; until [ -e go ]; do sleep 0.05; done";
    let run = site.run("a --margin 1", script);
    let leftovers = site.pids_in("pids").await;
    let rival = site.api.enqueue(json!({"resource": "a"}), 1).await;
    site.write("go", "");
    let grant = rival.await.unwrap().is(200, "GRANTED");
    assert!(!leftovers.iter().any(is_alive));
    assert_eq!(grant["previous"]["reason"], "released");
    run.ended().await.exits(0).says("left processes running");
}

#[tokio::test]
async fn a_scripts_logger_gets_to_write_its_last_lines() {
    let site = Site::new().await;
    let script = "(while kill -0 $$ 2>/dev/null; do sleep 0.05; done; sleep 0.1; echo last) &";
    site.run("a", script).ended().await.exits(0).shows("last");
}

#[tokio::test]
async fn a_command_outlasts_its_ttl() {
    let site = Site::new().await;
    let run = site.run("a --ttl 6", "until [ -e go ]; do sleep 0.05; done");
    let renewed = async || site.last_lease("a").await["renewals"].as_u64() >= Some(4);
    eventually("the first TTL has passed", renewed).await;
    site.write("go", "");
    assert_eq!(run.ended().await.exits(0).stderr, "");
}
