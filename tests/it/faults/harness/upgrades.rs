//! Upgrades under load, with the harness's workload and checker.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use fencepost_client::wire::Status;
use nix::sys::signal::Signal::SIGTERM;
use tempfile::TempDir;

use super::Harness;
use super::request::{Kind, Op};
use super::system::THIS_BUILD;
use super::workload::KEPT_TTL;

const KEEPERS: u64 = 20;
/// The node that runs the other build.
const NEW_NODE: usize = 0;

/// A message in the SQL that the binary embeds, and a rewording of the same length.
const WORDING: &str = "the resource is busy; try again later, or queue";
const OTHER_WORDING: &str = "the resource is held; try again later, or queue";

/// A copy of the binary with other SQL, which therefore installs functions of its own.
fn other_build(folder: &TempDir) -> PathBuf {
    let mut binary = fs::read(THIS_BUILD).unwrap();
    let mut windows = binary.windows(WORDING.len());
    let start = windows.position(|window| window[0] == b't' && window == WORDING.as_bytes());
    let start = start.expect("the binary embeds this message");
    binary[start..][..WORDING.len()].copy_from_slice(OTHER_WORDING.as_bytes());
    let (draft, build) = (folder.path().join("draft"), folder.path().join("fencepost"));
    fs::write(&draft, binary).unwrap();
    // A file written here cannot be run while another test's new process still has it open.
    let installed = Command::new("install").args([&draft, &build]).status();
    assert!(installed.unwrap().success());
    if cfg!(target_os = "macos") {
        let mut sign = Command::new("codesign");
        sign.args(["--force", "--sign", "-"]).arg(&build);
        assert!(sign.status().unwrap().success());
    }
    build
}

fn new_folder() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_restart_under_load_loses_no_lease() {
    let folder = new_folder();
    let builds = [other_build(&folder), THIS_BUILD.into()];
    let mut harness = Harness::start(&[]).await;
    let mut load = harness.start_load();
    load.add_keepers(KEEPERS);
    harness.history.await_answered(500).await;

    // Upgrades and rolls back, until only renewals can have kept the leases alive.
    let (began, ttl) = (Instant::now(), Duration::from_secs(KEPT_TTL.into()));
    while began.elapsed() <= ttl {
        for build in &builds {
            for member in &harness.system.members {
                member.restart(SIGTERM, Duration::ZERO, build).await;
                let soon = harness.history.answered() + 200;
                harness.history.await_answered(soon).await;
            }
        }
    }
    load.stop().await;
    let verdict = harness.finish().await;
    harness.assert_clean(&verdict);

    let events = harness.history.events();
    let mut kept_to_the_end = [false; KEEPERS as usize];
    for call in &events.calls {
        if let (Some(lease), Some(reply)) = (call.request.op.lease(), &call.reply)
            && lease.resource.kind == Kind::Kept
        {
            // A renewal sent to all nodes, or sent again, is answered before the release is sent.
            let released = reply.is(Status::Released);
            assert!(released || reply.is(Status::Renewed), "lost: {call:?}");
            kept_to_the_end[lease.resource.number as usize] |= released;
        }
    }
    assert_eq!(kept_to_the_end, [true; KEEPERS as usize]);
    println!("{verdict}");
}

/// Whether each build has renewed and replayed what the other granted.
fn builds_have_met(harness: &Harness) -> bool {
    let crossings = |granted_by_new: bool, replayed: bool| {
        let events = harness.history.events();
        let answered =
            || (events.calls.iter()).filter_map(|call| Some((call, call.reply.as_ref()?)));
        let granted: HashSet<_> = answered()
            .filter(|(call, _)| (call.node == NEW_NODE) == granted_by_new)
            .filter(|(_, reply)| reply.is(Status::Granted) && !reply.replayed)
            .filter_map(|(_, reply)| reply.lease_id)
            .collect();
        answered()
            .filter(|(call, _)| (call.node == NEW_NODE) != granted_by_new)
            .filter(|(call, reply)| match call.request.op {
                Op::Acquire { .. } => replayed && reply.replayed,
                _ => !replayed && reply.is(Status::Renewed),
            })
            .filter(|(_, reply)| reply.lease_id.is_some_and(|id| granted.contains(&id)))
            .count()
    };
    let ways = [(true, true), (true, false), (false, true), (false, false)];
    (ways.into_iter()).all(|(granted_by_new, replayed)| crossings(granted_by_new, replayed) > 0)
}

#[tokio::test(flavor = "multi_thread")]
async fn two_builds_serve_the_same_resources_at_once() {
    let folder = new_folder();
    let build = other_build(&folder);
    let mut harness = Harness::start(&[]).await;
    let member = &harness.system.members[NEW_NODE];
    member.restart(SIGTERM, Duration::ZERO, &build).await;

    harness.round(2_000, 0).await;
    while !builds_have_met(&harness) {
        assert!(harness.history.answered() < 30_000, "the builds never met");
        harness.round(1_000, 0).await;
    }
    let verdict = harness.finish().await;
    harness.assert_clean(&verdict);

    // Every slot is taken now, and each build says so in its own words.
    for (node, wording) in [(NEW_NODE, OTHER_WORDING), (NEW_NODE + 1, WORDING)] {
        let api = harness.system.api(node, 0);
        let denial = api.acquire(serde_json::json!({"resource": "Lock/0"})).await;
        assert!(
            denial
                .is(409, "DENIED")
                .text("message")
                .starts_with(wording)
        );
    }
    println!("{verdict}");
}
