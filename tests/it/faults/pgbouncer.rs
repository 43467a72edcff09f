//! What works behind PgBouncer. `scripts/checks/pgbouncer` runs these.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use futures_util::future::join_all;
use nix::unistd::Uid;
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::insist;
use super::own_postgres::address;
use super::recovery::{assert_paused, restores};
use crate::support::api::tally;
use crate::support::database::admin;
use crate::support::metrics::metric;
use crate::support::proxy::Link;
use crate::support::{Database, Node, Proxy, eventually};

struct PgBouncer {
    url: String,
    to_database: Proxy,
    _process: Child,
    _folder: TempDir,
}

impl PgBouncer {
    async fn start(db: &Database, pool_mode: &str) -> Self {
        let (to_database, folder) = (Proxy::to_database(db).await, TempDir::new().unwrap());
        let (host, port) = address(&to_database.url).split_once(':').unwrap();
        let sockets = folder.path().display();
        let settings = format!(
            "[databases]\n* = host={host} port={port} user=fencepost\n\
             [pgbouncer]\nunix_socket_dir = {sockets}\nlisten_port = 5432\nauth_type = any\n\
             pool_mode = {pool_mode}\ndefault_pool_size = 50\nserver_login_retry = 1\n"
        );
        let file = folder.path().join("pgbouncer.ini");
        fs::write(&file, settings).unwrap();
        let mut command = Command::new("pgbouncer");
        if Uid::effective().is_root() {
            // It refuses root.
            fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
            command.args(["--user", "nobody"]);
        }
        command.arg(file).stderr(Stdio::null()).kill_on_drop(true);
        let process = command.spawn().expect("pgbouncer on the PATH");
        eventually("PgBouncer listens", async || {
            UnixStream::connect(folder.path().join(".s.PGSQL.5432")).is_ok()
        })
        .await;
        Self {
            url: format!("postgres://fencepost@/{}?host={sockets}", db.name),
            to_database,
            _process: process,
            _folder: folder,
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/pgbouncer"]
async fn session_pooling_works() {
    let db = Database::empty().await;
    let pooler = PgBouncer::start(&db, "session").await;
    let nodes = [0, 1].map(|_| Node::start(&pooler.url, &[]));
    let project = admin(&pooler.url, &["project", "create", "main"]);
    let [a, b] = [0, 1].map(|index| nodes[index].api(project["api_key"].as_str().unwrap()));

    let rivals = (0..100).map(|index| {
        let request = json!({"resource": "pool", "capacity": 5, "request_id": index.to_string()});
        [&a, &b][index % 2].insist(Method::POST, "/v1/leases", request)
    });
    let answers = join_all(rivals).await;
    assert_eq!(
        (tally(&answers, "GRANTED"), tally(&answers, "DENIED")),
        (5, 95)
    );

    let lease = a.hold("job", 600).await;
    let listeners = "pg_stat_activity where datname = current_database()
        and application_name like 'fencepost listens%' and query in ('select', 'LISTEN \"fencepost_wake\"')";
    db.await_count(listeners, 2).await;
    let waiter = b
        .enqueue(json!({"resource": "job", "ttl_seconds": 600}), 1)
        .await;
    a.release(&lease, Value::Null).await.is(200, "RELEASED");
    let lease = waiter.await.unwrap().is(200, "GRANTED");

    pooler.to_database.set(Link::Cut);
    a.renew(&lease, Value::Null).await.is(503, "UNAVAILABLE");
    pooler.to_database.set(Link::Open);
    insist::renew(&a, &lease).await.is(200, "RENEWED");
    assert!(!nodes[0].log().contains("transaction mode"));
}

/// The pooler keeps the node's connections open while the tables go back.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/pgbouncer"]
async fn lost_commits_are_noticed_behind_it() {
    for (pool_mode, parameters) in [
        ("session", ""),
        ("transaction", "&statement-cache-capacity=0"),
    ] {
        let (db, folder) = (Database::new().await, TempDir::new().unwrap());
        let pooler = PgBouncer::start(&db, pool_mode).await;
        let node = Node::start(&(pooler.url.clone() + parameters), &[]);
        let api = node.api(&db.project("main", "unlimited"));
        let dump = restores::dump(&db, &folder);
        insist::hold(&api, "job").await;

        restores::restore_under(&node, &db, &dump);
        let denial = assert_paused(&api, "job", "lost_commits").await;
        assert!(denial["retry_after_seconds"].as_u64() > Some(500));
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/pgbouncer"]
async fn transaction_pooling_stops_a_node_from_starting_and_it_says_why() {
    let db = Database::new().await;
    let pooler = PgBouncer::start(&db, "transaction").await;
    let mut node = Node::spawn(&mut Node::command(&pooler.url));
    assert!(!node.ended().await.success());
    assert!(node.log().contains("pool_mode = session"), "{}", node.log());
}

/// From 1.21 on, PgBouncer carries prepared statements in transaction mode, and a node starts. With
/// any version it does so if it prepares none.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/pgbouncer"]
async fn a_node_that_starts_behind_transaction_pooling_says_that_notifications_are_lost() {
    let db = Database::new().await;
    let pooler = PgBouncer::start(&db, "transaction").await;
    let url = format!("{}&statement-cache-capacity=0", pooler.url);
    let node = Node::start(&url, &["--metrics-listen=127.0.0.1:0"]);
    eventually("the log names the cause", async || {
        node.log().contains("a pooler in transaction mode")
    })
    .await;
    assert!(metric(&node, "fencepost_listen_failures_total").await >= Some(1.0));
}
