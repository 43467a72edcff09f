//! `fencepost demo`.

use std::fs;

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use super::process::{Process, is_alive};
use super::site::isolated;
use crate::support::eventually;

/// The demo's temporary files go in the folder, where the test can see that they are removed.
fn demo(folder: &TempDir, words: &str) -> Process {
    let mut command = isolated(env!("CARGO_BIN_EXE_fencepost"), folder.path());
    command
        .args(["demo", "--ttl", "3"])
        .args(words.split_whitespace());
    Process::start(command.env("TMPDIR", folder.path()))
}

fn is_empty(folder: &TempDir) -> bool {
    fs::read_dir(folder).unwrap().next().is_none()
}

/// Plays a fault, and checks that both rounds have these events in this order.
async fn plays(fault: &str, race: &[&str]) {
    let folder = TempDir::new().unwrap();
    let ended = demo(&folder, &format!("--fault {fault} --json"))
        .ended()
        .await
        .exits(0);
    assert_eq!(ended.stderr, "");
    assert!(is_empty(&folder));
    for (guarded, ending) in [
        (true, &["A rejected", "A stale", "result safe"][..]),
        (false, &["A accepted", "result lost_update"]),
    ] {
        let events = ended
            .stdout
            .lines()
            .map(|line| line.parse::<Value>().unwrap());
        let mut events = events
            .filter(|event| event["guarded"] == guarded)
            .map(|event| format!("{} {}", event["actor"], event["event"]).replace('"', ""));
        for expected in [&["A granted", "A read", "fault began"], race, ending].concat() {
            assert!(
                events.any(|event| event == expected),
                "{expected}: {}",
                ended.stdout
            );
        }
    }
}

#[tokio::test]
async fn a_paused_owner_is_rejected() {
    plays("pause", &["B granted", "B accepted", "fault ended"]).await;
}

#[tokio::test]
async fn an_owner_that_trusts_a_late_renewal_is_rejected() {
    plays("delayed-renew", &["B accepted", "fault ended", "A renewed"]).await;
}

#[tokio::test]
async fn a_partitioned_owner_gives_up_first_and_its_late_write_is_rejected() {
    plays(
        "partition",
        &["A lost", "B granted", "B accepted", "fault ended"],
    )
    .await;
}

#[tokio::test]
async fn a_guard_that_lets_the_stale_write_in_fails_the_demo() {
    let folder = TempDir::new().unwrap();
    let guard = include_str!("../../../guards/postgres.sql");
    let broken = guard.replace("IF token < fence", "IF false");
    assert_ne!(broken, guard);
    fs::write(folder.path().join("broken.sql"), broken).unwrap();
    let ended = demo(&folder, "--guard broken.sql").ended().await;
    ended
        .exits(1)
        .shows("the balance is 110")
        .says("let a stale write in");
}

#[tokio::test]
async fn an_interrupted_demo_leaves_no_stopped_worker_and_no_files() {
    let folder = TempDir::new().unwrap();
    let demo = demo(&folder, "");
    demo.shows("waits").await;
    let printed = demo.printed();
    let pid = printed
        .split_once("(process ")
        .unwrap()
        .1
        .split_once(')')
        .unwrap()
        .0;
    let worker = Pid::from_raw(pid.parse().unwrap());
    demo.signal(Signal::SIGINT);
    demo.ended().await.exits(1).says("interrupted");
    eventually("A is gone", async || !is_alive(&worker)).await;
    assert!(is_empty(&folder));
}
