//! A release that keeps the slot empty for a while.

use serde_json::{Value, json};

use crate::support::World;
use crate::support::api::assert_fields;

#[tokio::test]
async fn the_slot_stays_empty_until_that_long_after_the_grant() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    let held = a.hold("job", 60).await;
    db.step_clock(10).await;
    let release = json!({"min_hold_seconds": 300, "outcome": "failed", "request_id": "r"});
    let released = a.release(&held, release.clone()).await.is(200, "RELEASED");
    let until = released["available_at"].clone();
    b.release(&held, release)
        .await
        .has(json!({"replayed": true, "available_at": until}));

    // No later release frees it.
    b.release(&held, Value::Null).await.is(200, "NOT_ACTIVE");
    b.post(
        "/v1/leases/release",
        json!({"lease_ids": [held["lease_id"]]}),
    )
    .await;
    let denial = b
        .acquire(json!({"resource": "job"}))
        .await
        .is(409, "DENIED");
    assert_fields(
        &denial["blocked"][0],
        json!({"reason": "released", "available_at": until}),
    );
    denial.has(json!({"retry_after_seconds": 290, "holders": []}));
    db.step_clock(289).await;
    b.acquire(json!({"resource": "job"}))
        .await
        .is(409, "DENIED");
    let waiter = b.enqueue(json!({"resource": "job"}), 1).await;
    db.step_clock(1).await;
    assert_eq!(
        waiter.await.unwrap().is(200, "GRANTED")["previous"]["reason"],
        "released"
    );
    a.get(&held.path(""))
        .await
        .has(json!({"takeover_ms": null, "stale_attempts": 0}));
}

#[tokio::test]
async fn it_is_cut_to_the_longest_hold_and_an_immediate_revoke_frees_it() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    a.set_policy("job", json!({"max_hold_seconds": 100})).await;
    let held = a.hold("job", 60).await;
    a.release(&held, json!({"min_hold_seconds": 86_400})).await;
    a.post(&held.path("/revoke"), Value::Null)
        .await
        .is(200, "NOT_ACTIVE");
    (b.acquire(json!({"resource": "job"})).await).has(json!({"retry_after_seconds": 100}));
    let waiter = b.enqueue(json!({"resource": "job"}), 1).await;
    a.post(&held.path("/revoke"), json!({"immediate": true}))
        .await;
    waiter.await.unwrap().is(200, "GRANTED");
}

#[tokio::test]
async fn a_lease_that_has_ended_or_ran_long_enough_gets_none() {
    let World { a, db, .. } = &World::new().await;
    db.freeze_clock().await;
    let [long, expired, revoked] = [
        a.hold("long", 600).await,
        a.hold("expired", 5).await,
        a.hold("revoked", 600).await,
    ];
    a.post(&revoked.path("/revoke"), Value::Null).await;
    db.step_clock(30).await;
    for (lease, seconds) in [(long, 30), (expired, 600), (revoked, 600)] {
        let released = a
            .release(&lease, json!({"min_hold_seconds": seconds}))
            .await;
        assert_eq!(released.body.get("available_at"), None);
        let next = a.hold(lease.text("resource"), 60).await;
        for wrong in [json!(-1), json!(86_401), json!("5m")] {
            (a.release(&next, json!({"min_hold_seconds": wrong})).await)
                .is_invalid("min_hold_seconds");
        }
    }
}

#[tokio::test]
async fn it_keeps_only_its_own_slot_or_paths() {
    let World { a, .. } = &World::new().await;
    let slot = json!({"resource": "pool", "capacity": 2});
    let path = |path: &str| json!({"resource": "tree", "paths": [path]});
    for (kept, other) in [(slot.clone(), slot), (path("a"), path("b"))] {
        let held = a.acquire(kept.clone()).await;
        a.release(&held, json!({"min_hold_seconds": 600}))
            .await
            .is(200, "RELEASED");
        a.acquire(other).await.is(200, "GRANTED");
        a.acquire(kept).await.is(409, "DENIED");
    }
}
