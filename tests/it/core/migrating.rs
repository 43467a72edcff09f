//! Migrating a database on which other nodes serve.

use std::fs::{self, File};

use fencepost::db::{self, Migration, Migrator};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};
use tempfile::NamedTempFile;
use tokio::task::JoinHandle;
use tracing::instrument::WithSubscriber;

use crate::support::database::{NO_SWEEPS, admin, run};
use crate::support::{Database, Node, World, eventually, fencepost};

const ADD_COLUMN: &str = "alter table fencepost.leases add column note text";
const BUILD_INDEX: &str = "-- no-transaction
    -- Not built concurrently; the next one is.
    do $$ begin
        create table if not exists fencepost.notes (note text);
    end $$;
    create unique index concurrently if not exists leases_agent -- a comment;
    on fencepost.leases (agent_id); -- and another
";
const INDEX: &str = "pg_index where indexrelid = to_regclass('leases_agent')";
const BUILD_THAT_WAITS: &str = "pg_stat_progress_create_index
    where datname = current_database() and phase = 'waiting for old snapshots'";

type Upgrade = JoinHandle<Result<Vec<String>, String>>;

/// Does what a later build does at its start, if it has this one migration more.
fn upgrade(url: &str, sql: &str) -> Upgrade {
    upgrade_with_log(url, sql, &NamedTempFile::new().unwrap())
}

fn upgrade_with_log(url: &str, sql: &str, log: &NamedTempFile) -> Upgrade {
    let mut migrations = db::migrations();
    migrations.extend(Migration::new("9000_later", sql));
    let url = url.parse().unwrap();
    let work = async move {
        let outcome = db::migrate(url, &migrations, Migrator::Node).await;
        let outcome = outcome.map(|migrated| migrated.applied);
        outcome.map_err(|error| error.to_string())
    };
    let log = File::options().append(true).open(log).unwrap();
    tokio::spawn(work.with_subscriber(tracing_subscriber::fmt().with_writer(log).finish()))
}

/// Takes the snapshot and the lock that `pg_dump` takes, until the connection is closed.
pub async fn begin_dump(db: &Database) -> PgConnection {
    let mut dump = db.connect().await;
    run(&mut dump, "set application_name = pg_dump").await;
    let begin = "begin isolation level repeatable read; select; lock leases in access share mode";
    run(&mut dump, begin).await;
    dump
}

#[tokio::test(flavor = "multi_thread")]
async fn renewals_go_on_while_a_migration_waits_for_a_dump() {
    let World { a, db, nodes, .. } = &World::with_args(NO_SWEEPS).await;
    let lease = a.hold("job", 600).await;
    let dump = begin_dump(db).await;
    let upgrading = upgrade(&db.url, ADD_COLUMN);
    let mut observer = db.connect().await;
    for _ in 0..3 {
        // Each renewal is sent while the migration is in the queue for the table's lock.
        let queued = "select from pg_locks where relation = 'leases'::regclass and not granted
            and database = (select oid from pg_database where datname = current_database())";
        eventually("the migration asks for its lock", async || {
            let found = sqlx::query(queued).fetch_optional(&mut observer).await;
            found.unwrap().is_some()
        })
        .await;
        a.renew(&lease, Value::Null).await.is(200, "RENEWED");
    }
    assert!(!upgrading.is_finished());
    // Nor does it keep a node of the earlier build from starting.
    drop(Node::start(&db.url, &[]));

    dump.close().await.unwrap();
    assert_eq!(upgrading.await.unwrap().unwrap(), ["9000_later"]);
    assert_eq!(db.count("leases where note is null").await, 1);
    a.renew(&lease, Value::Null).await.is(200, "RENEWED");
    assert!(!nodes[0].log().contains("WARN"), "{}", nodes[0].log());
}

