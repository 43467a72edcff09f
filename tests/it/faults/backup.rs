//! `admin backup` and `admin restore`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Output};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use nix::sys::signal::Signal::SIGTERM;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::spawn_blocking;

use super::own_postgres::as_role;
use crate::support::database::{CLUSTER, admin_command, run};
use crate::support::{Database, Node, World, eventually, fencepost, stdout_json};

fn admin(url: &str, words: &str) -> Command {
    admin_command(url, &Vec::from_iter(words.split(' ')))
}

#[track_caller]
fn assert_refused(output: &Output, words: &str) {
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{complaint}");
    assert!(complaint.contains(words), "{complaint}");
}

async fn assert_untouched(db: &Database) {
    assert_eq!(
        db.count("pg_namespace where nspname ~ 'fencepost'").await,
        0
    );
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_is_one_moment_of_a_database_that_goes_on_serving() {
    let (world, folder) = (World::new().await, TempDir::new().unwrap());
    let file = folder.path().join("nightly backup.gz");
    // A line like the end of a table, and all that COPY must escape.
    let awkward = json!({"text": "\n\\.\n\t\\N \u{1F512}"});
    let held = world.a.hold("held \\. \\N", 600).await;
    let path = held.path("/checkpoint");
    let saved = world.a.put(&path, json!({"data": awkward})).await;
    saved.is(200, "SAVED");

    // The backup stops at a late table, with `leases` behind it and `resources` ahead.
    let mut blocker = world.db.connect().await;
    run(&mut blocker, "begin; lock table quota_warnings").await;
    let mut backup = admin(&world.db.url, "backup --json");
    backup.arg(&file);
    let backup = spawn_blocking(move || backup.output().unwrap());
    let waiting =
        "pg_stat_activity where datname = current_database() and query ~ '^copy.*quota_warnings'";
    world.db.await_count(waiting, 1).await;
    let later = world.b.hold("later", 600).await;
    assert!(!file.exists());
    run(&mut blocker, "commit").await;
    let backed_up = stdout_json(&backup.await.unwrap());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);

    let copy = Database::empty().await;
    let restored = copy.admin(&["restore", text(&file), "--pause", "600"]);
    assert_eq!(restored["rows"], backed_up["rows"]);
    assert_eq!(restored["revoked_leases"], 1);
    assert_eq!(copy.count("resources where name = 'later'").await, 0);

    let node = Node::start(&copy.url, &[]);
    let api = node.api(&world.a.key);
    let renewal = api.renew(&held, Value::Null).await.is(200, "EXPIRED");
    renewal.has(json!({"reason": "revoked"}));
    api.acquire(json!({"resource": "later"}))
        .await
        .is(409, "DENIED");
    copy.step_clock(600).await;
    assert!(api.hold("later", 60).await.token() > later.token());
    assert_eq!(
        api.hold("held \\. \\N", 60).await["checkpoint"]["data"],
        awkward
    );
}

#[tokio::test]
async fn the_embedded_database_moves_to_ones_own_and_back() {
    let folder = TempDir::new().unwrap();
    let embedded = |name: &str, words: &str| {
        let mut command = fencepost();
        command
            .args(words.split(' '))
            .current_dir(folder.path())
            .env("FENCEPOST_DATA_DIR", folder.path().join(name))
            .env("FENCEPOST_POSTGRES_BIN", &CLUSTER.binaries)
            .env("FENCEPOST_LISTEN", "127.0.0.1:0");
        command
    };
    let mut node = Node::run(&mut embedded("first", "serve"));
    let key_file = folder.path().join("first/api-key");
    eventually("the key is saved", async || key_file.exists()).await;
    let key = fs::read_to_string(&key_file).unwrap().trim().to_owned();
    let first = node.api(&key).hold("job", 600).await;
    stdout_json(
        &embedded("first", "admin backup online --json")
            .output()
            .unwrap(),
    );
    assert!(node.stop(SIGTERM).await.success());
    stdout_json(
        &embedded("first", "admin backup offline --json")
            .output()
            .unwrap(),
    );

    // As a provider hands it out: the role is no superuser.
    let own = Database::empty().await;
    let role = format!("owner_of_{}", own.name);
    own.run(&format!(
        "create role {role} login; alter database {} owner to {role}",
        own.name
    ))
    .await;
    let url = as_role(&own.url, &role);
    let mut restore = admin(&url, "restore - --pause 0 --json");
    restore.stdin(File::open(folder.path().join("online")).unwrap());
    stdout_json(&restore.output().unwrap());
    let node = Node::start(&url, &[]);
    let second = node.api(&key).hold("job", 600).await;
    assert!(second.token() > first.token());

    let streamed = admin(&url, "backup -").output().unwrap();
    assert!(String::from_utf8_lossy(&streamed.stderr).starts_with("Backed up"));
    fs::write(folder.path().join("streamed"), streamed.stdout).unwrap();
    let mut restore = embedded("second", "admin restore streamed --pause 0 --json");
    stdout_json(&restore.output().unwrap());
    let mut node = Node::run(&mut embedded("second", "serve"));
    assert!(node.api(&key).hold("job", 60).await.token() > second.token());
    assert!(node.stop(SIGTERM).await.success());
}

