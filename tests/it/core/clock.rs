//! Only the database's clock decides, it is read after the lock, and its steps revive nothing.

use serde_json::{Value, json};

use crate::support::api::resource_path;
use crate::support::database::{NO_SWEEPS, run};
use crate::support::{Database, Node, World};

#[tokio::test]
async fn a_call_that_waited_for_the_lock_sees_the_time_after_it() {
    let World { a, b, db, .. } = &World::new().await;
    // The real clock, since the point is that it is not the transaction's.
    // The rival takes the other slot: a wait looks like a jump, so this one is not yet free to it.
    let request = |ttl| json!({"resource": "job", "capacity": 2, "ttl_seconds": ttl});
    let lease = a.acquire(request(1)).await.is(200, "GRANTED");
    let mut lock = db.lock_resource("job").await;
    let renewal = a.start(&lease.path("/renew"), Value::Null);
    let rival = b.start("/v1/leases", request(100));
    db.await_blocked(2).await;
    run(&mut lock, "select pg_sleep_until(expires_at) from leases").await;
    let unlocked_at = db.value("select clock_timestamp()").await;
    drop(lock);

    renewal.await.unwrap().is(200, "EXPIRED");
    let expires_at = rival.await.unwrap().is(200, "GRANTED")["expires_at"].clone();
    let time = |value: &Value| format!("'{}'::timestamptz", value.as_str().unwrap());
    let full_ttl = format!(
        "select {} >= {} + interval '100 seconds'",
        time(&expires_at),
        time(&unlocked_at)
    );
    assert_eq!(db.value(&full_ttl).await, true);
}

#[tokio::test]
async fn a_renewal_and_a_takeover_never_both_succeed() {
    let World { a, b, db, .. } = &World::with_args(NO_SWEEPS).await;
    db.freeze_clock().await;
    let orders = ["rts", "rst", "trs", "tsr", "srt", "str"];
    // The old deadline falls before the first step, between two, or after the last.
    for (order, deadline_before) in orders
        .into_iter()
        .flat_map(|order| (0..4).map(move |step| (order, step)))
    {
        let name = format!("{order}-{deadline_before}");
        let lease = a.hold(&name, 10).await;
        let (mut renewed, mut taken) = (false, false);
        for (step, action) in order.chars().enumerate() {
            if step == deadline_before {
                db.step_clock(10).await;
            }
            match action {
                'r' => {
                    renewed =
                        a.renew(&lease, json!({"ttl_seconds": 100})).await.status() == "RENEWED"
                }
                't' => taken = b.acquire(json!({"resource": name})).await.status() == "GRANTED",
                _ => db.sweep().await,
            }
        }
        let late = |action| order.find(action).unwrap() >= deadline_before;
        assert_eq!(
            (renewed, taken),
            (!late('r'), late('r') && late('t')),
            "{name}"
        );
    }
}

#[tokio::test]
async fn a_renewal_and_a_takeover_that_race_never_both_succeed() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    for round in 0..30 {
        let name = format!("job-{round}");
        let lease = a.hold(&name, 10).await;
        let pause = tokio::time::sleep(std::time::Duration::from_millis(round));
        let race = async {
            pause.await;
            tokio::join!(
                a.renew(&lease, json!({"ttl_seconds": 100})),
                b.acquire(json!({"resource": name}))
            )
        };
        let ((), (renewal, rival)) = tokio::join!(db.step_clock(10), race);
        assert!(renewal.code == 200 && rival.code < 500);
        assert!(renewal.status() != "RENEWED" || rival.status() != "GRANTED");
    }
}

#[tokio::test]
async fn whatever_said_that_a_lease_ended_it_stays_ended() {
    let World { a, b, db, .. } = &World::with_args(NO_SWEEPS).await;
    for witness in [
        "renew",
        "release",
        "get",
        "replay",
        "checkpoint",
        "verify",
        "revoke",
        "takeover",
    ] {
        let request = json!({"resource": witness, "request_id": witness, "ttl_seconds": 600});
        let lease = a.acquire(request.clone()).await.is(200, "GRANTED");
        db.step_clock(3600).await;
        let token = json!({"fencing_token": lease["fencing_token"]});
        match witness {
            "renew" => a.renew(&lease, Value::Null).await.is(200, "EXPIRED"),
            "release" => a.release(&lease, Value::Null).await.is(200, "NOT_ACTIVE"),
            "get" => a.get(&lease.path("")).await.is(200, "EXPIRED"),
            "replay" => a.acquire(request.clone()).await.is(409, "EXPIRED"),
            "checkpoint" => a
                .put(&lease.path("/checkpoint"), json!({"data": 1}))
                .await
                .is(409, "STALE"),
            "verify" => a
                .post(&resource_path(witness, "verify"), token)
                .await
                .is(409, "STALE"),
            "revoke" => a
                .post(&lease.path("/revoke"), Value::Null)
                .await
                .is(200, "NOT_ACTIVE"),
            _ => a.release(&a.hold(witness, 60).await, Value::Null).await,
        };
        db.step_clock(-7200).await;
        b.renew(&lease, Value::Null)
            .await
            .is(200, "EXPIRED")
            .has(json!({"reason": "expired"}));
        b.acquire(request).await.is(409, "EXPIRED");
        assert!(b.hold(witness, 60).await.token() > lease.token());
    }
}

#[tokio::test]
async fn the_databases_time_zone_and_isolation_level_do_not_matter() {
    let db = Database::new().await;
    db.run(&format!(
        "alter database {} set default_transaction_isolation = serializable",
        db.name
    ))
    .await;
    db.admin(&["plan", "set", "two", "--units", "2"]);
    let key = db.project("main", "two");
    // The driver asks for UTC, so the zone is forced on the functions themselves.
    for function in ["acquire", "get_usage"] {
        db.run(&format!(
            "alter function {} set timezone = 'Pacific/Kiritimati'",
            db.function(function).await
        ))
        .await;
    }
    let node = Node::start(&db.url, &[]);
    let api = node.api(&key);

    db.set_clock("'2030-01-31 23:59:30Z'").await;
    api.hold("a", 60)
        .await
        .has(json!({"expires_at": "2030-02-01T00:00:30.000000Z"}));
    api.hold("b", 60).await;
    let refused = api
        .acquire(json!({"resource": "c"}))
        .await
        .is(429, "QUOTA_EXCEEDED");
    assert_eq!(refused.header("retry-after"), Some("30"));
    api.get("/v1/usage").await.has(
        json!({"period": "2030-01", "units_used": 2, "resets_at": "2030-02-01T00:00:00.000000Z"}),
    );

    db.step_clock(30).await;
    api.hold("c", 60).await;
    api.get("/v1/usage")
        .await
        .has(json!({"period": "2030-02", "units_used": 1}));
    let days =
        "select json_agg(array[units_by_day[1], units_by_day[31]] order by period) from usage";
    assert_eq!(db.value(days).await, json!([[0, 2], [1, 0]]));
}
