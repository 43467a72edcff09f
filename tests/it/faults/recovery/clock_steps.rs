//! When the database's clock jumps ahead, each slot stays empty until its lease would have expired.

use serde_json::{Value, json};

use super::{ask, await_reports};
use crate::faults::faketime::Faketime;
use crate::faults::insist;
use crate::faults::own_postgres::Postgres;
use crate::support::database::NO_SWEEPS;
use crate::support::{Answer, Database, Node, World};

const HOUR: i64 = 3_600;

/// Sets how many seconds the server's clock is ahead, and waits until the nodes have recorded that.
async fn step(db: &Database, shift: i64) {
    db.shift_server_clock(shift).await;
    let recorded = format!("recovery where abs(stepped_micros / 1e6 - {shift}) < 10");
    db.await_count(&recorded, 1).await;
}

/// The tests take far less than a minute.
#[track_caller]
fn assert_free_in(denial: Answer, seconds: u64) {
    let denial = denial.is(409, "DENIED");
    let left = denial["retry_after_seconds"].as_u64().unwrap();
    assert!(
        left.abs_diff(seconds) < 60,
        "not {seconds}: {}",
        denial.body
    );
    assert_eq!(denial["pause"], Value::Null);
}

#[tokio::test]
async fn every_kind_of_slot_is_kept_before_and_after_the_jump_is_recorded() {
    let world = World::with_args(NO_SWEEPS).await;
    let (api, db) = (&world.a, &world.db);
    let delay = json!({"lock_delay_seconds": 200});
    api.set_policy("delayed", delay).await;
    let requests = [
        (json!({"resource": "job", "ttl_seconds": 300}), 300),
        (
            json!({"resource": "pool", "capacity": 2, "ttl_seconds": 400}),
            400,
        ),
        (
            json!({"resource": "tree", "paths": ["src"], "ttl_seconds": 500}),
            500,
        ),
        (json!({"resource": "delayed", "ttl_seconds": 500}), 700),
        (json!({"resource": "revoked", "ttl_seconds": 600}), 600),
    ];
    let mut leases = Vec::new();
    for (request, _) in requests.iter().chain([&requests[1]]) {
        leases.push(api.acquire(request.clone()).await.is(200, "GRANTED"));
    }
    api.post(&leases[4].path("/revoke"), json!({}))
        .await
        .is(200, "REVOKED");
    let resting = api.hold("resting", 100).await;
    api.release(&resting, json!({"min_hold_seconds": 900}))
        .await;
    let all_are_kept = async || {
        db.sweep().await;
        for (request, seconds) in &requests {
            assert_free_in(ask(&world.b, request.clone()).await, *seconds);
        }
        for count in [None, Some(1)] {
            let batch = api.post(
                "/v1/leases/batch",
                json!({"resources": ["job"], "count": count}),
            );
            assert_free_in(batch.await, 300);
        }
        assert_free_in(ask(api, json!({"resource": "resting"})).await, 900);
    };

    // The first change of the clock replaces a function, which must not wait for a check-in.
    db.shift_server_clock(0).await;
    let check_ins = db.hold_up_check_ins().await;
    db.shift_server_clock(HOUR).await;
    all_are_kept().await;
    api.renew(&leases[0], Value::Null).await.is(200, "EXPIRED");
    assert_eq!(db.count("recovery where jump is null").await, 1);
    drop(check_ins);
    step(db, HOUR).await;
    all_are_kept().await;

    // A lease from after the jump is not kept for longer.
    api.hold("later", 100).await;
    db.step_clock(310).await;
    for name in ["job", "later"] {
        insist::hold(api, name).await;
    }
    assert_free_in(ask(api, requests[2].0.clone()).await, 190);
}

#[tokio::test]
async fn a_short_lease_does_not_wait_for_a_jump_from_before_its_time() {
    let world = World::new().await;
    step(&world.db, HOUR).await;
    world
        .a
        .release(&insist::hold(&world.a, "job").await, Value::Null)
        .await;
    world.a.hold("job", 100).await;
    step(&world.db, HOUR + 150).await;
    assert_free_in(ask(&world.b, json!({"resource": "job"})).await, 100);
}

#[tokio::test]
async fn a_jump_that_is_corrected_leaves_no_trace() {
    let world = World::new().await;
    let lease = world.a.hold("job", 300).await;
    step(&world.db, 365 * 24 * HOUR).await;
    step(&world.db, 0).await;
    assert_free_in(ask(&world.b, json!({"resource": "job"})).await, 300);
    insist::renew(&world.a, &lease).await.is(200, "RENEWED");
}

