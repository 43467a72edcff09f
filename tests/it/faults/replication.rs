//! What survives the promotion of a standby.

use std::sync::Mutex;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::insist;
use super::own_postgres::{Postgres, address};
use super::recovery::assert_paused;
use crate::support::database::admin;
use crate::support::metrics::metric;
use crate::support::proxy::Link;
use crate::support::{Api, Node, Proxy, eventually};

/// A primary and its standby, each with a TCP address.
pub struct Pair {
    pub key: String,
    pub replication: Proxy,
    pub links: [Proxy; 2],
    pub primary: Postgres,
    pub standby: Postgres,
}

/// Lists both servers, this one first.
pub fn url_of(links: &[Proxy; 2], first: usize) -> String {
    let [first, last] = [first, 1 - first].map(|index| address(&links[index].url));
    format!("postgres://fencepost@{first},{last}/postgres")
}

impl Pair {
    pub async fn asynchronous() -> Self {
        let primary = Postgres::new();
        let key = primary.db.project("main", "unlimited");
        let (standby, replication) = primary.standby().await;
        Self {
            key,
            replication,
            links: [primary.link().await, standby.link().await],
            primary,
            standby,
        }
    }

    pub async fn synchronous() -> Self {
        let pair = Self::asynchronous().await;
        pair.primary.require_standby().await;
        pair
    }

    pub fn url(&self, first: usize) -> String {
        url_of(&self.links, first)
    }

    pub fn nodes(&self) -> ([Node; 2], [Api; 2]) {
        let nodes = [0, 1].map(|first| Node::start(&self.url(first), &[]));
        let apis = [0, 1].map(|index| nodes[index].api(&self.key));
        (nodes, apis)
    }

