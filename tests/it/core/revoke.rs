//! Revocation, and the story that history tells afterwards.

use serde_json::{Value, json};

use crate::support::World;
use crate::support::api::{assert_fields, column, resource_path};

#[tokio::test]
async fn an_operator_finds_a_stuck_holder_revokes_it_and_reads_the_story() {
    let World { a, b, db, .. } = &World::new().await;
    db.set_clock("'2030-01-15 12:00:00Z'").await;
    let stuck = a
        .acquire(json!({"resource": "job", "agent_id": "stuck", "ttl_seconds": 600}))
        .await;
    a.renew(&stuck, Value::Null).await.is(200, "RENEWED");
    let waiter = b
        .enqueue(json!({"resource": "job", "agent_id": "next"}), 1)
        .await;

    let status = b.status("job").await;
    assert_eq!(column(&status["waiters"], "agent_id"), json!(["next"]));
    let revoke = format!(
        "/v1/leases/{}/revoke",
        status["holders"][0]["lease_id"].as_str().unwrap()
    );
    db.step_clock(10).await;
    let gently = b.post(&revoke, json!({"reason": "hung on NFS"})).await;
    gently
        .is(200, "REVOKED")
        .has(json!({"available_at": stuck["expires_at"]}));
    a.renew(&stuck, Value::Null)
        .await
        .is(200, "EXPIRED")
        .has(json!({"reason": "revoked"}));
    b.status("job")
        .await
        .is(200, "BUSY")
        .has(json!({"active": 0, "queued": 1}));

    db.step_clock(5).await;
    let at_once = b.post(&revoke, json!({"immediate": true})).await;
    at_once
        .is(200, "REVOKED")
        .has(json!({"available_at": "2030-01-15T12:00:15.000000Z"}));
    let next = waiter.await.unwrap().is(200, "GRANTED");
    assert_eq!(next["previous"]["reason"], "revoked");
    a.put(&stuck.path("/checkpoint"), json!({"data": 1}))
        .await
        .is(409, "STALE");
    let write = json!({"fencing_token": stuck["fencing_token"], "operation": "send invoice"});
    a.post(&resource_path("job", "verify"), write)
        .await
        .is(409, "STALE");

    let history = &b.get(&resource_path("job", "history")).await["leases"].clone();
    assert_fields(
        &history[0],
        json!({"resource": "job", "status": "ACTIVE", "agent_id": "next", "ended_at": null}),
    );
    assert_fields(
        &history[1],
        json!({
            "resource": "job", "status": "REVOKED", "agent_id": "stuck", "fencing_token": stuck["fencing_token"],
            "granted_at": "2030-01-15T12:00:00.000000Z", "ended_at": "2030-01-15T12:00:10.000000Z",
            "reason": "revoked", "revoke_reason": "hung on NFS", "renewals": 1, "stale_attempts": 2, "takeover_ms": 5000,
        }),
    );
    let attempts = &history[1]["recent_stale_attempts"];
    assert_eq!(column(attempts, "call"), json!(["checkpoint", "verify"]));
    assert_eq!(attempts[1]["operation"], "send invoice");
}

#[tokio::test]
async fn a_revoked_slot_is_free_when_its_holder_releases_or_would_have_expired() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    let (polite, silent) = (a.hold("polite", 100).await, a.hold("silent", 100).await);
    for lease in [&polite, &silent] {
        b.post(&lease.path("/revoke"), Value::Null)
            .await
            .is(200, "REVOKED");
        b.acquire(json!({"resource": lease["resource"]}))
            .await
            .is(409, "DENIED")
            .has(json!({"retry_after_seconds": 100}));
    }
    let waiter = b.enqueue(json!({"resource": "polite"}), 1).await;
    a.release(&polite, json!({"outcome": "completed"}))
        .await
        .is(200, "NOT_ACTIVE")
        .has(json!({"reason": "revoked"}));
    waiter.await.unwrap().is(200, "GRANTED");
    assert_eq!(db.count("progress where completed_at is not null").await, 0);

    db.step_clock(99).await;
    b.acquire(json!({"resource": "silent"}))
        .await
        .is(409, "DENIED");
    db.step_clock(1).await;
    let successor = b.hold("silent", 100).await;
    b.post(&silent.path("/revoke"), json!({"immediate": true}))
        .await
        .is(200, "REVOKED");
    a.release(&silent, Value::Null).await.is(200, "NOT_ACTIVE");
    b.get(&successor.path("")).await.is(200, "ACTIVE");
}

#[tokio::test]
async fn history_times_takeovers_per_slot_and_keeps_the_last_ten_stale_attempts() {
    let World { a, db, .. } = &World::new().await;
    db.freeze_clock().await;
    let take = async |ttl: u32| {
        a.acquire(json!({"resource": "pool", "capacity": 2, "ttl_seconds": ttl}))
            .await
    };
    let (_lasting, brief) = (take(600).await, take(10).await);
    db.step_clock(13).await;
    a.release(&take(600).await, Value::Null).await;
    db.step_clock(7).await;
    take(600).await;
    for attempt in 0..12 {
        let write =
            json!({"fencing_token": brief["fencing_token"], "operation": format!("{attempt}")});
        a.post(&resource_path("pool", "verify"), write)
            .await
            .is(409, "STALE");
    }
    let history = &a.get(&resource_path("pool", "history")).await["leases"].clone();
    assert_eq!(
        column(history, "takeover_ms"),
        json!([null, null, 3000, null])
    );
    assert_eq!(history[2]["stale_attempts"], 12);
    let last_ten: Vec<_> = (2..12).map(|attempt| attempt.to_string()).collect();
    assert_eq!(
        column(&history[2]["recent_stale_attempts"], "operation"),
        json!(last_ten)
    );
}
