//! An open snapshot keeps Postgres from removing old row versions. Only the names that are busy
//! meanwhile get slower, and once it closes they recover with no operator step.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgConnection};

use super::own_postgres::Postgres;
use crate::support::database::run;
use crate::support::metrics::metric;
use crate::support::{Answer, Api, Database, Node, eventually};

const RENEWALS: u32 = 600;
const TTL_SECONDS: i64 = 3_600;
const SHORT_JOBS: u32 = 30;

/// Large rows fill pages with fewer renewals.
async fn hold(api: &Api) -> Answer {
    let name = uuid::Uuid::new_v4();
    let request = json!({
        "resource": name, "request_id": name, "ttl_seconds": TTL_SECONDS,
        "metadata": {"pad": "x".repeat(1_000)},
    });
    let answer = api.insist(Method::POST, "/v1/leases", request).await;
    answer.is(200, "GRANTED")
}

async fn renew(api: &Api, lease: &Answer, times: u32) {
    for _ in 0..times {
        let (path, body) = (lease.path("/renew"), Value::Null);
        let answer = api.insist(Method::POST, &path, body).await;
        answer.is(200, "RENEWED");
    }
}

async fn release(api: &Api, lease: &Answer) {
    let answer = api
        .insist(Method::DELETE, &lease.path(""), Value::Null)
        .await;
    assert_eq!(answer.code, 200);
}

async fn table_bytes(session: &mut PgConnection) -> i64 {
    let size = sqlx::query_scalar("select pg_relation_size('fencepost.leases')");
    size.fetch_one(session).await.unwrap()
}

/// The pages that one renewal reads. They stand for its latency, whatever else the machine does.
async fn renewal_cost(session: &mut PgConnection, lease: &Answer) -> i64 {
    let find =
        "select name, (select id::text from fencepost.projects) from fencepost.function_schemas";
    let found = sqlx::query_as(find).fetch_one(&mut *session).await;
    let (schema, project): (String, String) = found.unwrap();
    let explain = format!(
        "explain (analyze, buffers, format json) \
         select renew(jsonb_populate_record(null::call, '{0}'), jsonb_populate_record(null::renew_request, '{0}'))",
        json!({"project_id": project, "lease_id": lease["lease_id"]})
    );
    run(
        session,
        &format!("select {schema}.use_call_settings({schema}.call_settings())"),
    )
    .await;
    let mut least = i64::MAX;
    // A session's first calls also read the catalog.
    for _ in 0..3 {
        let query = sqlx::query_scalar(AssertSqlSafe(explain.clone()));
        let report: Value = query.fetch_one(&mut *session).await.unwrap();
        let pages = |kind| report[0]["Plan"][kind].as_i64().unwrap();
        least = least.min(pages("Shared Hit Blocks") + pages("Shared Read Blocks"));
    }
    least
}

#[tokio::test(flavor = "multi_thread")]
async fn cost_and_size_recover_when_an_old_snapshot_closes() {
    let postgres = Postgres::new();
    let db = &postgres.db;
    let mut session = db.connect().await;
    // By default autovacuum comes once a minute, and leaves up to 50 old rows alone.
    run(&mut session, "alter system set autovacuum_naptime = 1").await;
    run(
        &mut session,
        "alter system set autovacuum_vacuum_threshold = 0",
    )
    .await;
    run(&mut session, "select pg_reload_conf()").await;
    let brief = [
        "--history-retention=1s",
        "--receipt-retention=1s",
        "--sweep-interval=1s",
    ];
    let node = Node::start(&db.url, &brief);
    let api = node.api(&db.project("main", "unlimited"));
    let leases = [hold(&api).await, hold(&api).await];
    let usual_cost = renewal_cost(&mut session, &leases[0]).await;
    let usual_bytes = table_bytes(&mut session).await;

    let mut snapshot = db.connect().await;
    run(
        &mut snapshot,
        "begin isolation level repeatable read; select",
    )
    .await;
    join_all(leases.iter().map(|lease| renew(&api, lease, RENEWALS))).await;
    let bloated_cost = renewal_cost(&mut session, &leases[0]).await;
    let bloated_bytes = table_bytes(&mut session).await;
    assert!(bloated_cost > 4 * usual_cost && bloated_bytes > 50 * usual_bytes);

    run(&mut snapshot, "commit").await;
    // Only vacuum offers the freed space again, and one under way may still honour the snapshot.
    let vacuums = "select autovacuum_count from pg_stat_user_tables where relname = 'leases'";
    let enough_vacuums = db.value(vacuums).await.as_i64().unwrap() + 2;
    eventually("a renewal costs what it did", async || {
        renewal_cost(&mut session, &leases[0]).await <= 2 * usual_cost
            && db.value(vacuums).await.as_i64() >= Some(enough_vacuums)
    })
    .await;
    join_all(leases.iter().map(|lease| renew(&api, lease, RENEWALS / 2))).await;
    let grown_by = table_bytes(&mut session).await - bloated_bytes;
    assert!(grown_by < bloated_bytes / 10, "freed space is not reused");

    // Vacuum gives back only the end of a file, where these two rows are until they are swept.
    join_all(leases.iter().map(|lease| release(&api, lease))).await;
    eventually("the table shrinks", async || {
        // Vacuum also waits until a few pages in a hundred have deleted rows, so work must go on.
        for _ in 0..SHORT_JOBS {
            release(&api, &hold(&api).await).await;
        }
        // A resource that a sweep found held is not looked at again before that lease's expiry.
        db.step_clock(TTL_SECONDS).await;
        db.await_count("leases", 0).await;
        table_bytes(&mut session).await < bloated_bytes / 4
    })
    .await;
    println!("a renewal read {usual_cost} pages, and {bloated_cost} with the snapshot open");
}

#[tokio::test(flavor = "multi_thread")]
async fn charged_calls_under_an_open_snapshot_do_not_slow_a_quiet_lease() {
    const CALLS: i64 = 100_000;
    let db = Database::new().await;
    db.admin(&["plan", "set", "capped", "--units", "1000000"]);
    let node = Node::start(
        &db.url,
        &["--sweep-interval=1s", "--metrics-listen=127.0.0.1:0"],
    );
    let api = node.api(&db.project("main", "capped"));
    let lease = hold(&api).await;
    let mut session = db.connect().await;
    let usual_cost = renewal_cost(&mut session, &lease).await;
    let units_before = api.units_used().await;

    let mut snapshot = db.connect().await;
    let begin = "begin isolation level repeatable read; select";
    run(&mut snapshot, begin).await;
    // What each charged call does, without the rest of the call.
    let charges = format!(
        "do $$ declare caller standing := read_standing((select id from projects), null); begin
             perform set_config('synchronous_commit', 'off', false);
             for round in 1..{CALLS} loop assert (charge(caller, 1)).units_charged = 1; commit; end loop;
         end $$"
    );
    run(&mut session, &charges).await;
    assert_eq!(api.units_used().await, units_before + CALLS);
    let cost = renewal_cost(&mut session, &lease).await;
    assert!(cost < 3 * usual_cost, "{cost} against {usual_cost}");

    let age = async || metric(&node, "fencepost_oldest_snapshot_age").await;
    eventually("the snapshot shows", async || {
        age().await >= Some(CALLS as f64)
    })
    .await;
    println!("a renewal read {usual_cost} pages, and {cost} after {CALLS} calls");
}
