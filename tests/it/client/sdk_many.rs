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
async fn a_group_has_every_checkpoint_and_completes_none_after_a_loss() {
    let site = Site::new().await;
    let client = Client::new(&site.api.url, &site.api.key).unwrap();
    let names: Vec<_> = (0..10).map(|number| number.to_string()).collect();
    let tasks = || client.hold_any(&names, 10).unless_completed().acquire();
    let data = "x".repeat(32_000);
    let first = tasks().await.unwrap();
    for lease in first.leases() {
        lease.save_checkpoint(&data).await.unwrap();
    }
    drop(first);
    client.finish_releases().await;

    // They do not all fit the reply.
    let second = tasks().await.unwrap();
    for lease in second.leases() {
        let saved = lease.grant().checkpoint.as_ref().unwrap();
        assert_eq!(saved.data.parse::<String>().unwrap(), data);
    }
    let revoked = &second.leases()[9];
    client.revoke(revoked.grant().lease_id).await.unwrap();
    revoked.save_checkpoint(&1).await.unwrap_err();
    let stopped = second.while_held(std::future::pending::<()>()).await;
    assert_eq!(stopped.unwrap_err().lease_id, revoked.grant().lease_id);
    assert!(matches!(second.complete(None).await, Err(Error::Lost(_))));
    assert_eq!(
        site.db
            .count("leases where holds_slot or outcome = 'completed'")
            .await,
        0
    );

    tasks().await.unwrap().complete(None).await.unwrap();
    assert!(matches!(tasks().await, Err(Error::Completed(_))));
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
