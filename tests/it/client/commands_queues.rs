//! Freezes, cancels, supersede numbers and minimum holds on the command line.

use serde_json::json;

use super::process::Process;
use super::site::Site;

#[tokio::test]
async fn a_freeze_is_told_to_whoever_meets_it() {
    let site = Site::new().await;
    let watch = Process::start(&mut site.command("watch job"));
    watch.shows("no holder").await;
    site.cli("freeze job --reason holiday")
        .await
        .exits(0)
        .says("check the name");
    watch.shows("frozen by key first key").await;
    site.cli("list --resources")
        .await
        .shows("FROZEN")
        .shows("holiday");
    site.cli("run job -- true")
        .await
        .exits(75)
        .says(": holiday");
    site.cli("run job -E 0 -- true")
        .await
        .exits(0)
        .says(": holiday");
    site.cli("acquire free job")
        .await
        .exits(75)
        .says("job is frozen");
    site.cli("freeze jobs/*").await.exits(2).says("no pattern");

    let waiting = site.run("job --wait forever -E 0", "true");
    waiting.says("which is frozen").await;
    site.cli("unfreeze job").await.exits(0).shows("UNFROZEN");
    waiting.ended().await.exits(0);
    site.cli("unfreeze job")
        .await
        .exits(0)
        .says("was not frozen");
}

#[tokio::test]
async fn a_cancelled_run_exits_75_whatever_its_flags() {
    let site = Site::new().await;
    site.api.hold("job", 600).await;
    let run = site.run(
        "job --wait forever --restart -E 0 --priority -5 --supersede 8",
        "true",
    );
    site.api.await_queued("job", 1).await;
    let id = site.api.status("job").await["waiters"][0]["waiter_id"]
        .as_str()
        .unwrap()
        .to_owned();
    site.cli("status job").await.shows(&format!("{id} -5 8"));
    let cancel = format!("cancel job {id} --reason obsolete");
    site.cli(&cancel).await.exits(0).shows("CANCELLED");
    run.ended()
        .await
        .exits(75)
        .says("cancelled the wait for job: obsolete");
    site.cli(&cancel).await.exits(1).says("no such waiter");
}

#[tokio::test]
async fn a_superseded_run_says_so_and_a_clear_forgets_the_number() {
    let site = Site::new().await;
    site.cli("run job --supersede 5 -- false").await.exits(1);
    site.cli("run job --supersede 4 --restart -- true")
        .await
        .exits(73)
        .says("4 is superseded by 5");
    site.cli("run job --supersede 4 -E 0 -- false")
        .await
        .exits(0)
        .says("superseded");
    site.cli("status job").await.shows("supersede 5");
    site.cli("clear job").await.exits(0);
    site.cli("run job --supersede 4 -- true").await.exits(0);
}

#[tokio::test]
async fn a_minimum_hold_outlasts_a_command_that_ran_and_no_other() {
    let site = Site::new().await;
    site.cli("run job --min-hold 1h -- no-such-command")
        .await
        .exits(127);
    site.cli("run job --min-hold 1h -- false").await.exits(1);
    let denied = site
        .cli("run job -- true")
        .await
        .exits(75)
        .says("released with a minimum hold");
    let remedy = denied.stderr.rsplit("fencepost ").next().unwrap();
    site.cli(remedy).await.says("blocks nothing now");

    let lease_id = site
        .cli("acquire job --json")
        .await
        .exits(0)
        .text("lease_id");
    site.cli(&format!("release {lease_id} --min-hold 10m"))
        .await
        .exits(0)
        .shows("available_at 20");
    site.api
        .status("job")
        .await
        .has(json!({"status": "BUSY", "active": 0}));
}

#[tokio::test]
async fn no_variable_of_these_flags_reaches_a_nested_run() {
    let site = Site::new().await;
    let lease = site.api.hold("earlier", 600).await;
    let script = "echo $FENCEPOST_PRIORITY $FENCEPOST_SUPERSEDE $FENCEPOST_MIN_HOLD $FENCEPOST_ANY $FENCEPOST_COUNT $FENCEPOST_LEASE";
    for (names, variables) in [
        (
            "a",
            vec![
                ("PRIORITY", " -3"),
                ("SUPERSEDE", "9\r"),
                ("MIN_HOLD", "5m"),
            ],
        ),
        ("b c", vec![("ANY", "yes"), ("COUNT", "2")]),
        ("", vec![("LEASE", lease.text("lease_id"))]),
    ] {
        let mut command = site.command(&format!("run {names} -- sh -c"));
        command.arg(script).envs(
            variables
                .iter()
                .map(|(name, value)| (format!("FENCEPOST_{name}"), value)),
        );
        assert_eq!(
            Process::start(&mut command).ended().await.exits(0).stdout,
            "\n"
        );
    }
    site.api
        .status("a")
        .await
        .has(json!({"supersede": 9, "status": "BUSY"}));
}
