//! A database that has lost commits grants nothing until the forgotten holders have run out.

use futures_util::future::join_all;
use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{ask, assert_paused, await_check_ins, await_reports};
use crate::faults::insist;
use crate::faults::own_postgres::{Postgres, copy_folder};
use crate::faults::replication::Pair;
use crate::support::proxy::Link;
use crate::support::{Answer, Database, Node, eventually};

/// The pause's length. A slow call is told of a later end, by the time that it took.
async fn assert_lasts(db: &Database, denial: &Answer, seconds: f64) {
    let until = denial["pause"]["until"].as_str().unwrap();
    let length = format!("select extract(epoch from '{until}' - lost_at) from recovery");
    let length = db.value(&length).await.as_f64().unwrap();
    assert!(
        (seconds..seconds + 10.0).contains(&length),
        "{length} s: {}",
        denial.body
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn each_kind_of_forgotten_holder_is_waited_for_and_no_longer() {
    let mut pair = Pair::asynchronous().await;
    let (_nodes, [a, b]) = pair.nodes();
    let kept = a.hold("kept", 700).await;
    let (single, bulk) = (a.hold("renewed", 100).await, a.hold("bulk", 100).await);
    for name in ["short", "pool", "tree", "batch/1", "batch/2", "delayed"] {
        a.release(&a.hold(name, 100).await, Value::Null).await;
    }
    pair.standby.await_replay_of(&pair.primary).await;

    pair.replication.set(Link::Cut);
    let delay = json!({"lock_delay_seconds": 50});
    a.set_policy("delayed", delay).await;
    let requests = [
        (json!({"resource": "short", "ttl_seconds": 60}), 100.0),
        (
            json!({"resource": "pool", "capacity": 3, "ttl_seconds": 200}),
            200.0,
        ),
        (
            json!({"resource": "tree", "paths": ["src"], "ttl_seconds": 300}),
            300.0,
        ),
        (json!({"resource": "delayed", "ttl_seconds": 100}), 150.0),
        // The standby does not know this name, so it waits for the project's longest.
        (json!({"resource": "new", "ttl_seconds": 900}), 900.0),
    ];
    for (request, _) in &requests {
        a.acquire(request.clone()).await.is(200, "GRANTED");
    }
    let batch = json!({"resources": ["batch/1", "batch/2"], "ttl_seconds": 400});
    b.post("/v1/leases/batch", batch.clone())
        .await
        .is(200, "GRANTED");
    b.renew(&single, json!({"ttl_seconds": 500}))
        .await
        .is(200, "RENEWED");
    let many = json!({"lease_ids": [bulk["lease_id"]], "ttl_seconds": 600});
    assert_eq!(b.post("/v1/leases/renew", many).await.code, 200);

    let early_waiter = b.enqueue(json!({"resource": "kept"}), 1).await;

    // Rivals keep asking throughout, so that one would slip in if it could.
    pair.primary.crash();
    let rivals = (0..8).map(async |index| {
        let (api, request) = ([&a, &b][index % 2], &requests[index % requests.len()].0);
        eventually("a rival is answered", async || {
            let answer = api.acquire(request.clone()).await;
            answer.code != 503 && answer.is(409, "DENIED")["pause"]["cause"] != "new_server"
        })
        .await;
    });
    tokio::join!(join_all(rivals), pair.standby.promote());

    let db = &pair.standby.db;
    await_reports(db).await;
    for (request, seconds) in requests {
        let denial = ask(&b, request).await.is(409, "DENIED");
        assert_eq!(denial["pause"]["cause"], "lost_commits");
        assert_lasts(db, &denial, seconds).await;
    }
    let denial = a.insist(Method::POST, "/v1/leases/batch", batch).await;
    assert_lasts(db, &denial.is(409, "DENIED"), 400.0).await;
    for (name, seconds) in [("batch/1", 400.0), ("new", 900.0)] {
        let pool = json!({"resources": [name], "count": 1});
        let denial = a.insist(Method::POST, "/v1/leases/batch", pool).await;
        assert_lasts(db, &denial.is(409, "DENIED"), seconds).await;
    }
    for (name, seconds) in [("renewed", 500.0), ("bulk", 600.0)] {
        assert_lasts(db, &assert_paused(&a, name, "lost_commits").await, seconds).await;
    }

    // Its ticket was lost too.
    a.await_queued("kept", 1).await;
    assert!(!early_waiter.is_finished());
    insist::renew(&a, &kept).await.is(200, "RENEWED");
    let saved = a.put(&kept.path("/checkpoint"), json!({"data": 1})).await;
    saved.is(200, "SAVED");
    insist::release(&b, &kept).await.is(200, "RELEASED");
    eventually("the node is ready", async || {
        a.get("/readyz").await.code == 200
    })
    .await;

    let waiter = a.enqueue(json!({"resource": "short"}), 1).await;
    db.step_clock(110).await;
    waiter.await.unwrap().is(200, "GRANTED");
    assert_paused(&a, "pool", "lost_commits").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_promotion_that_no_earlier_node_can_vouch_for_pauses() {
    let mut pair = Pair::asynchronous().await;
    let (nodes, [a, _]) = pair.nodes();
    a.release(&a.hold("job", 600).await, Value::Null).await;
    pair.standby.await_replay_of(&pair.primary).await;
    pair.replication.set(Link::Cut);
    a.hold("job", 600).await;
    drop(nodes);
    pair.fail_over().await;

    // A new node has nothing to report, whatever it is told of the standby.
    let node = Node::start(&pair.url(0), &["--failover=synchronous"]);
    let denial = node
        .api(&pair.key)
        .acquire(json!({"resource": "job"}))
        .await;
    let denial = denial.is(409, "DENIED");
    assert_eq!(denial["pause"]["cause"], "unconfirmed_history");
    assert!(denial["retry_after_seconds"].as_u64() > Some(500));

    // A restart does not end it.
    pair.standby.stop();
    pair.standby.start();
    assert_paused(&node.api(&pair.key), "job", "lost_commits").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_node_notices_a_snapshot_and_a_new_node_waits_for_its_report() {
    let (mut server, folder) = (Postgres::new(), TempDir::new().unwrap());
    let (snapshot, link) = (folder.path().join("snapshot"), server.link().await);
    let key = server.db.project("main", "unlimited");
    let (idle, mut busy) = (
        Node::start(&link.url, &[]),
        Node::start(&server.db.url, &[]),
    );
    let api = busy.api(&key);
    api.release(&api.hold("job", 600).await, Value::Null).await;
    server.base_backup(&server.db.url, &snapshot, &[]);
    api.hold("job", 600).await;
    await_check_ins(&server.db, 2).await;

    busy.stop(Signal::SIGKILL).await;
    link.set(Link::Cut);
    server.wipe();
    copy_folder(&snapshot, &server.data());
    server.start();
    let mut fresh = Node::spawn(&mut Node::command(&server.db.url));
    // The roll call stays open, however slow this machine is.
    let keep_open = "with kept as (update recovery set roll_call_until = 'tomorrow'::timestamptz + '1 day'
                     where roll_call_until is not null returning true) select count(*) = 1 from kept";
    eventually("the roll call has begun", async || {
        let mut session = server.db.connect().await;
        sqlx::query_scalar(keep_open)
            .fetch_one(&mut session)
            .await
            .unwrap()
    })
    .await;
    assert_eq!(fresh.printed_after("listening on "), None);

    link.set(Link::Open);
    server
        .db
        .await_count("recovery where lost_at is not null", 1)
        .await;
    server
        .db
        .run("update recovery set roll_call_until = now()")
        .await;
    fresh.await_listening();
    assert_paused(&fresh.api(&key), "job", "lost_commits").await;
    assert!(idle.log().contains("the database has lost commits"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_former_primary_that_goes_on_is_told_that_it_had_a_successor() {
    let mut pair = Pair::asynchronous().await;
    let (_nodes, [a, _]) = pair.nodes();
    pair.links[0].set(Link::Cut);
    pair.standby.promote().await;
    // The standby may lack the last check-in.
    await_reports(&pair.standby.db).await;
    pair.standby.db.admin(&["end-pause"]);
    insist::hold(&a, "job").await;

    // The former primary never stopped, so nothing in it has changed.
    pair.standby.crash();
    pair.links[0].set(Link::Open);
    pair.primary
        .db
        .await_count("remembered_ttls where seconds = 600", 1)
        .await;
    let node = Node::start(&pair.url(0), &[]);
    let denial = assert_paused(&node.api(&pair.key), "job", "lost_commits").await;
    assert_lasts(&pair.primary.db, &denial, 600.0).await;
}
