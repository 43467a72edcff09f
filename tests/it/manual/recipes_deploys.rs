//! The deploy pipeline in docs/recipes.md.

use serde_json::json;

use super::desk::{AT_THE_GATE, Desk, Shell};
use super::recipes::example;
use crate::support::api::column;

const NAME: &str = "deploy/web";

/// Each step is a shell of its own, as in a CI system.
fn step(desk: &Desk, build: u32, script: &str) -> Shell {
    desk.start(&format!("export BUILD={build}\n{script}"))
}

fn work(desk: &Desk, build: u32, name: &str) -> Shell {
    step(
        desk,
        build,
        &format!("STEP={name}\n{}", example("deploy-step")),
    )
}

#[tokio::test]
async fn a_hotfix_passes_a_freeze_and_no_old_build_lands_on_it() {
    let desk = Desk::new().await;
    let api = &desk.world.a;
    desk.install("deploy", &format!("echo $BUILD $1 >> steps; {AT_THE_GATE}"));
    let (acquire, release) = (example("deploy-acquire"), example("deploy-release"));

    step(&desk, 10, &acquire).ended().await.exits(0);
    desk.touch("gate");
    let migrating = work(&desk, 10, "migrate");
    desk.await_lines("steps", 1).await;
    let eleven = step(&desk, 11, &acquire);
    api.await_queued(NAME, 1).await;
    let twelve = step(&desk, 12, &acquire);
    eleven
        .ended()
        .await
        .exits(73)
        .ends_with("11 is superseded by 12");

    let frozen = desk.follow(&example("deploy-freeze")).await;
    frozen.exits(0).shows("incident 4711").says("is still held");
    desk.remove("gate");
    migrating.ended().await.exits(0);
    work(&desk, 10, "switch").ended().await.exits(0);
    step(&desk, 10, &release).ended().await.exits(0);
    let chore = |name: &str| {
        desk.start(&format!(
            "fencepost run {NAME} --wait forever --restart --agent-id {name} -- ./deploy {name}"
        ))
    };
    let unwanted = chore("unwanted");
    api.await_queued(NAME, 2).await;
    let nightly = chore("nightly");
    api.await_queued(NAME, 3).await;

    let hotfix = step(&desk, 13, &(example("deploy-hotfix") + &acquire));
    twelve.ended().await.exits(73);
    let status = api.status(NAME).await.has(json!({"active": 0}));
    assert_eq!(
        column(&status["waiters"], "agent_id"),
        json!(["build-13", "unwanted", "nightly"])
    );
    let shown = desk
        .follow("fencepost status deploy/web")
        .await
        .shows("frozen by key first key");
    let row = shown
        .stdout
        .lines()
        .find(|line| line.starts_with("unwanted"))
        .unwrap();
    let waiter_id = row
        .split_whitespace()
        .find(|word| word.len() == 36)
        .unwrap();
    let thaw = format!("WAITER_ID={waiter_id}\n{}", example("deploy-thaw"));
    desk.follow(&thaw).await.exits(0);
    unwanted
        .ended()
        .await
        .exits(75)
        .ends_with("not during the incident");

    hotfix.ended().await.exits(0);
    work(&desk, 13, "switch").ended().await.exits(0);
    step(&desk, 13, &release).ended().await.exits(0);
    nightly.ended().await.exits(0);
    // A step that is run again by hand finds its lease ended, and an old build its number passed.
    work(&desk, 10, "switch")
        .ended()
        .await
        .exits(76)
        .says("the command was not started");
    step(&desk, 12, &acquire).ended().await.exits(73);
    assert_eq!(
        desk.lines_in("steps"),
        ["10 migrate", "10 switch", "13 switch", "nightly"]
    );
}
