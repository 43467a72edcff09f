//! Whatever else the database is set up for, the service works as usual.

use serde_json::{Value, json};

use crate::faults::own_postgres::Postgres;
use crate::support::api::column;
use crate::support::database::run;
use crate::support::metrics::metric;
use crate::support::{Database, Node, eventually};

const WITH_METRICS: &[&str] = &["--sweep-interval=1s", "--metrics-listen=127.0.0.1:0"];

#[tokio::test]
async fn under_a_publication_of_all_tables_expiries_are_counted() {
    let db = Database::empty().await;
    db.run("create publication everything for all tables").await;
    let node = Node::start(&db.url, WITH_METRICS);
    let api = node.api(&db.project("main", "unlimited"));
    let with_no_identity = "
        pg_class where relnamespace = 'fencepost'::regnamespace and relkind = 'r' and relreplident <> 'f'
        and not exists (select from pg_index where indrelid = pg_class.oid and indisprimary)";
    assert_eq!(db.count(with_no_identity).await, 0);

    for index in 0..20 {
        api.hold(&format!("job {index}"), 60).await;
    }
    db.run("update leases set expires_at = granted_at").await;
    let expired = r#"fencepost_leases_ended_total{reason="expired"}"#;
    eventually("all are counted", async || {
        metric(&node, expired).await == Some(20.0)
    })
    .await;
}

/// Turkish has a capital of `i` with a dot, and sorts by letter before case.
#[tokio::test]
#[ignore = "needs ICU: run by scripts/checks/newest-postgres"]
async fn nothing_depends_on_the_language_of_the_database() {
    let turkish = "template template0 locale_provider icu icu_locale 'tr-TR'";
    let db = Database::create(turkish).await;
    let node = Node::start(&db.url, &[]);
    let api = node.api(&db.project("main", "unlimited"));
    let lease = api.hold("item", 60).await;
    api.hold("Zoo", 60).await;
    api.get(&lease.path("")).await.is(200, "ACTIVE");
    let leases = api.get("/v1/leases").await;
    assert_eq!(
        column(&leases["leases"], "resource"),
        json!(["Zoo", "item"])
    );
    db.step_clock(61).await;
    api.get(&lease.path("")).await.is(200, "EXPIRED");

    for plan in ["item", "Zoo"] {
        db.admin(&["plan", "set", plan, "--units", "1"]);
    }
    let plans = db.admin(&["plan", "list"]).to_string();
    assert!(plans.find("Zoo").unwrap() < plans.find("item").unwrap());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres 17: run by scripts/checks/newest-postgres"]
async fn a_full_queue_of_notifications_fails_no_call() {
    let mut postgres = Postgres::new();
    let smallest = "alter system set max_notify_queue_pages = 64";
    postgres.db.run(smallest).await;
    postgres.stop();
    postgres.start();
    let db = &postgres.db;
    let nodes = [(); 2].map(|()| Node::start(&db.url, WITH_METRICS));
    let key = db.project("main", "unlimited");
    let (a, b) = (nodes[0].api(&key), nodes[1].api(&key));

    // A listener in a transaction reads nothing, so the queue is never emptied.
    db.run("create database other").await;
    let other = Database {
        name: "other".to_owned(),
        url: db.url.replace("/postgres?", "/other?"),
    };
    let (mut listener, mut sender) = (other.connect().await, other.connect().await);
    run(&mut listener, "listen news").await;
    run(&mut listener, "begin").await;
    for bytes in [7_000, 1] {
        let notify = || sqlx::query("select pg_notify('news', repeat('x', $1))").bind(bytes);
        while notify().execute(&mut sender).await.is_ok() {}
    }

    let mut lease = a.hold("job", 600).await;
    for _ in 0..2 {
        let waiter = b.enqueue(json!({"resource": "job"}), 1).await;
        a.release(&lease, Value::Null).await.is(200, "RELEASED");
        lease = waiter.await.unwrap().is(200, "GRANTED");
        assert!(lease["waited_ms"].as_u64() < Some(60_000));
    }
    eventually("the metric shows it", async || {
        metric(&nodes[0], "fencepost_notify_queue_usage").await > Some(0.9)
    })
    .await;
}
