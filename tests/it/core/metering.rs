//! Units, quotas and rate limits.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::World;
use crate::support::api::{resource_path, tally};

#[tokio::test]
async fn a_quota_admits_exactly_its_number_over_two_nodes() {
    let world = World::new().await;
    let nodes = world.project_on_plan("thousand", &["--units", "1000"]);
    world.db.set_clock("'2030-01-15Z'").await;
    let client = async |index: usize| {
        let mut answers = Vec::new();
        for call in 0..20 {
            let name = format!("{index}-{call}");
            let body = json!({"resource": name, "request_id": name});
            answers.push(
                nodes[index % 2]
                    .insist(Method::POST, "/v1/leases", body)
                    .await,
            );
        }
        answers
    };
    let answers = join_all((0..60).map(client)).await.concat();
    assert_eq!(
        (
            tally(&answers, "GRANTED"),
            tally(&answers, "QUOTA_EXCEEDED")
        ),
        (1000, 200)
    );
    nodes[0].get("/v1/usage").await.has(json!({
        "plan": "thousand", "period": "2030-01", "units_used": 1000, "units_limit": 1000,
        "reserve_used": 0, "reserve_limit": 100, "resets_at": "2030-02-01T00:00:00.000000Z",
    }));
    for table in ["resources", "leases", "receipts"] {
        assert_eq!(
            world.db.count(table).await,
            1000,
            "a refused call left something in {table}"
        );
    }
}

#[tokio::test]
async fn each_call_costs_what_it_should() {
    let world = World::new().await;
    let [api, _] = world.project_on_plan("hundred", &["--units", "100"]);
    world.db.freeze_clock().await;
    let mut remaining = 100;
    let mut costs = |units: i32, answer: crate::support::Answer| {
        remaining -= units;
        assert_eq!(
            answer.header("x-units-remaining"),
            Some(remaining.to_string().as_str()),
            "{}",
            answer.body
        );
        answer
    };
    let request = json!({"resource": "job", "request_id": "r"});
    let lease = costs(1, api.acquire(request.clone()).await);
    let verify = async || {
        api.post(
            &resource_path("job", "verify"),
            json!({"fencing_token": lease["fencing_token"]}),
        )
        .await
    };
    costs(0, api.acquire(request).await);
    costs(
        1,
        api.acquire(json!({"resource": "job"}))
            .await
            .is(409, "DENIED"),
    );
    costs(
        1,
        api.acquire(json!({"resource": "job", "wait_seconds": 1}))
            .await
            .is(409, "DENIED"),
    );
    costs(
        0,
        api.acquire(json!({"resource": "job", "capacity": 2}))
            .await
            .is(409, "CAPACITY_CONFLICT"),
    );
    costs(
        0,
        api.acquire(json!({"resource": "x", "request_id": "r"}))
            .await
            .is(409, "REQUEST_ID_CONFLICT"),
    );
    costs(
        3,
        api.post("/v1/leases/batch", json!({"resources": ["a", "b", "c"]}))
            .await
            .is(200, "GRANTED"),
    );
    costs(
        2,
        api.post("/v1/leases/batch", json!({"resources": ["c", "d"]}))
            .await
            .is(409, "DENIED"),
    );
    costs(1, api.renew(&lease, Value::Null).await);
    costs(1, api.status("job").await);
    costs(1, verify().await.is(200, "CURRENT"));
    costs(
        1,
        api.put(&lease.path("/checkpoint"), json!({"data": 1}))
            .await,
    );
    for free in [
        lease.path(""),
        resource_path("job", "history"),
        resource_path("job", "policy"),
        "/v1/leases".into(),
    ] {
        costs(0, api.get(&free).await);
    }
    costs(
        0,
        api.release(&lease, json!({"outcome": "completed"})).await,
    );
    costs(
        1,
        api.acquire(json!({"resource": "job", "unless_completed": true}))
            .await
            .is(409, "COMPLETED"),
    );
    costs(1, api.renew(&lease, Value::Null).await.is(200, "EXPIRED"));
    costs(1, verify().await.is(409, "STALE"));
    costs(
        1,
        api.put(&lease.path("/checkpoint"), json!({"data": 1}))
            .await
            .is(409, "STALE"),
    );
    assert_eq!(
        world.a.status("job").await.header("x-units-remaining"),
        None
    );
}

