//! Renewing and releasing many leases in one call.

use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::api::{assert_fields, column};
use crate::support::database::NO_SWEEPS;
use crate::support::{Answer, Api, World};

const RENEW: &str = "/v1/leases/renew";
const RELEASE: &str = "/v1/leases/release";

fn ids(leases: &[&Answer]) -> Value {
    let ids: Vec<_> = leases.iter().map(|lease| &lease["lease_id"]).collect();
    json!({"lease_ids": ids})
}

async fn entries(api: &Api, path: &str, body: Value) -> Value {
    let answer = api.post(path, body).await;
    assert_eq!(answer.code, 200, "{}", answer.body);
    answer["leases"].clone()
}

#[tokio::test]
async fn each_lease_is_answered_by_itself_and_a_stalled_one_holds_up_no_other() {
    let World { a, b, db, .. } = &World::with_args(NO_SWEEPS).await;
    db.freeze_clock().await;
    a.put(
        "/v1/resources/team/capped/policy",
        json!({"max_hold_seconds": 105}),
    )
    .await;
    let live = a.hold("team/live", 100).await;
    let capped = a.hold("team/capped", 100).await;
    let expired = a.hold("team/expired", 5).await;
    let revoked = a.hold("team/revoked", 100).await;
    let stalled = a.hold("team/stalled", 100).await;
    let outside = a.hold("other", 100).await;
    a.post(&revoked.path("/revoke"), Value::Null).await;
    db.step_clock(10).await;
    let worker = b
        .with_new_key(json!({"role": "worker", "prefix": "team/"}))
        .await;
    let mut body = ids(&[&live, &capped, &expired, &revoked, &stalled, &outside]);
    body["lease_ids"]
        .as_array_mut()
        .unwrap()
        .push(json!(Uuid::nil()));
    let stall = db.lock_resource("team/stalled").await;

    let renewed = entries(&worker, RENEW, body.clone()).await;
    assert_eq!(column(&renewed, "lease_id"), body["lease_ids"]);
    assert_eq!(
        column(&renewed, "status"),
        json!([
            "RENEWED",
            "RENEWED",
            "EXPIRED",
            "EXPIRED",
            "UNAVAILABLE",
            "FORBIDDEN",
            "NOT_FOUND"
        ])
    );
    assert_fields(
        &renewed[0],
        json!({"fencing_token": live["fencing_token"], "renewable": true}),
    );
    assert!(renewed[0]["valid_for_ms"].as_u64() >= Some(100_000));
    assert_eq!(
        renewed[0]["expires_at"],
        a.get(&live.path("")).await["expires_at"]
    );
    assert_eq!(renewed[1]["renewable"], false);
    assert_fields(
        &renewed[2],
        json!({"reason": "expired", "expires_at": null, "valid_for_ms": 0}),
    );
    assert_eq!(renewed[5].get("fencing_token"), None);

    // An end that was reported stays, whatever the clock does.
    db.step_clock(-10).await;
    let released = entries(&worker, RELEASE, body.clone()).await;
    assert_eq!(
        column(&released, "status"),
        json!([
            "RELEASED",
            "RELEASED",
            "NOT_ACTIVE",
            "NOT_ACTIVE",
            "UNAVAILABLE",
            "FORBIDDEN",
            "NOT_FOUND"
        ])
    );
    drop(stall);
    for untouched in [&stalled, &outside] {
        a.get(&untouched.path(""))
            .await
            .is(200, "ACTIVE")
            .has(json!({"renewals": 0}));
    }
    a.get(&expired.path(""))
        .await
        .has(json!({"stale_attempts": 2}));
    a.get(&revoked.path("")).await.is(200, "REVOKED");
    a.hold("team/revoked", 60).await;
    assert_fields(
        &entries(&worker, RELEASE, ids(&[&live])).await[0],
        json!({"status": "NOT_ACTIVE", "reason": "released"}),
    );
}

#[tokio::test]
async fn a_release_of_many_wakes_their_waiters() {
    let World { a, b, .. } = &World::new().await;
    let held = [a.hold("first", 600).await, a.hold("second", 600).await];
    let first = b.enqueue(json!({"resource": "first"}), 1).await;
    let second = b.enqueue(json!({"resource": "second"}), 1).await;
    for lease in &held {
        // A waiter's attempt may have the lock, and then the lease is sent again.
        while entries(a, RELEASE, ids(&[lease])).await[0]["status"] == "UNAVAILABLE" {}
    }
    first.await.unwrap().is(200, "GRANTED");
    second.await.unwrap().is(200, "GRANTED");
}

#[tokio::test]
async fn a_renewal_costs_a_unit_for_each_hundred_begun_and_may_use_the_reserve() {
    let world = World::new().await;
    world.db.freeze_clock().await;
    let [api, _] = &world.project_on_plan("small", &["--units", "13"]);
    let lease = api.hold("job", 60).await;
    let with_unknown = |count: u128| {
        let others = (1..count).map(|number| json!(Uuid::from_u128(number)));
        json!({"lease_ids": others.chain([lease["lease_id"].clone()]).collect::<Value>()})
    };
    for (count, used) in [(1_000, 11), (100, 12), (1, 13)] {
        entries(api, RENEW, with_unknown(count)).await;
        assert_eq!(api.units_used().await, used);
    }
    entries(api, RENEW, with_unknown(101)).await;
    api.get("/v1/usage").await.has(json!({"reserve_used": 2}));
    api.post(RENEW, with_unknown(1))
        .await
        .is(429, "QUOTA_EXCEEDED");
    assert_eq!(
        entries(api, RELEASE, with_unknown(1)).await[0]["status"],
        "RELEASED"
    );
}

#[tokio::test]
async fn a_bad_list_is_refused_by_name_and_changes_nothing() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    let id = a.hold("job", 600).await.text("lease_id").to_owned();
    let too_many: Vec<_> = (0..1_001).map(Uuid::from_u128).collect();
    let before = db.contents().await;
    for (list, named) in [
        (json!([]), "1 to 1000"),
        (json!(too_many), "1 to 1000"),
        (json!(id), "a list"),
        (json!([id, id.to_uppercase()]), &format!("{id} twice")),
        (json!([id, "nonsense"]), "\"nonsense\""),
        (json!([id, 7]), "has 7"),
    ] {
        for path in [RENEW, RELEASE] {
            let refusal = a
                .post(path, json!({"lease_ids": list}))
                .await
                .is_invalid("lease_ids");
            assert!(refusal.text("message").contains(named), "{}", refusal.body);
        }
    }
    assert_eq!(db.contents().await, before);
}
