//! Checkpoints, terminal receipts and verify: what makes a takeover safe.

use serde_json::{Value, json};

use crate::support::World;
use crate::support::api::{assert_fields, resource_path};

#[tokio::test]
async fn a_nightly_job_on_three_hosts_resumes_and_completes_once() {
    let World { a, b, db, .. } = &World::new().await;
    let host = |name: &str| json!({"resource": "nightly/2030-01-15", "agent_id": name, "unless_completed": true, "ttl_seconds": 600});
    let first = a.acquire(host("one")).await.is(200, "GRANTED");
    assert!(first["checkpoint"].is_null() && first["previous"].is_null());
    let second = b.enqueue(host("two"), 1).await;
    let third = a.enqueue(host("three"), 2).await;
    a.put(&first.path("/checkpoint"), json!({"data": {"row": 500}}))
        .await
        .is(200, "SAVED");

    db.step_clock(600).await;
    let second = second.await.unwrap().is(200, "GRANTED");
    assert_fields(
        &second["checkpoint"],
        json!({"data": {"row": 500}, "fencing_token": first["fencing_token"]}),
    );
    assert_eq!(
        second["previous"],
        json!({"agent_id": "one", "fencing_token": first["fencing_token"], "reason": "expired"})
    );

    a.put(&first.path("/checkpoint"), json!({"data": {"row": 501}}))
        .await
        .is(409, "STALE")
        .has(json!({"reason": "expired"}));
    a.release(&first, json!({"outcome": "completed", "result": "wrong"}))
        .await
        .is(200, "NOT_ACTIVE");
    b.status("nightly/2030-01-15")
        .await
        .has(json!({"completed_at": null, "queued": 1}));

    b.release(
        &second,
        json!({"outcome": "completed", "result": {"rows": 1000}}),
    )
    .await
    .is(200, "RELEASED");
    for told in [third.await.unwrap(), a.acquire(host("one")).await] {
        let receipt = json!({"outcome": "completed", "result": {"rows": 1000}, "agent_id": "two", "fencing_token": second["fencing_token"]});
        assert_fields(&told.is(409, "COMPLETED")["receipt"], receipt);
    }
    assert_eq!(db.count("leases").await, 2);
}

#[tokio::test]
async fn a_checkpoint_does_not_go_back_within_a_lease() {
    let World { a, b, .. } = &World::new().await;
    let lease = a.hold("job", 600).await;
    let save = async |body: Value| b.put(&lease.path("/checkpoint"), body).await;
    save(json!({"data": "five", "sequence": 5, "request_id": "five"}))
        .await
        .is(200, "SAVED");
    save(json!({"data": "five again", "sequence": 5}))
        .await
        .is(200, "SAVED");
    save(json!({"data": "latest"})).await.is(200, "SAVED");
    save(json!({"data": "four", "sequence": 4}))
        .await
        .is(409, "STALE");
    save(json!({"data": "five", "sequence": 5, "request_id": "five"}))
        .await
        .is(200, "SAVED")
        .has(json!({"replayed": true}));
    save(json!({"data": "other", "sequence": 5, "request_id": "five"}))
        .await
        .is(409, "REQUEST_ID_CONFLICT");
    a.release(&lease, json!({"outcome": "failed", "result": "disk full"}))
        .await
        .is(200, "RELEASED");
    a.get(&lease.path(""))
        .await
        .has(json!({"outcome": "failed", "result": "disk full"}));

    // A replay carries it too: the first reply may be the one that was lost.
    let request = json!({"resource": "job", "request_id": "next", "unless_completed": true});
    for next in [a.acquire(request.clone()).await, b.acquire(request).await] {
        assert_eq!(
            (&next["checkpoint"]["data"], &next["previous"]["outcome"]),
            (&json!("latest"), &json!("failed"))
        );
        a.put(
            &next.path("/checkpoint"),
            json!({"data": "latest", "sequence": 1}),
        )
        .await
        .is(200, "SAVED");
    }

    let slot = a.acquire(json!({"resource": "pool", "capacity": 2})).await;
    a.put(&slot.path("/checkpoint"), json!({"data": 1}))
        .await
        .is_invalid("lease_id");
}

#[tokio::test]
async fn a_completion_stands_until_an_admin_clears_it() {
    let World { a, b, .. } = &World::new().await;
    let once = json!({"resource": "job", "unless_completed": true});
    let first = a.hold("job", 600).await;
    a.put(&first.path("/checkpoint"), json!({"data": 1})).await;
    let plain = b.enqueue(json!({"resource": "job"}), 1).await;
    let behind = b.enqueue(once.clone(), 2).await;
    a.release(&first, json!({"outcome": "completed", "result": "first"}))
        .await
        .is(200, "RELEASED");

    let plain = plain.await.unwrap().is(200, "GRANTED");
    assert!(plain["checkpoint"].is_null());
    let told = tokio::time::timeout(std::time::Duration::from_secs(30), behind).await;
    told.expect("it need not wait for its turn")
        .unwrap()
        .is(409, "COMPLETED");
    a.release(&plain, json!({"outcome": "completed", "result": "second"}))
        .await
        .is(200, "RELEASED");
    assert_eq!(b.acquire(once.clone()).await["receipt"]["result"], "first");

    let later = a.hold("job", 600).await;
    a.put(&later.path("/checkpoint"), json!({"data": 2}))
        .await
        .is(200, "SAVED");
    a.release(&later, Value::Null).await;
    a.delete(&resource_path("job", "checkpoint"), Value::Null)
        .await
        .is(200, "CLEARED");
    assert!(b.acquire(once).await.is(200, "GRANTED")["checkpoint"].is_null());
}

