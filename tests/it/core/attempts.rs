//! Counting the attempts at a task, giving up on it, and reading its progress.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::World;
use crate::support::api::tally;

const PROGRESS: &str = "/v1/resources/task/progress";

fn attempt(max_attempts: u32) -> Value {
    json!({"resource": "task", "unless_completed": true, "max_attempts": max_attempts})
}

#[tokio::test]
async fn a_task_is_given_up_when_its_last_attempt_has_ended_and_not_before() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    let mut named = attempt(2);
    named["request_id"] = "first".into();
    let first = a.acquire(named.clone()).await.has(json!({"attempt": 1}));
    b.acquire(named)
        .await
        .has(json!({"attempt": 1, "replayed": true}));
    a.put(&first.path("/checkpoint"), json!({"data": {"row": 7}}))
        .await;
    db.step_clock(60).await;
    let plain = a.hold("task", 60).await;
    assert!(plain.body.get("attempt").is_none());
    a.release(&plain, Value::Null).await;

    let last = b.acquire(attempt(2)).await.has(json!({"attempt": 2}));
    a.acquire(attempt(2)).await.is(409, "DENIED");
    a.get(PROGRESS)
        .await
        .has(json!({"attempts": 2, "exhausted": false}));
    let waiters = [
        a.enqueue(attempt(2), 1).await,
        b.enqueue(attempt(2), 2).await,
    ];
    b.release(&last, Value::Null).await;
    for waiter in waiters {
        waiter
            .await
            .unwrap()
            .is(409, "EXHAUSTED")
            .has(json!({"attempts": 2, "resource": "task"}));
    }
    a.await_queued("task", 0).await;
    a.status("task")
        .await
        .is(200, "AVAILABLE")
        .has(json!({"attempts": 2, "exhausted": true}));
    let progress = b
        .get(PROGRESS)
        .await
        .has(json!({"exhausted": true, "completion": null}));
    assert_eq!(progress["checkpoint"]["data"], json!({"row": 7}));
    b.get(&format!("{PROGRESS}?run_id=monday"))
        .await
        .has(json!({"attempts": 0, "checkpoint": null}));

    let more = a.acquire(attempt(3)).await.has(json!({"attempt": 3}));
    a.release(&more, json!({"outcome": "completed", "result": [1]}))
        .await;
    a.acquire(attempt(3)).await.is(409, "COMPLETED");
    let units = a.units_used().await;
    let done = b
        .get(PROGRESS)
        .await
        .has(json!({"attempts": 3, "exhausted": false, "checkpoint": null}));
    assert_eq!(
        (&done["completion"]["result"], a.units_used().await),
        (&json!([1]), units + 1)
    );

    a.delete("/v1/resources/task/checkpoint", Value::Null)
        .await
        .is(200, "CLEARED");
    b.acquire(attempt(1)).await.has(json!({"attempt": 1}));
}

#[tokio::test]
async fn racing_workers_make_no_more_attempts_than_the_limit() {
    let world = World::new().await;
    let work = async |index| {
        let (api, mut request) = (world.either(index), attempt(3));
        request["wait_seconds"] = 60.into();
        let answer = api.acquire(request).await;
        if answer.code == 200 {
            api.release(&answer, json!({"outcome": "failed"})).await;
        }
        answer
    };
    let answers = join_all((0..20).map(work)).await;
    assert_eq!(
        (tally(&answers, "GRANTED"), tally(&answers, "EXHAUSTED")),
        (3, 17)
    );
}

#[tokio::test]
async fn max_attempts_needs_work_that_one_holder_can_complete() {
    let World { a, .. } = &World::new().await;
    for (field, value) in [
        ("unless_completed", json!(false)),
        ("capacity", json!(2)),
        ("mode", json!("shared")),
        ("paths", json!(["src"])),
        ("max_attempts", json!(0)),
    ] {
        let mut request = attempt(1);
        request[field] = value;
        a.acquire(request).await.is_invalid("max_attempts");
    }
    a.get(&format!("{PROGRESS}?run_id={}", "x".repeat(129)))
        .await
        .is_invalid("run_id");
}
