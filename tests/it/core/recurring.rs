//! Runs of one job, how the last lease ended, and jobs that are overdue.

use serde_json::{Value, json};

use crate::support::api::{assert_fields, column};
use crate::support::database::NO_SWEEPS;
use crate::support::metrics::metric;
use crate::support::{Answer, Api, World, eventually};

const DAY: i64 = 86_400;
const POLICY: &str = "/v1/resources/job/policy";

async fn start(api: &Api, run_id: Option<&str>) -> Answer {
    api.acquire(
        json!({"resource": "job", "run_id": run_id, "unless_completed": true, "agent_id": "host"}),
    )
    .await
}

async fn complete(api: &Api, run_id: &str) {
    let lease = start(api, Some(run_id)).await;
    api.release(&lease, json!({"outcome": "completed"}))
        .await
        .is(200, "RELEASED");
}

#[tokio::test]
async fn progress_belongs_to_a_run_and_exclusion_to_the_resource() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    for run_id in [None, Some("monday"), Some("tuesday")] {
        let lease = start(a, run_id).await.is(200, "GRANTED");
        assert_eq!(
            (&lease["run_id"], &lease["checkpoint"]),
            (&json!(run_id), &Value::Null)
        );
        a.put(&lease.path("/checkpoint"), json!({"data": [run_id]}))
            .await
            .is(200, "SAVED");
        start(b, Some("wednesday")).await.is(409, "DENIED");
        db.step_clock(60).await;
    }
    let monday = start(b, Some("monday")).await;
    assert_eq!(monday["checkpoint"]["data"], json!(["monday"]));
    assert_eq!(monday["previous"]["run_id"], "tuesday");
    let late = a
        .enqueue(
            json!({"resource": "job", "run_id": "monday", "unless_completed": true}),
            1,
        )
        .await;
    let next = a
        .enqueue(
            json!({"resource": "job", "run_id": "tuesday", "unless_completed": true}),
            2,
        )
        .await;
    b.release(&monday, json!({"outcome": "completed", "result": 1}))
        .await;
    let refusal = late.await.unwrap().is(409, "COMPLETED");
    assert_fields(
        &refusal["receipt"],
        json!({"run_id": "monday", "result": 1}),
    );
    let tuesday = next.await.unwrap().is(200, "GRANTED");
    assert_eq!(tuesday["checkpoint"]["data"], json!(["tuesday"]));
    a.release(&tuesday, Value::Null).await;

    let done = a
        .get("/v1/resources/job/status?run_id=monday")
        .await
        .has(json!({"checkpoint": null}));
    a.status("job")
        .await
        .has(json!({"completed_at": null, "last_completed_at": done.text("completed_at")}));
    a.delete("/v1/resources/job/checkpoint?run_id=monday", Value::Null)
        .await
        .is(200, "CLEARED");
    complete(a, "monday").await;
    assert_eq!(start(a, None).await["checkpoint"]["data"], json!([null]));
}

#[tokio::test]
async fn a_run_id_is_part_of_the_request_and_needs_a_whole_exclusive_lease() {
    let World { a, .. } = &World::new().await;
    let request = |run_id: Value| json!({"resource": "job", "request_id": "r", "run_id": run_id});
    a.acquire(request(json!("monday"))).await.is(200, "GRANTED");
    a.acquire(request(json!("monday")))
        .await
        .has(json!({"replayed": true, "run_id": "monday"}));
    for other in [json!("tuesday"), Value::Null] {
        a.acquire(request(other))
            .await
            .is(409, "REQUEST_ID_CONFLICT");
    }
    for (field, value) in [
        ("capacity", json!(2)),
        ("mode", json!("shared")),
        ("paths", json!(["src"])),
        ("run_id", json!("")),
    ] {
        let mut body = request(json!("monday"));
        body[field] = value;
        a.acquire(body).await.is_invalid("run_id");
    }
}

#[tokio::test]
async fn a_finished_job_stays_finished_after_its_history_has_gone() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    db.freeze_clock().await;
    for run_id in [None, Some("2027-01")] {
        let done = json!({"outcome": "completed", "result": 7});
        a.release(&start(a, run_id).await, done)
            .await
            .is(200, "RELEASED");
    }
    let completed_at = a.status("job").await["completed_at"].clone();
    db.step_clock(366 * DAY).await;
    db.sweep().await;
    assert_eq!(db.count("leases").await, 0);
    for run_id in [None, Some("2027-01")] {
        let refused = start(a, run_id).await.is(409, "COMPLETED");
        assert_eq!(refused["receipt"]["run_id"], json!(run_id));
        assert_eq!(refused["receipt"]["result"], 7);
    }
    a.status("job")
        .await
        .has(json!({"completed_at": completed_at, "last_completed_at": completed_at}));
    a.delete("/v1/resources/job/checkpoint", Value::Null)
        .await
        .is(200, "CLEARED");
    start(a, None).await.is(200, "GRANTED");
}

