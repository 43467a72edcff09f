//! Running a node: logs, metrics, probes, TLS, timeouts and stopping.

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::api::http_client;
use crate::support::proxy::Link;
use crate::support::{Api, Database, Node, PATIENCE, Proxy, World, eventually};

#[tokio::test]
async fn each_request_is_logged_as_json_with_the_id_in_its_reply() {
    let World { a, nodes, .. } = &World::with_args(&["--log-format", "json"]).await;
    let refused = a
        .acquire(json!({"resource": "job", "line\nforged": 1}))
        .await;
    let id = refused.header("x-request-id").unwrap();
    eventually("the line is written", async || nodes[0].log().contains(id)).await;
    let lines: Vec<Value> = nodes[0]
        .log()
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    let line = lines
        .iter()
        .find(|line| line["span"]["x_request_id"] == id)
        .unwrap();
    assert_eq!(
        (&line["code"], &line["span"]["route"]),
        (&json!(400), &json!("/v1/leases"))
    );
}

#[tokio::test]
async fn metrics_have_their_own_port_and_bounded_labels() {
    let World { a, nodes, .. } = &World::with_args(&["--metrics-listen", "127.0.0.1:0"]).await;
    let calls = (0..20).map(async |index| {
        let name = format!("unbounded-{index}");
        a.renew(&a.hold(&name, 60).await, Value::Null).await;
        a.status(&name).await;
        a.call(
            name.to_uppercase().parse().unwrap(),
            &format!("/{name}"),
            Value::Null,
        )
        .await
        .is(404, "NOT_FOUND");
    });
    futures_util::future::join_all(calls).await;
    a.get("/metrics").await.is(404, "NOT_FOUND");

    let scraped = a
        .http
        .get(nodes[0].printed_after("Metrics: ").unwrap())
        .send()
        .await
        .unwrap();
    let metrics = scraped.text().await.unwrap();
    let series: Vec<_> = metrics
        .lines()
        .filter(|line| line.starts_with("fencepost_requests_total"))
        .collect();
    assert_eq!(series.len(), 5, "{metrics}");
    assert!(
        series
            .iter()
            .any(|line| line.contains("/v1/leases/{lease_id}/renew") && line.ends_with(" 20"))
    );
    assert!(
        metrics.contains("fencepost_request_seconds_bucket")
            && !metrics.to_lowercase().contains("unbounded")
    );
    assert!(
        metrics.contains("fencepost_key_hashes_total 1\n"),
        "one key is hashed once: {metrics}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn readiness_follows_the_database_and_health_does_not() {
    let db = Database::new().await;
    let proxy = Proxy::to_database(&db).await;
    let node = Node::start(&proxy.url, &[]);
    let (api, anyone) = (node.api(&db.project("main", "unlimited")), node.api(""));
    anyone.get("/readyz").await.is(200, "OK");
    let lease = api.hold("job", 600).await;

    proxy.set(Link::Cut);
    eventually("the node is not ready", async || {
        anyone.get("/readyz").await.code == 503
    })
    .await;
    anyone.get("/healthz").await.is(200, "OK");
    let refused = api.renew(&lease, Value::Null).await.is(503, "UNAVAILABLE");
    assert!(
        !refused.text("message").contains("127.0.0.1"),
        "{}",
        refused.body
    );

    proxy.set(Link::Open);
    eventually("the node is ready", async || {
        anyone.get("/readyz").await.code == 200
    })
    .await;
    api.renew(&lease, Value::Null).await.is(200, "RENEWED");
}

#[tokio::test]
async fn it_serves_https_and_follows_a_renewal() {
    let db = Database::new().await;
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let [certificate, key] = ["cert.pem", "key.pem"].map(|name| folder.path().join(name));
    std::fs::write(&certificate, identity.cert.pem()).unwrap();
    std::fs::write(&key, identity.signing_key.serialize_pem()).unwrap();
    let node = Node::run(
        Node::command(&db.url)
            .arg("--tls-cert")
            .arg(&certificate)
            .arg("--tls-key")
            .arg(&key),
    );
    assert!(node.url.starts_with("https://"));

    let trusted = reqwest::Certificate::from_der(identity.cert.der()).unwrap();
    let http = http_client().tls_certs_only([trusted]).build().unwrap();
    let api = Api {
        http,
        ..node.api(&db.project("main", "unlimited"))
    };
    api.hold("job", 60).await;
    assert!(
        api.http
            .get(format!("{}/healthz", node.url.replace("https", "http")))
            .send()
            .await
            .is_err()
    );

    let shows = async |certificate: &rcgen::Certificate| {
        let trusted = reqwest::Certificate::from_der(certificate.der()).unwrap();
        let http = http_client().tls_certs_only([trusted]).build().unwrap();
        http.get(format!("{}/healthz", node.url))
            .send()
            .await
            .is_ok()
    };
    let renewed = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(&certificate, renewed.cert.pem()).unwrap();
    eventually("it reads half a renewal", async || {
        node.log().contains("stay in use")
    })
    .await;
    assert!(shows(&identity.cert).await);
    std::fs::write(&key, renewed.signing_key.serialize_pem()).unwrap();
    eventually("it shows the new certificate", async || {
        shows(&renewed.cert).await
    })
    .await;
}

#[tokio::test]
async fn slow_headers_and_bodies_are_cut_off() {
    let World { a, db, .. } =
        &World::with_args(&["--header-timeout", "1s", "--body-timeout", "1s"]).await;
    let stall_after = async |sent: String| {
        let mut socket = TcpStream::connect(a.url.trim_start_matches("http://"))
            .await
            .unwrap();
        socket.write_all(sent.as_bytes()).await.unwrap();
        let mut received = String::new();
        tokio::time::timeout(PATIENCE, socket.read_to_string(&mut received))
            .await
            .unwrap()
            .unwrap();
        received
    };
    let head = format!(
        "POST /v1/leases HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {}\r\n",
        a.key
    );
    let part_of_body = format!("{head}Content-Length: 100\r\n\r\n{{\"resource\": \"job\"}}");
    let (silent, in_head, in_body) = tokio::join!(
        stall_after(String::new()),
        stall_after(head),
        stall_after(part_of_body)
    );
    assert!(!silent.starts_with("HTTP/1.1 200") && !in_head.starts_with("HTTP/1.1 200"));
    assert!(
        in_body.starts_with("HTTP/1.1 408") && in_body.contains("REQUEST_TIMEOUT"),
        "{in_body}"
    );
    assert_eq!(db.count("leases").await, 0);
}

#[tokio::test]
async fn a_stopping_node_finishes_the_calls_under_way() {
    let mut world = World::new().await;
    let lease = world.a.hold("job", 600).await;
    let lock = world.db.lock_resource("job").await;
    let renewal = world.a.start(&lease.path("/renew"), Value::Null);
    world.db.await_blocked(1).await;

    world.nodes[0].signal(Signal::SIGINT);
    let address = world.a.url.trim_start_matches("http://");
    eventually("the port is closed", async || {
        TcpStream::connect(address).await.is_err()
    })
    .await;
    drop(lock);
    renewal.await.unwrap().is(200, "RENEWED");
    assert!(world.nodes[0].ended().await.success());
}