#[tokio::test]
async fn running_work_can_finish_on_the_reserve() {
    let world = World::new().await;
    let [a, b] = world.project_on_plan("eleven", &["--units", "11"]);
    world.db.freeze_clock().await;
    let request = json!({"resource": "job", "request_id": "r"});
    let lease = a.acquire(request.clone()).await;
    for _ in 0..9 {
        b.status("job").await.is(200, "BUSY");
    }
    a.post("/v1/leases/batch", json!({"resources": ["a", "b"]}))
        .await
        .is(429, "QUOTA_EXCEEDED");
    a.renew(&lease, Value::Null).await.is(200, "RENEWED");

    let before = world.db.contents().await;
    for refused in [
        a.status("job").await,
        a.acquire(json!({"resource": "new"})).await,
        a.acquire(json!({"resource": "job", "wait_seconds": 60}))
            .await,
        a.post(
            &resource_path("job", "wait"),
            json!({"timeout_seconds": 60}),
        )
        .await,
    ] {
        assert!(
            refused
                .is(429, "QUOTA_EXCEEDED")
                .header("retry-after")
                .is_some()
        );
    }
    assert_eq!(world.db.contents().await, before);

    b.renew(&lease, Value::Null).await.is(200, "RENEWED");
    b.put(&lease.path("/checkpoint"), json!({"data": 1}))
        .await
        .is(200, "SAVED");
    b.renew(&lease, Value::Null).await.is(429, "QUOTA_EXCEEDED");
    b.acquire(request).await.is(200, "GRANTED");
    b.release(&lease, Value::Null).await.is(200, "RELEASED");
    b.get("/v1/usage")
        .await
        .has(json!({"units_used": 11, "reserve_used": 2, "reserve_limit": 2}));
}

#[tokio::test]
async fn a_change_of_plan_applies_at_once_to_the_months_units() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    let lease = a.hold("job", 600).await;
    join_all((0..8).map(|_| b.status("job"))).await;
    a.get("/v1/usage")
        .await
        .has(json!({"plan": "unlimited", "units_used": 9, "units_limit": null}));

    db.admin(&["plan", "set", "ten", "--units", "10", "--free-renewals"]);
    db.admin(&["project", "set-plan", "main", "ten"]);
    a.status("job").await.is(200, "BUSY");
    b.status("job").await.is(429, "QUOTA_EXCEEDED");
    for _ in 0..3 {
        b.renew(&lease, Value::Null).await.is(200, "RENEWED");
    }
    a.get("/v1/usage")
        .await
        .has(json!({"units_used": 10, "reserve_used": 0}));
}

#[tokio::test]
async fn a_storm_of_acquires_leaves_the_holders_their_own_rate() {
    let world = World::new().await;
    let [a, b] = world.project_on_plan(
        "slow",
        &["--units", "1000", "--per-minute", "1", "--burst", "5"],
    );
    let lease = a.hold("job", 600).await;
    let storm = join_all((0..20).map(|_| a.acquire(json!({"resource": "job"})))).await;
    assert_eq!(
        (tally(&storm, "DENIED"), tally(&storm, "RATE_LIMITED")),
        (4, 16)
    );
    let limited = a.status("job").await.is(429, "RATE_LIMITED");
    assert!(
        (1..=60).contains(
            &limited
                .header("retry-after")
                .unwrap()
                .parse::<u32>()
                .unwrap()
        )
    );
    assert_eq!(
        b.units_used().await,
        5,
        "the other node has its own bucket, and refusals are free"
    );

    world
        .db
        .admin(&["project", "set-plan", "slow", "unlimited"]);
    a.renew(&lease, Value::Null).await.is(200, "RENEWED");
    a.status("job").await.is(200, "BUSY");
}

/// The count's row is made, and moves in its index, while calls race for it.
#[tokio::test(flavor = "multi_thread")]
async fn a_cap_stays_exact_over_many_generations_of_its_row() {
    let world = World::new().await;
    let [api, _] = world.project_on_plan("capped", &["--units", "3000"]);
    let (db, charge) = (&world.db, world.db.function("charge").await);
    let schema = charge.split('.').next().unwrap();
    let spend = format!(
        "do $$ declare spent integer := 0; begin
             perform {schema}.use_call_settings({schema}.call_settings());
             while (charge(read_standing((select id from projects where plan = 'capped'), null), 7)).units_charged = 7 loop
                 spent := spent + 7;
                 commit;
             end loop;
             insert into public.spent values (spent);
         end $$"
    );
    db.run("create table public.spent (units integer)").await;
    join_all([(); 8].map(|()| db.run(&spend))).await;
    assert_eq!(db.value("select sum(units) from spent").await, 2996);
    assert_eq!(api.units_used().await, 2996);
    assert_eq!(db.count("usage").await, 1);
}