#[tokio::test]
async fn progress_is_kept_for_400_days_from_its_last_use() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    db.freeze_clock().await;
    let resume = async |run_id: Option<&str>, data: Option<u32>| {
        let lease = a
            .acquire(json!({"resource": "job", "run_id": run_id}))
            .await
            .is(200, "GRANTED");
        if let Some(data) = data {
            a.put(&lease.path("/checkpoint"), json!({"data": data}))
                .await
                .is(200, "SAVED");
        }
        a.release(&lease, Value::Null).await.is(200, "RELEASED");
        lease["checkpoint"]["data"].clone()
    };
    for run_id in [None, Some("resumed"), Some("written"), Some("abandoned")] {
        resume(run_id, Some(1)).await;
    }
    complete(a, "refused").await;
    complete(a, "read").await;

    db.step_clock(300 * DAY).await;
    db.sweep().await;
    // The second use comes too soon to move the date, and must still be followed by all 400 days.
    let mut dates = Vec::new();
    for seconds in [0, DAY - 1] {
        db.step_clock(seconds).await;
        for run_id in [None, Some("resumed")] {
            assert_eq!(resume(run_id, None).await, 1);
        }
        resume(Some("written"), Some(2)).await;
        start(a, Some("refused")).await.is(409, "COMPLETED");
        a.get("/v1/resources/job/status?run_id=read")
            .await
            .is(200, "AVAILABLE");
        dates.push(
            db.value("select json_agg(used_at order by run_id) from progress")
                .await,
        );
    }
    assert_eq!(dates[0], dates[1]);

    for (days, kept) in [
        (
            99,
            json!(["", "abandoned", "read", "refused", "resumed", "written"]),
        ),
        (2, json!(["", "refused", "resumed", "written"])),
        (299, json!(["", "refused", "resumed", "written"])),
        (1, Value::Null),
    ] {
        db.step_clock(days * DAY).await;
        db.sweep().await;
        let runs = db.value("select json_agg(run_id order by run_id) from progress");
        assert_eq!(runs.await, kept, "{days} days on");
    }
}

#[tokio::test]
async fn status_and_history_say_how_the_last_lease_ended() {
    let World { a, db, .. } = &World::new().await;
    db.freeze_clock().await;
    a.status("job")
        .await
        .has(json!({"last": null, "last_completed_at": null, "overdue": false}));
    let failed = start(a, Some("monday")).await;
    let result = json!({"exit_code": 3, "error": ["not a type"], "output": "\u{0}"});
    a.release(&failed, json!({"outcome": "failed", "result": result}))
        .await;
    let lease = start(a, Some("tuesday")).await;
    assert_fields(
        &a.get("/v1/resources").await["resources"][0]["last"],
        json!({"agent_id": "host", "run_id": "monday", "reason": "released", "outcome": "failed"}),
    );
    db.step_clock(60).await;
    assert_fields(
        &a.status("job").await["last"],
        json!({"run_id": "tuesday", "reason": "expired", "outcome": null, "ended_at": lease["expires_at"]}),
    );
    let history = a.get("/v1/resources/job/history").await;
    assert_eq!(
        column(&history["leases"], "run_id"),
        json!(["tuesday", "monday"])
    );
    assert_eq!(
        column(&history["leases"], "failure"),
        json!([null, {"exit_code": 3}])
    );
}

#[tokio::test]
async fn a_job_is_overdue_from_its_last_completion_or_the_setting_and_through_clean_up() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    db.freeze_clock().await;
    a.hold("unwatched", 60).await;
    let after = async |seconds: i64, overdue: bool| {
        db.step_clock(seconds).await;
        a.status("job").await.has(json!({"overdue": overdue}));
        let listed = a.get("/v1/resources?overdue=true").await;
        assert_eq!(
            column(&listed["resources"], "resource"),
            if overdue { json!(["job"]) } else { json!([]) }
        );
    };
    a.put(POLICY, json!({"expect_every_seconds": 100})).await;
    after(99, false).await;
    a.put(
        POLICY,
        json!({"expect_every_seconds": 100, "lock_delay_seconds": 1}),
    )
    .await;
    after(1, true).await;
    a.put(POLICY, json!({"expect_every_seconds": 99})).await;
    after(0, true).await;
    a.put(POLICY, json!({"expect_every_seconds": 100})).await;
    a.release(
        &start(a, Some("monday")).await,
        json!({"outcome": "failed"}),
    )
    .await;
    after(0, true).await;
    complete(a, "monday").await;
    after(99, false).await;
    after(1, true).await;
    a.put(POLICY, json!({"expect_every_seconds": 50})).await;
    after(0, true).await;
    a.put(POLICY, json!({"expect_every_seconds": 150})).await;
    after(49, false).await;
    after(1, true).await;

    let completed_at = a.status("job").await["last_completed_at"].clone();
    db.step_clock(40 * DAY).await;
    db.sweep().await;
    assert_eq!(db.count("leases").await, 0);
    after(0, true).await;
    a.status("job")
        .await
        .has(json!({"last_completed_at": completed_at}));
    a.delete(POLICY, Value::Null).await;
    after(0, false).await;
}

