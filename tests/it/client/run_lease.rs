//! `run --lease`, under a lease that an earlier step acquired.

use serde_json::{Value, json};

use super::process::{Process, is_alive};
use super::site::Site;
use crate::support::api::assert_fields;

#[tokio::test]
async fn each_step_renews_the_lease_and_leaves_it_held_however_it_ends() {
    let site = Site::new().await;
    let request =
        json!({"resource": "job", "run_id": "7", "ttl_seconds": 600, "unless_completed": true});
    let lease = site.api.acquire(request).await;
    let under = format!("--lease {}", lease.text("lease_id"));
    site.db.freeze_clock().await;
    site.db.step_clock(500).await;
    site.run(&under, "fencepost checkpoint 3; exit 9")
        .ended()
        .await
        .exits(9);
    site.db.step_clock(500).await;
    site.cli(&format!("run {under} -- no-such-command"))
        .await
        .exits(127);

    // A CI job sets these for all its steps.
    let mut command = site.command("run -- sh -c");
    command.arg("echo $FENCEPOST_RESOURCE $FENCEPOST_TOKEN $FENCEPOST_RUN_ID $FENCEPOST_ATTEMPT $FENCEPOST_CHECKPOINT");
    command.envs([
        ("FENCEPOST_WAIT", "2h"),
        ("FENCEPOST_TTL", "5"),
        ("FENCEPOST_SUPERSEDE", "3"),
    ]);
    command.env("FENCEPOST_LEASE", format!("{}\r\n", lease.text("lease_id")));
    let ended = Process::start(&mut command).ended().await.exits(0);
    assert_eq!(
        (ended.stdout, ended.stderr),
        (format!("job {} 7 1 3\n", lease.token()), String::new())
    );
    assert_fields(
        &site.last_lease("job").await,
        json!({"status": "ACTIVE", "renewals": 5}),
    );
}

#[tokio::test]
async fn a_loss_stops_the_command_and_only_then_is_the_lease_released() {
    let site = Site::new().await;
    let lease = site.api.hold("job", 6).await;
    let run = site.run(
        &format!("--lease {}", lease.text("lease_id")),
        "echo $$ > started; sleep 600",
    );
    let pids = site.pids_in("started").await;
    site.api.post(&lease.path("/revoke"), Value::Null).await;
    run.ended().await.exits(76).says("revoked");
    assert!(!is_alive(&pids[0]));
    site.db.await_count("leases where holds_slot", 0).await;

    // The loss comes after the last renewal of the background.
    let lease = site.api.hold("job", 600).await;
    let under = format!("--lease {}", lease.text("lease_id"));
    let revoked = site
        .run(&under, "fencepost revoke $FENCEPOST_LEASE_ID")
        .ended()
        .await;
    revoked.exits(76).says("before the command ended");
    site.api
        .status("job")
        .await
        .has(json!({"status": "AVAILABLE"}));
}

#[tokio::test]
async fn an_ended_lease_starts_nothing_and_is_not_freed_under_others() {
    let site = Site::new().await;
    let lease = site.api.hold("job", 600).await;
    site.api.post(&lease.path("/revoke"), Value::Null).await;
    let under = format!("--lease {}", lease.text("lease_id"));
    site.run(&under, "touch ran")
        .ended()
        .await
        .exits(76)
        .says("was not started");
    let unknown = format!("--lease {}", uuid::Uuid::nil());
    site.run(&unknown, "touch ran")
        .ended()
        .await
        .exits(1)
        .says("no such lease");
    site.api.status("job").await.has(json!({"status": "BUSY"}));
    assert!(!site.has_file("ran"));

    let inner = "fencepost run --lease $FENCEPOST_LEASE_ID -- fencepost revoke $FENCEPOST_LEASE_ID; fencepost status outer";
    site.run("outer --ttl 600", inner)
        .ended()
        .await
        .exits(76)
        .shows("status BUSY");
}

#[tokio::test]
async fn it_takes_no_terms_and_never_defaults_to_the_enclosing_lease() {
    let site = Site::new().await;
    let lease = site.api.hold("job", 600).await;
    for extra in [
        "job",
        "--ttl 5",
        "--wait 5",
        "--once",
        "--restart",
        "--min-hold 5",
        "--any",
    ] {
        let words = format!("run --lease {} {extra} -- true", lease.text("lease_id"));
        site.cli(&words)
            .await
            .exits(2)
            .says("does not go with --lease");
    }
    site.cli("run outer -- fencepost run -- true")
        .await
        .exits(2)
        .says("<RESOURCE>");
}
