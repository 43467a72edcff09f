//! A batch with a `count`, which takes some of its names.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::freezes::freeze;
use crate::support::api::{column, resource_path};
use crate::support::{Answer, Api, World};

async fn take(api: &Api, request: &Value) -> Answer {
    api.insist(Method::POST, "/v1/leases/batch", request.clone())
        .await
}

#[track_caller]
fn names(batch: &Answer) -> Value {
    column(&batch.clone().is(200, "GRANTED")["leases"], "resource")
}

fn lease(batch: &Answer, index: usize) -> Answer {
    Answer {
        body: batch["leases"][index].clone(),
        ..batch.clone()
    }
}

fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("task/{number}")).collect()
}

#[tokio::test]
async fn it_takes_new_names_as_given_and_then_those_free_longest() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    let rigs = |count: u32| json!({"resources": ["f", "e", "d", "c", "b", "a"], "count": count, "ttl_seconds": 600});
    a.hold("c", 2).await;
    for name in ["a", "f"] {
        let held = a.hold(name, 60).await;
        a.release(&held, Value::Null).await;
        db.step_clock(5).await;
    }
    freeze(a, "d", "broken").await;
    let used = a.units_used().await;
    assert_eq!(names(&take(a, &rigs(1)).await), json!(["e"]));
    assert_eq!(names(&take(b, &rigs(2)).await), json!(["b", "a"]));
    db.step_clock(100).await;
    (take(a, &rigs(3)).await.is(409, "DENIED"))
        .has(json!({"busy": ["e", "d", "b", "a"], "retry_after_seconds": 60, "resource": "d"}));
    let third = take(a, &rigs(1)).await;
    assert_eq!(names(&third), json!(["c"]));
    assert_eq!(third["leases"][0]["previous"]["reason"], "expired");
    assert_eq!(a.units_used().await - used, 5);
    a.status("f").await.has(json!({"status": "AVAILABLE"}));
}

#[tokio::test]
async fn it_passes_over_waiters_semaphores_and_minimum_holds() {
    let World { a, b, db, .. } = &World::new().await;
    a.set_policy("pinned", json!({"capacity": 2})).await;
    a.acquire(json!({"resource": "slots", "capacity": 2})).await;
    a.acquire(json!({"resource": "read", "mode": "shared"}))
        .await;
    a.release(&a.hold("rests", 60).await, json!({"min_hold_seconds": 600}))
        .await;
    let request =
        json!({"resources": ["pinned", "slots", "read", "rests", "new", "newer"], "count": 3});
    take(b, &request)
        .await
        .is(409, "DENIED")
        .has(json!({"busy": ["pinned", "slots", "read", "rests"]}));
    assert_eq!(db.count("resources").await, 4, "a refusal stores nothing");
}

#[tokio::test]
async fn tasks_are_resumed_given_up_on_and_finished() {
    let World { a, b, .. } = &World::new().await;
    let next = |count: u32| {
        json!({
            "resources": ["a", "b", "c"], "count": count, "run_id": "today", "unless_completed": true, "max_attempts": 2,
        })
    };
    let (completed, failed) = (
        json!({"outcome": "completed"}),
        json!({"outcome": "failed"}),
    );
    let all = take(a, &next(32)).await;
    a.release(&lease(&all, 0), completed.clone()).await;
    a.put(
        &lease(&all, 1).path("/checkpoint"),
        json!({"data": {"row": 7}}),
    )
    .await;
    a.release(&lease(&all, 1), failed.clone()).await;
    take(b, &next(3))
        .await
        .is(409, "DENIED")
        .has(json!({"busy": ["c"]}));
    a.release(&lease(&all, 2), failed).await;

    let rest = take(b, &next(3)).await;
    assert_eq!(names(&rest), json!(["b", "c"]));
    lease(&rest, 0).has(json!({"attempt": 2, "run_id": "today"}));
    assert_eq!(rest["leases"][0]["checkpoint"]["data"], json!({"row": 7}));
    a.release(&lease(&rest, 0), completed).await;
    // Its last attempt may yet succeed.
    take(a, &next(1)).await.is(409, "DENIED");
    a.release(&lease(&rest, 1), Value::Null).await;
    let used = a.units_used().await;
    take(a, &next(2))
        .await
        .is(409, "COMPLETED")
        .has(json!({"exhausted": ["c"]}));
    assert_eq!(a.units_used().await, used + 1);
    (a.get(&(resource_path("c", "progress") + "?run_id=today"))
        .await)
        .has(json!({"exhausted": true, "attempts": 2}));

    a.delete(
        &(resource_path("c", "checkpoint") + "?run_id=today"),
        Value::Null,
    )
    .await;
    freeze(a, "c", "not now").await;
    assert_eq!(
        take(a, &next(1)).await.is(409, "DENIED")["frozen"]["reason"],
        "not now"
    );
}

#[tokio::test]
async fn work_that_is_passed_over_stays_finished() {
    let World { a, db, .. } = &World::with_args(&["--sweep-interval", "1d"]).await;
    db.freeze_clock().await;
    let next = json!({"resources": ["a"], "count": 1, "unless_completed": true});
    a.release(
        &lease(&take(a, &next).await, 0),
        json!({"outcome": "completed"}),
    )
    .await;
    for _ in 0..3 {
        db.step_clock(399 * 86_400).await;
        db.sweep().await;
        take(a, &next)
            .await
            .is(409, "COMPLETED")
            .has(json!({"exhausted": []}));
    }
}

