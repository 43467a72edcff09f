//! Which key spent the units on what, and when a key was last used.

use std::collections::BTreeMap;

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use serde_json::{Value, json};

use crate::support::api::{column, resource_path};
use crate::support::database::{NO_SWEEPS, RUNNING};
use crate::support::{Api, Node, World, eventually};

/// The units by day, key, call and status.
async fn table(api: &Api, query: &str) -> BTreeMap<String, i64> {
    let rows = api
        .all(&format!("/v1/usage/breakdown?limit=2{query}"), "rows")
        .await;
    let entry = |row: &Value| {
        let words =
            ["day", "key_name", "call", "status"].map(|field| row[field].as_str().unwrap_or("-"));
        (words.join(" "), row["units"].as_i64().unwrap())
    };
    let table: BTreeMap<_, _> = rows.iter().map(entry).collect();
    assert_eq!(table.len(), rows.len(), "a row came twice");
    table
}

fn expected<const N: usize>(rows: [(&str, i64); N]) -> BTreeMap<String, i64> {
    rows.into_iter()
        .map(|(row, units)| (row.to_owned(), units))
        .collect()
}

#[tokio::test]
async fn each_unit_has_its_day_key_call_and_status() {
    let World { a, db, .. } = &World::new().await;
    db.set_clock("'2030-01-31 23:59:30Z'").await;
    let ci = a.with_new_key(json!({"name": "ci"})).await;
    let request = json!({"resource": "job", "request_id": "once"});
    let lease = ci.acquire(request.clone()).await;
    ci.acquire(request).await.has(json!({"replayed": true}));
    ci.acquire(json!({"resource": ""}))
        .await
        .is_invalid("resource");
    ci.post("/v1/leases/batch", json!({"resources": ["job", "other"]}))
        .await
        .is(409, "DENIED");
    ci.post(
        "/v1/leases/renew",
        json!({"lease_ids": [lease["lease_id"]]}),
    )
    .await;
    ci.renew(&lease, Value::Null).await;
    let version = a.status("job").await["version"].clone();
    let watcher = a.start(
        &resource_path("job", "wait"),
        json!({"changed_since": version, "timeout_seconds": 60}),
    );
    db.await_count("resources where observed_until is not null", 1)
        .await;
    ci.release(&lease, Value::Null).await;
    watcher.await.unwrap().is(200, "AVAILABLE");
    db.step_clock(60).await;
    ci.renew(&lease, Value::Null).await;

    let january = expected([
        ("2030-01-31 ci acquire GRANTED", 1),
        ("2030-01-31 ci acquire_batch DENIED", 2),
        ("2030-01-31 ci renew RENEWED", 1),
        ("2030-01-31 ci renew_many OK", 1),
        ("2030-01-31 first key status BUSY", 1),
        ("2030-01-31 first key wait AVAILABLE", 1),
    ]);
    for month in ["2030-01", "2030-1", "%202030/01"] {
        assert_eq!(table(a, &format!("&month={month}")).await, january);
        let total = json!({"period": "2030-01", "units_used": 7, "resets_at": "2030-02-01T00:00:00.000000Z"});
        a.get(&format!("/v1/usage?month={month}")).await.has(total);
    }
    assert_eq!(
        table(a, "").await,
        expected([("2030-02-01 ci renew EXPIRED", 1)])
    );
    a.get("/v1/usage?month=2029-02")
        .await
        .has(json!({"units_used": 0}));
    for route in ["/v1/usage", "/v1/usage/breakdown"] {
        for month in [
            "2029-01",
            "2030-03",
            "2030-13",
            "30-01",
            "2030-01-31",
            "January",
        ] {
            a.get(&format!("{route}?month={month}"))
                .await
                .is_invalid("month");
        }
    }
    a.get("/v1/usage/breakdown?cursor=6a6f62")
        .await
        .is_invalid("cursor");
}

#[tokio::test]
async fn a_free_call_counts_as_a_use_of_the_key_and_a_refused_key_does_not() {
    let World { a, b, db, .. } = &World::new().await;
    db.set_clock("'2030-01-15 12:00:59Z'").await;
    let expiring = json!({"expires_at": "2030-01-15T12:30:00Z"});
    let used = b.with_new_key(expiring).await;
    b.with_new_key(Value::Null).await;
    let last_uses = async || column(&a.get("/v1/keys").await["keys"], "last_used_at");
    used.get("/v1/leases").await;
    let at_noon = json!("2030-01-15T12:00:00.000000Z");
    eventually("the other node reports the use", async || {
        last_uses().await[1] == at_noon
    })
    .await;

    db.step_clock(3600).await;
    used.get("/v1/leases").await.is(401, "UNAUTHORIZED");
    b.breakdown().await;
    let uses = last_uses().await;
    assert_eq!((&uses[1], &uses[2]), (&at_noon, &Value::Null));
}

#[tokio::test]
async fn a_node_accounts_for_a_client_that_hung_up_and_only_a_crash_leaves_units_unattributed() {
    let mut world = World::with_args(NO_SWEEPS).await;
    let World { a, b, db, nodes } = &mut world;
    db.set_clock("'2030-01-15 12:00:00Z'").await;
    let lease = a.hold("job", 600).await;
    let lock = db.lock_resource("job").await;
    let renewal = b.start(&lease.path("/renew"), Value::Null);
    db.await_blocked(1).await;
    renewal.abort();
    drop(lock);
    db.await_count("leases where renewals = 1", 1).await;
    b.status("job").await;
    assert!(nodes[1].stop(SIGTERM).await.success());
    let mut rows = expected([
        ("2030-01-15 first key acquire GRANTED", 1),
        ("2030-01-15 first key renew RENEWED", 1),
        ("2030-01-15 first key status BUSY", 1),
    ]);
    assert_eq!(table(a, "").await, rows);

    // The lock keeps the node from writing its counts before it dies.
    let mut lock = db.connect().await;
    crate::support::database::run(&mut lock, "begin; lock table usage_breakdown").await;
    let mut doomed = Node::start(&db.url, NO_SWEEPS);
    doomed.api(&a.key).status("job").await;
    doomed.stop(SIGKILL).await;
    db.run(&format!(
        "select pg_terminate_backend(pid) from {RUNNING} and query ~ 'record_spending'"
    ))
    .await;
    drop(lock);
    rows.insert("2030-01-15 - unattributed -".to_owned(), 1);
    assert_eq!(table(a, "").await, rows);
    assert_eq!(rows.values().sum::<i64>(), a.units_used().await);
}

#[tokio::test]
async fn a_day_has_a_bounded_number_of_rows_and_a_batch_counts_once() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    db.set_clock("'2030-01-15 12:00:00Z'").await;
    db.run("insert into usage_breakdown select id, '2028-12-31', id, 'acquire', 'GRANTED', null, 1 from projects").await;
    let report = format!(
        "select {}(md5('batch')::uuid, jsonb_agg(jsonb_build_object(
             'project_id', id, 'key_id', gen_random_uuid(), 'day', '2030-01-15', 'call', 'status', 'status', 'BUSY',
             'units', 2, 'idle_ms', 0))) from projects, generate_series(1, 5100)",
        db.function("record_spending").await
    );
    db.run(&report).await;
    db.run(&report).await;
    assert_eq!(db.count("usage_breakdown").await, 5001);
    let rows = a.breakdown().await;
    let units = |row: &Value| row["units"].as_i64().unwrap();
    assert_eq!(rows.iter().map(units).sum::<i64>(), 10_200);
    assert_eq!((&rows[0]["key_id"], units(&rows[0])), (&Value::Null, 200));
}
