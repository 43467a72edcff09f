//! What changes a queue's order or ends a wait: priority, cancel and supersede.

use serde_json::{Value, json};

use crate::support::api::{assert_fields, column, resource_path};
use crate::support::{Answer, Api, World, eventually};

async fn waiters(api: &Api, field: &str) -> Value {
    column(&api.status("job").await["waiters"], field)
}

async fn cancel(api: &Api, waiter_id: &Value) -> Answer {
    let body = json!({"waiter_id": waiter_id, "reason": "wrong branch"});
    api.post(&resource_path("job", "cancel"), body).await
}

fn build(number: u64) -> Value {
    json!({"resource": "job", "supersede": number, "agent_id": number.to_string()})
}

#[tokio::test]
async fn higher_priorities_go_first_and_equal_ones_by_arrival() {
    let world = World::new().await;
    let a = &world.a;
    let mut held = a.hold("job", 600).await;
    let mut calls = Vec::new();
    for (index, priority) in [0, -100, 5, 100, 0, 5, -1].into_iter().enumerate() {
        let request =
            json!({"resource": "job", "priority": priority, "agent_id": index.to_string()});
        calls.push(world.either(index).enqueue(request, index as u32 + 1).await);
    }
    assert_eq!(
        waiters(a, "priority").await,
        json!([100, 5, 5, 0, 0, -1, -100])
    );
    let late = json!({"resource": "job", "priority": 1, "wait_seconds": 1});
    a.acquire(late).await.has(json!({"queue_position": 4}));
    a.renew(&held, Value::Null).await.is(200, "RENEWED");
    for index in [3, 2, 5, 0, 4, 6, 1] {
        a.release(&held, Value::Null).await.is(200, "RELEASED");
        held = (&mut calls[index]).await.unwrap().is(200, "GRANTED");
    }
}

#[tokio::test]
async fn a_priority_passes_a_waiter_for_the_same_paths_and_no_holder() {
    let World { a, b, .. } = &World::new().await;
    let on = |paths: &[&str], priority: i32| json!({"resource": "job", "paths": paths, "priority": priority});
    a.acquire(on(&["a"], 0)).await.is(200, "GRANTED");
    let _wide = b.enqueue(on(&["a", "b"], 0), 1).await;
    a.acquire(on(&["b"], 0)).await.is(409, "DENIED");
    a.acquire(on(&["a"], 100)).await.is(409, "DENIED");
    a.acquire(on(&["b"], 1)).await.is(200, "GRANTED");
}

#[tokio::test]
async fn a_waiter_keeps_one_public_id_over_its_repeats() {
    let World { a, b, .. } = &World::new().await;
    let held = a.hold("job", 600).await;
    let request_id = uuid::Uuid::new_v4().to_string();
    let mut request = json!({
        "resource": "job", "request_id": request_id, "run_id": "7", "metadata": {"commit": "abc"}, "wait_seconds": 60,
    });
    let first = a.enqueue(request.clone(), 1).await;
    let reader = b.with_new_key(json!({"role": "reader"})).await;
    let shown = reader.status("job").await["waiters"][0].clone();
    assert_fields(
        &shown,
        json!({"run_id": "7", "metadata": {"commit": "abc"}, "priority": 0}),
    );
    first.abort();
    a.await_queued("job", 0).await;

    // With another priority it has another place, and still its id.
    request["priority"] = json!(9);
    let repeat = b.enqueue(request, 1).await;
    assert_fields(
        &a.status("job").await["waiters"][0],
        json!({"waiter_id": shown["waiter_id"], "priority": 9}),
    );
    a.release(&held, Value::Null).await;
    let granted = repeat.await.unwrap().is(200, "GRANTED");
    assert!(shown["waiter_id"] != granted["lease_id"] && shown["waiter_id"] != request_id);
}

