//! Sweeps keep storage bounded, and never change an answer that was promised.

use serde_json::{Value, json};

use crate::support::api::{column, resource_path, tally};
use crate::support::database::{NO_SWEEPS, run};
use crate::support::metrics::metric;
use crate::support::{World, eventually};

const DAY: i64 = 86_400;

#[tokio::test]
async fn nodes_leave_nothing_of_names_that_were_used_once() {
    let world = World::with_args(&[
        "--sweep-interval",
        "1s",
        "--history-retention",
        "2d",
        "--progress-retention",
        "1d",
    ])
    .await;
    let mut highest = 0;
    for index in 0..250 {
        let api = world.either(index);
        let lease = api
            .acquire(json!({"resource": format!("once/{index}"), "request_id": format!("{index}")}))
            .await;
        highest = highest.max(lease.token());
        match index % 4 {
            0 => {
                api.release(
                    &lease,
                    json!({"outcome": "completed", "request_id": format!("end-{index}")}),
                )
                .await
            }
            1 => {
                api.put(&lease.path("/checkpoint"), json!({"data": index}))
                    .await
            }
            2 => api.post(&lease.path("/revoke"), Value::Null).await,
            _ => lease,
        };
    }
    world.db.step_clock(3 * DAY).await;
    for table in ["leases", "receipts", "progress"] {
        world.db.await_count(table, 0).await;
    }
    // A name that still had progress when its history went is looked at again later.
    world.db.step_clock(3 * DAY).await;
    world.db.await_count("resources", 0).await;

    world.db.step_clock(-10 * DAY).await;
    assert!(world.a.hold("once/0", 60).await.token() > highest);
}

#[tokio::test]
async fn history_is_kept_for_as_long_as_receipts_need_it() {
    let World { a, db, .. } = &World::with_args(&[
        "--sweep-interval=1s",
        "--history-retention=1d",
        "--receipt-retention=5d",
    ])
    .await;
    for name in ["older", "younger"] {
        let lease = a.hold(name, 60).await;
        a.release(&lease, Value::Null).await.is(200, "RELEASED");
        db.step_clock(3 * DAY).await;
    }
    db.await_count("leases where resource = 'older'", 0).await;
    assert_eq!(db.count("leases where resource = 'younger'").await, 1);
}

#[tokio::test]
async fn nothing_is_kept_longer_because_the_sweep_of_expiries_came_last() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    a.acquire(json!({"resource": "job", "request_id": "r"}))
        .await
        .is(200, "GRANTED");
    db.step_clock(31 * DAY).await;
    let sweep = db.function("sweep").await;
    for (kind, days, left) in [("receipts", 1, 1), ("history", 30, 1), ("receipts", 1, 0)] {
        db.value(&format!("select {sweep}('{kind}', {days} * 86400)"))
            .await;
        assert_eq!(db.count("receipts").await, left, "after {kind}");
    }
    assert_eq!(db.count("resources").await, 0);
}

#[tokio::test]
async fn a_grants_receipt_is_kept_until_a_day_after_its_lease_ends() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    db.freeze_clock().await;
    let request = json!({"resource": "job", "ttl_seconds": DAY, "request_id": "r"});
    let lease = a.acquire(request.clone()).await;
    for round in 0..4 {
        db.step_clock(DAY - 1).await;
        a.renew(&lease, json!({"request_id": format!("renew-{round}")}))
            .await
            .is(200, "RENEWED");
        db.sweep().await;
        a.acquire(request.clone())
            .await
            .is(200, "GRANTED")
            .has(json!({"replayed": true}));
    }
    assert_eq!(
        db.count("receipts where not is_grant").await,
        2,
        "those of the last 24 hours"
    );

    a.release(&lease, Value::Null).await.is(200, "RELEASED");
    db.step_clock(DAY).await;
    db.sweep().await;
    a.acquire(request.clone()).await.is(409, "EXPIRED");
    db.step_clock(1).await;
    db.sweep().await;
    a.acquire(request)
        .await
        .is(200, "GRANTED")
        .has(json!({"replayed": false}));
}

#[tokio::test]
async fn a_resource_in_use_loses_only_its_old_history() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    db.freeze_clock().await;
    a.put(
        &resource_path("job", "policy"),
        json!({"max_hold_seconds": 100}),
    )
    .await;
    let old = a.hold("job", 60).await;
    a.put(&old.path("/checkpoint"), json!({"data": "kept"}))
        .await
        .is(200, "SAVED");
    db.step_clock(20 * DAY).await;
    let recent = a.hold("job", 60).await;

    db.step_clock(30 * DAY).await;
    db.sweep().await;
    let history = a.get(&resource_path("job", "history")).await;
    assert_eq!(
        column(&history["leases"], "lease_id"),
        json!([recent["lease_id"]])
    );

    db.step_clock(61).await;
    db.sweep().await;
    assert_eq!(
        (db.count("leases").await, db.count("progress").await),
        (0, 1)
    );
    db.step_clock(400 * DAY).await;
    db.sweep().await;
    db.step_clock(31 * DAY).await;
    db.sweep().await;
    assert_eq!(db.count("progress").await, 0);
    a.get(&resource_path("job", "policy"))
        .await
        .has(json!({"max_hold_seconds": 100}));
    a.delete(&resource_path("job", "policy"), Value::Null).await;
    db.step_clock(31 * DAY).await;
    db.sweep().await;
    assert_eq!(db.count("resources").await, 0);
}

