//! Many leases in the Rust SDK. The shared scenarios cover the scheduler's faults.

use fencepost_client::wire::{RenewManyRequest, Status};
use fencepost_client::{Client, Error, LeaseGuard};
use uuid::Uuid;

use super::site::Site;
use crate::support::eventually;

async fn await_renewal(lease: &LeaseGuard) {
    let deadline = lease.watch().deadline();
    eventually("it is renewed", async || {
        lease.watch().deadline() > deadline
    })
    .await;
}

#[tokio::test]
async fn each_entry_has_its_status_and_deadline() {
    let site = Site::new().await;
    let client = Client::new(&site.api.url, &site.api.key).unwrap();
    let held: Uuid = site
        .api
        .hold("a", 60)
        .await
        .text("lease_id")
        .parse()
        .unwrap();
    let ids = [Uuid::new_v4(), held];
    let entries = client
        .renew_many(RenewManyRequest::new(&ids[..]).ttl_seconds(3600))
        .await
        .unwrap()
        .leases;
    assert_eq!(
        [entries[0].status, entries[1].status],
        [Status::NotFound, Status::Renewed]
    );
    assert!(entries[0].time_left().is_zero());
    assert!((61..=3600).contains(&entries[1].time_left().as_secs()));
    for bad in [&[][..], &[held, held], &[(); 1001].map(|()| Uuid::new_v4())] {
        assert!(matches!(
            client.release_many(bad).await,
            Err(Error::InvalidRequest(_))
        ));
    }
    assert_eq!(
        client.release_many(ids).await.unwrap().leases[1].status,
        Status::Released
    );
}

#[tokio::test]
async fn holds_are_renewed_together_even_two_guards_of_one_lease() {
    let site = Site::new().await;
    let client = Client::new(&site.api.url, &site.api.key).unwrap();
    let hold = |name: &str| client.hold(name).ttl_seconds(9).request_id(name).acquire();
    let first = hold("a").await.unwrap();
    let (again, other) = tokio::try_join!(hold("a"), hold("b")).unwrap();
    let is_together = async || site.node.log().contains("/v1/leases/renew");
    eventually("a call for many is sent", is_together).await;
    for lease in [&first, &again, &other] {
        lease.until_safe().await.unwrap();
    }
    assert!(!site.node.log().contains("INVALID_REQUEST"));
}

#[tokio::test]
async fn a_hold_outlives_the_runtime_of_the_clients_first_hold() {
    let site = Site::new().await;
    let client = Client::new(&site.api.url, &site.api.key).unwrap();
    let other = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .unwrap();
    let _first = other
        .spawn(client.hold("a").acquire())
        .await
        .unwrap()
        .unwrap();
    let lease = client.hold("b").ttl_seconds(9).acquire().await.unwrap();
    other.shutdown_background();
    await_renewal(&lease).await;
}