#[tokio::test]
async fn a_node_and_admin_migrate_say_what_they_wait_for() {
    let db = Database::empty().await;
    let first = include_str!("../../../migrations/0001_leases.sql");
    let first = [Migration::new("0001_leases", first).unwrap()];
    // This build's functions cannot be installed on so few tables, but the tables stay.
    let _ = db::migrate(db.url.parse().unwrap(), &first, Migrator::Node).await;
    assert_eq!(db.count("migrations").await, 1);

    let dump = begin_dump(&db).await;
    let mut node = Node::spawn(&mut Node::command(&db.url));
    let mut migrate = fencepost();
    migrate.args(["admin", "migrate", "--database-url", &db.url]);
    let mut migrate = Node::spawn(&mut migrate);
    for process in [&node, &migrate] {
        eventually("it names the dump", async || {
            process.log().lines().any(|line| {
                line.contains("migration 0002_accounts is waiting")
                    && line.contains("(pg_dump, user fencepost), which has locked leases")
            })
        })
        .await;
    }
    node.stop(Signal::SIGTERM).await;
    // The node's last try goes on in the database, and would succeed if the dump ended now.
    let migrating =
        "pg_stat_activity where datname = current_database() and application_name ~ '^fencepost '";
    db.await_count(migrating, 1).await;
    dump.close().await.unwrap();
    assert!(migrate.ended().await.success(), "{}", migrate.log());
    assert!(migrate.printed().starts_with("Applied 0002_accounts"));
    let again = db.admin(&["migrate"]);
    assert_eq!([&again["applied"], &again["pending"]], [&json!([]); 2]);

    let _dump = begin_dump(&db).await;
    Node::start(&db.url, &[]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_index_is_built_once_beside_calls_and_starting_nodes() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    let lease = a.hold("job", 600).await;
    let dump = begin_dump(db).await;
    // Some providers set these for every session.
    let impatient = format!("{}&options=-clock_timeout%3D50ms", db.url);
    let log = NamedTempFile::new().unwrap();
    let upgrades = [0; 3].map(|_| upgrade_with_log(&impatient, BUILD_INDEX, &log));
    for words in [
        "(pg_dump, user fencepost), whose transaction",
        "which is migrating",
    ] {
        eventually(words, async || {
            fs::read_to_string(&log).unwrap().contains(words)
        })
        .await;
    }
    db.await_count(BUILD_THAT_WAITS, 1).await;
    // A build that saw a query's snapshot there would wait for its own node for ever.
    let queries_beside_build = "pg_stat_progress_create_index build
        join pg_stat_activity builder using (pid)
        join pg_stat_activity holder on builder.backend_start between holder.xact_start and holder.query_start
        join pg_locks turn on turn.pid = holder.pid and (turn.classid, turn.objid) = (1718644323, 0)
        where build.datname = current_database() and holder.datname = build.datname";
    assert_eq!(db.count(queries_beside_build).await, 0);
    a.renew(&lease, Value::Null).await.is(200, "RENEWED");
    drop(Node::start(&db.url, &[]));

    dump.close().await.unwrap();
    let mut applied = Vec::new();
    for upgrading in upgrades {
        applied.extend(upgrading.await.unwrap().unwrap());
    }
    assert_eq!(applied, ["9000_later"]);
    assert_eq!(db.count(&format!("{INDEX} and indisvalid")).await, 1);
    assert_eq!(db.count("notes").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_build_that_was_interrupted_is_finished_by_the_next_start() {
    for backend_dies in [true, false] {
        let db = Database::new().await;
        let dump = begin_dump(&db).await;
        let upgrading = upgrade(&db.url, BUILD_INDEX);
        db.await_count(BUILD_THAT_WAITS, 1).await;
        if backend_dies {
            db.run(&format!(
                "select pg_terminate_backend(pid) from {BUILD_THAT_WAITS}"
            ))
            .await;
            assert!(upgrading.await.unwrap().is_err());
        } else {
            upgrading.abort();
        }
        assert_eq!(db.count(&format!("{INDEX} and not indisvalid")).await, 1);
        assert_eq!(db.count("migrations where version = 9000").await, 0);

        let upgrading = upgrade(&db.url, BUILD_INDEX);
        dump.close().await.unwrap();
        assert_eq!(upgrading.await.unwrap().unwrap(), ["9000_later"]);
        assert_eq!(db.count(&format!("{INDEX} and indisvalid")).await, 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_migration_that_fails_is_named_and_leaves_nothing_in_the_way() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    for resource in ["one", "two"] {
        let twin = json!({"resource": resource, "agent_id": "twin"});
        a.acquire(twin).await.is(200, "GRANTED");
    }
    for sql in [BUILD_INDEX, &format!("{ADD_COLUMN}; select 1 / 0")] {
        let complaint = upgrade(&db.url, sql).await.unwrap().unwrap_err();
        assert!(complaint.contains("9000_later failed"), "{complaint}");
    }
    assert_eq!(db.count(INDEX).await, 0);
    assert_eq!(db.count("migrations where version = 9000").await, 0);

    upgrade(&db.url, ADD_COLUMN).await.unwrap().unwrap();
    let edited = upgrade(&db.url, "select").await.unwrap().unwrap_err();
    assert!(edited.contains("has been modified"), "{edited}");
}

/// A database that belongs to an ordinary role, and the URL for that role.
async fn owned_database() -> (Database, String) {
    let db = Database::empty().await;
    let role = format!("{}_owner", db.name);
    db.run(&format!(
        "create role {role} login; alter database {} owner to {role}",
        db.name
    ))
    .await;
    let url = db.url.replace("//fencepost@", &format!("//{role}@"));
    admin(&url, &["migrate"]);
    (db, url)
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_superuser_installs_belongs_to_the_owner_of_the_tables() {
    let (db, url) = owned_database().await;
    let schema = db.value("select name from function_schemas").await;
    db.run(&format!("drop schema {} cascade", schema.as_str().unwrap()))
        .await;
    upgrade(&db.url, BUILD_INDEX).await.unwrap().unwrap();

    let superusers = "= 'fencepost'::regrole";
    let tables = format!("pg_class where relname = 'notes' and relowner {superusers}");
    let schemas = format!("pg_namespace where nspname like 'fencepost%' and nspowner {superusers}");
    assert_eq!((db.count(&tables).await, db.count(&schemas).await), (0, 0));
    let node = Node::start(&url, &[]);
    node.api(&db.project("main", "unlimited"))
        .hold("job", 60)
        .await;
}

#[tokio::test]
async fn unused_functions_that_another_role_owns_cost_only_a_warning() {
    let (db, url) = owned_database().await;
    db.run(&format!(
        "create schema fencepost_foreign; create schema fencepost_own authorization {}_owner;
         insert into function_schemas select name, now() - interval '25 hours'
         from unnest(array['fencepost_foreign', 'fencepost_own']) name",
        db.name
    ))
    .await;
    let node = Node::start(&url, &[]);
    eventually("the warning", async || {
        node.log().contains("drop schema fencepost_foreign cascade")
    })
    .await;
    assert_eq!(
        db.count("pg_namespace where nspname = 'fencepost_own'")
            .await,
        0
    );
    assert_eq!(db.count("function_schemas").await, 2);
}
