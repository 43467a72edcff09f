//! Cells: numbered keys, and the shipped nginx file in front of two databases.

use std::path::Path;

use fencepost_client::Client;
use reqwest::Method;
use serde_json::json;

use super::process::Process;
use super::site::Site;
use crate::faults::own_postgres::Postgres;
use crate::support::database::admin_command;
use crate::support::nginx::Nginx;
use crate::support::{Api, Database, Node, eventually, refusal};

/// The four digits by which a proxy routes the key.
fn cell_digits(key: &str) -> &str {
    assert!(key.len() == 100 && key.starts_with("fp_"), "{key}");
    &key[15..19]
}

#[tokio::test]
async fn keys_carry_the_number_that_their_database_has_when_they_are_made() {
    let Site { api, db, .. } = &Site::new().await;
    assert!(cell_digits(&api.key).starts_with('7'));
    assert!(db.admin(&["cell"])["cell"].is_null());
    // A slip can be corrected until a key carries it.
    db.admin(&["cell", "3"]);
    let numbered = db.admin(&["cell", "210"]);
    assert_eq!([&numbered["cell"], &numbered["unnumbered_keys"]], [210, 1]);

    let made = api.post("/v1/keys", json!({})).await;
    let rotate = format!("/v1/keys/{}/rotate", made.text("key_id"));
    let rotated = api.post(&rotate, json!({})).await;
    let issued = db.admin(&["key", "create", "main"]);
    let first = db.project("second", "free");
    let keys = [
        rotated.text("api_key"),
        issued["api_key"].as_str().unwrap(),
        &first,
    ];
    for (name, key) in keys.into_iter().enumerate() {
        assert_eq!(cell_digits(key), "8210");
        api.with_key(key).hold(&name.to_string(), 60).await;
    }
    api.hold("with the earlier key", 60).await;

    assert_eq!(db.admin(&["cell", "210"])["numbered_keys"], 3);
    let said = refusal(&mut admin_command(&db.url, &["cell", "4"]));
    assert!(said.contains("is cell 210, and active keys"), "{said}");
    for number in ["0", "1000", "two"] {
        let ended = Process::start(&mut admin_command(&db.url, &["cell", number]))
            .ended()
            .await;
        assert!(
            !ended.status.success() && ended.stderr.contains(number),
            "{ended:?}"
        );
    }
    assert_eq!(db.admin(&["cell"])["cell"], 210);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/nginx"]
async fn two_cells_share_one_url_and_neither_notices_the_others_outage() {
    // The first is the default, and so its outage is the one that could reach the other.
    let (mut first, second) = (Postgres::new(), Database::new().await);
    let earlier_key = first.db.project("earlier", "unlimited");
    first.db.admin(&["cell", "1"]);
    second.admin(&["cell", "2"]);
    let keys = [&first.db, &second].map(|db| db.project("main", "unlimited"));
    let nodes = [&first.db, &second].map(|db| [0, 1].map(|_| Node::start(&db.url, &[])));

    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("deploy/nginx/cells.conf");
    let mut configuration = std::fs::read_to_string(file).unwrap();
    for (cell, node) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let address = nodes[cell][node].url.trim_start_matches("http://");
        configuration =
            configuration.replace(&format!("10.0.{}.{}:8080", cell + 1, node + 1), address);
    }
    assert!(
        !configuration.contains("10.0."),
        "only the test's own nodes may be named"
    );
    let nginx = Nginx::start(&configuration).await;
    let url = nginx.url.trim_end_matches("/fencepost");
    let [_first_nodes, [node, _second_node]] = nodes;
    let site = Site {
        api: Api::new(url, &keys[1]),
        folder: tempfile::TempDir::new().unwrap(),
        node,
        db: second,
    };
    let curl = async |header: String| {
        let mut curl = site.program("curl");
        curl.args(["-s", "-H", &header, "-d", r#"{"resource": "job"}"#]);
        Process::start(curl.arg(format!("{url}/v1/leases")))
            .ended()
            .await
            .text("status")
    };
    for key in [&earlier_key, &keys[0]] {
        assert_eq!(
            curl(format!("Authorization: Bearer {key}")).await,
            "GRANTED"
        );
    }
    // As a node reads it, too.
    assert_eq!(
        curl(format!("authorization: bearer  {}", keys[1])).await,
        "GRANTED"
    );
    assert_eq!(
        [
            first.db.count("leases").await,
            site.db.count("leases").await
        ],
        [2, 1]
    );
    site.api
        .status("/a//b")
        .await
        .has(json!({"resource": "/a//b"}));
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    assert_eq!(site.api.post("/mcp", ping).await.code, 200);
    let code_at = async |host: &str, path: &str| {
        let request = site.api.request(Method::GET, path).header("host", host);
        request.send().await.unwrap().status()
    };
    assert_eq!(code_at("api.example.com", "/").await, 404);
    assert_eq!(code_at("cell2.example.com", "/").await, 200);

    let script = "echo > started; until [ -e finish ]; do sleep 0.05; done";
    let run = site.run("command --ttl 6", script);
    site.line_in("started").await;
    let client = Client::new(url, &keys[1]).unwrap();
    let held = client
        .hold("program")
        .ttl_seconds(6)
        .acquire()
        .await
        .unwrap();
    let waiter = site.api.enqueue(json!({"resource": "program"}), 1).await;

    first.stop();
    assert_eq!(
        curl(format!("Authorization: Bearer {}", keys[0])).await,
        "UNAVAILABLE"
    );
    let is_down = async || code_at("cell1.example.com", "/readyz").await == 503;
    eventually("the first cell is not ready", is_down).await;
    assert_eq!(code_at("cell2.example.com", "/readyz").await, 200);
    site.api.get("/healthz").await.is(200, "OK");
    // Both outlast their TTL in the outage.
    let stopped_at = site.db.value("select now()").await;
    let renewed = format!(
        "leases where ttl_seconds = 6 and last_renewed_at > '{}'::timestamptz + '6 s'",
        stopped_at.as_str().unwrap()
    );
    site.db.await_count(&renewed, 2).await;
    held.release().await.unwrap();
    waiter.await.unwrap().is(200, "GRANTED");
    site.write("finish", "");
    assert_eq!(run.ended().await.exits(0).stderr, "");
}
