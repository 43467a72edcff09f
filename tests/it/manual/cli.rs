//! docs/cli.md.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::desk::Desk;
use super::page;
use crate::client::process::Process;
use crate::client::site::isolated;
use crate::support::api::{assert_fields, resource_path};

fn example(name: &str) -> String {
    page::example("docs/cli.md", name)
}

#[tokio::test]
async fn the_crontab_runs_the_days_job_with_crons_environment() {
    let desk = Desk::new().await;
    desk.install(
        "job.sh",
        "fencepost checkpoint 1 > /dev/null && echo $FENCEPOST_RUN_ID",
    );
    // Where the README's `cargo install` puts the program.
    fs::create_dir_all(desk.path(".cargo/bin")).unwrap();
    symlink(
        env!("CARGO_BIN_EXE_fencepost"),
        desk.path(".cargo/bin/fencepost"),
    )
    .unwrap();
    let crontab = example("crontab")
        .replace("https://leases.example.com", &desk.world.a.url)
        .replace("fp_…", &desk.world.a.key);
    let (variables, entry) = crontab.trim_end().rsplit_once('\n').unwrap();
    // Cron takes off the schedule, and ends the command at a percent sign that has no backslash.
    let line = entry.splitn(6, ' ').last().unwrap();
    assert!(!line.replace("\\%", "").contains('%'));
    let as_cron = || {
        let mut shell = isolated("/bin/sh", &desk.path(""));
        shell.args(["-c", &line.replace("\\%", "%")]).env_clear();
        shell
            .env("HOME", desk.path(""))
            .env("PATH", "/usr/bin:/bin");
        shell.envs(variables.lines().map(|line| line.split_once('=').unwrap()));
        Process::start(&mut shell).ended()
    };

    let day = as_cron().await.exits(0).shows("20").stdout;
    let history = desk.world.a.get(&resource_path("nightly", "history")).await;
    let expected = json!({"outcome": "completed", "run_id": day.trim()});
    assert_fields(&history["leases"][0], expected);
}

#[tokio::test]
async fn a_job_is_overdue_from_when_it_was_expected_until_it_completes() {
    let desk = Desk::new().await;
    desk.follow("fencepost run other --once -- true")
        .await
        .exits(0);
    desk.follow(&example("expect"))
        .await
        .exits(0)
        .shows("No overdue resources");
    desk.follow("fencepost run nightly --once --run-id monday -- false")
        .await
        .exits(1);
    desk.world.db.step_clock(27 * 3600).await;

    let check = "fencepost status nightly --check";
    let overdue = desk.follow(check).await.exits(1).says("nightly is overdue");
    overdue
        .shows("last failed at")
        .shows("run monday")
        .shows("overdue yes, because its last run failed");
    desk.follow("fencepost status nightly").await.exits(0);
    let listed = desk
        .follow("fencepost list --overdue")
        .await
        .shows("failed monday yes");
    assert!(!listed.stdout.contains("other"), "{listed:?}");
    desk.follow("fencepost run nightly --once --run-id tuesday -- true")
        .await
        .exits(0);
    desk.follow(check)
        .await
        .exits(0)
        .shows("last_completed_at 2");
}

#[tokio::test]
async fn the_resumable_job_repeats_only_the_page_that_failed() {
    let desk = Desk::new().await;
    let job = example("resumable");
    desk.install("export-page", "echo $1; [ $1 != 3 ] || [ -e mended ]");
    assert_eq!(desk.follow(&job).await.exits(1).stdout, "1\n2\n3\n");
    desk.touch("mended");
    assert_eq!(desk.follow(&job).await.exits(0).stdout, "3\n4\n5\n");
}

#[tokio::test]
async fn the_job_that_drops_its_checkpoint_starts_afresh() {
    let desk = Desk::new().await;
    let job = example("afresh");
    desk.install("export-page", "echo $1; [ $1 != 3 ] || [ -e mended ]");
    assert_eq!(desk.follow(&job).await.exits(1).stdout, "1\n2\n3\n");
    let status = desk.follow("fencepost status export").await;
    status.shows("checkpoint saved at 20");
    desk.touch("mended");
    let resumed = desk.follow(&job).await.exits(0).says("export resumes");
    assert_eq!(resumed.stdout, "3\n4\n5\n");

    let status = desk.follow("fencepost status export").await.exits(0);
    assert!(!status.stdout.contains("checkpoint"));
    let afresh = desk.follow(&job).await.exits(0);
    assert_eq!((&*afresh.stdout, &*afresh.stderr), ("1\n2\n3\n4\n5\n", ""));
}

#[tokio::test]
async fn the_commands_by_hand_complete_the_deploy() {
    let desk = Desk::new().await;
    let ran = desk.follow(&example("by-hand")).await;
    ran.exits(0).shows("completed");
}

#[tokio::test]
async fn bash_completes_commands_and_flags() {
    let desk = Desk::new().await;
    let script = example("completions")
        + r#"set +e
        try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _fencepost fencepost "${!#}" "${COMP_WORDS[COMP_CWORD - 1]}"; echo "${COMPREPLY[@]}"; }
        try fencepost his; try fencepost run --rest"#;
    assert_eq!(
        desk.follow(&script).await.exits(0).stdout,
        "history\n--restart\n"
    );
    for shell in ["zsh", "fish"] {
        let printed = desk.follow(&format!("fencepost completions {shell}")).await;
        printed.shows("checkpoint");
    }
}
