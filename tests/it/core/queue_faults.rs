//! The queue when waiters, nodes and notifications fail.

use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, waitpid};
use serde_json::{Value, json};

use crate::support::World;

/// A waiter that is granted only by its last attempt, after 60 s, was never woken.
async fn granted_in_time(waiter: tokio::task::JoinHandle<crate::support::Answer>) {
    let answer = tokio::time::timeout(std::time::Duration::from_secs(30), waiter).await;
    answer
        .expect("the waiter was not woken")
        .unwrap()
        .is(200, "GRANTED");
}

#[tokio::test]
async fn the_last_of_a_hundred_is_served_when_the_others_die() {
    let mut world = World::new().await;
    let lease = world.a.hold("job", 600).await;
    let request = |index: usize| json!({"resource": "job", "wait_seconds": 60, "request_id": format!("{index}")});
    let doomed: Vec<_> = (0..99)
        .map(|index| world.either(index).start("/v1/leases", request(index)))
        .collect();
    world.a.await_queued("job", 99).await;
    let last = world.a.enqueue(request(99), 100).await;

    // The second node's waiters die with it, so that it cannot say so. The first node's hang up.
    world.nodes[1].signal(Signal::SIGSTOP);
    waitpid(world.nodes[1].pid(), Some(WaitPidFlag::WUNTRACED)).unwrap();
    doomed.iter().for_each(|waiter| waiter.abort());
    world.nodes[1].stop(Signal::SIGKILL).await;
    world
        .db
        .await_count("tickets where present_until > now()", 50)
        .await;
    assert_eq!(
        world
            .db
            .count("nodes where alive_until > clock_timestamp() + interval '3 seconds'")
            .await,
        0
    );

    world
        .a
        .release(&lease, Value::Null)
        .await
        .is(200, "RELEASED");
    granted_in_time(last).await;
    assert_eq!(world.db.count("leases").await, 2);
}

#[tokio::test]
async fn a_release_during_the_first_attempt_is_not_missed() {
    let World { a, b, db, .. } = &World::new().await;
    for round in 0..10 {
        let name = format!("job-{round}");
        let lease = a.hold(&name, 600).await;
        // The release queues right behind the attempt, and commits before the waiter sleeps.
        let lock = db.lock_resource(&name).await;
        let waiter = b.start("/v1/leases", json!({"resource": name, "wait_seconds": 60}));
        db.await_blocked(1).await;
        let unlock = async {
            db.await_blocked(2).await;
            drop(lock);
        };
        tokio::join!(a.release(&lease, Value::Null), unlock)
            .0
            .is(200, "RELEASED");
        granted_in_time(waiter).await;
    }
}

#[tokio::test]
async fn waiters_wake_without_any_notification() {
    let World { a, b, db, .. } = &World::new().await;
    let listeners = "pg_stat_activity where datname = current_database() and application_name like 'fencepost listens%'";
    let lease = a.hold("job", 600).await;
    let waiter = b.enqueue(json!({"resource": "job"}), 1).await;
    db.await_count(listeners, 2).await;
    db.run(&format!(
        "select pg_terminate_backend(pid, 10000) from {listeners}"
    ))
    .await;
    a.release(&lease, Value::Null).await;
    granted_in_time(waiter).await;
    db.await_count(listeners, 2).await;

    let notify = db.function("notify_nodes").await;
    db.run(&format!(
        "create or replace function {notify}(res resources, p_waiters uuid[], p_available boolean, p_changed boolean default false)
         returns void language sql as 'select'"
    ))
    .await;
    let lease = a.hold("other", 600).await;
    let waiter = b.enqueue(json!({"resource": "other"}), 1).await;
    a.release(&lease, Value::Null).await;
    granted_in_time(waiter).await;
}

#[tokio::test]
async fn expiries_with_no_traffic_serve_the_whole_queue() {
    let world = World::new().await;
    let lease = world.a.hold("job", 600).await;
    let mut waiters = Vec::new();
    for index in 0..3 {
        waiters.push(
            world
                .either(index)
                .enqueue(
                    json!({"resource": "job", "ttl_seconds": 1}),
                    index as u32 + 1,
                )
                .await,
        );
    }
    world.a.release(&lease, Value::Null).await;
    for waiter in waiters {
        granted_in_time(waiter).await;
    }
    let overlaps = "leases a, leases b where a.token < b.token and b.granted_at < a.ended_at";
    assert_eq!(world.db.count(overlaps).await, 0);
}

#[tokio::test]
async fn a_stopping_node_answers_its_waiters_and_their_places_are_kept() {
    let mut world = World::new().await;
    let (a, b) = (world.a.clone(), world.b.clone());
    let lease = a.hold("job", 600).await;
    let request = json!({"resource": "job", "request_id": "moved"});
    let queued = b.enqueue(request.clone(), 1).await;
    let _behind = a.enqueue(json!({"resource": "job"}), 2).await;
    let watching = b.start("/v1/resources/job/wait", json!({"timeout_seconds": 60}));
    world
        .db
        .await_count("resources where watched_until is not null", 1)
        .await;

    assert!(world.nodes[1].stop(Signal::SIGTERM).await.success());
    queued.await.unwrap().is(503, "UNAVAILABLE");
    watching.await.unwrap().is(503, "UNAVAILABLE");
    a.status("job").await.has(json!({"queued": 1}));

    let moved = a.enqueue(request, 2).await;
    a.release(&lease, Value::Null).await;
    granted_in_time(moved).await;
}

/// The tests' nodes connect by a Unix socket, which has no timeout.
#[tokio::test]
async fn the_backend_of_a_frozen_listener_is_ended() {
    let World { nodes, db, .. } = &World::with_args(&["--sweep-interval=1s"]).await;
    let listeners = "pg_stat_activity where datname = current_database() and application_name like 'fencepost listens%'";
    let listening = format!("{listeners} and query in ('select', 'LISTEN \"fencepost_wake\"')");
    db.await_count(&listening, 2).await;
    let pids = format!("select array_agg(pid) from {listeners}");
    let before = db.value(&pids).await;
    nodes[1].signal(Signal::SIGSTOP);
    waitpid(nodes[1].pid(), Some(WaitPidFlag::WUNTRACED)).unwrap();
    db.run(
        "select pg_notify('fencepost_test', repeat('x', 7000) || n) from generate_series(1, 300) n",
    )
    .await;

    db.await_count(listeners, 1).await;
    let survivor = db.value(&pids).await;
    assert!(before.as_array().unwrap().contains(&survivor[0]));
    nodes[1].signal(Signal::SIGCONT);
    db.await_count(&listening, 2).await;
}