#[tokio::test]
async fn an_update_of_a_policy_changes_only_what_it_names() {
    let World { a, db, .. } = &World::new().await;
    a.put(
        POLICY,
        json!({"capacity": 3, "max_hold_seconds": 60, "expect_every_seconds": 10}),
    )
    .await;
    let updated = json!({"capacity": 3, "max_hold_seconds": null, "lock_delay_seconds": 5, "expect_every_seconds": 10});
    a.patch(
        POLICY,
        json!({"max_hold_seconds": null, "lock_delay_seconds": 5}),
    )
    .await
    .has(updated.clone());
    a.patch(POLICY, json!({"expect_every_seconds": 0}))
        .await
        .is_invalid("expect_every_seconds");
    a.patch(POLICY, Value::Null).await.has(updated);
    a.patch(
        POLICY,
        json!({"capacity": null, "lock_delay_seconds": null}),
    )
    .await;
    assert_eq!(db.count("resources").await, 1);
    a.patch(POLICY, json!({"expect_every_seconds": null})).await;
    assert_eq!(
        db.count("resources").await + db.count("expectations").await,
        0
    );
}

#[tokio::test]
async fn expectations_count_among_a_capped_projects_policies() {
    let world = World::new().await;
    let [api, _] = &world.project_on_plan("capped", &["--units", "10"]);
    world
        .db
        .run(
            "insert into expectations select id, 'job/' || number, 60, now(), now()
                  from projects, generate_series(1, 999) number where name = 'capped'",
        )
        .await;
    assert_eq!(
        api.put(POLICY, json!({"capacity": 2, "expect_every_seconds": 60}))
            .await
            .code,
        200
    );
    api.put(
        "/v1/resources/more/policy",
        json!({"expect_every_seconds": 60}),
    )
    .await
    .is(403, "FORBIDDEN");
}

#[tokio::test]
async fn a_projects_metrics_are_free_and_show_each_name_that_has_a_policy() {
    let World { a, b, db, .. } = &World::new().await;
    db.set_clock("'2031-01-01T00:00:00Z'").await;
    a.put(POLICY, json!({"expect_every_seconds": 10})).await;
    a.put("/v1/resources/a%5C%22%7D/policy", json!({"capacity": 2}))
        .await;
    a.hold("no-policy", 600).await;
    complete(a, "monday").await;
    db.step_clock(10).await;
    a.hold("job", 600).await;
    let _waiter = a.enqueue(json!({"resource": "job"}), 1).await;
    let reader = b.with_new_key(json!({"role": "reader"})).await;
    let scraped = reader.get("/v1/metrics").await;
    let text = scraped.body.as_str().unwrap();
    for line in [
        "fencepost_project_units_used 3\n",
        "fencepost_resource_holders{resource=\"job\"} 1\n",
        "fencepost_resource_waiters{resource=\"job\"} 1\n",
        "fencepost_resource_overdue{resource=\"job\"} 1\n",
        "fencepost_resource_last_outcome{resource=\"job\",outcome=\"completed\"} 1\n",
        "fencepost_resource_last_completed_timestamp_seconds{resource=\"job\"} 1924992000\n",
        r#"fencepost_resource_overdue{resource="a\\\"}"} 0"#,
    ] {
        assert!(text.contains(line), "no {line} in {text}");
    }
    assert!(!text.contains("no-policy"));
    assert_eq!(a.units_used().await, 3);
}

#[tokio::test]
async fn the_nodes_together_count_each_ended_lease_once() {
    let world = World::with_args(&["--metrics-listen=127.0.0.1:0", "--sweep-interval=1s"]).await;
    let World { a, db, nodes, .. } = &world;
    db.freeze_clock().await;
    let (released, revoked) = (a.hold("released", 600).await, a.hold("revoked", 600).await);
    let expired = a.hold("expired", 5).await;
    a.hold("forgotten", 5).await;
    db.step_clock(300).await;
    for _ in 0..2 {
        a.release(&released, json!({"request_id": "r"})).await;
        a.post(&revoked.path("/revoke"), Value::Null).await;
        a.renew(&expired, Value::Null).await;
    }
    for (reason, count) in [("expired", 2.0), ("revoked", 1.0), ("released", 1.0)] {
        let name = format!("fencepost_leases_ended_total{{reason=\"{reason}\"}}");
        eventually(&format!("{name} is {count}"), async || {
            let counts = [
                metric(&nodes[0], &name).await,
                metric(&nodes[1], &name).await,
            ];
            counts.into_iter().flatten().sum::<f64>() == count
        })
        .await;
    }
}
