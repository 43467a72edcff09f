//! What counts as a stale attempt, and the list of the leases that went wrong.

use serde_json::{Value, json};

use crate::support::api::{column, resource_path};
use crate::support::database::NO_SWEEPS;
use crate::support::{Answer, Api, World};

/// Renews, saves, verifies and releases, and returns those of the calls that counted.
async fn use_late(api: &Api, lease: &Answer) -> Value {
    api.renew(lease, Value::Null).await.is(200, "EXPIRED");
    api.put(&lease.path("/checkpoint"), json!({"data": 1}))
        .await
        .is(409, "STALE");
    let verify = resource_path(lease.text("resource"), "verify");
    api.post(&verify, json!({"fencing_token": lease.token()}))
        .await
        .is(409, "STALE");
    api.release(lease, Value::Null).await.is(200, "NOT_ACTIVE");
    column(
        &api.get(&lease.path("")).await["recent_stale_attempts"],
        "call",
    )
}

async fn names(api: &Api, query: &str) -> Value {
    column(
        &api.all(&format!("/v1/incidents?{query}"), "leases")
            .await
            .into(),
        "resource",
    )
}

#[tokio::test]
async fn a_late_call_is_stale_once_another_could_have_the_slot() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    let all = json!(["renew", "checkpoint", "verify", "release"]);
    for (name, revoke, seconds, expected) in [
        ("expired", None, 60, &all),
        ("evicted", Some(true), 0, &all),
        ("told in time", Some(false), 59, &json!([])),
        ("told too late", Some(false), 60, &all),
    ] {
        let lease = a.hold(name, 60).await;
        if let Some(immediate) = revoke {
            a.post(&lease.path("/revoke"), json!({"immediate": immediate}))
                .await
                .is(200, "REVOKED");
        }
        db.step_clock(seconds).await;
        assert_eq!(use_late(b, &lease).await, *expected, "{name}");
    }
    let released = a.hold("released", 60).await;
    a.release(&released, Value::Null).await.is(200, "RELEASED");
    assert_eq!(
        use_late(b, &released).await,
        json!(["checkpoint", "verify"])
    );

    let metrics = async || b.get("/v1/metrics").await.body.as_str().unwrap().to_owned();
    assert!(
        metrics()
            .await
            .contains("takeovers_total counter\nfencepost_project_takeovers_total 0\n")
    );
    for name in ["expired", "evicted", "released"] {
        a.hold(name, 60).await;
    }
    assert!(
        metrics()
            .await
            .contains("fencepost_project_takeovers_total 2\n")
    );
    assert!(
        metrics()
            .await
            .contains("fencepost_project_stale_attempts_total 14\n")
    );
}

#[tokio::test]
async fn a_replay_is_no_stale_attempt_and_a_retry_counts_once() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    let lease = a.hold("job", 60).await;
    let (renewal, save) = (
        json!({"request_id": "renewal"}),
        json!({"request_id": "save", "data": 1}),
    );
    a.renew(&lease, renewal.clone()).await.is(200, "RENEWED");
    a.put(&lease.path("/checkpoint"), save.clone())
        .await
        .is(200, "SAVED");
    db.step_clock(60).await;
    b.renew(&lease, renewal).await.is(200, "EXPIRED");
    b.put(&lease.path("/checkpoint"), save)
        .await
        .is(200, "SAVED");
    a.get(&lease.path(""))
        .await
        .has(json!({"stale_attempts": 0}));

    for api in [a, b] {
        api.release(&lease, json!({"request_id": "late"}))
            .await
            .is(200, "NOT_ACTIVE");
    }
    let shown = a
        .get(&lease.path(""))
        .await
        .has(json!({"stale_attempts": 1}));
    assert_eq!(
        shown["recent_stale_attempts"][0].as_object().unwrap().len(),
        3
    );
}

