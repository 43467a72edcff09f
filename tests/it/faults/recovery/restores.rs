//! Back up, grant more, restore, and restore the same backup again: grants pause and tokens rise with no help.
//!
//! The node runs throughout, and is never told.

use std::fs;
use std::path::{Path, PathBuf};

use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::assert_paused;
use crate::faults::insist;
use crate::faults::own_postgres::{Postgres, copy_folder, program, succeed};
use crate::support::database::{CLUSTER, admin};
use crate::support::{Answer, Api, Database, Node, eventually};

/// What was granted before the backup, and since.
struct Grants {
    api: Api,
    backed_up: Answer,
    since: Vec<Answer>,
    database_url: String,
    node: Node,
}

impl Grants {
    async fn before_backup(db: &Database) -> Self {
        let node = Node::start(&db.url, &[]);
        let api = node.api(&db.project("main", "unlimited"));
        api.release(&api.hold("known", 600).await, Value::Null)
            .await;
        Self {
            backed_up: api.hold("held", 600).await,
            api,
            since: Vec::new(),
            database_url: db.url.clone(),
            node,
        }
    }

    /// Takes a name that the backup has and one that it lacks. Both are free only if the grants
    /// since the backup were really lost.
    async fn grant_more(&mut self) {
        let highest = self.since.iter().map(Answer::token).max();
        for resource in ["known", "new"] {
            let grant = insist::hold(&self.api, resource).await;
            assert!(Some(grant.token()) > highest);
            self.since.push(grant);
        }
    }

    async fn check_restored(&mut self) {
        let lost = self.since.last().unwrap().clone();
        for resource in ["known", "new"] {
            let denial = assert_paused(&self.api, resource, "lost_commits").await;
            assert!(denial["retry_after_seconds"].as_u64() > Some(500));
        }
        admin(&self.database_url, &["end-pause"]);
        self.grant_more().await;
        insist::renew(&self.api, &lost).await.is(404, "NOT_FOUND");
        insist::renew(&self.api, &self.backed_up)
            .await
            .is(200, "RENEWED");
    }
}

pub fn dump(db: &Database, folder: &TempDir) -> PathBuf {
    let file = folder.path().join("fencepost.dump");
    let mut dump = program("pg_dump");
    succeed(
        dump.args(["--dbname", &db.url, "--format=custom", "--file"])
            .arg(&file),
    );
    file
}

fn restore(db: &Database, dump: &Path, args: &[&str]) {
    let mut restore = program("pg_restore");
    succeed(restore.args(["--dbname", &db.url]).args(args).arg(dump));
}

/// Replaces the tables while the node's connections stay open. It is frozen, or it could deadlock with that.
pub fn restore_under(node: &Node, db: &Database, dump: &Path) {
    node.signal(Signal::SIGSTOP);
    restore(db, dump, &["--clean"]);
    node.signal(Signal::SIGCONT);
}

#[tokio::test]
async fn from_a_dump_in_place() {
    let (db, folder) = (Database::new().await, TempDir::new().unwrap());
    let mut grants = Grants::before_backup(&db).await;
    let dump = dump(&db, &folder);
    grants.grant_more().await;
    restore_under(&grants.node, &db, &dump);
    grants.check_restored().await;
}

#[tokio::test]
async fn from_a_dump_with_no_node_running() {
    let (db, folder) = (Database::new().await, TempDir::new().unwrap());
    let mut grants = Grants::before_backup(&db).await;
    assert!(grants.node.stop(Signal::SIGTERM).await.success());
    let (dump, copies) = (
        dump(&db, &folder),
        [Database::empty().await, Database::empty().await],
    );
    copies.iter().for_each(|copy| restore(copy, &dump, &[]));

    let node = Node::start(&copies[0].url, &[]);
    assert_paused(&node.api(&grants.api.key), "known", "unconfirmed_history").await;

    // After a planned move, the operator can say so before any node starts.
    assert_eq!(
        copies[1].admin(&["end-pause"])["ended"]["cause"],
        "unconfirmed_history"
    );
    let node = Node::start(&copies[1].url, &[]);
    node.api(&grants.api.key).hold("known", 60).await;
}

#[tokio::test]
async fn from_a_dump() {
    let (db, folder) = (Database::new().await, TempDir::new().unwrap());
    let mut grants = Grants::before_backup(&db).await;
    let dump = dump(&db, &folder);
    grants.grant_more().await;

    for _ in 0..2 {
        let maintenance = format!("--maintenance-db={}", CLUSTER.url("postgres"));
        succeed(program("dropdb").args([&maintenance, "--force", &db.name]));
        succeed(program("createdb").args([&maintenance, &db.name]));
        // The node neither calls every key unknown, nor puts tables in the restore's way.
        grants.api.status("held").await.is(503, "UNAVAILABLE");
        eventually("the node is not ready", async || {
            grants.api.get("/readyz").await.code == 503
        })
        .await;
        restore(&db, &dump, &["--single-transaction"]);
        grants.check_restored().await;
    }
}

async fn restore_files_twice(mut server: Postgres, mut grants: Grants, backup: &Path) {
    grants.grant_more().await;
    for _ in 0..2 {
        server.wipe();
        copy_folder(backup, &server.data());
        server.start();
        grants.check_restored().await;
    }
}

#[tokio::test]
async fn from_a_base_backup() {
    let (server, folder) = (Postgres::new(), TempDir::new().unwrap());
    let backup = folder.path().join("base");
    let grants = Grants::before_backup(&server.db).await;
    server.base_backup(&server.db.url, &backup, &[]);
    restore_files_twice(server, grants, &backup).await;
}

#[tokio::test]
async fn to_a_point_in_time() {
    let (mut server, folder) = (Postgres::new(), TempDir::new().unwrap());
    let backup = folder.path().join("base");
    for setting in [
        "archive_mode = on",
        "archive_command = 'mkdir -p ../archive && cp %p ../archive/%f'",
        "restore_command = 'cp ../archive/%f %p'",
        "recovery_target_name = 'chosen'",
        "recovery_target_timeline = 'current'",
        "recovery_target_action = 'promote'",
    ] {
        server.db.run(&format!("alter system set {setting}")).await;
    }
    server.stop();
    server.start();
    server.base_backup(&server.db.url, &backup, &[]);
    fs::write(backup.join("recovery.signal"), "").unwrap();

    // Only the archived log has these.
    let grants = Grants::before_backup(&server.db).await;
    let db = &server.db;
    db.run("select pg_create_restore_point('chosen')").await;
    let segment = db.value("select pg_walfile_name(pg_switch_wal())").await;
    let segment = segment.as_str().unwrap();
    let archived = format!("pg_stat_archiver where last_archived_wal >= '{segment}'");
    db.await_count(&archived, 1).await;
    restore_files_twice(server, grants, &backup).await;
}

#[tokio::test]
async fn from_a_cold_copy() {
    let (mut server, folder) = (Postgres::new(), TempDir::new().unwrap());
    let backup = folder.path().join("cold");
    let grants = Grants::before_backup(&server.db).await;
    server.stop();
    copy_folder(&server.data(), &backup);
    server.start();
    restore_files_twice(server, grants, &backup).await;
}
