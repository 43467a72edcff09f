//! A backup restores whole, whichever release made it and whatever has become of its tables since.

use std::fs::File;
use std::path::Path;

use fencepost::db::{self, BackupReader, Migration, Migrator, RestoreOptions};
use serde_json::Value;
use tempfile::TempDir;

use super::opening::{a_revoked_key_stays_revoked, assert_kept, progress_is_handed_over, rows};
use super::saving::fill;
use super::{Notes, fixtures, from_dump};
use crate::faults::own_postgres::program;
use crate::support::database::NO_SWEEPS;
use crate::support::{Database, Node};

/// The rows after a recovery, less what holds the moment of it or is drawn at random.
async fn recovered_rows(db: &Database) -> Value {
    db.run(
        "update projects set token_floor = 0;
         update recovery set paused_until = null;
         update remembered_ttls set written_at = 'epoch';
         update project_ttls set ttls.day = 'epoch';
         update leases set ended_at = expires_at, slot_free_at = null where ended_at is not null;
         update audit_entries set at = 'epoch' where action in ('project.recover', 'invitation.revoke');
         update incidents set position = right(position, 22);
         update progress set used_at = 'epoch';
         update tickets set waiter_id = seat_id;
         update migrations set installed_on = 'epoch', execution_time = 0",
    )
    .await;
    rows(db).await
}

fn definition(db: &Database) -> Vec<String> {
    let mut dump = program("pg_dump");
    dump.args(["--dbname", &db.url, "--schema-only", "--schema=fencepost"]);
    let text = String::from_utf8(dump.output().unwrap().stdout).unwrap();
    assert!(text.contains("FOREIGN KEY"));
    // Such a line has a random key.
    let lines = text.lines().filter(|line| !line.starts_with('\\'));
    lines.map(str::to_owned).collect()
}

/// A restore must give what a migration and `recover` make of the original.
async fn assert_restores_whole(backup: &Path, original: &Database) -> Database {
    let copy = Database::empty().await;
    copy.admin(&["restore", backup.to_str().unwrap()]);
    original.admin(&["recover"]);
    let (expected, found) = (recovered_rows(original).await, recovered_rows(&copy).await);
    assert_kept(&expected, &found, "the copy");
    assert_kept(&found, &expected, "the original");
    assert_eq!(definition(&copy), definition(&Database::new().await));
    copy
}

async fn assert_comes_whole_through_a_backup(original: &Database) {
    // However old the data is, these must be live in both.
    original
        .run("update leases set expires_at = now() + '1 day' where ended_at is null")
        .await;
    let (folder, saved_rows) = (TempDir::new().unwrap(), rows(original).await);
    let file = folder.path().join("backup");
    original.admin(&["backup", file.to_str().unwrap()]);
    assert_eq!(
        rows(original).await,
        saved_rows,
        "a backup migrates nothing"
    );
    assert_restores_whole(&file, original).await;
}

#[tokio::test]
async fn the_backup_of_each_release_restores_whole() {
    for backup in fixtures("backup") {
        let original = from_dump(&backup.with_extension("dump")).await;
        let copy = assert_restores_whole(&backup, &original).await;
        let (node, notes) = (Node::start(&copy.url, NO_SWEEPS), Notes::beside(&backup));
        copy.set_clock(&format!("'{}'", notes.saved_at)).await;
        let api = node.api(&notes.admin_key);
        progress_is_handed_over(&api, &notes).await;
        a_revoked_key_stays_revoked(&api, &notes).await;
    }
}

#[tokio::test]
async fn the_tables_of_each_release_come_whole_through_a_backup() {
    for dump in fixtures("dump") {
        assert_comes_whole_through_a_backup(&from_dump(&dump).await).await;
    }
}

#[tokio::test]
async fn every_table_of_this_build_comes_whole_through_a_backup() {
    let db = Database::new().await;
    fill(&db).await;
    assert_comes_whole_through_a_backup(&db).await;
}

#[tokio::test]
async fn a_backup_from_the_middle_of_a_migration_restores_whole() {
    let db = from_dump(&fixtures("dump")[0]).await;
    // This build's functions cannot be installed on so few tables, but the tables stay.
    let _ = db::migrate(
        db.url.parse().unwrap(),
        &db::migrations()[..4],
        Migrator::Node,
    )
    .await;
    assert_eq!(db.count("migrations").await, 4);
    db.run("alter table resources add column revision bigint not null default 0")
        .await;
    assert_comes_whole_through_a_backup(&db).await;
}

#[tokio::test]
async fn a_later_release_may_rename_and_drop_what_a_backup_has() {
    let mut migrations = db::migrations();
    migrations.extend(Migration::new(
        "9000_breaking_later",
        "alter table fencepost.quota_warnings rename to warnings;
         alter table fencepost.leases add column renewed boolean;
         update fencepost.leases set renewed = last_renewed_at is not null;
         alter table fencepost.leases alter renewed set not null, drop column checkpointed_at",
    ));
    let options = RestoreOptions {
        pause_seconds: 0,
        floor: None,
        allow_other_tables: false,
    };
    for backup in fixtures("backup") {
        let original = from_dump(&backup.with_extension("dump")).await;
        let copy = Database::empty().await;
        let file = BackupReader::open(File::open(&backup).unwrap()).unwrap();
        let restoring =
            db::restore::<Value>(copy.url.parse().unwrap(), file, &migrations, &options);
        restoring.await.unwrap();
        for (before, after) in [
            ("quota_warnings", "warnings"),
            (
                "leases where last_renewed_at is not null",
                "leases where renewed",
            ),
            ("leases", "leases"),
        ] {
            let count = original.count(before).await;
            assert!(count > 0 && copy.count(after).await == count, "{after}");
        }
    }
}