#[tokio::test]
async fn acquires_that_wait_on_a_row_being_swept_get_one_higher_token() {
    let World { a, b, db, .. } = &World::with_args(NO_SWEEPS).await;
    db.step_clock(3600).await;
    let old = a.hold("job", 60).await;
    db.step_clock(31 * DAY).await;
    let sweep = db.function("sweep").await;
    let mut sweeper = db.connect().await;
    run(
        &mut sweeper,
        &format!("begin; select {sweep}('expiries', 1); select {sweep}('history', 1)"),
    )
    .await;
    db.step_clock(-32 * DAY).await;

    let rivals = [a, b].map(|api| api.start("/v1/leases", json!({"resource": "job"})));
    db.await_blocked(2).await;
    run(&mut sweeper, "commit").await;
    let answers = futures_util::future::try_join_all(rivals).await.unwrap();
    assert_eq!(
        (tally(&answers, "GRANTED"), tally(&answers, "DENIED")),
        (1, 1)
    );
    let grant = answers.iter().find(|answer| answer.code == 200).unwrap();
    assert_eq!(
        grant.token(),
        old.token() + 3_600_000_000 + 1,
        "the floor is an hour above"
    );
    assert_eq!(db.count("leases").await, 1, "the old lease was swept");
}

#[tokio::test]
async fn a_sweep_reads_a_bounded_part_of_the_holders_and_comes_round_to_all() {
    let World { db, .. } = &World::with_args(NO_SWEEPS).await;
    db.run(
        "insert into resources (project_id, name, kept_from)
         select id, to_char(n, 'FM00000'), now() from projects, generate_series(1, 9000) n;
         insert into leases (project_id, id, resource, token, slot, capacity, mode, ttl_seconds, granted_at, expires_at)
         select project_id, gen_random_uuid(), name, 1, 0, 1, 'exclusive', 1, now(),
                now() + case when name in ('00001', '09000') then interval '-1 hour' else interval '1 hour' end
         from resources",
    )
    .await;
    let sweep = db.function("sweep").await;
    let rows_read = "(select seq_tup_read + idx_tup_fetch from pg_stat_xact_user_tables where relname = 'leases')";
    for _ in 0..5 {
        db.run(&format!(
            "do $$ begin
                 perform {sweep}('expiries', 1);
                 assert {rows_read} between 1000 and 2010, {rows_read};
             end $$"
        ))
        .await;
    }
    assert_eq!(db.count("leases where end_reason = 'expired'").await, 2);
    assert_eq!(db.count("expiry_sweep where after_resource = ''").await, 1);
}

#[tokio::test]
async fn a_kind_of_sweep_that_fails_stops_no_other() {
    let settings = ["--sweep-interval=1s", "--metrics-listen=127.0.0.1:0"];
    let World { a, db, nodes, .. } = &World::with_args(&settings).await;
    let broken = db.function("sweep_expiries").await;
    db.run(&format!(
        "create or replace function {broken}() returns integer language sql as 'select 1 / 0'"
    ))
    .await;
    let lease = a
        .acquire(json!({"resource": "job", "request_id": "old"}))
        .await;
    a.release(&lease, Value::Null).await.is(200, "RELEASED");
    db.step_clock(32 * DAY).await;
    for table in ["receipts", "leases", "resources"] {
        db.await_count(table, 0).await;
    }
    let failures = r#"fencepost_sweep_failures_total{kind="expiries"}"#;
    eventually("the failure is counted", async || {
        metric(&nodes[0], failures).await.is_some()
    })
    .await;
}

#[tokio::test]
async fn one_batch_removes_many_deleted_projects() {
    let World { db, .. } = &World::with_args(NO_SWEEPS).await;
    db.run(
        "insert into projects (id, name, plan, created_at, deleted_at)
         select gen_random_uuid(), 'gone', 'free', now(), now() - interval '1 hour' from generate_series(1, 100)",
    )
    .await;
    let sweep = db.function("sweep").await;
    db.run(&format!("select {sweep}('projects', 1)")).await;
    assert_eq!(db.count("projects").await, 1);
}
