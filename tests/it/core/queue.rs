//! Fair waiting: first come, first served, across nodes.

use std::collections::VecDeque;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use sqlx::postgres::PgListener;

use crate::support::World;
use crate::support::api::{assert_fields, column, resource_path};
use crate::support::database::RUNNING;

/// A condition on `tickets`. Migration 0010 makes the same hash.
fn has_request_id(id: &str) -> String {
    format!("claim = sha256(convert_to(project_id || resource || E'\\n{id}', 'UTF8'))")
}

#[tokio::test]
async fn forty_agents_share_a_pool_that_is_resized_while_they_wait() {
    let world = World::new().await;
    let World { a, b, db, .. } = &world;
    let resize = async |capacity: u32| {
        b.put(
            &resource_path("pool", "policy"),
            json!({"capacity": capacity}),
        )
        .await
    };
    let request = |agent: usize| json!({"resource": "pool", "mode": "semaphore", "agent_id": format!("{agent}"), "ttl_seconds": 600, "wait_seconds": 60});
    resize(5).await;
    let (mut holders, mut waiters) = (VecDeque::new(), VecDeque::new());
    for agent in 0..5 {
        holders.push_back(
            world
                .either(agent)
                .acquire(request(agent))
                .await
                .is(200, "GRANTED"),
        );
    }
    for agent in 5..40 {
        waiters.push_back(
            world
                .either(agent)
                .enqueue(request(agent), waiters.len() as u32 + 1)
                .await,
        );
    }
    let busy = "pg_stat_activity where datname = current_database() and state like 'idle in%'";
    assert_eq!(db.count(busy).await, 0, "a waiter holds no transaction");

    // Each step resizes the pool or lets its oldest holder finish.
    let mut capacity = 5;
    for step in 0..42 {
        if let Some(size) = [(10, 8), (20, 2)]
            .into_iter()
            .find_map(|(at, size)| (at == step).then_some(size))
        {
            resize(size).await;
            capacity = size as usize;
        } else {
            world
                .either(step)
                .release(&holders.pop_front().unwrap(), Value::Null)
                .await
                .is(200, "RELEASED");
        }
        // Only the head of the queue is awaited, so serving anyone else would never end.
        while holders.len() < capacity
            && let Some(next) = waiters.pop_front()
        {
            holders.push_back(next.await.unwrap().is(200, "GRANTED"));
        }
        let counts = json!({"active": holders.len(), "queued": waiters.len()});
        assert_fields(&a.get("/v1/resources").await["resources"][0], counts);
    }
    assert_eq!((a.units_used().await, db.count("tickets").await), (40, 0));
}

#[tokio::test]
async fn nobody_jumps_a_present_waiter() {
    let World { a, b, nodes, db } = &World::new().await;
    let lease = a.hold("job", 600).await;
    let waiter = b
        .enqueue(json!({"resource": "job", "agent_id": "first"}), 1)
        .await;
    assert_eq!(
        column(&a.status("job").await["waiters"], "agent_id"),
        json!(["first"])
    );
    // Its node cannot claim the slot while it is stopped, and is made to count as alive meanwhile.
    nodes[1].signal(Signal::SIGSTOP);
    db.await_count(&format!("{RUNNING} and query like '%check_in(%'"), 0)
        .await;
    // A heartbeat from the future would count as dead.
    let lies_ahead = db.function("lies_ahead").await;
    db.run(&format!(
        "update nodes set alive_until = 'infinity';
         create or replace function {lies_ahead}(p_time timestamptz, p_within interval default null)
         returns boolean language sql as 'select p_time > clock_timestamp()'"
    ))
    .await;
    a.release(&lease, Value::Null).await.is(200, "RELEASED");

    a.acquire(json!({"resource": "job"}))
        .await
        .is(409, "DENIED")
        .has(json!({"retry_after_seconds": 1, "holders": []}));
    a.post("/v1/leases/batch", json!({"resources": ["job"]}))
        .await
        .is(409, "DENIED");
    a.acquire(json!({"resource": "job", "capacity": 2}))
        .await
        .is(409, "CAPACITY_CONFLICT");
    a.status("job")
        .await
        .is(200, "BUSY")
        .has(json!({"active": 0, "queued": 1}));
    nodes[1].signal(Signal::SIGCONT);
    waiter.await.unwrap().is(200, "GRANTED");
}

