//! What is particular to the Rust SDK. The scenarios that all SDKs share cover its faults.

use std::future::pending;
use std::time::Duration;

use fencepost_client::wire::{JsonText, Mode, Status, WaitRequest};
use fencepost_client::{Client, Error, LeaseState, LossReason};
use serde_json::json;

use super::site::Site;
use crate::support::proxy::Link;
use crate::support::{Proxy, eventually};

fn client(site: &Site) -> Client {
    Client::new(&site.api.url, &site.api.key).unwrap()
}

#[tokio::test]
async fn dropping_the_guard_releases_and_is_no_loss() {
    let site = Site::new().await;
    let client = client(&site);
    let lease = client.hold("a").ttl_seconds(600).acquire().await.unwrap();
    let (id, watch) = (lease.grant().lease_id, lease.watch().clone());
    drop(lease);
    let timeout_seconds = 60;
    let waited = client
        .wait(WaitRequest::new("a").timeout_seconds(timeout_seconds))
        .await;
    assert_eq!(waited.unwrap().timed_out, Some(false));
    assert_eq!(client.get_lease(id).await.unwrap().status, Status::Released);
    assert_eq!(watch.state(), LeaseState::Released);
}

#[tokio::test]
async fn a_checkpoint_that_finds_the_lease_ended_drops_the_work() {
    let site = Site::new().await;
    let client = client(&site);
    let lease = client.hold("a").ttl_seconds(600).acquire().await.unwrap();
    let revoke = client.revoke(lease.grant().lease_id);
    revoke.await.unwrap();
    let (work, saved) = tokio::join!(lease.while_held(pending::<()>()), lease.save_checkpoint(&1));
    assert_eq!(work.unwrap_err().reason, LossReason::Revoked);
    assert!(matches!(saved, Err(Error::Lost(_))));
    assert!(matches!(lease.complete(None).await, Err(Error::Lost(_))));
    let status = site.api.status("a").await.is(200, "AVAILABLE");
    status.has(json!({"completed_at": null}));
}

#[tokio::test]
async fn a_result_that_is_too_large_does_not_undo_the_completion() {
    let site = Site::new().await;
    let hold = client(&site).hold("a").unless_completed();
    let lease = hold.clone().acquire().await.unwrap();
    let result = JsonText::of(&"x".repeat(40_000)).ok();
    assert!(matches!(
        lease.complete(result).await,
        Err(Error::InvalidRequest(_))
    ));
    assert!(matches!(hold.acquire().await, Err(Error::Completed(_))));
}

#[tokio::test]
async fn a_grant_that_expired_on_its_way_is_never_handed_over() {
    let site = Site::new().await;
    let proxy = Proxy::to_node(&site.api.url).await;
    proxy.set(Link::RepliesHeld);
    let client = Client::builder(&proxy.url).api_key(&site.api.key);
    let client = client.timeout(Duration::from_secs(60)).build().unwrap();
    let hold = tokio::spawn(client.hold("a").ttl_seconds(1).acquire());
    let expired = async || site.last_lease("a").await["status"] == "EXPIRED";
    eventually("the grant has expired", expired).await;
    proxy.set(Link::Open);
    assert!(matches!(hold.await.unwrap(), Err(Error::Lost(_))));
}

#[tokio::test]
async fn abandoning_signals_a_loss_and_releases_nothing() {
    let site = Site::new().await;
    let lease = client(&site)
        .hold("a")
        .ttl_seconds(600)
        .acquire()
        .await
        .unwrap();
    let watch = lease.watch().clone();
    lease.abandon();
    assert_eq!(watch.state(), LeaseState::Lost);
    assert_eq!(watch.lost().await.reason, LossReason::Abandoned);
    site.api.status("a").await.is(200, "BUSY");
}

/// The test's runtime has one thread, which the renewer shares with the work.
#[tokio::test]
async fn until_safe_lets_a_renewal_in_between_blocking_steps() {
    let site = Site::new().await;
    let lease = client(&site)
        .hold("a")
        .ttl_seconds(6)
        .acquire()
        .await
        .unwrap();
    let first_deadline = lease.watch().deadline();
    while lease.watch().deadline() == first_deadline {
        lease.until_safe().await.unwrap();
        std::thread::sleep(Duration::from_millis(100));
    }
    lease.release().await.unwrap();
}

#[tokio::test]
async fn work_that_blocked_past_the_loss_does_not_end_well() {
    let site = Site::new().await;
    let lease = client(&site)
        .hold("a")
        .ttl_seconds(3)
        .acquire()
        .await
        .unwrap();
    let blocking = async { std::thread::sleep(Duration::from_secs(3)) };
    assert_eq!(
        lease.while_held(blocking).await.unwrap_err().reason,
        LossReason::Deadline
    );
}

#[tokio::test]
async fn ordinary_values_are_saved_as_they_are_or_refused() {
    let site = Site::new().await;
    let client = client(&site);
    let hold = client.hold(uuid::Uuid::nil());
    let lease = hold.clone().acquire().await.unwrap();
    lease.save_checkpoint(&None::<u8>).await.unwrap();
    let refused = lease.save_checkpoint(&[1.0, f64::NAN]).await;
    assert!(matches!(refused, Err(Error::InvalidRequest(why)) if why.message.contains("NaN")));
    lease.release().await.unwrap();
    let unsendable = hold.clone().mode(Mode::Unknown).acquire().await;
    assert!(matches!(unsendable, Err(Error::InvalidRequest(_))));
    let lease = hold.acquire().await.unwrap();
    assert_eq!(
        lease.grant().checkpoint.as_ref().unwrap().data.as_str(),
        "null"
    );
}

#[tokio::test]
async fn each_step_that_adopts_a_lease_can_save_checkpoints() {
    let site = Site::new().await;
    let client = client(&site);
    let mut lease = client.hold("a").ttl_seconds(600).acquire().await.unwrap();
    let id = lease.grant().lease_id;
    for step in ["build", "test", "deploy"] {
        lease.save_checkpoint(&"begun").await.unwrap();
        lease.save_checkpoint(&step).await.unwrap();
        lease.abandon();
        lease = client.adopt(id, None).await.unwrap();
        let saved = lease.grant().checkpoint.as_ref().unwrap();
        assert_eq!(saved.data.as_str(), json!(step).to_string());
    }
}
