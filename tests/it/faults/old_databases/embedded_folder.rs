//! A data folder that a release made opens whole. A cluster's files suit only one version of Postgres
//! on one kind of machine, so the test lays the folder out as the releases did, around a fixture's rows.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use fencepost::embedded::{Embedded, Options};
use nix::sys::signal::Signal::SIGTERM;

use super::opening::{assert_opened_whole, rows};
use super::{Notes, fixtures, load_dump};
use crate::faults::own_postgres::{program, succeed};
use crate::support::database::{CLUSTER, NO_SWEEPS, scratch_folder};
use crate::support::{Database, Node, fencepost, stdout_json};

/// The names are written out, so that a change to the product's own would show.
fn lay_out(data_dir: &Path, key: &str) -> Database {
    let (home, owner) = (
        data_dir.join("postgres"),
        CLUSTER.sockets.metadata().unwrap(),
    );
    fs::create_dir(&home).unwrap();
    for folder in [data_dir, &home] {
        chown(folder, Some(owner.uid()), Some(owner.gid())).unwrap();
    }
    let options = "--username fencepost --auth=trust --encoding=UTF8 --locale=C --data-checksums";
    let mut initdb = program("initdb");
    initdb.args(options.split(' ')).args(["--no-sync", "data"]);
    succeed(initdb.current_dir(&home).uid(owner.uid()).gid(owner.gid()));
    fs::write(data_dir.join("api-key"), format!("{key}\n")).unwrap();
    fs::write(data_dir.join("url"), "http://127.0.0.1:1\n").unwrap();
    Database {
        name: "postgres".to_owned(),
        url: format!("postgres://fencepost@/postgres?host={}", home.display()),
    }
}

fn command(data_dir: &Path, words: &str) -> Command {
    let mut command = fencepost();
    command
        .args(words.split(' '))
        .env("FENCEPOST_DATA_DIR", data_dir)
        .env("FENCEPOST_POSTGRES_BIN", &CLUSTER.binaries)
        .env("FENCEPOST_LISTEN", "127.0.0.1:0");
    command
}

#[tokio::test]
async fn the_folder_of_each_release_opens_whole() {
    for dump in fixtures("dump") {
        let (folder, notes) = (scratch_folder(), Notes::beside(&dump));
        let data_dir = folder.path();
        let db = lay_out(data_dir, &notes.admin_key);
        let options = Options {
            binaries: Some(CLUSTER.binaries.clone()),
            ..Options::default()
        };
        let postgres_alone = Embedded::start(data_dir, &options).unwrap();
        load_dump(&db, &dump);
        let saved_rows = rows(&db).await;
        drop(postgres_alone);

        let mut node = Node::run(command(data_dir, "serve").args(NO_SWEEPS));
        assert_opened_whole(&db, &node, &saved_rows, &notes).await;
        // The command line finds its server and its key in the folder.
        let status = command(data_dir, "status done --json").output().unwrap();
        assert!(stdout_json(&status)["completed_at"].is_string());
        assert!(node.stop(SIGTERM).await.success());
    }
}
