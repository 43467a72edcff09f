//! docs/recipes.md, over two nodes.

use nix::sys::signal::Signal;
use serde_json::json;

use super::desk::{AT_THE_GATE, Desk};
use super::page;
use crate::support::api::{column, resource_path};
use crate::support::{Database, Node, World};

pub fn example(name: &str) -> String {
    page::example("docs/recipes.md", name)
}

#[tokio::test]
async fn forty_agents_share_a_pool_that_grows_and_shrinks() {
    let desk = Desk::new().await;
    let api = &desk.world.a;
    desk.install(
        "task",
        &format!("echo $FENCEPOST_SLOT >> slots; {AT_THE_GATE}"),
    );
    desk.touch("gate");
    let agents = desk.start(&example("pool"));
    api.await_queued("gpus", 35).await;
    desk.await_lines("slots", 5).await;

    desk.follow(&example("grow")).await.exits(0);
    desk.await_lines("slots", 8).await;
    desk.follow(&example("shrink")).await.exits(0);
    let shrunk = json!({"capacity": 2, "active": 8, "queued": 32});
    api.status("gpus").await.has(shrunk);

    desk.remove("gate");
    let said = agents.ended().await.exits(0).stderr;
    let is_about_the_queue = |line: &str| line.contains("waiting in the queue for gpus");
    assert!(said.lines().all(is_about_the_queue), "{said}");
    let slots = desk.lines_in("slots");
    assert_eq!(slots.len(), 40);
    assert!(slots[8..].iter().all(|slot| slot == "0" || slot == "1"));
    for node in &desk.world.nodes {
        assert!(node.log().contains("/v1/leases"), "a node went unused");
    }
}

#[tokio::test]
async fn the_nightly_job_outlives_its_first_host_and_completes_once() {
    const JOB: &str = "nightly";
    let desk = Desk::new().await;
    let World { a, db, .. } = &desk.world;
    let load = format!("echo $HOST$1 >> parts; if [ $HOST$1 = a3 ]; then {AT_THE_GATE}; fi");
    desk.install("load-part", &load);
    desk.touch("gate");
    let host = |name: &str| desk.start(&format!("export HOST={name}\n{}", example("nightly")));
    let first = host("a");
    desk.await_lines("parts", 3).await;
    let second = host("b");
    a.await_queued(JOB, 1).await;
    let third = host("c");
    a.await_queued(JOB, 2).await;

    first.signal(Signal::SIGSTOP);
    db.step_clock(61).await;
    second.ended().await.exits(0);
    third.ended().await.exits(0).ends_with("completed");

    desk.remove("gate");
    db.await_count("leases where stale_attempts > 0", 1).await;
    first.signal(Signal::SIGCONT);
    first.ended().await.exits(76);
    assert_eq!(desk.lines_in("parts"), ["a1", "a2", "a3", "b3", "b4"]);
    let leases = &a.get(&resource_path(JOB, "history")).await["leases"];
    assert_eq!(column(leases, "outcome"), json!(["completed", null]));
    assert_eq!(leases[1]["recent_stale_attempts"][0]["call"], "checkpoint");
}

#[tokio::test]
async fn two_transfers_in_opposite_orders_take_turns() {
    let desk = Desk::new().await;
    let api = &desk.world.a;
    desk.install(
        "transfer",
        &format!("echo $1$2 >> transfers; {AT_THE_GATE}"),
    );
    desk.touch("gate");
    let workers = desk.start(&example("pair"));
    desk.await_lines("transfers", 1).await;
    api.await_queued("accounts/a", 1).await;
    assert_eq!(desk.lines_in("transfers").len(), 1);

    desk.remove("gate");
    workers.ended().await.exits(0);
    let mut transfers = desk.lines_in("transfers");
    transfers.sort();
    assert_eq!(transfers, ["ab", "ba"]);
    assert_eq!(api.get("/v1/leases").await["leases"], json!([]));
}

#[tokio::test]
async fn a_stuck_holder_is_found_revoked_and_remembered() {
    let desk = Desk::new().await;
    let World { a, b, db, .. } = &desk.world;
    db.freeze_clock().await;
    let agent = |name: &str| json!({"resource": "deploy/web", "agent_id": name});
    let stuck = a.acquire(agent("stuck")).await;
    let waiter = b.enqueue(agent("patient"), 1).await;
    let step = async |name: &str| {
        let script = format!("LEASE_ID={}\n{}", stuck["lease_id"], example(name));
        desk.follow(&script).await.exits(0)
    };

    let status = step("find").await;
    status.shows(stuck.text("lease_id")).shows("patient");
    step("revoke").await;
    a.renew(&stuck, json!({})).await.is(200, "EXPIRED");
    db.step_clock(7).await;
    let resting = json!({"active": 0, "queued": 1});
    a.status("deploy/web").await.has(resting);
    step("revoke-now").await;
    waiter.await.unwrap().is(200, "GRANTED");
    step("story")
        .await
        .shows(&format!("{} stuck", stuck.token()))
        .shows("0 0 7.0s revoked: hung on NFS");
}

#[tokio::test]
async fn a_second_operator_frees_what_a_revoke_left_blocking_from_status_alone() {
    let desk = Desk::new().await;
    let World { a, b, .. } = &desk.world;
    let request = json!({"resource": "deploy/web", "agent_id": "stuck", "ttl_seconds": 3600});
    let stuck = a.acquire(request).await;
    let revoke = format!("LEASE_ID={}\n{}", stuck["lease_id"], example("revoke"));
    desk.follow(&revoke).await.exits(0);

    let with_key = async |role: &str, script: &str| {
        let key = b.with_new_key(json!({"role": role})).await.key;
        desk.follow(&format!("export FENCEPOST_API_KEY={key}\n{script}"))
            .await
    };
    let denied = with_key("worker", "fencepost acquire deploy/web")
        .await
        .exits(75);
    let denied = denied
        .says("lease of stuck was revoked")
        .says("with an admin key");
    assert!(!denied.stderr.contains(stuck.text("lease_id")));

    let status = with_key("admin", &example("find"))
        .await
        .shows("stuck 0 revoked");
    let (_, remedy) = status.stdout.split_once("free its slot with: ").unwrap();
    with_key("admin", "fencepost acquire deploy/web")
        .await
        .exits(75)
        .says(remedy.trim());
    with_key("admin", remedy).await.exits(0);
    with_key("worker", "fencepost acquire deploy/web")
        .await
        .exits(0);
}

#[tokio::test]
async fn a_restored_database_waits_out_the_holders_that_it_forgot() {
    let desk = Desk::new().await;
    let World { a, db, .. } = &desk.world;
    a.hold("known", 300).await;
    let backup = format!(
        "DATABASE_URL='{}' fencepost admin backup fencepost.gz",
        db.url
    );
    desk.follow(&backup).await.exits(0);
    let forgotten = a.hold("forgotten", 300).await;

    let restored = Database::empty().await;
    let script = format!(
        "export DATABASE_URL='{}'\n{}",
        restored.url,
        example("recover")
    );
    desk.follow(&script).await.exits(0).shows("Revoked 1 ");
    let nodes = [0, 1].map(|_| Node::start(&restored.url, &[]));
    let [a, b] = [0, 1].map(|index| nodes[index].api(&a.key));
    let request = json!({"resource": "forgotten"});
    a.acquire(request.clone()).await.is(409, "DENIED");
    let waiter = b.enqueue(request, 1).await;

    restored.step_clock(300).await;
    let successor = waiter.await.unwrap().is(200, "GRANTED");
    assert!(successor.token() > forgotten.token());
}
