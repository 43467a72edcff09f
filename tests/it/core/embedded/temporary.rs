//! `serve --temporary`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::Deserialize;
use tempfile::TempDir;

use super::{admin, postmaster};
use crate::manual::page::example;
use crate::support::database::CLUSTER;
use crate::support::{Api, Database, Node, eventually, fencepost, refusal, without_settings};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Started {
    url: String,
    api_key: String,
    data_dir: PathBuf,
}

fn temporary(mut program: Command, scratch: &Path) -> Command {
    (program.args(["serve", "--temporary"]))
        .env("TMPDIR", scratch)
        .env("FENCEPOST_POSTGRES_BIN", &CLUSTER.binaries);
    program
}

async fn started(node: &mut Node) -> Started {
    eventually("the server prints its line", async || {
        assert!(node.status().is_none(), "it ended: {}", node.log());
        node.printed().ends_with('\n')
    })
    .await;
    serde_json::from_str(&node.printed()).unwrap()
}

fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).unwrap().next().is_none()
}

/// A process that has ended has no working directory, even if nobody has reaped it.
fn is_running(pid: Pid) -> bool {
    fs::read_link(format!("/proc/{pid}/cwd")).is_ok()
}

#[tokio::test]
async fn it_serves_on_its_own_data_whatever_the_variables_say_and_then_deletes_it() {
    let (scratch, real) = (TempDir::new().unwrap(), Database::empty().await);
    let mut command = temporary(fencepost(), scratch.path());
    command
        .env("DATABASE_URL", &real.url)
        .env("FENCEPOST_DATABASE_URL", &real.url)
        .env("FENCEPOST_DATA_DIR", scratch.path().join("real"))
        .env("FENCEPOST_LISTEN", "no address")
        .env("FENCEPOST_SMTP_URL", "no address");
    let mut nodes = [Node::spawn(&mut command), Node::spawn(&mut command)];
    for node in &mut nodes {
        let server = started(node).await;
        assert!(server.data_dir.starts_with(scratch.path()));
        let project = admin(&server.data_dir, &["project", "create", "second"]);
        for key in [&server.api_key, project["api_key"].as_str().unwrap()] {
            Api::new(&server.url, key).hold("job", 600).await;
        }
        assert!(!node.log().contains(&server.api_key));
    }
    for (node, signal) in nodes.iter_mut().zip([Signal::SIGTERM, Signal::SIGINT]) {
        assert!(node.stop(signal).await.success());
    }
    assert!(is_empty(scratch.path()));
    assert_eq!(real.count("pg_stat_user_tables").await, 0);
}

#[tokio::test]
async fn nothing_is_left_when_its_parent_or_its_group_is_killed() {
    for kills_the_group in [false, true] {
        // Too long for a socket's path, so the sockets get a folder of their own.
        let scratch = TempDir::with_prefix("long-".repeat(20)).unwrap();
        let mut shell = without_settings(Command::new("sh"));
        shell.args(["-c", r#""$@"; exit"#, "sh"]).process_group(0);
        shell.arg(fencepost().get_program());
        let mut parent = Node::spawn(&mut temporary(shell, scratch.path()));
        let server = started(&mut parent).await;
        let postgres = postmaster(&server.data_dir).unwrap();
        let pid_file = fs::read_to_string(server.data_dir.join("postgres/data/postmaster.pid"));
        let sockets = PathBuf::from(pid_file.unwrap().lines().nth(4).unwrap());
        assert!(is_running(postgres) && sockets.exists() && !sockets.starts_with(&scratch));

        if kills_the_group {
            killpg(parent.pid(), Signal::SIGKILL).unwrap();
        } else {
            parent.signal(Signal::SIGKILL);
        }
        eventually("all is gone", async || {
            is_empty(scratch.path()) && !sockets.exists() && !is_running(postgres)
        })
        .await;
        assert!(TcpStream::connect(server.url.trim_start_matches("http://")).is_err());
    }
}

#[tokio::test]
async fn nothing_is_left_when_it_is_killed_while_it_makes_its_database() {
    let scratch = TempDir::new().unwrap();
    let mut node = Node::spawn(&mut temporary(fencepost(), scratch.path()));
    eventually("the database is begun", async || {
        let mut folders = fs::read_dir(scratch.path()).unwrap().flatten();
        folders.any(|folder| {
            let home = folder.path().join("postgres");
            home.exists() && !is_empty(&home)
        })
    })
    .await;
    node.stop(Signal::SIGKILL).await;
    eventually("all is gone", async || is_empty(scratch.path())).await;
}

#[tokio::test]
async fn it_outlives_the_thread_that_started_it_and_stops_if_nobody_reads_its_line() {
    let scratch = TempDir::new().unwrap();
    let mut command = temporary(fencepost(), scratch.path());
    command.stdout(Stdio::piped()).stderr(Stdio::null());
    let mut unread = command.spawn().unwrap();
    drop(unread.stdout.take());

    let starting = std::thread::spawn(move || {
        let (mut child, mut line) = (command.spawn().unwrap(), String::new());
        let mut output = BufReader::new(child.stdout.take().unwrap());
        output.read_line(&mut line).unwrap();
        (child, serde_json::from_str::<Started>(&line).unwrap())
    });
    let (mut child, server) = starting.join().unwrap();
    eventually("the unread one ends", async || {
        unread.try_wait().unwrap().is_some()
    })
    .await;
    assert_eq!(unread.wait().unwrap().code(), Some(1));
    Api::new(&server.url, &server.api_key)
        .hold("job", 600)
        .await;
    child.kill().unwrap();
    child.wait().unwrap();
    eventually("all is gone", async || is_empty(scratch.path())).await;
}

#[test]
fn it_refuses_a_database_or_a_folder_that_it_would_have_to_delete() {
    let scratch = TempDir::new().unwrap();
    for flag in ["--data-dir", "--database-url"] {
        let said = refusal(
            temporary(fencepost(), scratch.path())
                .arg(flag)
                .arg(scratch.path()),
        );
        assert!(
            said.contains("--temporary") && said.contains(flag),
            "{said}"
        );
    }
    assert!(is_empty(scratch.path()));
}

#[tokio::test]
async fn the_script_in_the_manual_works() {
    let scratch = TempDir::new().unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_fencepost")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let mut shell = without_settings(Command::new("bash"));
    (shell.args(["-ec", &example("docs/testing-your-code.md", "script")]))
        .env("PATH", path)
        .env("TMPDIR", scratch.path())
        .env("FENCEPOST_POSTGRES_BIN", &CLUSTER.binaries);
    let mut script = Node::spawn(&mut shell);
    assert!(script.ended().await.success(), "{}", script.log());
    assert!(script.printed().contains("GRANTED"), "{}", script.printed());
    eventually("all is gone", async || is_empty(scratch.path())).await;
}
