//! The database machine's clock is a year ahead for a moment, and is then corrected.

use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, waitpid};
use serde_json::{Value, json};

use super::faketime::Faketime;
use super::own_postgres::Postgres;
use crate::support::Node;

const YEAR_MICROS: i64 = 365 * 86_400 * 1_000_000;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/real-clock"]
async fn a_jump_of_the_real_clock_sweeps_nothing_young_and_leaves_no_phantom_waiter() {
    let clock = Faketime::new();
    let server = Postgres::on_clock(&clock);
    let db = &server.db;
    let key = db.project("main", "unlimited");
    let mut doomed = Node::start(&db.url, &["--sweep-interval=1d"]);
    let node = Node::start(&db.url, &["--sweep-interval=1d"]);
    let (api, leaving) = (node.api(&key), doomed.api(&key));
    let once = json!({"resource": "once", "request_id": "once", "unless_completed": true});
    let done = api.acquire(once.clone()).await.is(200, "GRANTED");
    api.release(&done, json!({"outcome": "completed"}))
        .await
        .is(200, "RELEASED");
    let untouched = api.hold("untouched", 3_600).await;

    clock.shift(YEAR_MICROS).await;
    db.sweep().await;
    db.await_count("nodes where alive_until > now()", 2).await;
    let lease = api.hold("job", 600).await;
    let waiter = leaving.enqueue(json!({"resource": "job"}), 1).await;
    doomed.signal(Signal::SIGSTOP);
    // Until all its threads have stopped, the node could still see the waiter leave.
    waitpid(doomed.pid(), Some(WaitPidFlag::WUNTRACED)).unwrap();
    waiter.abort();
    doomed.stop(Signal::SIGKILL).await;
    api.release(&lease, Value::Null).await.is(200, "RELEASED");
    db.await_count(
        "uptime_periods where began_at > now() - interval '1 day'",
        1,
    )
    .await;
    db.sweep().await;

    clock.shift(0).await;
    assert_eq!(db.count("tickets where present_until > now()").await, 1);
    api.status("job").await.is(200, "AVAILABLE");
    api.hold("job", 60).await;
    api.renew(&untouched, Value::Null).await.is(200, "RENEWED");
    api.acquire(once)
        .await
        .is(409, "EXPIRED")
        .has(json!({"replayed": true, "reason": "released"}));
    let again = json!({"resource": "once", "unless_completed": true});
    api.acquire(again).await.is(409, "COMPLETED");

    db.sweep().await;
    assert_eq!(db.count("tickets").await, 0);
    db.await_count("uptime_periods where began_at > now()", 0)
        .await;
}
