//! Whatever others do with a node's sockets and database connections, a holder gets through.

use futures_util::future::join_all;
use nix::sys::resource::Resource;
use serde_json::{Value, json};

use super::raw_http::{Socket, limited_node, post, post_head};
use crate::support::database::RUNNING;
use crate::support::{Database, Node, World};

#[tokio::test]
async fn idle_and_slow_connections_give_way_and_calls_under_way_do_not() {
    let db = Database::new().await;
    let mut serve = Node::command(&db.url);
    serve.args(["--header-timeout", "10m", "--body-timeout", "10m"]);
    // Room for 192 connections.
    let node = limited_node(&mut serve, Resource::RLIMIT_NOFILE, 256);
    let api = node.api(&db.project("main", "unlimited"));
    let lease = api.hold("job", 600).await;
    let waiter = api.enqueue(json!({"resource": "job"}), 1).await;

    let slow_body = post_head("/v1/leases", &api.key, 100);
    let mut dawdlers = Vec::new();
    for opening in ["", "POST /v1/le", &slow_body].iter().cycle().take(300) {
        let mut socket = Socket::connect(&node.url).await.unwrap();
        socket.send(opening).await.unwrap();
        dawdlers.push(socket);
    }
    for oldest in &mut dawdlers[..3] {
        oldest.closed().await;
    }

    // A new client, with no connection to reuse.
    let holder = node.api(&api.key);
    holder
        .release(&lease, Value::Null)
        .await
        .is(200, "RELEASED");
    waiter.await.unwrap().is(200, "GRANTED");
}

#[tokio::test]
async fn a_client_that_reads_no_replies_is_cut_off() {
    let db = Database::new().await;
    let node = Node::start(&db.url, &["--header-timeout", "1s"]);
    let mut socket = Socket::connect(&node.url).await.unwrap();
    let requests = "GET /openapi.json HTTP/1.1\r\nhost: test\r\n\r\n".repeat(100);
    let sending = async { while socket.send(&requests).await.is_ok() {} };
    let cut_off = tokio::time::timeout(crate::support::PATIENCE, sending).await;
    cut_off.expect("the node keeps the connection open");
}

#[tokio::test(flavor = "multi_thread")]
async fn renewals_and_releases_pass_acquires_that_hold_all_the_connections_they_may() {
    let world = World::new().await;
    let World { a, db, .. } = &world;
    let [neighbour, _] = world.project("neighbour", "unlimited");
    let (lease, others) = (a.hold("held", 600).await, neighbour.hold("held", 600).await);

    // New resources cannot be stored while this is held, and existing ones can be locked.
    let mut stall = db.connect().await;
    crate::support::database::run(&mut stall, "begin; lock table resources in share mode").await;
    let acquires = (0..100).map(|index| {
        [a, &neighbour][index % 2].start("/v1/leases", json!({"resource": index.to_string()}))
    });
    let acquires: Vec<_> = acquires.collect();
    db.await_blocked(14).await;

    a.renew(&lease, Value::Null).await.is(200, "RENEWED");
    neighbour
        .release(&others, Value::Null)
        .await
        .is(200, "RELEASED");
    let blocked = db
        .count(&format!("{RUNNING} and wait_event_type = 'Lock'"))
        .await;
    assert!(blocked <= 14, "the acquires took {blocked} connections");
    for acquire in join_all(acquires).await {
        acquire.unwrap().is(503, "UNAVAILABLE");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn wrong_keys_for_ids_that_do_not_exist_cost_no_hash() {
    let db = Database::new().await;
    let node = Node::start(&db.url, &["--metrics-listen", "127.0.0.1:0"]);
    let api = node.api(&db.project("main", "unlimited"));
    let guesses = (0..100).map(async |index| {
        let key = format!("fp_{index:032x}_{}", "0".repeat(64));
        let mut socket = Socket::connect(&node.url).await.unwrap();
        socket
            .call(&post("/v1/leases", &key, "{}"))
            .await
            .unwrap()
            .json()
    });
    let (refusals, _) = tokio::join!(join_all(guesses), api.hold("job", 60));
    for refusal in refusals {
        assert!(
            refusal["message"].as_str().unwrap().contains("unknown"),
            "{refusal}"
        );
    }
    let metrics = api
        .http
        .get(node.printed_after("Metrics: ").unwrap())
        .send()
        .await;
    let metrics = metrics.unwrap().text().await.unwrap();
    assert!(
        metrics.contains("fencepost_key_hashes_total 1\n"),
        "{metrics}"
    );
}