/// Stalls a call just after it has read the time for its decision, until the table `stall` is emptied.
async fn stall_after_reading_the_clock(db: &Database) {
    let (clock, server_clock) = (
        db.function("clock").await,
        db.function("server_clock").await,
    );
    db.run(&format!(
        "create table public.stall as select;
         create or replace function {clock}() returns timestamptz language plpgsql as $$
         declare
             v_now timestamptz := {server_clock}();
             v_callers text;
         begin
             get diagnostics v_callers = pg_context;
             while v_callers like '%read_standing%' and exists (select from public.stall) loop
                 perform pg_sleep(0.01);
             end loop;
             return v_now;
         end $$"
    ))
    .await;
}

#[tokio::test]
async fn a_call_that_read_the_clock_before_a_correction_still_knows_of_the_jump() {
    for is_recorded in [false, true] {
        let world = World::with_args(NO_SWEEPS).await;
        let db = &world.db;
        world.a.hold("job", 300).await;
        db.shift_server_clock(0).await;
        stall_after_reading_the_clock(db).await;
        let check_ins = db.hold_up_check_ins().await;
        db.shift_server_clock(HOUR).await;
        if is_recorded {
            drop(check_ins);
            step(db, HOUR).await;
        }

        let correction = async {
            let stalled =
                "pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
            db.await_count(stalled, 1).await;
            step(db, 0).await;
            db.run("delete from stall").await;
        };
        let (answer, ()) = tokio::join!(ask(&world.b, json!({"resource": "job"})), correction);
        answer.is(409, "DENIED");
    }
}

#[tokio::test]
async fn what_was_promised_while_the_clock_was_behind_holds_when_it_catches_up() {
    let world = World::new().await;
    let (api, db) = (&world.a, &world.db);
    let before = api.hold("before", 300).await;
    db.shift_server_clock(-HOUR).await;
    // This call makes its node record the step.
    insist::hold(api, "during").await;
    let sent = std::time::Instant::now();
    let renewal = insist::renew(api, &before).await.is(200, "RENEWED");
    // It counts from the request, so it includes any wait in the node.
    let valid_for_ms = u128::from(renewal["valid_for_ms"].as_u64().unwrap());
    assert!((300_000..=300_000 + sent.elapsed().as_millis()).contains(&valid_for_ms));

    step(db, 0).await;
    for (name, seconds) in [("before", 300), ("during", 600)] {
        assert_free_in(ask(&world.b, json!({"resource": name})).await, seconds);
    }
}

#[tokio::test]
async fn a_jump_does_not_shorten_a_pause() {
    let world = World::new().await;
    world.db.admin(&["recover", "--pause", "600"]);
    step(&world.db, HOUR).await;
    let denial = ask(&world.a, json!({"resource": "job"}))
        .await
        .is(409, "DENIED");
    let left = denial["retry_after_seconds"].as_u64().unwrap();
    assert!(left.abs_diff(600) < 60, "{}", denial.body);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/real-clock"]
async fn a_standby_whose_real_clock_is_ahead_frees_no_slot_early() {
    let (mut primary, clock) = (Postgres::new(), Faketime::new());
    let key = primary.db.project("main", "unlimited");
    let mut standby = Postgres::on_clock(&clock);
    let replication = primary.link().await;
    standby.rejoin(&primary, &replication).await;
    clock.shift(HOUR * 1_000_000).await;
    let links = [primary.link().await, standby.link().await];
    let node = Node::start(&crate::faults::replication::url_of(&links, 0), &[]);
    let api = node.api(&key);
    api.hold("job", 600).await;

    primary.stop();
    standby.promote().await;
    await_reports(&standby.db).await;
    assert_free_in(ask(&api, json!({"resource": "job"})).await, 600);
    insist::hold(&api, "other").await;
}

/// Otherwise they can deadlock, and no call is answered until Postgres notices.
#[tokio::test]
async fn a_step_back_and_a_check_in_both_lock_a_node_before_its_marks() {
    let world = World::with_args(NO_SWEEPS).await;
    let db = &world.db;
    step(db, HOUR).await;
    db.await_true("select count(*) > 0 from marks where written_at > now() + '30 minutes'")
        .await;

    let check_ins = db.hold_up_check_ins().await;
    db.await_blocked(2).await;
    let step_back =
        "select set_config('search_path', name || ', fencepost, public', true) from function_schemas;
         update clock_shift set micros = 0;
         select after_clock_step(recovery, -1) from recovery";
    let while_all_wait = async {
        let waits = "pg_stat_activity where datname = current_database() \
                     and wait_event_type = 'Lock' and query like '%after_clock_step%'";
        db.await_count(waits, 1).await;
        db.run("select from marks for update nowait").await;
        drop(check_ins);
    };
    tokio::join!(db.run(step_back), while_all_wait);
}