#[tokio::test]
async fn a_request_id_keeps_the_place_for_ten_seconds() {
    let World { a, b, db, .. } = &World::new().await;
    let lease = a.hold("job", 600).await;
    let ask = |id: &str, seconds: u32| json!({"resource": "job", "request_id": id, "wait_seconds": seconds});
    let holds_place = |position: u32| json!({"queue_position": position, "retry_after_seconds": 0});
    a.acquire(ask("early", 1))
        .await
        .is(409, "DENIED")
        .has(holds_place(1));
    // Both times count from the denial. The place is then kept longer, for a slow machine's sake.
    let kept = "tickets where kept_until - returns_by between '7 seconds' and '8 seconds'";
    assert_eq!(db.count(kept).await, 1);
    db.run("update tickets set kept_until = clock_timestamp() + '60 seconds'; update resources set queued_until = queued_until + '60 seconds'").await;
    let late = b.enqueue(ask("late", 60), 1).await;
    let anonymous = b
        .acquire(json!({"resource": "job", "wait_seconds": 1}))
        .await
        .has(json!({"queue_position": 3}));
    assert_ne!(
        anonymous["retry_after_seconds"], 0,
        "without a request_id no place is kept"
    );

    b.acquire(ask("early", 0)).await.has(holds_place(1));
    let early = b.enqueue(ask("early", 60), 2).await;
    a.acquire(ask("lapsed", 1)).await.has(holds_place(3));
    let last = a.enqueue(ask("last", 60), 3).await;
    db.run(&format!(
        "update tickets set kept_until = clock_timestamp() where {}",
        has_request_id("lapsed")
    ))
    .await;
    let lapsed = a.enqueue(ask("lapsed", 60), 4).await;

    let mut holder = lease;
    for waiter in [early, late, last, lapsed] {
        a.release(&holder, Value::Null).await.is(200, "RELEASED");
        holder = waiter.await.unwrap().is(200, "GRANTED");
    }
}

#[tokio::test]
async fn a_waiter_between_calls_is_passed_over() {
    let World { a, .. } = &World::new().await;
    let lease = a.hold("job", 600).await;
    a.acquire(json!({"resource": "job", "request_id": "away", "wait_seconds": 1}))
        .await
        .is(409, "DENIED");
    a.release(&lease, Value::Null).await.is(200, "RELEASED");
    a.status("job")
        .await
        .is(200, "AVAILABLE")
        .has(json!({"queued": 0}));
    a.hold("job", 60).await;
}

#[tokio::test]
async fn twins_share_a_place_and_a_lease() {
    let World { a, b, db, .. } = &World::new().await;
    let lease = a.hold("job", 600).await;
    let request = json!({"resource": "job", "request_id": "twin", "wait_seconds": 60});
    let [first, second, quitter] = [a, b, b].map(|api| api.start("/v1/leases", request.clone()));
    db.await_count("tickets", 3).await;
    quitter.abort();
    db.await_count("tickets where present_until > now()", 2)
        .await;
    let _behind = a.enqueue(json!({"resource": "job"}), 2).await;

    a.release(&lease, Value::Null).await.is(200, "RELEASED");
    let granted = first.await.unwrap().is(200, "GRANTED");
    second
        .await
        .unwrap()
        .is(200, "GRANTED")
        .has(json!({"lease_id": granted["lease_id"]}));
    assert_eq!(a.units_used().await, 2);
}

