//! A release takes the attempt of its node's first waiter along.

use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::{Database, World};

/// Notifications are recorded and not sent.
async fn record_notifications(db: &Database) {
    let notify = db.function("notify_nodes").await;
    db.run(&format!(
        "create table public.notified (waiters uuid[]);
         create or replace function {notify}(res resources, p_waiters uuid[], p_available boolean, p_changed boolean default false)
         returns void language sql as 'insert into public.notified values (p_waiters)'"
    ))
    .await;
}

#[tokio::test]
async fn a_waiter_on_the_releasing_node_is_granted_before_the_release_is_answered() {
    let World { a, db, .. } = &World::new().await;
    record_notifications(db).await;
    // The poll wakes nobody, and shows that a waiter has gone to sleep.
    let peek = db.function("peek_queue").await;
    db.run(&format!(
        r#"create table public.polled (resource text);
           create or replace function {peek}(p_project uuid, p_resource text) returns json language sql as $$
               insert into public.polled values (p_resource) returning '{{"waiters": [], "available": false}}'::json $$"#
    ))
    .await;
    for (name, capacity) in [("lock", 1), ("semaphore", 2)] {
        let request = json!({"resource": name, "capacity": capacity, "ttl_seconds": 600});
        let mut held = Vec::new();
        for _ in 0..capacity {
            held.push(a.acquire(request.clone()).await.is(200, "GRANTED"));
        }
        let waiter = a.enqueue(request, 1).await;
        db.await_true(&format!(
            "select count(*) > 0 from public.polled where resource = '{name}'"
        ))
        .await;

        a.release(&held[0], Value::Null).await.is(200, "RELEASED");
        let leases = db.count(&format!("leases where resource = '{name}'")).await;
        assert_eq!(leases, capacity + 1);
        (waiter.await.unwrap().is(200, "GRANTED")).has(json!({"slot": 0}));
    }
    assert_eq!(db.count("public.notified").await, 0);
}

#[tokio::test]
async fn a_follower_that_is_not_first_is_not_run_and_the_first_is_notified() {
    let db = Database::new().await;
    db.project("main", "unlimited");
    record_notifications(&db).await;
    let [node, holder, first, second] = [1, 2, 3, 4].map(Uuid::from_u128);
    let live_nodes = db.function("live_nodes").await;
    db.run(&format!(
        "create or replace function {live_nodes}() returns uuid[] language sql as $$ select array['{node}'::uuid] $$"
    ))
    .await;
    let project = db.value("select id from projects").await;
    let key = db.value("select id from api_keys").await;
    let call = |operation: &str, seat: Uuid| {
        json!({
            "operation": operation, "project_id": project, "key_id": key, "node_id": node, "seat_id": seat,
            "new_lease_ids": [seat], "wait_ms": 60_000, "resource": "job", "ttl_seconds": 600, "mode": "exclusive",
            "capacity": 1, "unless_completed": false, "lease_id": holder,
        })
    };
    let session = &mut db.connect().await;
    for (seat, place) in [(holder, None), (first, Some(1)), (second, Some(2))] {
        let replies = db
            .run_group(session, &json!([call("acquire", seat)]), false)
            .await;
        assert_eq!(replies[0]["place"], json!(place), "{replies}");
    }

    let tickets = "select json_agg(xmin::text order by place) from tickets";
    let before = db.value(tickets).await;
    let group = json!([call("release", second), call("acquire_if_woken", second)]);
    let replies = db.run_group(session, &group, false).await;
    assert_eq!(replies[0]["released"]["wakes_follower"], false);
    assert_eq!(replies[1]["refused"], false);
    assert_eq!(db.count("leases").await, 1);
    assert_eq!(db.value(tickets).await, before);
    let notified = db
        .value("select json_agg(waiters) from public.notified")
        .await;
    assert_eq!(notified, json!([[first]]));
}
