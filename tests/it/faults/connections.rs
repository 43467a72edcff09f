//! A database that gives fewer connections than the node would use.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::insist;
use super::own_postgres::Postgres;
use crate::support::database::{admin, run};
use crate::support::{Api, Node, eventually};

const BACKENDS: &str = "pg_stat_activity where usename = 'tenant'";

/// Returns the URL of a role that is no superuser, as a provider would hand out.
async fn tenant_url(server: &Postgres, connections: u32) -> String {
    let role = format!(
        "create role tenant login connection limit {connections};
         grant create on database postgres to tenant"
    );
    server.db.run(&role).await;
    server.db.url.replace("fencepost@", "tenant@")
}

fn first_key(url: &str) -> String {
    let project = admin(url, &["project", "create", "main"]);
    project["api_key"].as_str().unwrap().to_owned()
}

async fn a_burst_is_granted(api: &Api, prefix: &str) {
    let names = (0..120).map(|index| format!("{prefix}/{index}"));
    join_all(names.map(async |name| insist::hold_unless_refused(api, &name).await)).await;
}

/// Calls that are answered at once need few connections. These are held up until the condition holds.
async fn a_stalled_burst_is_granted(
    server: &Postgres,
    api: &Api,
    until: &str,
    holds: impl AsyncFnMut() -> bool,
) {
    let mut locker = server.db.connect().await;
    run(&mut locker, "begin; lock table fencepost.resources").await;
    tokio::join!(a_burst_is_granted(api, "stalled"), async {
        eventually(until, holds).await;
        run(&mut locker, "rollback").await;
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_share_the_connections_that_a_limit_leaves_and_then_make_room() {
    let server = Postgres::new();
    let url = tenant_url(&server, 6).await;
    let node = Node::start(&url, &[]);
    let api = node.api(&first_key(&url));
    let names_the_flag = async || node.log().contains("--database-connections");
    a_stalled_burst_is_granted(&server, &api, "the log names the flag", names_the_flag).await;

    server.db.await_count(BACKENDS, 2).await;
    let second = Node::start(&url, &[]);
    admin(&url, &["plan", "list"]);
    let lease = second.api(&api.key).hold("job", 600).await;
    let waiter = api.enqueue(json!({"resource": "job"}), 1).await;
    api.release(&lease, Value::Null).await.is(200, "RELEASED");
    waiter.await.unwrap().is(200, "GRANTED");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_may_no_longer_log_in_serves_on_the_connections_that_it_has() {
    let server = Postgres::new();
    let url = tenant_url(&server, 100).await;
    let node = Node::start(&url, &[]);
    let api = node.api(&first_key(&url));
    api.hold("job", 600).await;

    // The socket asks for no password. To the node, this is the same as a changed one.
    server.db.run("alter role tenant nologin").await;
    a_burst_is_granted(&api, "refused").await;
    api.get("/readyz").await.is(200, "OK");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_heartbeat_that_cannot_reconnect_takes_an_idle_connection() {
    let server = Postgres::new();
    let url = tenant_url(&server, 100).await;
    let node = Node::start(&url, &[]);
    let api = node.api(&first_key(&url));
    let has_spares = async || server.db.count(BACKENDS).await >= 5;
    a_stalled_burst_is_granted(&server, &api, "the node has spare connections", has_spares).await;

    let beating = format!("{BACKENDS} and query like '%.check_in(%'");
    let cut = format!("select pg_terminate_backend(pid, 10000) from {beating}");
    server.db.run("alter role tenant nologin").await;
    server.db.run(&cut).await;
    server.db.await_count(&beating, 1).await;
    api.hold("job", 600).await;
}
