//! `notifications/cancelled`, from a client that keeps its request open. Every call here has the id 1.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::mcp::{message, tool_call};
use super::site::Site;
use crate::support::{Answer, Api, eventually};

fn in_session(request: RequestBuilder, session: Option<&str>) -> RequestBuilder {
    session
        .into_iter()
        .fold(request, |request, id| request.header("mcp-session-id", id))
}

async fn new_session(api: &Api) -> String {
    let greeting = r#"{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}"#;
    let answer = Answer::to(message(api, "initialize", greeting)).await;
    answer.header("mcp-session-id").unwrap().to_owned()
}

fn start(api: &Api, session: Option<&str>, tool: &str, arguments: &Value) -> JoinHandle<Value> {
    let request = in_session(tool_call(api, tool, arguments), session);
    tokio::spawn(async { Answer::to(request).await["result"]["structuredContent"].clone() })
}

async fn cancel(api: &Api, session: Option<&str>, id: u32) {
    let body =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
    let request = in_session(api.request(Method::POST, "/mcp").json(&body), session);
    assert_eq!(request.send().await.unwrap().status(), 202);
}

async fn await_log(site: &Site, words: &str) {
    eventually(words, async || site.node.log().contains(words)).await;
}

#[tokio::test]
async fn a_cancelled_call_leaves_the_queue_and_no_other_does() {
    let site = Site::new().await;
    let api = &site.api;
    let holder = api.hold("r", 600).await;
    let other_key = api.with_new_key(json!({})).await;
    let (ours, theirs) = (new_session(api).await, new_session(api).await);
    let request = json!({"resource": "r", "wait_seconds": 60});
    let mut waiters = Vec::new();
    for (api, session) in [
        (api, Some(&*ours)),
        (api, Some(&*theirs)),
        (api, None),
        (&other_key, Some(&*ours)),
    ] {
        waiters.push(start(api, session, "acquire", &request));
        api.await_queued("r", waiters.len() as u32).await;
    }

    cancel(api, Some(&theirs), 2).await;
    cancel(api, Some(&ours), 1).await;
    assert_eq!(waiters.remove(0).await.unwrap()["status"], "UNAVAILABLE");
    api.await_queued("r", 3).await;
    let mut lease_id = holder.text("lease_id").to_owned();
    for waiter in waiters {
        api.delete(&format!("/v1/leases/{lease_id}"), Value::Null)
            .await
            .is(200, "RELEASED");
        lease_id = waiter.await.unwrap()["lease_id"]
            .as_str()
            .unwrap()
            .to_owned();
    }
    assert_eq!(site.db.count("leases").await, 4);
}

#[tokio::test]
async fn a_client_that_cannot_be_told_apart_is_told_to_retry_and_keeps_its_place() {
    let site = Site::new().await;
    let api = &site.api;
    let holder = api.hold("r", 600).await;
    let request =
        json!({"resource": "r", "wait_seconds": 60, "request_id": "bystander", "agent_id": "a"});
    let bystander = start(api, None, "acquire", &request);
    api.await_queued("r", 1).await;
    let behind = api.enqueue(json!({"resource": "r"}), 2).await;
    site.db.freeze_clock().await;

    cancel(api, None, 1).await;
    let told = bystander.await.unwrap();
    assert!(
        told["message"].as_str().unwrap().contains("call again"),
        "{told}"
    );
    api.await_queued("r", 1).await;
    let bystander = start(api, None, "acquire", &request);
    api.await_queued("r", 2).await;
    api.release(&holder, Value::Null).await;
    assert_eq!(bystander.await.unwrap()["status"], "GRANTED");
    behind.abort();

    cancel(api, None, 1).await;
    await_log(&site, "cancelled after its grant was sent").await;
    api.status("r").await.has(json!({"active": 1}));
}

#[tokio::test]
async fn a_grant_that_crosses_its_cancellation_is_released_unless_a_retry_can_claim_it() {
    let site = Site::new().await;
    let api = &site.api;
    let cross = async |request: &Value| {
        let name = request["resource"].as_str().unwrap();
        api.release(&api.hold(name, 1).await, Value::Null).await;
        let lock = site.db.lock_resource(name).await;
        let call = start(api, None, "acquire", request);
        site.db.await_blocked(1).await;
        cancel(api, None, 1).await;
        assert_eq!(call.await.unwrap()["status"], "UNAVAILABLE");
        drop(lock);
    };
    cross(&json!({"resource": "a", "wait_seconds": 60, "ttl_seconds": 600})).await;
    await_log(&site, "the lease was released").await;
    let lease = site.last_lease("a").await;
    assert_eq!(
        (&lease["ttl_seconds"], &lease["status"]),
        (&json!(600), &json!("RELEASED"))
    );

    let request = json!({"resource": "b", "wait_seconds": 60, "ttl_seconds": 600, "request_id": "mine", "agent_id": "a"});
    cross(&request).await;
    await_log(&site, "kept for a retry").await;
    api.acquire(request)
        .await
        .is(200, "GRANTED")
        .has(json!({"replayed": true}));
}
