//! Freezing a name.

use serde_json::{Value, json};

use crate::support::api::{column, resource_path};
use crate::support::{Answer, Api, World};

pub async fn freeze(api: &Api, name: &str, reason: &str) -> Answer {
    let path = resource_path(name, "freeze");
    (api.post(&path, json!({"reason": reason})).await).is(200, "FROZEN")
}

pub async fn unfreeze(api: &Api, name: &str) -> Answer {
    let path = resource_path(name, "unfreeze");
    api.post(&path, Value::Null).await.is(200, "UNFROZEN")
}

#[tokio::test]
async fn holders_and_waiters_stay_and_nobody_is_granted_until_it_is_lifted() {
    let World { a, b, db, .. } = &World::new().await;
    let worker = b.with_new_key(json!({"role": "worker"})).await;
    let request = json!({"resource": "deploy", "request_id": "held"});
    let held = a.acquire(request.clone()).await.is(200, "GRANTED");
    let first = (worker.enqueue(json!({"resource": "deploy", "agent_id": "first"}), 1)).await;
    let second = (a.enqueue(json!({"resource": "deploy", "agent_id": "second"}), 2)).await;
    let version = a.status("deploy").await["version"].clone();
    let watch = json!({"changed_since": version, "timeout_seconds": 60});
    let watcher = worker.start(&resource_path("deploy", "wait"), watch);

    let frozen = freeze(a, "deploy", "incident 7").await["frozen"].clone();
    assert_eq!(frozen["reason"], "incident 7");
    assert_eq!(frozen["by"]["name"], "first key");
    assert!(frozen["by"]["id"].is_string());
    let mut for_workers = frozen.clone();
    for_workers["by"]["id"] = Value::Null;
    watcher.await.unwrap().has(json!({"frozen": for_workers}));

    b.renew(&held, Value::Null).await.is(200, "RENEWED");
    b.acquire(request).await.has(json!({"replayed": true}));
    b.release(&held, Value::Null).await.is(200, "RELEASED");
    for terms in [
        json!({"priority": 100}),
        json!({"mode": "shared"}),
        json!({"paths": ["a"], "priority": 100}),
        json!({"wait_seconds": 1, "priority": 100}),
    ] {
        let mut request = terms;
        request["resource"] = json!("deploy");
        let denial = worker.acquire(request).await.is(409, "DENIED");
        assert!(denial.text("message").contains("incident 7"));
        denial.has(json!({"frozen": for_workers, "retry_after_seconds": 60}));
    }
    a.hold("busy", 600).await;
    (b.post(
        "/v1/leases/batch",
        json!({"resources": ["busy", "deploy", "free"]}),
    ))
    .await
    .is(409, "DENIED")
    .has(json!({"frozen": frozen, "resource": "deploy", "busy": ["busy", "deploy"]}));
    let status =
        (b.status("deploy").await).has(json!({"status": "BUSY", "active": 0, "frozen": frozen}));
    assert_eq!(
        column(&status["waiters"], "agent_id"),
        json!(["first", "second"])
    );
    assert_eq!(db.count("leases where resource = 'deploy'").await, 1);

    unfreeze(b, "deploy").await.has(json!({"was_frozen": true}));
    let granted = first.await.unwrap().is(200, "GRANTED");
    a.release(&granted, Value::Null).await.is(200, "RELEASED");
    second.await.unwrap().is(200, "GRANTED");
    assert_eq!(a.status("deploy").await.body.get("frozen"), None);
}

#[tokio::test]
async fn a_waiter_on_paths_and_one_for_a_semaphore_wait_for_the_thaw() {
    let World { a, b, .. } = &World::new().await;
    for (name, terms) in [
        ("tree", json!({"paths": ["a"]})),
        ("pool", json!({"capacity": 3})),
    ] {
        freeze(a, name, "new").await;
        let mut request = terms;
        request["resource"] = json!(name);
        let waiter = b.enqueue(request, 1).await;
        unfreeze(a, name).await;
        waiter.await.unwrap().is(200, "GRANTED");
    }
}

#[tokio::test]
async fn no_policy_call_clear_or_sweep_lifts_it() {
    let World { a, b, db, .. } = &World::with_args(&["--sweep-interval", "1d"]).await;
    db.freeze_clock().await;
    let used = a.hold("used", 60).await;
    a.release(&used, Value::Null).await;
    for name in ["used", "never used"] {
        freeze(a, name, "holiday").await;
        a.set_policy(name, json!({"max_hold_seconds": 5})).await;
        a.set_policy(name, json!({})).await;
        for route in ["policy", "checkpoint"] {
            assert_eq!(
                a.delete(&resource_path(name, route), Value::Null)
                    .await
                    .code,
                200
            );
        }
    }
    db.step_clock(500 * 86_400).await;
    db.sweep().await;
    assert_eq!(db.count("leases").await, 0);
    for name in ["used", "never used"] {
        let denial = b.acquire(json!({"resource": name})).await.is(409, "DENIED");
        assert_eq!(denial["frozen"]["reason"], "holiday");
    }
    let metrics = a.get("/v1/metrics").await.body;
    assert!((metrics.as_str().unwrap()).contains("fencepost_resource_frozen{resource=\"used\"} 1"));
    unfreeze(a, "never used").await;
    assert_eq!(db.count("resources").await, 1);
}

#[tokio::test]
async fn it_is_free_audited_and_safe_to_repeat() {
    let World { a, b, .. } = &World::new().await;
    let first = freeze(a, "deploy", "one").await;
    assert_eq!(freeze(b, "deploy", "one").await.body, first.body);
    let bare = b
        .post(&resource_path("deploy", "freeze"), Value::Null)
        .await;
    assert_eq!(bare.body, first.body);
    assert_eq!(freeze(b, "deploy", "two").await["frozen"]["reason"], "two");
    unfreeze(a, "deploy").await;
    unfreeze(a, "deploy")
        .await
        .has(json!({"was_frozen": false}));

    let entries = a.get("/v1/audit?limit=3").await["entries"].clone();
    assert_eq!(
        column(&entries, "action"),
        json!(["resource.unfreeze", "resource.freeze", "resource.freeze"])
    );
    assert_eq!(
        column(&entries, "detail"),
        json!([{"reason": "two"}, {"reason": "two"}, {"reason": "one"}])
    );
    assert_eq!(a.units_used().await, 0);
}

#[tokio::test]
async fn a_pattern_a_bad_reason_and_too_many_are_refused() {
    let world = World::new().await;
    let [a, _] = &world.project("capped", "pro");
    let attempt = async |name, body| a.post(&resource_path(name, "freeze"), body).await;
    attempt("deploy/*", Value::Null)
        .await
        .is_invalid("resource");
    for reason in [json!(""), json!("x".repeat(513)), json!(7)] {
        attempt("deploy", json!({"reason": reason}))
            .await
            .is_invalid("reason");
    }
    freeze(a, "deploy", "first").await;
    (world.db.run(
        "insert into resources (project_id, name, frozen, kept_from)
         select project_id, n::text, frozen, kept_from from resources, generate_series(1, 999) n",
    ))
    .await;
    attempt("more", Value::Null).await.is(403, "FORBIDDEN");
    freeze(a, "deploy", "another reason").await;
    assert_eq!(world.db.count("resources").await, 1000);
}
