//! README.md. `scripts/checks/install` runs its `cargo install`.

use std::fs;
use std::os::unix::fs::symlink;

use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::desk::{AT_THE_GATE, Desk, noon_zone};
use super::page::{blocks, example, in_checkout};
use crate::client::process::Process;
use crate::client::site::isolated;
use crate::support::Node;

const PAGE: &str = "README.md";
const DEFAULT_URL: &str = "http://127.0.0.1:8080";

#[test]
fn no_command_is_left_untested() {
    let commands = blocks(PAGE).into_iter();
    let commands = commands.filter(|block| block.language != "text");
    let names: Vec<_> = commands
        .map(|block| block.name.expect(&block.text))
        .collect();
    assert_eq!(
        names,
        ["install", "serve", "curl", "acquire", "run", "test"]
    );
    let all_checks = fs::read_to_string(in_checkout("scripts/test")).unwrap();
    assert!(all_checks.contains(&format!(
        "scripts/lib/with-few-programs {} ",
        example(PAGE, "test").trim()
    )));
}

#[tokio::test]
async fn curl_acquires_renews_and_releases_with_the_saved_key() {
    let home = TempDir::new().unwrap();
    let mut serve = isolated("sh", home.path());
    serve.args(["-c", &format!("exec {}", example(PAGE, "serve"))]);
    let mut server = Node::run(serve.env("FENCEPOST_LISTEN", "127.0.0.1:0"));

    // The README names the default data folder and port. This server has its own of each.
    let share = home.path().join(".local/share");
    fs::create_dir_all(&share).unwrap();
    symlink(home.path().join("data"), share.join("fencepost")).unwrap();
    let script = example(PAGE, "curl");
    assert!(script.contains(DEFAULT_URL), "{script}");
    let mut shell = isolated("sh", home.path());
    shell.args(["-ec", &script.replace(DEFAULT_URL, &server.url)]);
    shell.env("HOME", home.path()).env("no_proxy", "*");

    let printed = Process::start(&mut shell).ended().await.exits(0).stdout;
    let replies: Vec<Value> = printed
        .lines()
        .map(|line| serde_json::from_str(line).expect(&printed))
        .collect();
    let [grant, renewal, release] = &replies[..] else {
        panic!("expected three replies: {printed}");
    };
    assert_eq!(grant["status"], "GRANTED", "{printed}");
    assert_eq!(grant["resource"], "report", "{printed}");
    assert!(grant["fencing_token"].is_string(), "{printed}");
    assert_eq!(renewal["status"], "RENEWED", "{printed}");
    assert_eq!(renewal["fencing_token"], grant["fencing_token"]);
    assert_eq!(release["status"], "RELEASED", "{printed}");
    assert!(server.stop(Signal::SIGINT).await.success());
}

#[tokio::test]
async fn a_newcomer_gets_a_lease_and_runs_a_job_with_no_settings() {
    let home = TempDir::new().unwrap();
    let mut write = isolated("sh", home.path());
    let script = r#"printf '#!/bin/sh\necho working with token $FENCEPOST_TOKEN\n' > job.sh; chmod +x job.sh"#;
    Process::start(write.args(["-c", script]))
        .ended()
        .await
        .exits(0);
    let zone = noon_zone();
    let shell = |name: &str| {
        let mut shell = isolated("sh", home.path());
        shell.args(["-c", &format!("exec {}", example(PAGE, name))]);
        shell.env("TZ", &zone);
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
async fn three_crontabs_run_the_days_job_once() {
    let desk = Desk::new().await;
    desk.install(
        "job.sh",
        &format!("echo $FENCEPOST_RUN_ID >> runs; {AT_THE_GATE}"),
    );
    desk.touch("gate");
    let as_cron = || {
        let mut shell = isolated("/bin/sh", &desk.path(""));
        shell
            .args(["-c", &format!("exec {}", example(PAGE, "run"))])
            .env_clear();
        shell.env("PATH", format!("{}:/usr/bin:/bin", desk.path("").display()));
        shell.env("FENCEPOST_URL", &desk.world.a.url);
        shell.env("FENCEPOST_API_KEY", &desk.world.a.key);
        Process::start(shell.env("TZ", noon_zone()))
    };
    let hosts = [(); 3].map(|()| as_cron());
    desk.world.a.await_queued("nightly", 2).await;
    desk.remove("gate");
    let mut said = String::new();
    for host in hosts {
        said += &host.ended().await.exits(0).stderr;
    }
    let [day] = &desk.lines_in("runs")[..] else {
        panic!("it ran for {:?}", desk.lines_in("runs"));
    };
    let skipped = format!("nightly (run {day}) was already completed");
    assert_eq!(said.matches(&skipped).count(), 2, "{said}");
    let status = desk.follow("fencepost status nightly").await;
    status
        .shows("last completed at")
        .shows(&format!("run {day}"));
}

#[tokio::test]
async fn the_demo_shows_a_rejected_write() {
    let home = TempDir::new().unwrap();
    let mut shell = isolated("sh", home.path());
    let line = example(PAGE, "install");
    let (_, demo) = line.split_once(" && ").unwrap();
    let demo = Process::start(shell.args(["-c", &format!("exec {demo}")]));
    demo.ended().await.exits(0).shows("REJECTED");
}
