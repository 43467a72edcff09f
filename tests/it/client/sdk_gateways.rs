//! The Rust SDK behind gateways and proxies that change, or mix up, what passes through them.

use std::time::Duration;

use fencepost_client::wire::{
    AcquireRequest, BatchRequest, FencingToken, JsonText, Outcome, PolicyRequest, ReleaseRequest,
    VerifyRequest,
};
use fencepost_client::{Client, Error};
use serde_json::{Value, json};
use uuid::Uuid;

use super::site::Site;
use crate::support::Api;
use crate::support::nginx::Nginx;

/// Each with what a gateway makes of it.
const TIDIED_NAMES: [(&str, &str); 3] = [
    ("/jobs/1", "jobs/1"),
    ("https://example.test/feed", "https:/example.test/feed"),
    ("a/../b c+d", "b c+d"),
];

pub async fn complete(api: &Api, name: &str) {
    let lease = api.hold(name, 600).await;
    api.release(&lease, json!({"outcome": "completed"}))
        .await
        .is(200, "RELEASED");
}

#[track_caller]
fn assert_unexpected<T: std::fmt::Debug>(answer: Result<T, Error>, words: &str) {
    assert!(
        matches!(&answer, Err(Error::UnexpectedReply(message)) if message.contains(words)),
        "{answer:?}"
    );
}

#[tokio::test]
#[ignore = "run by scripts/checks/nginx"]
async fn calls_reach_the_exact_name_through_a_gateway_that_tidies_paths() {
    let site = Site::new().await;
    let nginx = Nginx::careless(&site.api.url).await;
    let client = Client::new(&nginx.url, &site.api.key).unwrap();
    for (name, tidied) in TIDIED_NAMES {
        complete(&site.api, name).await;
        complete(&site.api, tidied).await;
        let by_path = Api::new(&nginx.url, &site.api.key);
        by_path.status(name).await.has(json!({"resource": tidied}));

        let lease = client.hold(name).acquire().await.unwrap();
        assert_eq!(client.status(name).await.unwrap().active, 1);
        let check = VerifyRequest::new(name, lease.fencing_token());
        assert!(!client.verify(check).await.unwrap().time_left().is_zero());
        let history = client.history(name).await.unwrap();
        assert_eq!(history.leases.len(), 2);
        let policy = PolicyRequest::new(name).capacity(2);
        client.set_policy(policy).await.unwrap();
        assert_eq!(client.get_policy(name).await.unwrap().capacity, Some(2));
        client.clear_checkpoint(name).await.unwrap();
        assert!(site.api.status(name).await["completed_at"].is_null());
        let other = site.api.status(tidied).await.has(json!({"capacity": null}));
        assert!(other["completed_at"].is_string());
    }
}

#[tokio::test]
#[ignore = "run by scripts/checks/nginx"]
async fn nothing_depends_on_the_body_of_a_delete() {
    let site = Site::new().await;
    let nginx = Nginx::careless(&site.api.url).await;
    let client = Client::new(&nginx.url, &site.api.key).unwrap();
    let hold = client.hold("job").unless_completed();
    let lease = hold.clone().acquire().await.unwrap();
    lease.save_checkpoint(&1).await.unwrap();
    lease.drop_checkpoint().await.unwrap();
    site.api
        .status("job")
        .await
        .has(json!({"checkpoint": null}));
    let delayed = json!({"data": 1, "sequence": 1});
    let path = format!("/v1/leases/{}/checkpoint", lease.grant().lease_id);
    site.api.put(&path, delayed).await.is(409, "STALE");
    lease.complete(JsonText::of(&7).ok()).await.unwrap();
    let Err(Error::Completed(refusal)) = hold.acquire().await else {
        panic!("the completion was not recorded");
    };
    assert_eq!(refusal.receipt.unwrap().result.unwrap().as_str(), "7");

    let lease_id = site
        .api
        .hold("plain", 600)
        .await
        .text("lease_id")
        .parse()
        .unwrap();
    let request = ReleaseRequest::new(lease_id).request_id("end");
    for replayed in [false, true] {
        assert_eq!(
            client.release(request.clone()).await.unwrap().replayed,
            replayed
        );
    }
}

#[tokio::test]
#[ignore = "run by scripts/checks/nginx"]
async fn a_reply_about_something_else_is_an_error() {
    let site = Site::new().await;
    let api = &site.api;
    let grant = api.hold("theirs", 600).await;
    let token = json!({"fencing_token": grant["fencing_token"]});
    let batch = api
        .post("/v1/leases/batch", json!({"resources": ["b"]}))
        .await;
    // Real replies to another's calls, which this gateway gives to everyone.
    let mixing = async |code: u16, reply: &Value| {
        let http = format!("server {{ listen 80; return {code} '{reply}'; }}");
        let nginx = Nginx::start(&http).await;
        let client = Client::builder(&nginx.url).api_key(&api.key);
        // Such a reply is retried, as a refused connection is.
        (client.reconnect_for(Duration::ZERO).build().unwrap(), nginx)
    };
    let (name, lease) = ("another resource", "another lease");

    let (client, _nginx) = mixing(200, &grant.body).await;
    assert_unexpected(client.hold("ours").acquire().await, name);
    let (client, _nginx) = mixing(200, &batch.body).await;
    let resources = vec!["b".to_owned(), "ours".to_owned()];
    let request = BatchRequest::new(resources);
    assert_unexpected(client.acquire_batch(request).await, "another batch");
    let (client, _nginx) = mixing(200, &api.renew(&grant, Value::Null).await.body).await;
    assert_unexpected(client.renew(Uuid::nil()).await, lease);
    let (client, _nginx) = mixing(
        200,
        &api.post("/v1/resources/theirs/verify", token).await.body,
    )
    .await;
    let check = VerifyRequest::new("theirs", FencingToken(1));
    assert_unexpected(client.verify(check).await, lease);
    let (client, _nginx) = mixing(200, &api.get("/v1/resources/theirs/history").await.body).await;
    assert_unexpected(client.history("ours").await, name);

    let released = api.release(&grant, json!({"outcome": "completed"})).await;
    let (client, _nginx) = mixing(200, &released.body).await;
    let request = ReleaseRequest::new(Uuid::nil()).outcome(Outcome::Completed);
    assert_unexpected(client.release(request).await, lease);
    let theirs = grant.text("lease_id").parse().unwrap();
    let failure = ReleaseRequest::new(theirs).outcome(Outcome::Failed);
    assert_unexpected(client.release(failure).await, "not recorded");
    let completed = api
        .acquire(json!({"resource": "theirs", "unless_completed": true}))
        .await;
    let (client, _nginx) = mixing(409, &completed.body).await;
    let request = AcquireRequest::new("ours");
    assert_unexpected(client.acquire(request).await, name);
}
