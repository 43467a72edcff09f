//! A command says which database it used, and writes to none that was probably not meant.

use std::fs;
use std::io::Read;
use std::process::Command;

use flate2::bufread::GzDecoder;
use tempfile::TempDir;

use crate::support::database::{CLUSTER, admin_command};
use crate::support::{Database, Node, eventually, fencepost, refusal, stdout_json};

const NEED_A_DATABASE: [&str; 7] = [
    "recover",
    "backup file",
    "end-pause",
    "login-link",
    "project list",
    "project delete main --yes",
    "key create main",
];

fn command(folder: &TempDir, words: &str) -> Command {
    let mut command = fencepost();
    command
        .args(words.split(' '))
        .current_dir(folder.path())
        .env("FENCEPOST_DATA_DIR", "data")
        .env("FENCEPOST_LISTEN", "127.0.0.1:0");
    command
}

async fn assert_untouched(db: &Database, folder: &TempDir) {
    assert_eq!(
        db.count("pg_namespace where nspname ~ 'fencepost'").await,
        0
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_command_that_needs_a_database_makes_none() {
    let (db, folder) = (Database::empty().await, TempDir::new().unwrap());
    let admin = |words| command(&folder, &format!("admin {words}"));
    for words in NEED_A_DATABASE.into_iter().chain(["migrate", "plan list"]) {
        let said = refusal(&mut admin(words));
        assert!(
            said.contains("no database in data; set DATABASE_URL"),
            "{said}"
        );
    }
    assert!(refusal(&mut admin("restore absent")).contains("cannot restore absent"));
    for words in NEED_A_DATABASE {
        let said = refusal(admin(words).env("DATABASE_URL", &db.url));
        assert!(
            said.contains(&db.name) && said.contains("no Fencepost tables"),
            "{said}"
        );
    }
    assert_untouched(&db, &folder).await;
}

#[tokio::test]
async fn the_flag_for_a_folder_is_refused_beside_any_url() {
    let (db, folder) = (Database::empty().await, TempDir::new().unwrap());
    for words in [
        "serve --data-dir data",
        "admin --data-dir data project create main",
        "admin project create main --data-dir data",
    ] {
        for source in ["DATABASE_URL", "FENCEPOST_DATABASE_URL", "--database-url"] {
            let mut command = command(&folder, words);
            let said = refusal(match source {
                "--database-url" => command.args([source, &db.url]),
                _ => command.env(source, &db.url),
            });
            assert!(
                said.contains("--data-dir") && said.contains(&format!(" {source} ")),
                "{said}"
            );
        }
    }
    assert_untouched(&db, &folder).await;
}

#[tokio::test]
async fn the_log_names_the_database_at_every_level() {
    let (db, folder) = (Database::empty().await, TempDir::new().unwrap());
    for source in ["FENCEPOST_DATABASE_URL", "DATABASE_URL"] {
        let mut serve = command(&folder, "serve --log-level warn");
        let node = Node::run(serve.env(source, db.url.replace('@', ":hunter2@")));
        let name = format!(
            "{} at {} (from {source})",
            db.name,
            CLUSTER.sockets.display()
        );
        eventually("the log names it", async || node.log().contains(&name)).await;
        assert!(!node.log().contains("hunter2"));
    }
}

#[tokio::test]
async fn admin_names_its_database_apart_from_what_scripts_read() {
    let db = Database::new().await;
    let url = db.url.replace('@', ":hunter2@");
    let admin = |words: &str| {
        let mut command = admin_command(&url, &Vec::from_iter(words.split(' ')));
        command.output().unwrap()
    };
    let name = format!(
        "the database {} at {} (from DATABASE_URL)",
        db.name,
        CLUSTER.sockets.display()
    );
    let made = stdout_json(&admin("project create main --json"));
    assert!(made["api_key"].is_string() && made["database"] == name);
    assert!(stdout_json(&admin("project list --json")).is_array());
    assert_eq!(
        admin("recover").stderr,
        format!("Used {name}.\n").as_bytes()
    );
    for words in ["backup -", "backup - --json"] {
        let backup = admin(words);
        assert!(String::from_utf8(backup.stderr).unwrap().contains(&name));
        let mut stream = GzDecoder::new(&backup.stdout[..]);
        stream.read_to_end(&mut Vec::new()).unwrap();
        assert!(stream.into_inner().is_empty());
    }
}
