//! docs/cli.md.

use super::desk::Desk;
use super::page;
use crate::support::api::resource_path;

fn example(name: &str) -> String {
    page::example("docs/cli.md", name)
}

#[tokio::test]
async fn the_crontab_line_runs_the_days_job() {
    let desk = Desk::new().await;
    desk.install("job.sh", "echo $FENCEPOST_RESOURCE");
    // Cron takes off the schedule, and the backslash before a percent sign.
    let line = example("crontab").replace("\\%", "%");
    let ran = desk.follow(line.splitn(6, ' ').last().unwrap()).await;
    let resource = ran.exits(0).shows("nightly/20").stdout;
    let history = resource_path(resource.trim(), "history");
    assert_eq!(
        desk.world.a.get(&history).await["leases"][0]["outcome"],
        "completed"
    );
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
        try fencepost his; try fencepost run --onc"#;
    assert_eq!(
        desk.follow(&script).await.exits(0).stdout,
        "history\n--once\n"
    );
    for shell in ["zsh", "fish"] {
        let printed = desk.follow(&format!("fencepost completions {shell}")).await;
        printed.shows("checkpoint");
    }
}
