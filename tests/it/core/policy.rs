//! Policies: pinned capacity, longest hold and lock delay.

use serde_json::{Value, json};

use crate::support::World;

const POLICY: &str = "/v1/resources/job/policy";

#[tokio::test]
async fn shrinking_evicts_nobody_and_grants_nothing_until_there_is_room() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    a.put(POLICY, json!({"capacity": 3}))
        .await
        .has(json!({"capacity": 3, "max_hold_seconds": null}));
    b.status("job")
        .await
        .is(200, "AVAILABLE")
        .has(json!({"capacity": 3, "mode": "semaphore"}));
    b.acquire(json!({"resource": "job"}))
        .await
        .is(409, "CAPACITY_CONFLICT")
        .has(json!({"capacity": 3}));
    let take = async |ttl: u32| {
        b.acquire(json!({"resource": "job", "capacity": 50, "ttl_seconds": ttl}))
            .await
    };
    for ttl in [10, 20, 30] {
        take(ttl)
            .await
            .is(200, "GRANTED")
            .has(json!({"capacity": 3}));
    }

    a.put(POLICY, json!({"capacity": 2})).await;
    b.status("job")
        .await
        .has(json!({"active": 3, "capacity": 2}));
    take(60)
        .await
        .is(409, "DENIED")
        .has(json!({"retry_after_seconds": 20}));
    db.step_clock(10).await;
    take(60).await.is(409, "DENIED");
    db.step_clock(10).await;
    take(60).await.is(200, "GRANTED").has(json!({"slot": 0}));

    a.delete(POLICY, Value::Null)
        .await
        .has(json!({"capacity": null}));
    take(60)
        .await
        .is(409, "CAPACITY_CONFLICT")
        .has(json!({"capacity": 2}));
}

#[tokio::test]
async fn pinning_a_capacity_lets_nobody_in_beside_an_exclusive_holder() {
    let World { a, b, .. } = &World::new().await;
    let alone = a.hold("job", 600).await;
    a.put(POLICY, json!({"capacity": 3})).await;
    let slot = json!({"resource": "job", "mode": "semaphore"});
    b.acquire(slot.clone()).await.is(409, "DENIED");
    let waiters = [b.enqueue(slot.clone(), 1).await, a.enqueue(slot, 2).await];
    a.release(&alone, Value::Null).await;
    for waiter in waiters {
        waiter
            .await
            .unwrap()
            .is(200, "GRANTED")
            .has(json!({"capacity": 3}));
    }
}

#[tokio::test]
async fn max_hold_caps_a_leases_whole_life() {
    let World { a, b, db, .. } = &World::new().await;
    db.set_clock("'2030-01-15 12:00:00Z'").await;
    a.put(POLICY, json!({"max_hold_seconds": 100})).await;
    let at = |time: &str| format!("2030-01-15T12:{time}.000000Z");
    let lease = b.hold("job", 60).await;
    db.step_clock(30).await;
    b.renew(&lease, Value::Null)
        .await
        .has(json!({"expires_at": at("01:30"), "renewable": true}));
    db.step_clock(30).await;
    b.renew(&lease, Value::Null)
        .await
        .has(json!({"expires_at": at("01:40"), "renewable": false}));
    a.put(POLICY, json!({"max_hold_seconds": 10})).await;
    b.renew(&lease, Value::Null)
        .await
        .is(200, "RENEWED")
        .has(json!({"expires_at": at("01:40"), "renewable": false}));

    db.step_clock(40).await;
    b.renew(&lease, Value::Null).await.is(200, "EXPIRED");
    b.hold("job", 600)
        .await
        .has(json!({"expires_at": at("01:50")}));
}

#[tokio::test]
async fn lock_delay_follows_an_expiry_but_not_a_release() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    a.put(POLICY, json!({"lock_delay_seconds": 15})).await;
    a.release(&a.hold("job", 10).await, Value::Null).await;
    let lease = a.hold("job", 10).await;
    let rival = async || b.acquire(json!({"resource": "job"})).await;
    rival()
        .await
        .is(409, "DENIED")
        .has(json!({"retry_after_seconds": 25}));

    db.step_clock(10).await;
    b.status("job")
        .await
        .is(200, "BUSY")
        .has(json!({"active": 0}));
    a.release(&lease, Value::Null).await.is(200, "NOT_ACTIVE");
    db.step_clock(14).await;
    rival()
        .await
        .is(409, "DENIED")
        .has(json!({"retry_after_seconds": 1, "holders": []}));
    db.step_clock(1).await;
    rival().await.is(200, "GRANTED");
}
