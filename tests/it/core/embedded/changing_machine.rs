//! The machine changes under a data folder: its disk fills, or its Postgres is replaced.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use nix::sys::signal::Signal::SIGTERM;
use serde_json::Value;
use tempfile::TempDir;

use super::{saved_key, serve};
use crate::client::process::Process;
use crate::client::site::isolated;
use crate::manual::page::example;
use crate::support::database::{CLUSTER, scratch_folder};
use crate::support::{Node, fencepost, refusal};

/// Only the version shows, so the data moves between two clusters of the one installed Postgres.
fn postgres_99() -> TempDir {
    let folder = TempDir::new().unwrap();
    for name in ["postgres", "initdb"] {
        let program = folder.path().join(name);
        // A shell writes it, since a file that this process has open for writing cannot be run.
        let write =
            r#"printf '#!/bin/sh\necho "postgres (PostgreSQL) 99.0"\n' > "$0"; chmod 755 "$0""#;
        let mut shell = isolated("sh", folder.path());
        assert!(
            shell
                .args(["-c", write])
                .arg(program)
                .status()
                .unwrap()
                .success()
        );
    }
    fs::set_permissions(folder.path(), Permissions::from_mode(0o755)).unwrap();
    folder
}

#[tokio::test]
async fn the_advice_about_a_newer_postgres_leads_back_to_the_data() {
    let (home, newer) = (scratch_folder(), postgres_99());
    let data_dir = home.path().join("data");
    let mut node = Node::run(&mut serve(fencepost(), &data_dir));
    let key = saved_key(&data_dir);
    let before = node.api(&key).hold("job", 600).await;
    node.stop(SIGTERM).await;

    let major = fs::read_to_string(data_dir.join("postgres/data/PG_VERSION")).unwrap();
    let said = refusal(serve(fencepost(), &data_dir).env("FENCEPOST_POSTGRES_BIN", newer.path()));
    for step in [
        &format!("only Postgres {} opens it", major.trim()),
        "--postgres-bin",
        "admin backup",
        &format!(
            "rename {}/postgres,",
            data_dir.canonicalize().unwrap().display()
        ),
        "admin restore",
    ] {
        assert!(said.contains(step), "{said}");
    }

    // A supervisor that starts the server halfway through must not cost the saved key.
    let (cluster, aside) = (data_dir.join("postgres"), data_dir.join("aside"));
    fs::rename(&cluster, &aside).unwrap();
    assert!(refusal(&mut serve(fencepost(), &data_dir)).contains("only its key is left"));
    fs::rename(aside, cluster).unwrap();

    let steps = example("docs/self-hosting.md", "newer-postgres");
    let mut shell = isolated("sh", home.path());
    shell
        .args(["-c", &steps])
        .env("FENCEPOST_POSTGRES_BIN", newer.path())
        .envs([("OLD", &CLUSTER.binaries), ("NEW", &CLUSTER.binaries)])
        .env("DATA", &data_dir)
        .env("LONGEST_TTL", "0");
    Process::start(&mut shell).ended().await.exits(0);
    let mut node = Node::run(&mut serve(fencepost(), &data_dir));
    let after = node.api(&saved_key(&data_dir)).hold("job", 600).await;
    assert!(saved_key(&data_dir) == key && after.token() > before.token());
    node.stop(SIGTERM).await;
}

/// Leaves this much room.
fn fill(ballast: &Path, room: u64) {
    let mut file = File::create(ballast).unwrap();
    let fills_up = (0..65_536).any(|_| file.write_all(&[1; 4096]).is_err());
    assert!(fills_up, "SMALL_DISK has more than 256 MiB free");
    file.set_len(file.metadata().unwrap().len() - room).unwrap();
}

#[tokio::test]
#[ignore = "run by scripts/checks/disk-full"]
async fn a_full_disk_is_named_at_the_first_start_and_at_a_later_one() {
    let disk = std::env::var_os("SMALL_DISK").expect("a folder on a small file system");
    let disk = TempDir::new_in(disk).unwrap();
    let (ballast, data_dir) = (disk.path().join("ballast"), disk.path().join("data"));
    let is_refused_with = |room| {
        fill(&ballast, room);
        let said = refusal(&mut serve(fencepost(), &data_dir));
        assert!(said.contains("data is full; make room"), "{room}: {said}");
        fs::remove_file(&ballast).unwrap();
    };
    is_refused_with(0);
    // initdb gets halfway, and then deletes what it wrote.
    is_refused_with(20 << 20);
    let mut node = Node::run(&mut serve(fencepost(), &data_dir));
    let key = saved_key(&data_dir);
    let lease = node.api(&key).hold("job", 600).await;
    node.stop(SIGTERM).await;

    is_refused_with(0);
    is_refused_with(16 << 10);
    let mut node = Node::run(&mut serve(fencepost(), &data_dir));
    let renewal = node.api(&key).renew(&lease, Value::Null).await;
    renewal.is(200, "RENEWED");
    node.stop(SIGTERM).await;
}
