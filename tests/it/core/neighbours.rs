//! What one project does costs others little. `faults::overload` times the same at full size.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::database::{NO_SWEEPS, run};
use crate::support::{Api, Database, Node, World};

/// Replaces the comparison of two covers with one that waits for an advisory lock.
async fn stall_comparisons(db: &Database) -> sqlx::PgConnection {
    let function = db.function("is_in_the_way").await;
    let (schema, _) = function.split_once('.').unwrap();
    db.run(&format!(
        "alter function {function} rename to compare;
         create function {function}(a path_multirange, b text, c path_multirange, d text) returns boolean language plpgsql as $$
         begin
             perform set_config('lock_timeout', '0', true), pg_advisory_xact_lock_shared(7) where c @> 'src/slow/'::text;
             return {schema}.compare(a, b, c, d);
         end $$"
    ))
    .await;
    let mut stall = db.connect().await;
    run(&mut stall, "select pg_advisory_lock(7)").await;
    stall
}

#[tokio::test(flavor = "multi_thread")]
async fn paths_are_compared_outside_the_lock_and_newcomers_inside_it() {
    let World { a, b, db, .. } = &World::with_args(NO_SWEEPS).await;
    let stall = stall_comparisons(db).await;
    let take = async |paths: Value| a.acquire(json!({"resource": "tree", "paths": paths})).await;
    let holder = take(json!(["docs", "tests"])).await.is(200, "GRANTED");
    let slow = json!({"resource": "tree", "paths": ["a", "src", "z"], "request_id": "slow"});
    let b = b.clone();
    let slow = tokio::spawn(async move { b.insist(Method::POST, "/v1/leases", slow).await });
    db.await_blocked(1).await;

    a.renew(&holder, json!({})).await.is(200, "RENEWED");
    let newcomer = take(json!(["src/a.rs"])).await.is(200, "GRANTED");
    drop(stall);
    let denial = slow.await.unwrap().is(409, "DENIED");
    assert_eq!(
        denial["holders"][0]["fencing_token"],
        newcomer["fencing_token"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_project_with_no_units_is_refused_without_a_lock_but_still_replays() {
    let world = World::with_args(NO_SWEEPS).await;
    let [api, _] = world.project_on_plan("small", &["--units", "3"]);
    let acquire = json!({"resource": "job", "request_id": "first"});
    api.acquire(acquire.clone()).await.is(200, "GRANTED");
    let batch = async || {
        api.post("/v1/leases/batch", json!({"resources": ["a", "b", "c"]}))
            .await
    };
    batch().await.is(429, "QUOTA_EXCEEDED");
    api.hold("second", 60).await;
    api.hold("third", 60).await;
    api.status("job").await.is(429, "QUOTA_EXCEEDED");

    let mut stall = world.db.connect().await;
    run(&mut stall, "begin; lock table resources, leases").await;
    for refusal in [
        api.acquire(json!({"resource": "new", "request_id": "new"}))
            .await,
        api.acquire(json!({"resource": "job", "paths": ["src"], "wait_seconds": 60}))
            .await,
        batch().await,
        api.status("job").await,
        api.post("/v1/resources/job/wait", json!({})).await,
        api.post("/v1/resources/job/conflicts", json!({})).await,
        api.post("/v1/resources/job/verify", json!({"fencing_token": "1"}))
            .await,
    ] {
        assert_eq!(
            refusal
                .is(429, "QUOTA_EXCEEDED")
                .header("x-units-remaining"),
            Some("0")
        );
    }
    drop(stall);
    api.acquire(acquire)
        .await
        .is(200, "GRANTED")
        .has(json!({"replayed": true}));
    api.status("job").await.is(429, "QUOTA_EXCEEDED");
    world.db.admin(&["plan", "set", "small", "--units", "4"]);
    api.hold("fourth", 60).await;
}

#[tokio::test]
async fn pings_and_revocations_are_limited_but_keep_out_no_other_call() {
    let world = World::new().await;
    let [owner, _] = world.project_on_plan(
        "slow",
        &["--units", "1000", "--per-minute", "1", "--burst", "5"],
    );
    let stolen = owner.post("/v1/keys", json!({"role": "admin"})).await;
    let thief = owner.with_key(stolen.text("api_key"));
    let (mut pings, mut revocations) = (Vec::new(), Vec::new());
    for _ in 0..6 {
        let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
        pings.push(thief.post("/mcp", ping).await.code);
        let unknown = format!("/v1/keys/{}", Uuid::new_v4());
        revocations.push(thief.delete(&unknown, Value::Null).await.code);
    }
    assert_eq!(pings, [200, 200, 200, 200, 200, 429]);
    assert_eq!(revocations, [404, 404, 404, 404, 404, 429]);

    owner.hold("job", 60).await;
    // The key can revoke itself, and another key can too.
    let path = format!("/v1/keys/{}", stolen.text("key_id"));
    for api in [thief, owner] {
        api.delete(&path, Value::Null).await.is(200, "REVOKED");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_node_reads_the_keys_that_it_meets_together() {
    const KEYS: usize = 40;
    let db = Database::new().await;
    let first = Node::start(&db.url, &[]);
    let admin = first.api(&db.project("main", "unlimited"));
    let keys = join_all((0..KEYS).map(|_| admin.with_new_key(json!({})))).await;
    let function = db.function("find_keys").await;
    db.run(&format!(
        "create sequence lookups; alter function {function} rename to read_keys;
         create function {function}(ids uuid[]) returns json language sql
         as $$ select nextval('fencepost.lookups'), pg_sleep(0.2); select {}(ids) $$",
        function.replace("find_keys", "read_keys")
    ))
    .await;
    let node = Node::start(&db.url, &[]);
    let status = async |api: &Api| node.api(&api.key).status("job").await.code;
    assert_eq!(join_all(keys.iter().map(status)).await, [200; KEYS]);
    let lookups = db.value("select last_value from lookups").await;
    assert!(lookups.as_u64().unwrap() <= KEYS as u64 / 2, "{lookups}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_waiter_whose_repeat_is_turned_away_keeps_its_place() {
    let world = World::with_args(NO_SWEEPS).await;
    let [a, b] = world.project_on_plan(
        "slow",
        &["--units", "1000", "--per-minute", "1", "--burst", "3"],
    );
    let db = &world.db;
    let holder = a.hold("job", 600).await;
    let wait = |id: &str, seconds: u32| json!({"resource": "job", "request_id": id, "wait_seconds": seconds});
    for id in ["repeats", "has left"] {
        a.acquire(wait(id, 1)).await.is(409, "DENIED");
    }
    a.acquire(wait("repeats", 1)).await.is(429, "RATE_LIMITED");
    // It is kept for as long as the caller was told to wait, and ten seconds more.
    db.await_count("tickets where kept_until > now() + '40 s' and place = 1", 1)
        .await;
    db.run("update tickets set kept_until = kept_until - interval '20 s'")
        .await;

    b.acquire(wait("has left", 1))
        .await
        .has(json!({"queue_position": 2}));
    b.acquire(wait("repeats", 1))
        .await
        .has(json!({"queue_position": 1}));
    b.release(&holder, Value::Null).await.is(200, "RELEASED");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_waiter_keeps_its_place_while_its_repeat_is_held_up() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    a.hold("job", 600).await;
    let wait =
        |seconds: u32| json!({"resource": "job", "request_id": "mine", "wait_seconds": seconds});
    a.acquire(wait(1)).await.is(409, "DENIED");
    let before = db.value("select kept_until from tickets").await;
    let _stall = db.lock_resource("job").await;
    let _repeat = a.start("/v1/leases", wait(60));
    let longer = format!("tickets where kept_until > '{}'", before.as_str().unwrap());
    db.await_count(&longer, 1).await;
}
