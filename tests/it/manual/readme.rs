//! README.md. `scripts/checks/install` runs its first command.

use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::page::{blocks, example};
use crate::client::process::Process;
use crate::client::site::isolated;
use crate::support::Node;

const PAGE: &str = "README.md";

#[test]
fn no_command_is_left_untested() {
    let commands = blocks(PAGE).into_iter();
    let commands = commands.filter(|block| block.language != "text");
    let names: Vec<_> = commands
        .map(|block| block.name.expect(&block.text))
        .collect();
    assert_eq!(names, ["install", "serve", "acquire", "run", "demo"]);
}

#[tokio::test]
async fn a_newcomer_gets_a_lease_and_runs_a_job_with_no_settings() {
    let home = TempDir::new().unwrap();
    let shell = |name: &str| {
        let mut shell = isolated("sh", home.path());
        shell.args(["-c", &format!("exec {}", example(PAGE, name))]);
        shell
    };
    let follow = |name: &str| Process::start(&mut shell(name)).ended();
    let mut server = Node::run(shell("serve").env("FENCEPOST_LISTEN", "127.0.0.1:0"));

    follow("acquire").await.exits(0).shows("GRANTED");
    follow("acquire").await.exits(75);
    follow("run").await.exits(0).shows("working with token 1");
    let again = follow("run").await.exits(0).says("nothing to do");
    assert_eq!(again.stdout, "");
    assert!(server.stop(Signal::SIGINT).await.success());
}

#[tokio::test]
async fn the_demo_shows_a_rejected_write() {
    let home = TempDir::new().unwrap();
    let mut shell = isolated("sh", home.path());
    let demo = Process::start(shell.args(["-c", &format!("exec {}", example(PAGE, "demo"))]));
    demo.ended().await.exits(0).shows("REJECTED");
}
