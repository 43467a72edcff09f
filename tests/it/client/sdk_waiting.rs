//! What the Rust SDK does with a wait, and says of it.

use std::time::Duration;

use fencepost_client::wire::{AcquireRequest, BatchRequest};
use fencepost_client::{Client, Error, WaitEvent, clock};
use serde_json::json;
use tokio::net::TcpSocket;
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{sleep, timeout};

use super::site::Site;
use crate::support::{Node, PATIENCE};

#[tokio::test]
async fn a_plain_grant_has_a_deadline_that_leaves_out_the_wait() {
    let site = Site::new().await;
    let client = Client::new(&site.api.url, &site.api.key).unwrap();
    site.api.hold("a", 2).await;
    let request = AcquireRequest::new("a").ttl_seconds(600).wait_seconds(60);
    let grant = client.acquire(request).await.unwrap();
    let renewal = client.renew(grant.lease_id).await.unwrap();
    let request = BatchRequest::new(["b"]).ttl_seconds(600);
    let batch = client.acquire_batch(request).await.unwrap();
    let ttl = Duration::from_secs(600);
    for deadline in [
        grant.deadline(),
        renewal.deadline(),
        batch.leases[0].deadline(),
    ] {
        assert!((ttl - PATIENCE..=ttl).contains(&clock::until(deadline)));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wait_covers_a_server_that_is_down_and_reports_each_change_once() {
    let site = Site::new().await;
    let holder = site
        .api
        .acquire(json!({"resource": "a", "agent_id": "rival", "ttl_seconds": 600}))
        .await;
    // Bound and not listening: it refuses connections, and keeps the port for the node.
    let reserved = TcpSocket::new_v4().unwrap();
    reserved.set_reuseaddr(true).unwrap();
    reserved.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = reserved.local_addr().unwrap().to_string();
    let (tell, mut events) = unbounded_channel();
    let client = Client::builder(format!("http://{address}")).api_key(&site.api.key);
    let client = client.reconnect_for(Duration::ZERO).build().unwrap();
    let client = client.on_wait(move |event| tell.send(event).unwrap());
    let mut next_event = async || timeout(PATIENCE, events.recv()).await.unwrap();

    assert!(matches!(
        client.hold("a").acquire().await,
        Err(Error::Unreachable(_))
    ));
    let waiting = tokio::spawn(client.hold("a").wait_seconds(3600).acquire());
    assert!(matches!(
        next_event().await,
        Some(WaitEvent::Retrying(Error::Unreachable(_)))
    ));
    sleep(Duration::from_secs(1)).await;
    let _node = Node::start(&site.db.url, &["--listen", &address]);
    let Some(WaitEvent::Queued(status)) = next_event().await else {
        panic!("the next change is to the queue");
    };
    assert_eq!(status.holders[0].agent_id.as_deref(), Some("rival"));
    site.api.release(&holder, json!({})).await;
    let _lease = waiting.await.unwrap().unwrap();
    assert!(events.is_empty());
    assert_eq!(site.api.units_used().await, 2);
}

#[tokio::test]
async fn only_a_caller_that_has_the_request_id_is_told_to_send_it_again() {
    let site = Site::new().await;
    let client = Client::new(&site.api.url, &site.api.key).unwrap();
    site.api.hold("a", 600).await;
    site.api.hold("stuck", 1).await;
    let _lock = site.db.lock_resource("stuck").await;
    let hasty = Client::builder(&site.api.url).api_key(&site.api.key);
    let hasty = hasty.timeout(Duration::from_secs(5)).build().unwrap();
    let request = AcquireRequest::new("a").wait_seconds(1).request_id("mine");
    let (plain, denied, unknown) = tokio::join!(
        client.acquire(request),
        client.hold("a").wait_seconds(1).acquire(),
        hasty.hold("stuck").acquire(),
    );
    assert!(plain.unwrap_err().to_string().contains("request_id"));
    let (denied, unknown) = (denied.unwrap_err(), unknown.unwrap_err());
    assert!(matches!(
        (&denied, &unknown),
        (Error::Denied(_), Error::OutcomeUnknown { .. })
    ));
    for error in [denied, unknown] {
        assert!(!error.to_string().contains("request_id"), "{error}");
    }
}
