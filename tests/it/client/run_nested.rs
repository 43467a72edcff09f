//! A `run` inside another, and what the command inherits.

use serde_json::json;

use super::process::Process;
use super::site::Site;

#[tokio::test]
async fn once_is_not_inherited() {
    let site = Site::new().await;
    let mut command = site.command("run a -- sh -c");
    command.arg("fencepost run m -- echo x; fencepost run m -- echo y");
    let run = Process::start(command.env("FENCEPOST_ONCE", "true"));
    assert_eq!(run.ended().await.exits(0).stdout, "x\ny\n");
    assert_eq!(site.last_lease("a").await["outcome"], "completed");
}

#[tokio::test]
async fn inside_a_pool_a_lease_is_exclusive_and_a_denial_is_loud() {
    let site = Site::new().await;
    site.api.hold("busy", 600).await;
    let mut command = site.command("run pool -- sh -c");
    command.arg("fencepost run m -- true; fencepost acquire n; fencepost run busy -- true");
    command.envs([
        ("FENCEPOST_CAPACITY", "3"),
        ("FENCEPOST_SEMAPHORE", "true"),
        ("FENCEPOST_CONFLICT_EXIT_CODE", "0"),
        ("FENCEPOST_TTL", "300"),
        ("FENCEPOST_AGENT_ID", "host-1"),
    ]);
    let ended = Process::start(&mut command).ended().await;
    ended.exits(75).says("denied: busy");
    assert_eq!(site.last_lease("pool").await["mode"], "semaphore");
    for name in ["m", "n"] {
        let inherited = json!({"mode": "exclusive", "ttl_seconds": 300, "agent_id": "host-1"});
        crate::support::api::assert_fields(&site.last_lease(name).await, inherited);
    }
}

#[tokio::test]
async fn a_denial_by_an_enclosing_run_says_so() {
    let site = Site::new().await;
    for (inner, code) in [
        ("run a -- true", 75),
        ("acquire a", 75),
        ("run b -- fencepost run a -- true", 75),
        ("run a --conflict-exit-code 0 -- true", 0),
    ] {
        let ended = site.cli(&format!("run a -- fencepost {inner}")).await;
        ended.exits(code).says("that this command is inside");
    }
}

#[tokio::test]
async fn a_run_id_and_a_period_are_not_inherited() {
    let site = Site::new().await;
    for (outer, setting, value) in [
        ("a", "FENCEPOST_RUN_ID", "monday"),
        ("b", "FENCEPOST_ONCE_PER", "month"),
    ] {
        let mut command = site.command(&format!("run {outer} -- sh -c"));
        command.arg(
            "echo $FENCEPOST_RUN_ID; fencepost run m -- sh -c 'echo ${FENCEPOST_RUN_ID-none}'",
        );
        let ended = Process::start(command.env(setting, value))
            .ended()
            .await
            .exits(0);
        let lease = site.last_lease(outer).await;
        assert_eq!(
            ended.stdout,
            format!("{}\nnone\n", lease["run_id"].as_str().unwrap())
        );
        let inner = site.last_lease("m").await;
        assert!(
            inner["run_id"].is_null() && inner["outcome"].is_null(),
            "{inner}"
        );
    }
}

#[tokio::test]
async fn each_has_its_own_checkpoint_and_the_agents_name_carries_over() {
    let site = Site::new().await;
    for (name, data) in [("outer", 1), ("saved", 2)] {
        let save = format!("run {name} -- fencepost checkpoint {data}");
        site.cli(&save).await.exits(0);
    }
    site.write("show.sh", "echo ${FENCEPOST_CHECKPOINT-none}");
    let script = "sh show.sh; for name in fresh saved; do fencepost run $name -- sh show.sh; done";
    let ended = site.run("outer --agent-id ada", script).ended().await;
    assert_eq!(ended.exits(0).stdout, "1\nnone\n2\n");
    assert_eq!(site.last_lease("fresh").await["agent_id"], "ada");
}
