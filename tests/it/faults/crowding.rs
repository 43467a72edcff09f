//! Whatever others do with a node's sockets and database connections, a holder gets through.

use futures_util::future::join_all;
use nix::sys::resource::Resource;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, waitpid};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::task::{JoinHandle, JoinSet};
use uuid::Uuid;

use super::insist;
use super::raw_http::{Socket, limited_node, post, post_head};
use crate::support::database::{BLOCKED, run};
use crate::support::{Api, Database, Node, PATIENCE, World, eventually};

/// Of a node's 20 database connections.
const ACQUIRES_SHARE: i64 = 14;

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

#[tokio::test(flavor = "multi_thread")]
async fn waiters_leave_connections_for_others() {
    let db = Database::new().await;
    // Room for 192 connections, of which one project's waiters get 114.
    let node = limited_node(&mut Node::command(&db.url), Resource::RLIMIT_NOFILE, 256);
    let [api, other] = ["main", "other"].map(|name| node.api(&db.project(name, "unlimited")));
    let leases = [api.hold("job", 600).await, other.hold("job", 600).await];
    let wait = json!({"resource": "job", "wait_seconds": 60});
    // The last may have to try again, since the list that counts them is an open call too.
    let insist = |(api, wait): (Api, Value)| async move {
        api.insist(Method::POST, "/v1/leases", wait).await
    };
    let _waiters: JoinSet<_> = vec![(api.clone(), wait.clone()); 114]
        .into_iter()
        .map(insist)
        .collect();
    api.await_queued("job", 114).await;
    let refusal = api.acquire(wait).await.is(503, "UNAVAILABLE");
    assert!(
        refusal
            .text("message")
            .contains("share of the node's open calls")
    );

    assert_eq!(refusal.header("connection"), Some("close"));
    let _waiter = other.enqueue(json!({"resource": "job"}), 1).await;
    for (api, lease) in [api, other].iter().zip(&leases) {
        api.renew(lease, json!({})).await.is(200, "RENEWED");
    }
}

#[tokio::test]
async fn a_client_that_reads_no_replies_is_cut_off() {
    let db = Database::new().await;
    let node = Node::start(&db.url, &["--header-timeout", "1s"]);
    let mut socket = Socket::connect(&node.url).await.unwrap();
    let requests = "GET /openapi.json HTTP/1.1\r\nhost: test\r\n\r\n".repeat(100);
    let sending = async { while socket.send(&requests).await.is_ok() {} };
    let cut_off = tokio::time::timeout(PATIENCE, sending).await;
    cut_off.expect("the node keeps the connection open");
}

#[tokio::test(flavor = "multi_thread")]
async fn renewals_and_releases_pass_acquires_that_hold_all_the_connections_they_may() {
    let world = World::new().await;
    let World { a, db, .. } = &world;
    let [neighbour, _] = world.project("neighbour", "unlimited");

    // The acquires give up after 4 s. If a slow machine lets that happen first, the round is void.
    eventually("holders are answered before any acquire", async || {
        let name = Uuid::new_v4().to_string();
        let leases = [
            insist::hold(a, &name).await,
            insist::hold(&neighbour, &name).await,
        ];
        // New resources cannot be stored while this is held, and existing ones can be locked.
        let mut stall = db.connect().await;
        run(&mut stall, "begin; lock table resources in share mode").await;
        let acquire = |index: usize| {
            [a, &neighbour][index % 2].start("/v1/leases", json!({"resource": Uuid::new_v4()}))
        };
        let acquires: Vec<_> = (0..100).map(acquire).collect();
        eventually("the acquires hold their share, or give up", async || {
            db.count(BLOCKED).await >= ACQUIRES_SHARE
                || acquires.iter().any(JoinHandle::is_finished)
        })
        .await;

        insist::renew(a, &leases[0]).await.is(200, "RENEWED");
        let release = insist::release(&neighbour, &leases[1]).await;
        release.is(200, "RELEASED");
        let overtook = !acquires.iter().any(JoinHandle::is_finished);
        assert!(!overtook || db.count(BLOCKED).await <= ACQUIRES_SHARE);
        for acquire in join_all(acquires).await {
            acquire.unwrap().is(503, "UNAVAILABLE");
        }
        overtook
    })
    .await;
}

#[tokio::test]
async fn a_renewal_passes_the_calls_that_a_busy_node_has_yet_to_start() {
    const CALLS: usize = 200;
    const RENEWALS_PLACE: usize = 190;
    let db = Database::new().await;
    let mut serve = Node::command(&db.url);
    // With one thread, the order of the log is the order of the work.
    serve.env("TOKIO_WORKER_THREADS", "1");
    let node = Node::run(serve.args(["--header-timeout", "10m"]));
    // Their key is malformed, so the database has no say in that order.
    let [acquire, renewal] = ["/v1/leases", "/v1/leases/any/renew"].map(|to| post(to, "", "{}"));
    let mut sockets = Vec::new();
    for _ in 0..CALLS {
        let mut socket = Socket::connect(&node.url).await.unwrap();
        assert_eq!(socket.call(&acquire).await.unwrap().code, 401);
        sockets.push(socket);
    }

    node.signal(Signal::SIGSTOP);
    waitpid(node.pid(), Some(WaitPidFlag::WUNTRACED)).unwrap();
    for (place, socket) in sockets.iter_mut().enumerate() {
        let request = match place {
            RENEWALS_PLACE => &renewal,
            _ => &acquire,
        };
        socket.send(request).await.unwrap();
    }
    node.signal(Signal::SIGCONT);
    let answered = |log: &str| log.matches("answered").count();
    let all_answered = async || answered(&node.log()) == 2 * CALLS;
    eventually("all are answered", all_answered).await;
    let later = answered(node.log().split_once("/renew").unwrap().1);
    assert!(later > CALLS / 2, "only {later} were answered after it");
}

#[tokio::test(flavor = "multi_thread")]
async fn wrong_keys_for_ids_that_do_not_exist_cost_no_hash() {
    let db = Database::new().await;
    let node = Node::start(&db.url, &["--metrics-listen", "127.0.0.1:0"]);
    let api = node.api(&db.project("main", "unlimited"));
    let guesses = (0..100).map(async |index| {
        let key = format!("fp_{index:032x}_{}", "0".repeat(64));
        let guesser = api.with_key(&key);
        guesser.insist(Method::POST, "/v1/leases", json!({})).await
    });
    let (refusals, _) = tokio::join!(join_all(guesses), insist::hold(&api, "job"));
    for refusal in refusals {
        let refusal = refusal.is(401, "UNAUTHORIZED");
        assert!(refusal.text("message").contains("unknown"), "{refusal:?}");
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