#[tokio::test]
async fn copies_of_a_request_get_the_same_leases_for_one_charge() {
    let world = World::new().await;
    let [a, b] = &world.project_on_plan("tight", &["--units", "4"]);
    let request =
        |id: &str, count: u32| json!({"resources": numbered(50), "count": count, "request_id": id});
    take(a, &request("too many", 5))
        .await
        .is(429, "QUOTA_EXCEEDED");
    assert_eq!(world.db.count("resources").await, 0);
    for id in ["first", "last units"] {
        let sent = request(id, 2);
        let answers = join_all((0..8).map(|index| take([a, b][index % 2], &sent))).await;
        let ids =
            |answer: &Answer| column(&answer.clone().is(200, "GRANTED")["leases"], "lease_id");
        assert!(answers.iter().all(|answer| ids(answer) == ids(&answers[0])));
        assert_eq!(
            answers
                .iter()
                .filter(|answer| answer["replayed"] == false)
                .count(),
            1
        );
        take(b, &request(id, 1))
            .await
            .is(409, "REQUEST_ID_CONFLICT");
        a.release(&lease(&answers[0], 1), Value::Null).await;
        take(b, &sent).await.is(409, "EXPIRED");
    }
    assert_eq!(a.units_used().await, 4);
}

#[tokio::test]
async fn it_waits_only_for_a_name_that_it_picks_and_then_looks_again() {
    let World { a, b, db, .. } = &World::new().await;
    a.hold("held", 600).await;
    for name in ["first", "second", "third"] {
        a.release(&a.hold(name, 60).await, Value::Null).await;
    }
    let request = json!({"resources": ["held", "first", "second", "third"], "count": 1});
    let _stalled = db.lock_resource("held").await;
    assert_eq!(names(&take(a, &request).await), json!(["first"]));

    let mut lock = db.lock_resource("second").await;
    let waiting = b.start("/v1/leases/batch", request);
    db.await_blocked(1).await;
    let change = "update resources set frozen = '{}' where name = 'second'; commit";
    crate::support::database::run(&mut lock, change).await;
    assert_eq!(names(&waiting.await.unwrap()), json!(["third"]));
}

#[tokio::test]
async fn workers_with_lists_in_any_order_do_each_task_once() {
    let world = World::new().await;
    let work = async |worker: usize| {
        let (api, mut tasks, mut done) = (world.either(worker), numbered(120), Vec::new());
        if worker % 4 >= 2 {
            fastrand::shuffle(&mut tasks);
        }
        for call in 0.. {
            let request = json!({
                "resources": tasks, "count": 1 + worker % 3, "unless_completed": true, "request_id": format!("{worker} {call}"),
            });
            let batch = take(api, &request).await;
            match batch.status() {
                "COMPLETED" => break,
                "DENIED" => continue,
                _ => {}
            }
            for (index, name) in names(&batch).as_array().unwrap().iter().enumerate() {
                let completed = json!({"outcome": "completed", "request_id": format!("{name}")});
                api.insist(Method::DELETE, &lease(&batch, index).path(""), completed)
                    .await
                    .is(200, "RELEASED");
                done.push(name.as_str().unwrap().to_owned());
            }
        }
        done
    };
    let done = join_all((0..12).map(work)).await.concat();
    assert_eq!((done.len(), BTreeSet::from_iter(&done).len()), (120, 120));
    assert!(
        world
            .nodes
            .iter()
            .all(|node| !node.log().contains("deadlock"))
    );
}

#[tokio::test]
async fn checkpoints_that_do_not_fit_are_marked_as_left_out() {
    let World { a, .. } = &World::new().await;
    let request = json!({"resources": numbered(32), "count": 32});
    let first = take(a, &request).await;
    let data = json!("x".repeat(32 * 1024 - 2));
    for index in 0..32 {
        a.put(
            &lease(&first, index).path("/checkpoint"),
            json!({"data": data}),
        )
        .await
        .is(200, "SAVED");
        a.release(&lease(&first, index), Value::Null).await;
    }
    let second = take(a, &request).await;
    assert!(second.body.to_string().len() < 1 << 20);
    let leases = second["leases"].as_array().unwrap();
    let (whole, cut): (Vec<_>, Vec<_>) = leases
        .iter()
        .partition(|lease| lease["checkpoint"]["data"] == data);
    assert_eq!(whole.len(), 7);
    assert!(whole.iter().all(|lease| lease.get("left_out").is_none()));
    assert!(cut.iter().all(
        |lease| lease["left_out"] == json!(["checkpoint"]) && lease.get("checkpoint").is_none()
    ));
}

#[tokio::test]
async fn bad_input_names_its_field() {
    let World { a, .. } = &World::new().await;
    for (field, request) in [
        ("count", json!({"resources": ["a"], "count": 0})),
        ("count", json!({"resources": ["a"], "count": 2})),
        ("count", json!({"resources": numbered(40), "count": 33})),
        ("resources", json!({"resources": numbered(33)})),
        (
            "resources",
            json!({"resources": numbered(1_001), "count": 1}),
        ),
        ("resources", json!({"resources": ["a", "a"], "count": 1})),
        ("run_id", json!({"resources": ["a"], "run_id": "1"})),
        (
            "unless_completed",
            json!({"resources": ["a"], "unless_completed": true}),
        ),
        (
            "max_attempts",
            json!({"resources": ["a"], "max_attempts": 1}),
        ),
        (
            "max_attempts",
            json!({"resources": ["a"], "count": 1, "max_attempts": 1}),
        ),
    ] {
        take(a, &request).await.is_invalid(field);
    }
    let confined = a.with_new_key(json!({"prefix": "task/"})).await;
    take(
        &confined,
        &json!({"resources": ["task/1", "other"], "count": 1}),
    )
    .await
    .is(403, "FORBIDDEN");
    assert_eq!(
        names(
            &take(
                &confined,
                &json!({"resources": numbered(1_000), "count": "1"})
            )
            .await
        ),
        json!(["task/0"])
    );
}
