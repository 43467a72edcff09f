//! Nodes find a promoted standby by themselves. With `--nocapture`, these print how soon.

use std::os::unix::fs::symlink;
use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tokio::task::JoinSet;
use uuid::Uuid;

use super::insist;
use super::replication::Pair;
use crate::support::proxy::Link;
use crate::support::{Node, Proxy, eventually};

/// As many as a project gets connections, so that a silent primary holds every one of them.
const CLIENTS_PER_NODE: usize = 8;
const CLIENT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, PartialEq)]
enum Route {
    ListedHosts,
    MovingAddress,
}

#[derive(Debug)]
enum OldPrimary {
    Crashed,
    Silent,
    StillRunning,
}

async fn fail_over(route: Route, old_primary: OldPrimary) {
    let mut pair = Pair::synchronous().await;
    let folder = tempfile::tempdir().unwrap();
    let pointer = folder.path().join("primary");
    symlink(pair.primary.socket(), &pointer).unwrap();
    let moving = Proxy::to_socket(&pointer, "postgres").await;
    let nodes = [0, 1].map(|first| match route {
        Route::ListedHosts => Node::start(&pair.url(first), &[]),
        Route::MovingAddress => Node::start(&moving.url, &[]),
    });
    let [a, b] = [0, 1].map(|index| nodes[index].api(&pair.key));
    let lease = a.hold("held", 600).await;
    let waiting = json!({"resource": "held", "request_id": "waiter", "wait_seconds": 60});
    let waiter = b.enqueue(waiting.clone(), 1).await;

    let mut clients = JoinSet::new();
    for node in (0..2).cycle().take(2 * CLIENTS_PER_NODE) {
        let api = nodes[node].api(&pair.key);
        clients.spawn(async move {
            loop {
                let request = json!({"resource": Uuid::new_v4(), "agent_id": node.to_string()});
                let answer = api.acquire(request).await;
                assert!(matches!(answer.code, 200 | 503), "{}", answer.body);
                tokio::time::sleep(CLIENT_PAUSE).await;
            }
        });
    }
    eventually("grants reach the standby", async || {
        pair.standby.db.count("leases").await > 50
    })
    .await;

    match old_primary {
        OldPrimary::Crashed => pair.primary.crash(),
        OldPrimary::Silent => pair.primary.freeze().await,
        OldPrimary::StillRunning => {}
    }
    pair.replication.set(Link::Cut);
    let began = pair.standby.db.value("select clock_timestamp()").await;
    pair.standby.promote().await;
    symlink(pair.standby.socket(), folder.path().join("next")).unwrap();
    std::fs::rename(folder.path().join("next"), pointer).unwrap();

    let began = began.as_str().unwrap();
    let delay = format!(
        "select extract(epoch from max(first) - '{began}') from (
             select min(granted_at) as first from leases where granted_at > '{began}' group by agent_id) nodes
         having count(*) = 2"
    );
    eventually("both nodes grant on the new primary", async || {
        !pair.standby.db.value(&delay).await.is_null()
    })
    .await;
    let seconds = pair.standby.db.value(&delay).await.as_f64().unwrap();
    println!(
        "{route:?}, {old_primary:?}: both nodes serve {seconds:.2} s after pg_promote() was called"
    );
    assert!(clients.try_join_next().is_none(), "a client was refused");
    drop(clients);

    insist::release(&a, &lease).await.is(200, "RELEASED");
    let woken = tokio::time::timeout(Duration::from_secs(30), waiter).await;
    if woken.expect("the waiter was not woken").unwrap().code != 200 {
        let again = b.insist(Method::POST, "/v1/leases", waiting).await;
        again.is(200, "GRANTED");
    }
    assert_eq!(
        pair.standby
            .db
            .count("leases where resource = 'held'")
            .await,
        2
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn listed_hosts_after_a_crash() {
    fail_over(Route::ListedHosts, OldPrimary::Crashed).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn listed_hosts_when_the_old_primary_falls_silent() {
    fail_over(Route::ListedHosts, OldPrimary::Silent).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn listed_hosts_when_the_old_primary_still_runs() {
    fail_over(Route::ListedHosts, OldPrimary::StillRunning).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_moving_address_after_a_crash() {
    fail_over(Route::MovingAddress, OldPrimary::Crashed).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_moving_address_when_the_old_primary_falls_silent() {
    fail_over(Route::MovingAddress, OldPrimary::Silent).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_former_primary_is_not_used_while_a_node_knows_of_a_later_one() {
    let mut pair = Pair::asynchronous().await;
    pair.standby.promote().await;
    // The former primary is listed first, and takes writes.
    let node = Node::start(&pair.url(0), &[]);
    let api = node.api(&pair.key);
    let lease = insist::hold(&api, "job").await;

    pair.standby.crash();
    let rival = api.acquire(json!({"resource": "job"})).await;
    rival.is(503, "UNAVAILABLE");
    eventually("the log names the cause", async || {
        node.log().contains("it is a former primary")
    })
    .await;
    assert_eq!(pair.primary.db.count("leases").await, 0);

    pair.standby.start();
    insist::renew(&api, &lease).await.is(200, "RENEWED");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_old_primary_rejoins_as_a_standby_and_takes_over_again() {
    let mut pair = Pair::asynchronous().await;
    let (_nodes, [a, b]) = pair.nodes();
    pair.primary.stop();
    pair.standby.promote().await;
    let lease = insist::hold(&a, "job").await;

    let replication = pair.standby.link().await;
    pair.primary.rejoin(&pair.standby, &replication).await;
    pair.standby.stop();
    pair.primary.promote().await;
    for api in [a, b] {
        insist::renew(&api, &lease).await.is(200, "RENEWED");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_user_who_may_not_read_the_timeline_still_finds_the_new_primary() {
    let mut pair = Pair::asynchronous().await;
    let restrict = "create role tenant login in role fencepost;
        revoke execute on function pg_current_wal_lsn from public, fencepost";
    pair.primary.db.run(restrict).await;
    pair.standby.await_replay_of(&pair.primary).await;
    // The standby is listed first.
    let node = Node::start(&pair.url(1).replace("fencepost@", "tenant@"), &[]);
    let api = node.api(&pair.key);
    let lease = insist::hold(&api, "job").await;
    pair.standby.await_replay_of(&pair.primary).await;

    pair.fail_over().await;
    insist::renew(&api, &lease).await.is(200, "RENEWED");
    assert!(pair.standby.log().contains("permission denied"));
}