#[tokio::test]
async fn a_cancelled_wait_ends_and_so_do_its_repeats() {
    let World { a, b, db, .. } = &World::with_args(&["--sweep-interval", "1d"]).await;
    db.freeze_clock().await;
    let held = a.hold("job", 600).await;
    let request = json!({"resource": "job", "request_id": "r", "agent_id": "old"});
    let with_id = b.enqueue(request.clone(), 1).await;
    let without_id = b.enqueue(json!({"resource": "job"}), 2).await;
    let last = b.enqueue(json!({"resource": "job"}), 3).await;
    let ids = waiters(a, "waiter_id").await;
    let used = a.units_used().await;

    for (index, call) in [with_id, without_id].into_iter().enumerate() {
        (cancel(a, &ids[index]).await.is(200, "CANCELLED")).has(json!({"waiter_id": ids[index]}));
        (call.await.unwrap().is(409, "CANCELLED")).has(json!({"cancel_reason": "wrong branch"}));
        cancel(a, &ids[index]).await.is(404, "NOT_FOUND");
    }
    assert_eq!(a.units_used().await, used);
    let entry = a.get("/v1/audit?limit=2").await["entries"][1].clone();
    let detail = json!({"waiter_id": ids[0], "agent_id": "old", "reason": "wrong branch"});
    assert_fields(
        &entry,
        json!({"action": "waiter.cancel", "resource": "job", "detail": detail}),
    );

    a.release(&held, Value::Null).await;
    let next = last.await.unwrap().is(200, "GRANTED");
    cancel(a, &ids[2]).await.is(404, "NOT_FOUND");
    a.release(&next, Value::Null).await;
    db.run("delete from tickets; update resources set queued_until = null")
        .await;
    db.step_clock(23 * 3600).await;
    db.sweep().await;
    a.acquire(request.clone()).await.is(409, "CANCELLED");
    (a.acquire(json!({"resource": "other", "request_id": "r"}))
        .await)
        .is(409, "REQUEST_ID_CONFLICT");
    db.step_clock(2 * 3600).await;
    db.sweep().await;
    a.acquire(request).await.is(200, "GRANTED");
}

#[tokio::test]
async fn a_waiter_is_cancelled_between_two_requests_and_with_no_notification() {
    let World { a, b, db, .. } = &World::new().await;
    a.hold("job", 600).await;
    let request = json!({"resource": "job", "request_id": "r"});
    let gone = b.enqueue(request.clone(), 1).await;
    let ids = waiters(a, "waiter_id").await;
    gone.abort();
    a.await_queued("job", 0).await;
    db.run("update tickets set kept_until = now() + '70 seconds'")
        .await;
    cancel(a, &ids[0]).await.is(200, "CANCELLED");
    b.acquire(request).await.is(409, "CANCELLED");

    let notify = db.function("notify_nodes").await;
    db.run(&format!(
        "create or replace function {notify}(res resources, p_waiters uuid[], p_available boolean, p_changed boolean default false)
         returns void language sql as ''"
    ))
    .await;
    let waiter = b.enqueue(json!({"resource": "job"}), 1).await;
    cancel(a, &waiters(a, "waiter_id").await[0])
        .await
        .is(200, "CANCELLED");
    // Its own last attempt would come after 60 s.
    let ended = tokio::time::timeout(std::time::Duration::from_secs(45), waiter).await;
    ended.unwrap().unwrap().is(409, "CANCELLED");
}

#[tokio::test]
async fn a_higher_number_that_waits_or_was_granted_supersedes() {
    let World { a, b, .. } = &World::new().await;
    let held = a.acquire(build(1)).await.is(200, "GRANTED");
    let two = b.enqueue(build(2), 1).await;
    let rollback = b
        .enqueue(json!({"resource": "job", "agent_id": "rollback"}), 2)
        .await;
    // A caller that does not wait supersedes nobody.
    a.acquire(build(9)).await.is(409, "DENIED");
    let mut request = build(4);
    (request["wait_seconds"], request["request_id"]) = (json!(60), json!("four"));
    let four = a.start("/v1/leases", request.clone());
    (two.await.unwrap().is(409, "SUPERSEDED")).has(json!({"superseded_by": 4}));
    b.acquire(build(3)).await.is(409, "SUPERSEDED");
    let same = b.enqueue(build(4), 3).await;
    assert_eq!(waiters(a, "agent_id").await, json!(["rollback", "4", "4"]));

    a.renew(&held, Value::Null).await.is(200, "RENEWED");
    a.release(&held, Value::Null).await;
    a.release(&rollback.await.unwrap().is(200, "GRANTED"), Value::Null)
        .await;
    let four = four.await.unwrap().is(200, "GRANTED");
    let five = a.start(
        "/v1/leases",
        json!({"resource": "job", "supersede": "5", "wait_seconds": 60}),
    );
    same.await.unwrap().is(409, "SUPERSEDED");
    (b.acquire(request).await).has(json!({"replayed": true, "lease_id": four["lease_id"]}));
    a.release(&four, Value::Null).await;
    a.release(&five.await.unwrap(), json!({"outcome": "failed"}))
        .await
        .is(200, "RELEASED");
    b.acquire(build(4))
        .await
        .has(json!({"status": "SUPERSEDED", "superseded_by": 5}));
    a.status("job")
        .await
        .has(json!({"supersede": 5, "status": "AVAILABLE"}));
    b.acquire(build(5)).await.is(200, "GRANTED");
}

