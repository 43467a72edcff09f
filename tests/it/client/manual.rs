//! The recipes in the docs, run as they are printed.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::process::{Ended, Process};
use super::site::Site;

pub fn recipe(name: &str) -> &'static str {
    let page = include_str!("../../../docs/cli.md");
    let (_, rest) = page
        .split_once(&format!("<!-- test: {name} -->\n```"))
        .unwrap();
    rest.split_once('\n')
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0
}

async fn follow(site: &Site, script: &str) -> Ended {
    let mut bash = site.program("bash");
    Process::start(bash.args(["-eo", "pipefail", "-c", script]))
        .ended()
        .await
}

fn install(site: &Site, name: &str, script: &str) {
    site.write(name, &format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(site.folder.path().join(name), Permissions::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn the_crontab_line_runs_the_days_job() {
    let site = Site::new().await;
    install(&site, "job.sh", "echo $FENCEPOST_RESOURCE");
    // Cron takes off the schedule, and the backslash before a percent sign.
    let line = recipe("crontab")
        .splitn(6, ' ')
        .last()
        .unwrap()
        .replace("\\%", "%");
    let resource = follow(&site, &line)
        .await
        .exits(0)
        .shows("nightly/20")
        .stdout;
    assert_eq!(
        site.last_lease(resource.trim()).await["outcome"],
        "completed"
    );
}

#[tokio::test]
async fn the_resumable_job_repeats_only_the_page_that_failed() {
    let site = Site::new().await;
    install(
        &site,
        "export-page",
        "echo $1; [ $1 != 3 ] || [ -e mended ]",
    );
    assert_eq!(
        follow(&site, recipe("resumable")).await.exits(1).stdout,
        "1\n2\n3\n"
    );
    site.write("mended", "");
    assert_eq!(
        follow(&site, recipe("resumable")).await.exits(0).stdout,
        "3\n4\n5\n"
    );
}

#[tokio::test]
async fn the_commands_by_hand_complete_the_deploy() {
    let site = Site::new().await;
    follow(&site, recipe("by-hand"))
        .await
        .exits(0)
        .shows("completed");
}