#[tokio::test]
async fn the_ttl_starts_at_the_grant() {
    let World { a, b, db, .. } = &World::new().await;
    db.set_clock("'2030-01-15 12:00:00Z'").await;
    let lease = a.hold("job", 600).await;
    let sent = std::time::Instant::now();
    let waiter = b
        .enqueue(json!({"resource": "job", "ttl_seconds": 5}), 1)
        .await;
    let queued = std::time::Instant::now();
    db.step_clock(100).await;
    let waited_ms = queued.elapsed().as_millis();
    a.release(&lease, Value::Null).await;
    let grant = waiter
        .await
        .unwrap()
        .is(200, "GRANTED")
        .has(json!({"expires_at": "2030-01-15T12:01:45.000000Z"}));
    let valid_for_ms = u128::from(grant["valid_for_ms"].as_u64().unwrap());
    assert!(
        (5000 + waited_ms..=5000 + sent.elapsed().as_millis()).contains(&valid_for_ms),
        "{valid_for_ms}"
    );
}

#[tokio::test]
async fn past_ten_thousand_waiters_a_call_is_denied_at_once() {
    let World { a, db, .. } = &World::new().await;
    a.hold("job", 600).await;
    let _first = a.enqueue(json!({"resource": "job"}), 1).await;
    db.run(
        "insert into tickets (project_id, resource, place, seat_id, claim, node_id, mode, unless_completed,
                              queued_at, present_until, kept_until)
         select project_id, resource, n, gen_random_uuid(), int4send(n), node_id, mode, false,
             queued_at, present_until, kept_until from tickets, generate_series(2, 9999) n",
    )
    .await;
    let _last = a.enqueue(json!({"resource": "job"}), 10_000).await;
    let denied = a
        .acquire(json!({"resource": "job", "wait_seconds": 60}))
        .await
        .is(409, "DENIED");
    assert!(denied.text("message").contains("10,000") && denied["queue_position"].is_null());
}

#[tokio::test]
async fn a_position_deep_in_the_queue_leaves_out_early_gaps() {
    let World { a, db, .. } = &World::new().await;
    a.hold("job", 600).await;
    let _first = a.enqueue(json!({"resource": "job"}), 1).await;
    db.run(
        "insert into tickets (project_id, resource, place, seat_id, claim, node_id, mode, unless_completed,
                              queued_at, present_until, kept_until)
         select project_id, resource, n, gen_random_uuid(), int4send(n), node_id, mode, false,
             queued_at, present_until, kept_until from tickets, generate_series(102, 1600) n",
    )
    .await;
    a.acquire(json!({"resource": "job", "wait_seconds": 1, "request_id": "last"}))
        .await
        .is(409, "DENIED")
        .has(json!({"queue_position": 1501}));
}

#[tokio::test]
async fn a_release_notifies_only_those_who_can_be_granted() {
    let World { a, b, db, .. } = &World::new().await;
    let mut listener = PgListener::connect(&db.url.replace("@/", "@localhost/"))
        .await
        .unwrap();
    listener.listen("fencepost_wake").await.unwrap();
    let plain = a.hold("plain", 600).await;
    a.acquire(json!({"resource": "plain"}))
        .await
        .is(409, "DENIED");
    a.renew(&plain, Value::Null).await;
    a.release(&plain, json!({"outcome": "completed"}))
        .await
        .is(200, "RELEASED");

    let lease = a.hold("job", 600).await;
    let first = b
        .enqueue(json!({"resource": "job", "request_id": "first"}), 1)
        .await;
    let _second = b.enqueue(json!({"resource": "job"}), 2).await;
    let first_id = db
        .value(&format!(
            "select seat_id from tickets where {}",
            has_request_id("first")
        ))
        .await;
    a.release(&lease, Value::Null).await;
    first.await.unwrap().is(200, "GRANTED");
    db.run("notify fencepost_wake, 'end'").await;

    let only: Value = listener.recv().await.unwrap().payload().parse().unwrap();
    assert_eq!(
        (&only["resource"], &only["waiters"]),
        (&json!("job"), &json!([first_id]))
    );
    assert_eq!(listener.recv().await.unwrap().payload(), "end");
}
