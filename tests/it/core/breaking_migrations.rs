//! A later release's breaking migration, as the nodes and commands of this one meet it.

use std::sync::atomic::{AtomicBool, Ordering};

use fencepost::db::{self, Migrated, Migration, Migrator};
use futures_util::future::join_all;
use nix::sys::signal::Signal::SIGTERM;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinHandle;

use super::migrating::begin_dump;
use crate::support::database::{NO_SWEEPS, admin_command};
use crate::support::{Api, Database, Node, World, eventually};

const BEFORE: (&str, &str) = ("9000_before", "create table fencepost.notes ()");
/// It leaves this build's SQL valid, so only the gate can stop a node.
const BREAKING: (&str, &str) = (
    "9001_breaking_change",
    "alter table fencepost.leases add column note text;
     alter table fencepost.resources add column note text",
);
const AFTER: (&str, &str) = (
    "9002_after",
    "-- no-transaction\ncreate index concurrently leases_note on fencepost.leases (note);",
);
const OUTDATED: &str = "this release is too old for the database";

fn upgrade(
    db: &Database,
    who: Migrator,
    later: &[(&str, &str)],
) -> JoinHandle<Result<Migrated, String>> {
    let mut migrations = db::migrations();
    migrations.extend(
        later
            .iter()
            .map(|(name, sql)| Migration::new(name, sql).unwrap()),
    );
    let url = db.url.parse().unwrap();
    tokio::spawn(async move {
        let outcome = db::migrate(url, &migrations, who).await;
        outcome.map_err(|error| error.to_string())
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn admin_leaves_it_for_a_node_while_any_node_is_alive() {
    let World { a, db, nodes, .. } = &mut World::new().await;
    let lease = a.hold("job", 600).await;
    let migrate = async || {
        let migrating = upgrade(db, Migrator::Admin, &[BEFORE, BREAKING, AFTER]);
        json!(migrating.await.unwrap().unwrap())
    };
    let rest = [BREAKING.0, AFTER.0];
    assert_eq!(
        migrate().await,
        json!({"applied": [BEFORE.0], "pending": rest})
    );
    nodes[1].stop(SIGTERM).await;
    assert_eq!(migrate().await, json!({"applied": [], "pending": rest}));
    a.renew(&lease, Value::Null).await.is(200, "RENEWED");

    nodes[0].stop(SIGTERM).await;
    db.await_count("nodes where alive_until > now()", 0).await;
    assert_eq!(migrate().await, json!({"applied": rest, "pending": []}));
}

#[tokio::test(flavor = "multi_thread")]
async fn earlier_nodes_decide_nothing_from_its_commit_on() {
    let World { a, b, db, nodes } = &World::with_args(NO_SWEEPS).await;
    let lease = a.hold("job", 600).await;
    let before = db.contents().await;
    db.run("create table public.go ()").await;
    let slow = "do $$ begin while not exists (select from public.go) loop perform pg_sleep(0.01); end loop; end $$";
    let upgrading = upgrade(db, Migrator::Node, &[("9001_breaking_change", slow)]);
    let sleeping = "pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
    db.await_count(sleeping, 1).await;

    // These have entered the old functions when the migration commits.
    let (granting, renewing, ()) = tokio::join!(
        a.acquire(json!({"resource": "other"})),
        b.renew(&lease, Value::Null),
        async {
            db.await_blocked(2).await;
            db.run("insert into public.go default values").await;
        }
    );
    upgrading.await.unwrap().unwrap();
    granting.is(503, "UNAVAILABLE");
    renewing.is(503, "UNAVAILABLE");

    for (api, node) in [a, b].into_iter().zip(nodes) {
        eventually("the node says why it is not ready", async || {
            let probe = api.get("/readyz").await;
            probe.code == 503
                && probe["message"] == OUTDATED
                && node.log().contains("migration 9001_breaking_change")
        })
        .await;
        api.acquire(json!({"resource": "other"}))
            .await
            .is(503, "UNAVAILABLE");
        api.release(&lease, Value::Null)
            .await
            .is(503, "UNAVAILABLE");
        api.status("job").await.is(503, "UNAVAILABLE");
    }
    assert_eq!(db.contents().await, before);
    assert_eq!(
        db.count("pg_namespace where nspname ~ '^fencepost_'").await,
        1
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_earlier_release_does_not_start_after_it_but_can_back_up() {
    let db = Database::new().await;
    let twins = [0; 2].map(|_| upgrade(&db, Migrator::Node, &[BREAKING, AFTER]));
    let mut applied = Vec::new();
    for upgrading in twins {
        applied.extend(upgrading.await.unwrap().unwrap().applied);
    }
    assert_eq!(applied, [BREAKING.0, AFTER.0]);

    let admin = |words| admin_command(&db.url, words);
    for mut command in [
        Node::command(&db.url),
        admin(&["migrate"]),
        admin(&["plan", "list"]),
    ] {
        let mut process = Node::spawn(&mut command);
        assert_eq!(process.ended().await.code(), Some(1));
        let log = process.log();
        assert!(log.contains(OUTDATED) && log.contains(BREAKING.0), "{log}");
    }
    assert_eq!(db.count("function_schemas").await, 1);
    let folder = TempDir::new().unwrap();
    db.admin(&["backup", folder.path().join("backup").to_str().unwrap()]);
}

#[tokio::test(flavor = "multi_thread")]
async fn earlier_nodes_serve_on_while_it_waits_and_if_a_later_migration_fails() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    let lease = a.hold("job", 600).await;
    let dump = begin_dump(db).await;
    let upgrading = upgrade(
        db,
        Migrator::Node,
        &[BREAKING, ("9002_bad", "select 1 / 0")],
    );
    let queued = "pg_locks join pg_stat_activity using (pid)
        where datname = current_database() and relation = 'leases'::regclass and not granted";
    for _ in 0..3 {
        eventually("it waits for the dump", async || db.count(queued).await > 0).await;
        a.renew(&lease, Value::Null).await.is(200, "RENEWED");
    }
    drop(dump);
    let complaint = upgrading.await.unwrap().unwrap_err();
    assert!(complaint.contains("division by zero"), "{complaint}");
    assert_eq!(db.count("migrations where version > 9000").await, 0);
    a.renew(&lease, Value::Null).await.is(200, "RENEWED");
}

/// Renews one lease and takes another over and over, until told to stop. Returns the one it kept.
async fn work(api: &Api, name: String, stop: &AtomicBool) -> Value {
    let kept = api.hold(&name, 600).await;
    while !stop.load(Ordering::Relaxed) {
        let renewal = api.renew(&kept, Value::Null).await;
        assert!(
            ["RENEWED", "UNAVAILABLE"].contains(&renewal.status()),
            "{}",
            renewal.body
        );
        let grant = api
            .acquire(json!({"resource": format!("{name}/turn")}))
            .await;
        if grant.code == 200 {
            api.release(&grant, Value::Null).await;
        }
    }
    kept["lease_id"].clone()
}

#[tokio::test(flavor = "multi_thread")]
async fn it_gets_its_locks_under_load_and_ends_no_lease() {
    let (world, stop) = (World::new().await, AtomicBool::new(false));
    let db = &world.db;
    let workers = (0..8).map(|index| work(world.either(index), format!("worker-{index}"), &stop));
    let (kept, ()) = tokio::join!(join_all(workers), async {
        db.await_count("leases where renewals > 2", 8).await;
        let mut upgrading = upgrade(db, Migrator::Node, &[BREAKING, AFTER]);
        eventually("it is applied", async || upgrading.is_finished()).await;
        (&mut upgrading).await.unwrap().unwrap();
        stop.store(true, Ordering::Relaxed);
    });

    // With the record gone, these nodes stand in for the release that has the migration.
    db.run("delete from migrations where version > 9000").await;
    eventually("the node is ready", async || {
        world.a.status("any").await.code == 200
    })
    .await;
    for lease_id in kept {
        let path = format!("/v1/leases/{}/renew", lease_id.as_str().unwrap());
        world.a.post(&path, Value::Null).await.is(200, "RENEWED");
    }
}