#[tokio::test]
async fn incidents_are_listed_newest_first_until_they_leave_the_history() {
    let World { a, b, db, .. } = &World::with_args(NO_SWEEPS).await;
    db.freeze_clock().await;
    let batch = json!({"resources": ["t/1", "t/2", "t/3"], "ttl_seconds": 5});
    a.post("/v1/leases/batch", batch).await.is(200, "GRANTED");
    a.hold("live", 600).await;
    for (name, outcome) in [("fine", "completed"), ("failed", "failed")] {
        a.release(&a.hold(name, 60).await, json!({"outcome": outcome}))
            .await;
    }
    db.step_clock(10).await;
    let revoked = a.hold("revoked", 60).await;
    a.post(&revoked.path("/revoke"), Value::Null).await;

    // The three expired at one moment, with one token, and nothing has recorded that yet.
    let before = names(b, "limit=1").await;
    let listed = before.as_array().unwrap();
    assert_eq!(
        (listed.len(), &listed[0], &listed[4]),
        (5, &json!("revoked"), &json!("failed"))
    );
    let first_page = b.get("/v1/incidents?limit=2").await;
    assert_eq!(
        first_page["leases"][0],
        b.get(&resource_path("revoked", "history")).await["leases"][0]
    );
    db.sweep().await;
    let rest = b
        .get(&format!(
            "/v1/incidents?cursor={}",
            first_page.text("next_cursor")
        ))
        .await;
    assert_eq!(column(&rest["leases"], "resource"), json!(listed[2..]));
    assert_eq!(names(b, "prefix=t/").await, json!(listed[1..4]));

    let reader = a
        .with_new_key(json!({"role": "reader", "prefix": "re"}))
        .await;
    let own = reader.get("/v1/incidents").await;
    assert_eq!(column(&own["leases"], "resource"), json!(["revoked"]));
    assert!(
        own["leases"][0]
            .get("lease_id")
            .or(own["leases"][0].get("key_id"))
            .is_none()
    );
    reader
        .get("/v1/incidents?prefix=t/")
        .await
        .is(403, "FORBIDDEN");
    for (query, field) in [
        ("cursor=6a6f62", "cursor"),
        ("limit=0", "limit"),
        ("prefix=t*", "prefix"),
    ] {
        b.get(&format!("/v1/incidents?{query}"))
            .await
            .is_invalid(field);
    }

    for _ in 0..2 {
        db.step_clock(31 * 86_400).await;
        db.sweep().await;
    }
    assert_eq!(
        (db.count("leases").await, db.count("incidents").await),
        (0, 0)
    );
}

#[tokio::test]
async fn a_prefix_is_served_however_many_incidents_others_have() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    a.release(&a.hold("rare", 60).await, json!({"outcome": "failed"}))
        .await;
    db.run(
        "with ended as (
             insert into leases (project_id, id, resource, token, slot, capacity, mode, ttl_seconds,
                                 granted_at, expires_at, ended_at, end_reason, holds_slot)
             select id, gen_random_uuid(), case when n <= 1100 then 'earlier' else 'secret' end, n, 0, 1, 'exclusive', 1,
                    now(), now(), now() + n * interval '1 ms', 'expired', false
             from projects, generate_series(1, 2200) n returning *)
         insert into incidents select project_id, resource, token, incident_position(ended_at, token, id) from ended",
    )
    .await;
    let rare = a
        .get("/v1/incidents?prefix=rare")
        .await
        .has(json!({"next_cursor": null}));
    assert_eq!(column(&rare["leases"], "resource"), json!(["rare"]));

    let narrow = a
        .with_new_key(json!({"role": "reader", "prefix": "earlier"}))
        .await;
    let passed_over = narrow.get("/v1/incidents").await.has(json!({"leases": []}));
    assert!(
        !passed_over
            .text("next_cursor")
            .contains(&hex::encode("secret"))
    );
    let tokens = column(
        &narrow.all("/v1/incidents?limit=100", "leases").await.into(),
        "fencing_token",
    );
    assert_eq!(
        tokens,
        (1..=1100)
            .rev()
            .map(|token| token.to_string())
            .collect::<Value>()
    );
}