    pub async fn fail_over(&mut self) {
        self.primary.crash();
        self.replication.set(Link::Cut);
        self.standby.promote().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn promoting_a_synchronous_standby_loses_no_acknowledged_grant() {
    let mut pair = Pair::synchronous().await;
    let (_nodes, apis) = pair.nodes();
    let grants = Mutex::new(Vec::new());
    let granted = || grants.lock().unwrap().len();
    let clients = (0..8).map(async |client| {
        for index in 0..30 {
            let grant = insist::hold(&apis[client % 2], &format!("{client}/{index}")).await;
            grants.lock().unwrap().push(grant);
        }
    });
    let fault = async {
        eventually("grants flow", async || granted() >= 40).await;
        // The primary dies with commits that its standby never gets.
        pair.replication.set(Link::Silent);
        let unreplicated = "pg_stat_activity where wait_event = 'SyncRep'";
        eventually("commits wait", async || {
            pair.primary.db.count(unreplicated).await > 0
        })
        .await;
        pair.fail_over().await;
    };
    tokio::join!(join_all(clients), fault);

    for grant in grants.into_inner().unwrap() {
        insist::renew(&apis[0], &grant)
            .await
            .is(200, "RENEWED")
            .has(json!({"fencing_token": grant["fencing_token"]}));
    }
    assert_eq!(pair.standby.db.count("leases").await, 240);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_the_standby_down_no_effect_is_acknowledged_not_even_on_replay() {
    let mut pair = Pair::synchronous().await;
    let (_nodes, apis) = pair.nodes();
    // A project each, so that no call is held up by another's lock instead.
    let mut calls = Vec::new();
    for (method, path, body, status) in [
        (
            Method::POST,
            "/v1/leases",
            json!({"resource": "new"}),
            "GRANTED",
        ),
        (
            Method::POST,
            "/v1/leases/batch",
            json!({"resources": ["a", "b"]}),
            "GRANTED",
        ),
        (Method::POST, "LEASE/renew", json!({}), "RENEWED"),
        (Method::PUT, "LEASE/checkpoint", json!({"data": 1}), "SAVED"),
        (Method::DELETE, "LEASE", json!({}), "RELEASED"),
    ] {
        let key = pair
            .primary
            .db
            .project(&format!("p{}", calls.len()), "unlimited");
        let lease = apis[0].with_key(&key).hold("held", 600).await;
        let mut body = body;
        body["request_id"] = json!("once");
        calls.push((
            key,
            method,
            path.replace("LEASE", &lease.path("")),
            body,
            status,
        ));
    }
    let all_unavailable_at = async |api: &Api| {
        let refusals = calls.iter().map(async |(key, method, path, body, _)| {
            let api = api.with_key(key);
            let answer = api.call(method.clone(), path, body.clone()).await;
            answer.is(503, "UNAVAILABLE");
        });
        join_all(refusals).await;
    };

    pair.standby.stop();
    all_unavailable_at(&apis[0]).await;
    // Once their backends are gone, the primary shows the commits that the standby lacks.
    let waiting = "pg_stat_activity where wait_event = 'SyncRep'";
    let end_them = format!("select pg_terminate_backend(pid, 10000) from {waiting}");
    pair.primary.db.run(&end_them).await;
    assert_eq!(pair.primary.db.count("receipts").await, 5);
    all_unavailable_at(&apis[1]).await;

    pair.primary.crash();
    pair.standby.start();
    pair.standby.promote().await;
    assert_eq!(pair.standby.db.count("receipts").await, 0);
    for (key, method, path, body, status) in calls {
        let answer = apis[0].with_key(&key).insist(method, &path, body).await;
        answer.is(200, status);
    }
    assert_eq!(pair.standby.db.count("receipts").await, 5);
}

#[tokio::test(flavor = "multi_thread")]
async fn commits_that_wait_for_the_standby_do_not_pile_up_and_service_returns_with_it() {
    let mut pair = Pair::synchronous().await;
    // With this default, a commit would not wait for the standby.
    let lax = "alter database postgres set synchronous_commit = local";
    pair.primary.db.run(lax).await;
    let settings = ["--database-connections=6", "--metrics-listen=127.0.0.1:0"];
    let node = Node::start(&pair.url(0), &settings);
    let api = node.api(&pair.key);
    let request = json!({"resource": "job", "ttl_seconds": 600, "request_id": "once"});

    pair.standby.stop();
    api.acquire(request.clone()).await.is(503, "UNAVAILABLE");
    let backends = "pg_stat_activity where application_name like 'fencepost %'";
    let mut calls = Vec::new();
    eventually(
        "the node has given up on all that it may send",
        async || {
            calls.push(api.start("/v1/leases", json!({"resource": calls.len().to_string()})));
            assert!(pair.primary.db.count(backends).await <= 6 + 2);
            metric(&node, "fencepost_stuck_commits").await == Some(6.0)
        },
    )
    .await;
    let readiness = api.get("/readyz").await.is(503, "UNAVAILABLE");
    assert!(readiness.text("message").contains("synchronous standby"));
    let refused = api.acquire(json!({"resource": "late"})).await;
    let message = refused.text("message");
    assert!(
        message.starts_with("the database is unavailable"),
        "{message}"
    );
    assert_eq!(pair.primary.db.count(backends).await, 6 + 2);

    pair.standby.start();
    let replay = api.insist(Method::POST, "/v1/leases", request).await;
    replay.is(200, "GRANTED").has(json!({"replayed": true}));
    eventually("the node is ready", async || {
        api.get("/readyz").await.code == 200
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn tokens_rise_after_promoting_a_standby_that_lagged() {
    let mut pair = Pair::asynchronous().await;
    let (_nodes, [a, b]) = pair.nodes();
    let kept = a.hold("kept", 600).await;
    a.release(&a.hold("known", 600).await, Value::Null).await;
    pair.standby.await_replay_of(&pair.primary).await;

    pair.replication.set(Link::Cut);
    let lost = [a.hold("known", 600).await, a.hold("new", 600).await];
    pair.fail_over().await;

    assert_paused(&b, "known", "lost_commits").await;
    admin(&pair.url(0), &["end-pause"]);
    for lost in lost {
        let next = insist::hold(&b, lost.text("resource")).await;
        assert!(next.token() > lost.token());
        insist::renew(&a, &lost).await.is(404, "NOT_FOUND");
    }
    insist::renew(&b, &kept).await.is(200, "RENEWED");

    // The operator's command finds the new primary as the nodes do.
    let recovery = admin(&pair.url(0), &["recover", "--pause", "600"]);
    assert_eq!(recovery["revoked_leases"], 3);
    let newcomer = a.acquire(json!({"resource": "other"})).await;
    newcomer.is(409, "DENIED");
}