#[tokio::test]
async fn verify_knows_each_live_token_of_a_resource() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    let take = async |ttl: u32| {
        a.acquire(json!({"resource": "pool", "capacity": 2, "ttl_seconds": ttl}))
            .await
    };
    let (older, newer) = (take(100).await, take(10).await);
    let verify = async |name: &str, token: i64| {
        b.post(
            &resource_path(name, "verify"),
            json!({"fencing_token": token}),
        )
        .await
    };
    verify("pool", newer.token())
        .await
        .is(200, "CURRENT")
        .has(json!({"slot": 1}));

    db.step_clock(10).await;
    assert!(
        verify("pool", older.token()).await.is(200, "CURRENT")["valid_for_ms"].as_u64()
            >= Some(90_000)
    );
    verify("pool", newer.token())
        .await
        .is(409, "STALE")
        .has(json!({"reason": "expired"}));
    verify("pool", newer.token() + 1).await.is(409, "STALE");
    verify("unknown", older.token()).await.is(409, "STALE");
}

#[tokio::test]
async fn a_holder_drops_the_checkpoint_that_status_shows() {
    let World { a, b, .. } = &World::new().await;
    let first = a.hold("job", 600).await;
    a.status("job").await.has(json!({"checkpoint": null}));
    a.put(&first.path("/checkpoint"), json!({"data": null}))
        .await
        .is(200, "SAVED");
    a.release(&first, Value::Null).await;
    let second = b.hold("job", 600).await;
    let shown = json!({"fencing_token": first["fencing_token"], "saved_at": second["checkpoint"]["saved_at"]});
    a.status("job").await.has(json!({"checkpoint": shown}));

    let late = a.delete(&first.path("/checkpoint"), Value::Null).await;
    late.is(409, "STALE").has(json!({"reason": "released"}));
    a.status("job").await.has(json!({"checkpoint": shown}));

    let dropped = a.delete(&second.path("/checkpoint"), Value::Null).await;
    dropped
        .is(200, "CLEARED")
        .has(json!({"lease_id": second["lease_id"], "resource": "job"}));
    b.status("job").await.has(json!({"checkpoint": null}));
    a.release(&second, Value::Null).await;
    assert!(b.hold("job", 600).await["checkpoint"].is_null());

    let slot = a.acquire(json!({"resource": "pool", "capacity": 2})).await;
    a.delete(&slot.path("/checkpoint"), Value::Null)
        .await
        .is_invalid("lease_id");
}

#[tokio::test]
async fn a_repeated_or_delayed_call_does_not_undo_a_later_save_or_drop() {
    let World { a, b, .. } = &World::new().await;
    let lease = a.hold("job", 600).await;
    let path = lease.path("/checkpoint");
    let drop = async || {
        b.delete(&format!("{path}?request_id=drop&sequence=2"), Value::Null)
            .await
    };
    drop()
        .await
        .is(200, "CLEARED")
        .has(json!({"replayed": false}));
    a.put(&path, json!({"data": 1, "sequence": 1}))
        .await
        .is(409, "STALE");
    a.put(&path, json!({"data": 3, "sequence": 3}))
        .await
        .is(200, "SAVED");
    a.delete(&path, json!({"sequence": 2}))
        .await
        .is(409, "STALE");

    let units = a.units_used().await;
    drop()
        .await
        .is(200, "CLEARED")
        .has(json!({"replayed": true}));
    assert_eq!(a.units_used().await, units);
    let reused = json!({"data": null, "sequence": 2, "request_id": "drop"});
    a.put(&path, reused).await.is(409, "REQUEST_ID_CONFLICT");
    a.release(&lease, Value::Null).await;
    drop().await.is(200, "CLEARED");
    assert_eq!(b.hold("job", 600).await["checkpoint"]["data"], 3);
}

#[tokio::test]
async fn a_shared_lease_or_one_on_paths_completes_nothing() {
    let World { a, db, .. } = &World::new().await;
    db.freeze_clock().await;
    a.set_policy("tree", json!({"expect_every_seconds": 60}))
        .await;
    let writer = a.hold("tree", 60).await;
    let saved = a.put(&writer.path("/checkpoint"), json!({"data": 7})).await;
    saved.is(200, "SAVED");
    a.release(&writer, Value::Null).await;
    db.step_clock(61).await;

    for (index, mut part) in [
        json!({"paths": ["a"]}),
        json!({"paths": ["b"]}),
        json!({"mode": "shared"}),
    ]
    .into_iter()
    .enumerate()
    {
        (part["resource"], part["unless_completed"]) = (json!("tree"), json!(true));
        let lease = a.acquire(part).await.is(200, "GRANTED");
        let done = json!({"outcome": "completed", "request_id": format!("{index}")});
        for replayed in [false, true] {
            let release = a.release(&lease, done.clone()).await.is(200, "RELEASED");
            release.has(json!({"completion_recorded": false, "replayed": replayed}));
        }
    }
    a.status("tree").await.has(json!({
        "completed_at": null, "last_completed_at": null, "overdue": true, "overdue_cause": "no_completion",
    }));

    let whole = json!({"resource": "tree", "paths": ["."], "unless_completed": true});
    let lease = a.acquire(whole.clone()).await.is(200, "GRANTED");
    assert_eq!(lease["checkpoint"]["data"], 7);
    let release = a.release(&lease, json!({"outcome": "completed"})).await;
    release.has(json!({"completion_recorded": true}));
    a.acquire(whole).await.is(409, "COMPLETED");
}
