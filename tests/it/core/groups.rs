//! Calls that share a group stay transactions of their own.

use fencepost::domain::wire::{AcquireRequest, ReleaseRequest, RenewRequest};
use fencepost::ops::Operation;
use futures_util::future::join_all;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::api::{column, tally};
use crate::support::database::{NO_SWEEPS, run};
use crate::support::metrics::metric;
use crate::support::{Database, World, eventually};

const MEASURED: &[&str] = &["--metrics-listen=127.0.0.1:0", "--sweep-interval=1d"];
/// Makes every grant of the resource `broken` fail.
const BREAK: &str = "alter table leases add check (resource <> 'broken')";

async fn acquires(db: &Database, names: &[&str]) -> Value {
    let project = db.value("select id from projects").await;
    let acquire = |name: &&str| {
        json!({
            "operation": "acquire", "project_id": project, "resource": name, "new_lease_ids": [Uuid::new_v4()],
            "mode": "exclusive", "capacity": 1, "ttl_seconds": 60, "unless_completed": false,
        })
    };
    names.iter().map(acquire).collect()
}

#[tokio::test]
async fn a_failing_call_is_rolled_back_alone_and_a_blocked_one_ends_the_group() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    a.release(&a.hold("stalled", 60).await, Value::Null).await;
    db.run(BREAK).await;
    let _stall = db.lock_resource("stalled").await;
    let mut session = db.connect().await;
    let settings = "select string_agg(name || setting, ' ' order by name) from pg_settings where name not like 'plpgsql.%'";
    let before: String = sqlx::query_scalar(settings)
        .fetch_one(&mut session)
        .await
        .unwrap();

    // A group that runs long ends early too, as the first does while its plans are made.
    let mut replies = Value::Null;
    eventually("a group gets as far as the lock", async || {
        db.run("delete from leases where resource <> 'stalled'; delete from usage")
            .await;
        let calls = acquires(db, &["first", "broken", "second", "stalled", "last"]).await;
        replies = db.run_group(&mut session, &calls, false).await;
        replies[3].is_object()
    })
    .await;
    assert_eq!(
        column(&replies, "refused"),
        json!([false, null, false, null])
    );
    assert_eq!(
        column(&column(&replies, "body"), "code"),
        json!([null, "23514", null, "55P03"])
    );
    let transactions = "select count(distinct xmin::text) from leases where holds_slot";
    assert_eq!(
        (
            db.count("leases where holds_slot").await,
            db.value(transactions).await
        ),
        (2, json!(2))
    );
    assert_eq!(a.units_used().await, 2);
    let after: String = sqlx::query_scalar(settings)
        .fetch_one(&mut session)
        .await
        .unwrap();
    assert_eq!(
        before, after,
        "a pooler may give the session to someone else"
    );
}

#[tokio::test]
async fn a_group_leaves_its_sessions_durability_and_lock_timeout_as_they_were() {
    let World { db, .. } = &World::with_args(NO_SWEEPS).await;
    let mut session = db.connect().await;
    run(
        &mut session,
        "set synchronous_commit = remote_apply; set lock_timeout = '7s'",
    )
    .await;
    for names in [&["alone"][..], &["first", "second"]] {
        let replies = db
            .run_group(&mut session, &acquires(db, names).await, true)
            .await;
        assert_eq!(replies[0]["refused"], false);
        let settings =
            "select current_setting('synchronous_commit'), current_setting('lock_timeout')";
        let after: (String, String) = sqlx::query_as(settings)
            .fetch_one(&mut session)
            .await
            .unwrap();
        assert_eq!(after, ("remote_apply".into(), "7s".into()), "{names:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_beside_a_stalled_row_and_a_failing_call_are_answered() {
    let World { a, db, nodes, .. } = &World::with_args(MEASURED).await;
    a.release(&a.hold("stalled", 60).await, Value::Null).await;
    db.run(BREAK).await;
    let count = async |what| {
        metric(&nodes[0], &format!("fencepost_{what}_total"))
            .await
            .unwrap()
    };

    // The stalled call gives up after 4 s. If a slow machine lets that happen first, the round is void.
    eventually("calls share groups, and pass the stalled one", async || {
        let mut stall = db.lock_resource("stalled").await;
        let start = |name: &str| a.start("/v1/leases", json!({"resource": name}));
        let fresh = || {
            (0..30)
                .map(|_| start(&Uuid::new_v4().to_string()))
                .collect::<Vec<_>>()
        };
        let (ahead, stalled, broken, behind) =
            (fresh(), start("stalled"), start("broken"), fresh());
        let answers: Vec<_> = join_all(ahead.into_iter().chain(behind))
            .await
            .into_iter()
            .flatten()
            .collect();
        assert_eq!(tally(&answers, "GRANTED"), 60);
        let failure = broken.await.unwrap().is(503, "UNAVAILABLE");
        assert!(failure.text("message").contains("internal error"));
        let passed = !stalled.is_finished();
        run(&mut stall, "commit").await;
        stalled.await.unwrap();
        passed && count("group_calls").await > count("groups").await
    })
    .await;
}

#[tokio::test]
async fn a_read_waits_for_no_flush_and_an_effect_does() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    // Check-ins write marks too.
    let _check_ins = db.hold_up_check_ins().await;
    let flushes = async |call: &dyn Fn() -> tokio::task::JoinHandle<_>| {
        let before = db.count("marks").await;
        call().await.unwrap();
        db.count("marks").await == before + 1
    };
    let acquire = || {
        a.start(
            "/v1/leases",
            json!({"resource": "job", "request_id": "once"}),
        )
    };
    assert!(flushes(&acquire).await, "a grant");
    assert!(flushes(&acquire).await, "its replay");
    let list = || {
        let api = a.clone();
        tokio::spawn(async move { api.get("/v1/leases").await })
    };
    assert!(!flushes(&list).await);
}

/// These travel in binary, where a member is known only by its position.
#[tokio::test]
async fn the_sql_types_of_the_commonest_requests_have_their_fields_in_order() {
    fn sent<Op: Operation>(request: Op) -> (&'static str, Vec<&'static str>) {
        let arguments = request.named_values().chain(request.added_argument());
        (Op::FUNCTION, arguments.map(|(name, _)| name).collect())
    }
    let db = Database::new().await;
    for (function, names) in [
        sent(AcquireRequest::new("job")),
        sent(RenewRequest::new(Uuid::nil())),
        sent(ReleaseRequest::new(Uuid::nil())),
    ] {
        let sql_type = db.function(&format!("{function}_request")).await;
        let members = format!(
            "select json_agg(attname order by attnum) from pg_attribute where attrelid = '{sql_type}'::regclass"
        );
        assert_eq!(db.value(&members).await, json!(names), "{function}_request");
    }
}
