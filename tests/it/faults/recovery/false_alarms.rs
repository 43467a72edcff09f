//! A pause is an outage, so none may follow where nothing was lost.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{assert_paused, await_check_ins, await_reports};
use crate::faults::insist;
use crate::faults::own_postgres::Postgres;
use crate::faults::replication::Pair;
use crate::support::database::NO_SWEEPS;
use crate::support::proxy::Link;
use crate::support::{Api, Node, World};

/// The first answer that is not a 503 must be a grant.
async fn assert_grants(api: &Api) {
    let lease = insist::hold(api, "job").await;
    insist::release(api, &lease).await.is(200, "RELEASED");
}

#[tokio::test(flavor = "multi_thread")]
async fn crashes_and_restarts_pause_nothing_even_if_a_node_dies_with_them() {
    let mut server = Postgres::new();
    let key = server.db.project("main", "unlimited");
    let [node, mut doomed] = [0, 1].map(|_| Node::start(&server.db.url, &[]));
    let api = node.api(&key);
    for end in [Postgres::crash, Postgres::stop] {
        assert_grants(&doomed.api(&key)).await;
        end(&mut server);
        server.start();
        assert_grants(&api).await;
    }

    assert_grants(&doomed.api(&key)).await;
    doomed.stop(Signal::SIGKILL).await;
    server.crash();
    server.start();
    assert_grants(&api).await;
    assert_eq!(server.db.count("recovery where pause_number = 0").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_switchover_to_an_asynchronous_standby_pauses_nothing() {
    let mut pair = Pair::asynchronous().await;
    let (_nodes, [a, b]) = pair.nodes();
    // One that stops cleanly is not waited for.
    let mut leaving = Node::start(&pair.url(0), &[]);
    for api in [&a, &b, &leaving.api(&pair.key)] {
        assert_grants(api).await;
    }
    assert!(leaving.stop(Signal::SIGTERM).await.success());
    pair.primary.stop();
    pair.standby.promote().await;
    await_reports(&pair.standby.db).await;
    assert_grants(&a).await;
    pair.standby.db.sweep().await;
    let entries = "audit_entries where action like 'pause.%'";
    assert_eq!(pair.standby.db.count(entries).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_synchronous_standby_may_lack_the_last_heartbeats() {
    let mut pair = Pair::synchronous().await;
    let (_nodes, [a, b]) = pair.nodes();
    for api in [&a, &b] {
        assert_grants(api).await;
    }
    pair.replication.set(Link::Cut);
    await_check_ins(&pair.primary.db, 2).await;
    pair.fail_over().await;
    await_reports(&pair.standby.db).await;
    assert_grants(&b).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_answers_late_lifts_the_doubt_and_with_the_flag_is_not_needed() {
    for failover in ["--failover=synchronous", "--failover=asynchronous"] {
        let mut pair = Pair::synchronous().await;
        let [node, frozen] = [0, 1].map(|first| Node::start(&pair.url(first), &[failover]));
        let api = node.api(&pair.key);
        for api in [&api, &frozen.api(&pair.key)] {
            assert_grants(api).await;
        }
        frozen.signal(Signal::SIGSTOP);
        pair.fail_over().await;
        if failover.ends_with("=asynchronous") {
            assert_paused(&api, "job", "unconfirmed_history").await;
            pair.standby.db.sweep().await;
            frozen.signal(Signal::SIGCONT);
            await_reports(&pair.standby.db).await;
            pair.standby.db.sweep().await;
            let trail = api.get("/v1/audit").await;
            let newest = [0, 1].map(|index| &trail["entries"][index]["action"]);
            assert_eq!(newest, ["pause.end", "pause.start"]);
        }
        assert_grants(&api).await;
    }
}

#[tokio::test]
async fn a_frozen_node_and_rewritten_tables_pause_nothing() {
    let world = World::with_args(NO_SWEEPS).await;
    assert_grants(&world.b).await;
    world.nodes[1].signal(Signal::SIGSTOP);
    assert_grants(&world.a).await;
    // By now its heartbeat has long been swept.
    world.db.run("delete from nodes").await;
    world.db.sweep().await;
    world.db.run("vacuum full").await;
    world.nodes[1].signal(Signal::SIGCONT);
    await_check_ins(&world.db, 2).await;
    for api in [&world.a, &world.b] {
        assert_grants(api).await;
    }
    assert_eq!(world.db.count("recovery where pause_number = 0").await, 1);
}

#[tokio::test]
async fn only_the_last_few_marks_are_kept_and_a_dead_nodes_for_eight_days() {
    let world = World::with_args(NO_SWEEPS).await;
    for name in 0..20 {
        world.a.hold(&name.to_string(), 60).await;
    }
    world.db.await_true("select count(*) <= 4 from marks").await;

    let dead = "insert into marks select gen_random_uuid(), -days, now() - days * interval '1 day' from unnest('{7, 9}'::int[]) days";
    world.db.run(dead).await;
    world.db.sweep().await;
    let kept = world
        .db
        .value("select array(select number from marks where number < 0)");
    assert_eq!(kept.await, json!([-7]));
}

#[tokio::test]
async fn during_a_roll_call_waiters_wait_and_others_get_503_for_free() {
    let world = World::new().await;
    let (api, db) = (&world.a, &world.db);
    let request = json!({"resource": "held", "request_id": "once"});
    let held = api.acquire(request.clone()).await.is(200, "GRANTED");
    db.run("update recovery set roll_call_until = now() + '1 hour'")
        .await;

    let batch = api
        .post("/v1/leases/batch", json!({"resources": ["job"]}))
        .await;
    let pool = api
        .post(
            "/v1/leases/batch",
            json!({"resources": ["job"], "count": 1}),
        )
        .await;
    for refusal in [api.acquire(json!({"resource": "job"})).await, batch, pool] {
        assert_eq!(refusal.header("retry-after"), Some("1"));
        assert_eq!(
            refusal.is(503, "UNAVAILABLE")["pause"]["cause"],
            "new_server"
        );
    }
    assert_eq!(api.units_used().await, 1);
    api.acquire(request)
        .await
        .is(200, "GRANTED")
        .has(json!({"replayed": true}));
    api.renew(&held, Value::Null).await.is(200, "RENEWED");
    assert_eq!(api.get("/readyz").await.code, 200);

    let waiter = api.enqueue(json!({"resource": "job"}), 1).await;
    db.run("update recovery set roll_call_until = now()").await;
    waiter.await.unwrap().is(200, "GRANTED");
}
