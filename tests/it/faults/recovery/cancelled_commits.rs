//! Postgres reports success for a commit whose wait for the standby is cancelled. A node does not.

use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;

use crate::client::process::Process;
use crate::faults::replication::Pair;
use crate::support::database::admin_command;
use crate::support::proxy::Link;
use crate::support::{Database, Node};

async fn cancel_the_wait(db: &Database) {
    let waiting = "pg_stat_activity where wait_event = 'SyncRep'";
    db.await_count(waiting, 1).await;
    db.run(&format!("select pg_cancel_backend(pid) from {waiting}"))
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn neither_the_call_nor_its_replay_is_acknowledged_until_the_standby_has_it() {
    let pair = Pair::synchronous().await;
    let db = &pair.primary.db;
    // Neither of these may hide the warning.
    db.run("alter database postgres set client_min_messages = error")
        .await;
    let node = Node::start(&pair.url(0), &["--log-level=off"]);
    let api = node.api(&pair.key);
    api.hold("earlier", 600).await;

    pair.replication.set(Link::Silent);
    let request = json!({"resource": "job", "ttl_seconds": 600, "request_id": "once"});
    for _ in ["the call", "its replay"] {
        let call = api.start("/v1/leases", request.clone());
        cancel_the_wait(db).await;
        call.await.unwrap().is(503, "UNAVAILABLE");
        db.await_count("leases where resource = 'job'", 1).await;
    }
    assert_eq!(pair.standby.db.count("leases").await, 1);

    pair.replication.set(Link::Open);
    let replay = api.insist(Method::POST, "/v1/leases", request).await;
    replay.is(200, "GRANTED").has(json!({"replayed": true}));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restore_that_the_standby_lacks_is_no_success() {
    let (pair, folder) = (Pair::synchronous().await, TempDir::new().unwrap());
    let (db, file) = (&pair.primary.db, folder.path().join("backup"));
    let file = file.to_str().unwrap();
    db.admin(&["backup", file]);
    db.run("create database restored").await;

    pair.replication.set(Link::Silent);
    let url = pair.url(0).replace("/postgres", "/restored");
    let restore = Process::start(&mut admin_command(&url, &["restore", file]));
    cancel_the_wait(db).await;
    restore.ended().await.exits(1).says("wait for the standby");
}
