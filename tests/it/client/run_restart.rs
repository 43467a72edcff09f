//! `run --restart`.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::json;

use super::process::{Process, is_alive};
use super::site::Site;

async fn revoke(site: &Site) {
    let id = &site.last_lease("a").await["lease_id"];
    let path = format!("/v1/leases/{}/revoke", id.as_str().unwrap());
    site.api.post(&path, json!({})).await.is(200, "REVOKED");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_loss_restarts_the_command_after_a_reload_and_an_upgrade_and_its_own_exit_ends_run() {
    let site = Site::new().await;
    let program = site.folder.path().join("copy");
    let mut copy = site.program("cp");
    copy.arg(env!("CARGO_BIN_EXE_fencepost")).arg(&program);
    Process::start(&mut copy).ended().await.exits(0);
    let script = "exec 2>/dev/null
        if [ -e first ]; then echo $FENCEPOST_TOKEN > second; exit 7; fi
        trap 'echo > reloaded' HUP; echo $$ > first; while :; do sleep 0.05; done";
    let mut command = site.program(&program);
    let run = Process::start(command.args([
        "run",
        "a",
        "--restart",
        "--ttl",
        "9",
        "--",
        "sh",
        "-c",
        script,
    ]));
    let first = site.pids_in("first").await;
    run.signal(Signal::SIGHUP);
    site.line_in("reloaded").await;
    fs::remove_file(program).unwrap();

    let rival = site.api.enqueue(json!({"resource": "a"}), 1).await;
    revoke(&site).await;
    let rival = rival.await.unwrap().is(200, "GRANTED");
    assert!(!first.iter().any(is_alive));
    site.api.await_queued("a", 1).await;
    site.api.release(&rival, json!({})).await;
    run.ended().await.exits(7);
    assert!(site.line_in("second").await.parse::<i64>().unwrap() > rival.token());
    site.api.status("a").await.is(200, "AVAILABLE");
}

#[tokio::test]
async fn a_command_that_was_told_to_end_is_not_restarted() {
    let site = Site::new().await;
    let script =
        "exec 2>/dev/null; trap 'echo > told' TERM; echo ran >> log; while :; do sleep 0.05; done";
    let run = site.run("a --restart --wait forever --ttl 9", script);
    site.line_in("log").await;
    run.signal(Signal::SIGTERM);
    site.line_in("told").await;
    revoke(&site).await;
    run.ended().await.exits(76).says("revoked");
    assert_eq!(site.line_in("log").await, "ran");
}

/// Renewals have a thread of their own, so the lease is still good when the watchdog fires.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_command_that_the_watchdog_killed_for_a_starved_wrapper_is_restarted() {
    use nix::libc::{PTRACE_DETACH, PTRACE_INTERRUPT, PTRACE_SEIZE, ptrace};

    let site = Site::new().await;
    let script = "[ -e first ] && exit 7; echo $$ > first; exec sleep 100";
    let run = site.run("a --restart --ttl 4", script);
    let first = site.pids_in("first").await;
    // Unlike a signal, this stops the main thread alone.
    // SAFETY: these requests touch no memory.
    let trace = |request| {
        assert_eq!(
            unsafe { ptrace(request, run.pid().as_raw(), 0usize, 0usize) },
            0
        )
    };
    trace(PTRACE_SEIZE);
    trace(PTRACE_INTERRUPT);
    crate::support::eventually("it is killed", async || !is_alive(&first[0])).await;
    trace(PTRACE_DETACH);
    run.says("the lease is lost").await;
    run.ended().await.exits(7);
}
