//! Batches: all or nothing.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::api::column;
use crate::support::{Api, World};

const BATCH: &str = "/v1/leases/batch";

#[tokio::test]
async fn a_batch_is_granted_whole_or_not_at_all() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    let busy = [a.hold("m", 10).await, a.hold("z", 20).await];
    a.put(&busy[0].path("/checkpoint"), json!({"data": 1}))
        .await
        .is(200, "SAVED");
    let request = json!({"resources": ["z", "a", "m"], "agent_id": "x", "request_id": "r"});
    b.post(BATCH, request.clone())
        .await
        .is(409, "DENIED")
        .has(json!({"busy": ["z", "m"], "retry_after_seconds": 20}));
    assert_eq!(
        (db.count("leases").await, db.count("resources").await),
        (2, 2)
    );

    db.step_clock(20).await;
    let granted = b.post(BATCH, request.clone()).await.is(200, "GRANTED");
    assert_eq!(
        column(&granted["leases"], "resource"),
        json!(["z", "a", "m"])
    );
    assert_eq!(granted["leases"][2].get("checkpoint"), None);
    let ids = column(&granted["leases"], "lease_id");
    let replayed = a
        .post(BATCH, request.clone())
        .await
        .is(200, "GRANTED")
        .has(json!({"replayed": true}));
    assert_eq!(column(&replayed["leases"], "lease_id"), ids);

    let path = |index: usize| format!("/v1/leases/{}", ids[index].as_str().unwrap());
    a.delete(&path(1), Value::Null).await.is(200, "RELEASED");
    a.post(&format!("{}/renew", path(0)), Value::Null)
        .await
        .is(200, "RENEWED");
    a.post(BATCH, request)
        .await
        .is(409, "EXPIRED")
        .has(json!({"lease_id": ids[1], "reason": "released"}));
}

#[tokio::test]
async fn a_batch_does_not_take_a_semaphore() {
    let World { a, .. } = &World::new().await;
    a.acquire(json!({"resource": "pool", "capacity": 2}))
        .await
        .is(200, "GRANTED");
    let conflict = a.post(BATCH, json!({"resources": ["a", "pool"]})).await;
    conflict
        .is(409, "CAPACITY_CONFLICT")
        .has(json!({"resource": "pool", "capacity": 2}));
    let most: Vec<_> = (0..32).map(|index| index.to_string()).collect();
    assert_eq!(
        column(
            &a.post(BATCH, json!({"resources": most})).await["leases"],
            "resource"
        ),
        json!(most)
    );
}

#[tokio::test]
async fn opposite_orders_never_deadlock_or_hold_a_part() {
    let World { a, b, db, .. } = &World::new().await;
    let held = AtomicBool::new(false);
    let worker = async |api: &Api, resources: [&str; 2]| {
        let mut grants = 0;
        for _ in 0..1000 {
            let answer = api
                .post(BATCH, json!({"resources": resources, "ttl_seconds": 600}))
                .await;
            if answer.code != 200 {
                answer.is(409, "DENIED");
                continue;
            }
            grants += 1;
            assert!(
                !held.swap(true, Ordering::SeqCst),
                "both workers hold the pair"
            );
            assert_eq!(column(&answer["leases"], "resource"), json!(resources));
            for (index, lease) in answer["leases"].as_array().unwrap().iter().enumerate() {
                held.store(index == 0, Ordering::SeqCst);
                api.delete(
                    &format!("/v1/leases/{}", lease["lease_id"].as_str().unwrap()),
                    Value::Null,
                )
                .await
                .is(200, "RELEASED");
            }
        }
        grants
    };
    let (first, second) = tokio::join!(worker(a, ["a", "b"]), worker(b, ["b", "a"]));
    assert!(first > 0 && second > 0);
    for name in ["a", "b"] {
        assert_eq!(
            db.count(&format!("leases where resource = '{name}'")).await,
            first + second
        );
    }
}
