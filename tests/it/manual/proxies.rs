//! docs/proxies.md: its configuration, in a real nginx.

use fencepost_client::Client;
use reqwest::Method;
use serde_json::json;

use super::page::example;
use crate::support::nginx::Nginx;
use crate::support::{Answer, Api, World};

#[tokio::test]
#[ignore = "run by scripts/checks/nginx"]
async fn the_nginx_configuration_passes_calls_on_unchanged() {
    let World { a, b, .. } = &World::new().await;
    let configuration = example("docs/proxies.md", "nginx")
        .replace("10.0.0.1:8080", a.url.trim_start_matches("http://"))
        .replace("10.0.0.2:8080", b.url.trim_start_matches("http://"));
    assert!(
        !configuration.contains("10.0."),
        "only the test's own nodes may be named"
    );
    let nginx = Nginx::start(&configuration).await;
    let api = Api::new(&nginx.url, &a.key);
    let client = Client::new(&nginx.url, &a.key).unwrap();

    for name in [
        "/jobs/1",
        "https://example.test/feed?a=%2F#b",
        "a/../b/",
        "отчёт 1",
    ] {
        let lease = api.hold(name, 600).await;
        api.status(name)
            .await
            .is(200, "BUSY")
            .has(json!({"resource": name}));
        assert_eq!(client.status(name).await.unwrap().active, 1);
        let released = api.release(&lease, json!({"outcome": "completed"})).await;
        released.has(json!({"outcome": "completed"}));
    }

    let holder = api.hold("job", 600).await;
    let leaving = api.enqueue(json!({"resource": "job"}), 1).await;
    let staying = api.enqueue(json!({"resource": "job"}), 2).await;
    leaving.abort();
    api.await_queued("job", 1).await;
    api.release(&holder, json!({})).await;
    staying.await.unwrap().is(200, "GRANTED");

    let list = api
        .request(Method::POST, "/mcp")
        .header("origin", nginx.url.trim_end_matches("/fencepost"));
    let listed =
        Answer::to(list.json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}))).await;
    assert!(listed["result"]["tools"].is_array(), "{}", listed.body);
}