#[tokio::test]
async fn a_database_that_is_not_empty_is_refused_and_so_is_a_file_that_exists() {
    let (source, folder) = (Database::new().await, TempDir::new().unwrap());
    let file = folder.path().join("backup");
    source.project("main", "unlimited");
    source.admin(&["backup", text(&file)]);
    let bytes = fs::read(&file).unwrap();
    let attempt = |db: &Database, words| admin(&db.url, words).arg(&file).output().unwrap();

    let used = Database::new().await;
    used.project("other", "unlimited");
    let before = used.contents().await;
    for words in ["restore", "restore --allow-other-tables"] {
        assert_refused(&attempt(&used, words), "not empty");
    }
    assert_eq!(used.contents().await, before);
    assert_refused(&attempt(&used, "backup"), "it exists");
    assert_eq!(fs::read(&file).unwrap(), bytes);

    let shared = Database::empty().await;
    shared
        .run("create table public.orders as select 1 as id")
        .await;
    let mut backup = admin(&shared.url, "backup");
    let backup = backup.arg(folder.path().join("nothing")).output().unwrap();
    assert_refused(&backup, "no Fencepost tables");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_refused(&attempt(&shared, "restore"), "public.orders");
    assert_untouched(&shared).await;
    shared.admin(&["restore", text(&file), "--allow-other-tables"]);
    assert_eq!(shared.count("projects, public.orders").await, 1);
}

#[tokio::test]
async fn a_damaged_file_is_refused_and_nothing_is_left() {
    let (world, folder) = (World::new().await, TempDir::new().unwrap());
    let file = folder.path().join("backup");
    world.a.hold("job", 600).await;
    world.db.admin(&["backup", text(&file)]);
    let whole = fs::read(&file).unwrap();
    let mut contents = String::new();
    GzDecoder::new(&whole[..])
        .read_to_string(&mut contents)
        .unwrap();
    let zipped = |contents: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
        encoder.write_all(contents.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let flipped = |at: usize| {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x10;
        bytes
    };
    // Every row is still valid, so only the checksum can tell.
    let mut renamed = zipped(&contents);
    let at = renamed
        .windows(5)
        .position(|bytes| bytes == b"\tjob\t")
        .unwrap();
    renamed[at + 1] = b'J';
    let dump = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/schema-0002.dump");

    let target = Database::empty().await;
    for (bytes, words) in [
        (Vec::new(), "damaged"),
        (fs::read(dump).unwrap(), "no Fencepost backup"),
        (whole[..whole.len() / 2].to_vec(), "damaged"),
        (whole[..whole.len() - 1].to_vec(), "damaged"),
        (flipped(whole.len() * 3 / 4), "damaged"),
        (flipped(whole.len() - 6), "damaged"),
        (renamed, "damaged"),
        ([&whole[..], &whole[..]].concat(), "damaged"),
        // Read to its end, this would be refused for the bytes that are no gzip.
        (
            [
                &zipped(&(contents.clone() + &"more\n".repeat(100_000)))[..],
                b"junk",
            ]
            .concat(),
            "goes on after its last table",
        ),
        (zipped(contents.strip_suffix("\\.\n").unwrap()), "damaged"),
        (
            zipped(&contents.replacen("\"schema\":", "\"schema\":99", 1)),
            "later release",
        ),
    ] {
        fs::write(&file, bytes).unwrap();
        let output = admin(&target.url, "restore").arg(&file).output().unwrap();
        assert_refused(&output, words);
        assert_untouched(&target).await;
    }
    fs::write(&file, whole).unwrap();
    target.admin(&["restore", text(&file)]);
    assert_eq!(target.count("leases").await, 1);
}
