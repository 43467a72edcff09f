//! Campaigns, observations, runs and paths in the Rust SDK, over two nodes.

use fencepost_client::wire::{ConflictsRequest, JsonText};
use fencepost_client::{Client, Error, LossReason, Observation, Period};
use serde_json::{Value, json};

use crate::support::api::{assert_fields, resource_path};
use crate::support::{PATIENCE, World};

fn clients(world: &World) -> [Client; 2] {
    [&world.a, &world.b].map(|api| Client::new(&api.url, &api.key).unwrap())
}

fn address(port: u16) -> JsonText {
    JsonText::of(&json!({"port": port})).unwrap()
}

async fn next_metadata(changes: &mut Observation) -> Value {
    let status = tokio::time::timeout(PATIENCE, changes.next())
        .await
        .unwrap()
        .unwrap();
    json!(status.holders.first().map(|leader| &leader.metadata))
}

#[tokio::test]
async fn a_follower_hears_of_each_term_and_address() {
    let world = World::new().await;
    let [leader, follower] = clients(&world);
    let mut changes = follower.observe("scheduler");
    assert_eq!(next_metadata(&mut changes).await, json!(null));
    let mut terms = leader
        .campaign("scheduler")
        .ttl_seconds(600)
        .metadata(address(1));
    let lease = terms.next().await.unwrap();
    assert_eq!(next_metadata(&mut changes).await, json!({"port": 1}));
    lease.publish(address(2)).await.unwrap();
    assert_eq!(next_metadata(&mut changes).await, json!({"port": 2}));

    follower.revoke(lease.grant().lease_id).await.unwrap();
    assert_eq!(next_metadata(&mut changes).await, json!(null));
    assert!(matches!(
        lease.publish(address(3)).await,
        Err(Error::Lost(_))
    ));
    assert_eq!(lease.lost().await.reason, LossReason::Revoked);
    let token = lease.fencing_token();
    drop(lease);
    let lease = terms.next().await.unwrap();
    assert!(lease.fencing_token() > token);
    assert_eq!(next_metadata(&mut changes).await, json!({"port": 1}));
}

#[tokio::test]
async fn a_campaign_that_a_policy_makes_hopeless_says_so() {
    let world = World::new().await;
    world
        .a
        .put(
            &resource_path("a", "policy"),
            json!({"max_hold_seconds": 100}),
        )
        .await;
    let [client, _] = clients(&world);
    let term = client.campaign("a").ttl_seconds(600).next().await;
    assert!(matches!(term, Err(Error::Lost(loss)) if loss.reason == LossReason::MaxHold));
}

#[tokio::test]
async fn a_periods_run_records_the_type_of_its_error_and_paths_conflict() {
    let world = World::new().await;
    let [first, second] = clients(&world);
    let hold = first.hold("job").once_per(Period::HOUR);
    let both = hold.clone().run_id("monday").acquire().await;
    assert!(matches!(both, Err(Error::InvalidRequest(why)) if why.message.contains("once_per")));
    let lease = hold.acquire().await.unwrap();
    let run_id = lease.grant().run_id.clone().unwrap();
    lease
        .fail_with(&"secret".parse::<u8>().unwrap_err())
        .await
        .unwrap();
    let history = world.b.get(&resource_path("job", "history")).await;
    let expected = json!({"run_id": run_id, "failure": {"error": "ParseIntError"}});
    assert_fields(&history["leases"][0], expected);

    let _reader = first
        .hold("repo")
        .shared()
        .paths(["src", "docs"])
        .acquire()
        .await
        .unwrap();
    let request = ConflictsRequest::new("repo").paths(["src/a.rs"]);
    let found = second.conflicts(request).await.unwrap();
    assert_eq!(json!(found.holders[0].paths), json!(["src"]));
    let nothing = second.hold("repo").paths([""; 0]).acquire().await;
    assert!(matches!(nothing, Err(Error::InvalidRequest(_))));
}