#[tokio::test]
async fn a_waiter_that_has_left_supersedes_nobody() {
    let World { a, b, .. } = &World::new().await;
    let held = a.hold("job", 600).await;
    let mut request = build(9);
    request["request_id"] = json!("nine");
    b.enqueue(request, 1).await.abort();
    a.await_queued("job", 0).await;
    a.release(&held, Value::Null).await;
    a.acquire(build(8)).await.is(200, "GRANTED");
}

#[tokio::test]
async fn the_number_is_the_names_and_is_kept_like_a_completion() {
    let World { a, b, db, .. } = &World::with_args(&["--sweep-interval", "1d"]).await;
    db.freeze_clock().await;
    let clear = async |query: &str| {
        a.delete(&(resource_path("job", "checkpoint") + query), Value::Null)
            .await
    };
    let highest = (1 << 53) - 1;
    let held = a
        .acquire(json!({"resource": "job", "supersede": highest, "run_id": "a"}))
        .await;
    a.release(&held, json!({"outcome": "completed"})).await;
    let plain = a.hold("job", 60).await;
    a.delete(&plain.path("/checkpoint"), Value::Null)
        .await
        .is(200, "CLEARED");
    a.release(&plain, Value::Null).await;
    clear("?run_id=a").await.is(200, "CLEARED");
    for _ in 0..2 {
        db.step_clock(399 * 86_400).await;
        db.sweep().await;
        b.acquire(build(highest - 1))
            .await
            .has(json!({"superseded_by": highest}));
    }
    clear("").await.is(200, "CLEARED");
    let held = b.acquire(build(7)).await.is(200, "GRANTED");
    b.release(&held, Value::Null).await;
    db.step_clock(402 * 86_400).await;
    db.sweep().await;
    b.acquire(build(0)).await.is(200, "GRANTED");
}

#[tokio::test]
async fn the_queues_limit_and_positions_count_all_priorities() {
    let World { a, db, .. } = &World::new().await;
    a.hold("job", 600).await;
    let _first = a.enqueue(json!({"resource": "job"}), 1).await;
    let first_place = db.function("first_place").await;
    let add = async |priority: i32, count: u32| {
        db.run(&format!(
            "insert into tickets (project_id, resource, place, seat_id, claim, node_id, mode, unless_completed,
                                  queued_at, present_until, kept_until)
             select project_id, resource, {first_place}({priority}) + n, gen_random_uuid(), '', node_id, mode, false,
                    queued_at, present_until, kept_until
             from tickets, generate_series(0, {count} - 1) n where claim <> ''"
        ))
        .await
    };
    add(50, 1_500).await;
    add(20, 500).await;
    let brief = json!({"resource": "job", "wait_seconds": 1, "priority": -3});
    a.acquire(brief.clone())
        .await
        .has(json!({"queue_position": 2_002}));
    add(-7, 7_999).await;
    let full = async || {
        a.acquire(brief.clone())
            .await
            .text("message")
            .contains("10,000")
    };
    eventually("the queue is full", full).await;
}

#[tokio::test]
async fn bad_input_names_its_field() {
    let World { a, .. } = &World::new().await;
    for (field, terms) in [
        ("priority", json!({"priority": 101})),
        ("priority", json!({"priority": -101})),
        ("priority", json!({"priority": "high"})),
        ("supersede", json!({"supersede": -1})),
        ("supersede", json!({"supersede": 1.5})),
        ("supersede", json!({"supersede": "v1.2"})),
        ("supersede", json!({"supersede": 1u64 << 53})),
        ("supersede", json!({"supersede": 1, "capacity": 2})),
        ("supersede", json!({"supersede": 1, "mode": "shared"})),
        ("supersede", json!({"supersede": 1, "paths": ["a"]})),
    ] {
        let mut request = terms;
        request["resource"] = json!("job");
        a.acquire(request).await.is_invalid(field);
    }
    for id in [Value::Null, json!("first")] {
        cancel(a, &id).await.is_invalid("waiter_id");
    }
    let request = |priority| json!({"resource": "job", "request_id": "r", "priority": priority});
    a.acquire(request(Value::Null)).await.is(200, "GRANTED");
    a.acquire(request(json!(" -0 ")))
        .await
        .has(json!({"replayed": true}));
    a.acquire(request(json!("+1")))
        .await
        .is(409, "REQUEST_ID_CONFLICT");
}
