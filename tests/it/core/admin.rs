//! `fencepost admin`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::api::{assert_fields, column};
use crate::support::database::{CLUSTER, NO_SWEEPS};
use crate::support::{Database, Node, World, fencepost, without_settings};

#[tokio::test]
async fn projects_are_suspended_resumed_and_deleted() {
    let world = World::with_args(NO_SWEEPS).await;
    let World { a, db, .. } = &world;
    let [other, _] = world.project("other", "free");
    let (lease, kept) = (
        a.acquire(json!({"resource": "job", "ttl_seconds": 600, "request_id": "r"}))
            .await,
        other.hold("job", 600).await,
    );
    let listed = db.admin(&["project", "list"]);
    assert_fields(
        &listed[1],
        json!({"name": "other", "plan": "free", "suspended": false, "units_used": 1}),
    );

    assert_eq!(db.admin(&["project", "suspend", "main"])["suspended"], true);
    a.renew(&lease, Value::Null).await.is(403, "FORBIDDEN");
    db.admin(&[
        "project",
        "resume",
        listed[0]["project_id"].as_str().unwrap(),
    ]);
    a.renew(&lease, Value::Null).await.is(200, "RENEWED");
    let issued = db.admin(&["key", "create", "main", "--role", "reader", "--prefix", "j"]);
    a.with_key(issued["api_key"].as_str().unwrap())
        .status("job")
        .await
        .is(200, "BUSY");

    db.admin(&["project", "delete", "main", "--yes"]);
    a.renew(&lease, Value::Null).await.is(401, "UNAUTHORIZED");
    db.step_clock(61).await;
    db.sweep().await;
    for (table, rows) in [
        ("projects", 1),
        ("api_keys", 1),
        ("leases", 1),
        ("resources", 1),
        ("usage", 1),
        ("receipts", 0),
    ] {
        assert_eq!(db.count(table).await, rows, "{table}");
    }
    other.renew(&kept, Value::Null).await.is(200, "RENEWED");
}

#[tokio::test]
async fn the_plans_are_data() {
    let db = Database::new().await;
    let plans = db.admin(&["plan", "list"]);
    assert_eq!(column(&plans, "name"), json!(["free", "pro", "unlimited"]));
    assert_eq!(column(&plans, "monthly_units"), json!([1000, 10000, null]));
    assert_eq!(column(&plans, "calls_per_minute"), json!([600, 6000, null]));
    assert_eq!(column(&plans, "burst"), json!([1200, 2400, null]));
    db.admin(&["plan", "set", "free", "--units", "5"]);
    assert_fields(
        &db.admin(&["plan", "list"])[0],
        json!({"name": "free", "monthly_units": 5, "calls_per_minute": null}),
    );
}

#[tokio::test]
async fn a_mistake_gets_one_line() {
    let db = Database::new().await;
    db.project("twin", "free");
    db.project("twin", "free");
    let before = db.contents().await;
    for (args, cause) in [
        ("project create x --plan gold", "free, pro, unlimited"),
        ("project suspend twin", "use the project's id"),
        ("project suspend nobody", "no project"),
        ("project delete twin", "--yes"),
        ("plan set x --units lots", "--units"),
        ("plan set x --units 1 --burst 5", "--per-minute"),
        ("recover --floor 9007199254740992", "--floor"),
    ] {
        let output = fencepost()
            .env("DATABASE_URL", &db.url)
            .arg("admin")
            .args(args.split(' '))
            .output()
            .unwrap();
        let complaint = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && complaint.lines().count() == 1 && complaint.contains(cause),
            "{args}: {complaint}"
        );
    }
    assert_eq!(db.contents().await, before);
}

#[tokio::test]
async fn after_a_restore_recover_keeps_new_holders_out_until_forgotten_ones_have_run_out() {
    let World { a, db, .. } = &World::new().await;
    let known = a.hold("known", 3600).await;
    let backup = tempfile::NamedTempFile::new().unwrap();
    let postgres = |program: &str, url: &str, args: &[&str]| {
        let mut command = without_settings(Command::new(CLUSTER.binaries.join(program)));
        assert!(
            command
                .args(["--dbname", url])
                .args(args)
                .arg(backup.path())
                .status()
                .unwrap()
                .success()
        );
    };
    postgres("pg_dump", &db.url, &["--format=custom", "--file"]);
    // The lost grant was made with a clock that ran ahead, so only the floor can get past its token.
    db.step_clock(3600).await;
    let forgotten = a.hold("forgotten", 300).await;

    let restored = Database::empty().await;
    postgres("pg_restore", &restored.url, &[]);
    let report = restored.admin(&[
        "recover",
        "--pause",
        "300",
        "--floor",
        forgotten.text("fencing_token"),
    ]);
    assert_fields(
        &report,
        json!({"revoked_leases": 1, "token_floor": forgotten["fencing_token"]}),
    );
    restored
        .set_clock("(select paused_until - interval '300 seconds' from recovery)")
        .await;
    let nodes = [
        Node::start(&restored.url, &[]),
        Node::start(&restored.url, &[]),
    ];
    let [a, b] = [0, 1].map(|index| nodes[index].api(&a.key));

    a.renew(&known, Value::Null)
        .await
        .is(200, "EXPIRED")
        .has(json!({"reason": "revoked"}));
    a.renew(&forgotten, Value::Null).await.is(404, "NOT_FOUND");
    b.acquire(json!({"resource": "forgotten"}))
        .await
        .is(409, "DENIED")
        .has(json!({"retry_after_seconds": 300}));
    b.post("/v1/leases/batch", json!({"resources": ["x", "y"]}))
        .await
        .is(409, "DENIED");
    b.status("never used").await.is(200, "BUSY");
    let waiter = b.enqueue(json!({"resource": "forgotten"}), 1).await;

    restored.step_clock(299).await;
    a.acquire(json!({"resource": "known"}))
        .await
        .is(409, "DENIED");
    restored.step_clock(1).await;
    assert!(waiter.await.unwrap().is(200, "GRANTED").token() > forgotten.token());
    a.hold("known", 60).await;
}

#[tokio::test]
async fn recover_pauses_for_the_longest_ttl_unless_told_otherwise() {
    let World { a, db, .. } = &World::new().await;
    db.freeze_clock().await;
    db.admin(&["recover"]);
    a.acquire(json!({"resource": "job"}))
        .await
        .is(409, "DENIED")
        .has(json!({"retry_after_seconds": 86400}));
    db.admin(&["recover", "--pause", "0", "--floor", "9007199254740990"]);
    let last = a
        .hold("job", 60)
        .await
        .has(json!({"fencing_token": "9007199254740991"}));
    a.release(&last, Value::Null).await;
    a.acquire(json!({"resource": "job"}))
        .await
        .is(503, "UNAVAILABLE");
}
