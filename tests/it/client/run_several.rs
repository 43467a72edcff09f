//! `run` with several names: all of them, or some.

use serde_json::{Value, json};

use super::site::Site;
use crate::support::api::{assert_fields, column};

const WORKS: &str = "echo $$ > started; sleep 600";

async fn revoke(site: &Site, name: &str) {
    let lease = site.last_lease(name).await;
    let words = format!("revoke {}", lease["lease_id"].as_str().unwrap());
    site.cli(&words).await.exits(0);
}

#[tokio::test]
async fn the_variables_are_the_first_leases_and_all_are_released() {
    let site = Site::new().await;
    site.cli("run b -- fencepost checkpoint 7").await.exits(0);
    for flags in ["", "--wait 60", "--run-id 1"] {
        let script = r#"echo "[\"$FENCEPOST_RESOURCE\", \"$FENCEPOST_TOKEN\", ${FENCEPOST_CHECKPOINT-null}, $FENCEPOST_LEASES]""#;
        let seen = site
            .run(&format!("b a {flags}"), script)
            .ended()
            .await
            .exits(0)
            .json();
        let [b, a] = [site.last_lease("b").await, site.last_lease("a").await];
        assert_eq!(
            (&seen[0], &seen[1], &seen[2]),
            (&json!("b"), &b["fencing_token"], &Value::Null)
        );
        assert_eq!(
            column(&seen[3], "lease_id"),
            json!([b["lease_id"], a["lease_id"]])
        );
        assert!(a["status"] == "RELEASED" && b["status"] == "RELEASED");
    }
}

#[tokio::test]
async fn with_a_wait_it_queues_in_name_order_and_gives_back_what_it_has() {
    let site = Site::new().await;
    let held = site.api.hold("b", 600).await;
    site.cli("run c b a -- true")
        .await
        .exits(75)
        .says("busy: b");
    assert_eq!(site.db.count("leases").await, 1);

    let run = site.run("c b a --wait forever --min-hold 1h", "touch ran");
    site.api.await_queued("b", 1).await;
    assert_eq!(site.last_lease("a").await["status"], "ACTIVE");
    assert!(site.last_lease("c").await.is_null());
    let waiter = site.api.status("b").await["waiters"][0]["waiter_id"].clone();
    site.cli(&format!("cancel b {}", waiter.as_str().unwrap()))
        .await
        .exits(0);
    run.ended().await.exits(75).ends_with("cancelled");
    assert_fields(
        &site.last_lease("a").await,
        json!({"status": "RELEASED", "outcome": null}),
    );
    site.api
        .status("a")
        .await
        .has(json!({"status": "AVAILABLE"}));

    // It loses the first name while it queues for the second, and must take both again.
    let run = site.run("b a --wait forever --ttl 6", "echo $FENCEPOST_LEASES");
    site.api.await_queued("b", 1).await;
    let lost = site.last_lease("a").await;
    let immediate = format!("revoke {} --immediate", lost["lease_id"].as_str().unwrap());
    site.cli(&immediate).await.exits(0);
    site.db
        .await_count("leases where stale_attempts > 0", 1)
        .await;
    site.api.release(&held, Value::Null).await;
    let leases = run.ended().await.exits(0).json();
    assert_ne!(leases[1]["lease_id"], lost["lease_id"]);
    assert!(!site.has_file("ran"));
}

#[tokio::test]
async fn a_signal_while_it_queues_for_a_later_name_frees_the_earlier() {
    let site = Site::new().await;
    site.api.hold("b", 600).await;
    let run = site.run("a b --wait forever --ttl 600", "true");
    site.api.await_queued("b", 1).await;
    run.signal(nix::sys::signal::Signal::SIGTERM);
    assert_eq!(run.ended().await.status.code(), None);
    assert_eq!(site.last_lease("a").await["status"], "RELEASED");
}

#[tokio::test]
async fn the_loss_of_any_stops_the_command_and_completes_none() {
    let site = Site::new().await;
    let run = site.run("--any a b c --count 2 --once --ttl 6", WORKS);
    let pids = site.pids_in("started").await;
    revoke(&site, "b").await;
    run.ended().await.exits(76).says("b: the lease is lost");
    assert!(!super::process::is_alive(&pids[0]));
    assert_fields(
        &site.last_lease("a").await,
        json!({"status": "RELEASED", "outcome": "failed"}),
    );
    site.api
        .status("b")
        .await
        .has(json!({"status": "AVAILABLE"}));
}

#[tokio::test]
async fn each_name_is_a_task_until_none_is_left() {
    let site = Site::new().await;
    let next = async |script| {
        site.run("--any a b --once --max-attempts 2 --run-id 7", script)
            .ended()
            .await
    };
    next("fencepost checkpoint 5; false").await.exits(1);
    next("echo $FENCEPOST_RESOURCE").await.exits(0).shows("b");
    next("echo $FENCEPOST_RESOURCE $FENCEPOST_CHECKPOINT $FENCEPOST_ATTEMPT; false")
        .await
        .shows("a 5 2");
    next("touch ran").await.exits(1).says("not completed: a;");
    let acquire = "acquire --any a b --unless-completed --run-id 7";
    site.cli(&format!("{acquire} --max-attempts 2"))
        .await
        .exits(1);
    let granted = site.cli(&format!("{acquire} --json")).await.exits(0).json();
    let release = format!(
        "release {} --outcome completed",
        granted["leases"][0]["lease_id"].as_str().unwrap()
    );
    site.cli(&release).await.exits(0);
    next("touch ran")
        .await
        .exits(0)
        .says("every task is completed");
    site.cli(acquire).await.exits(73);
    assert!(!site.has_file("ran"));
}

#[tokio::test]
async fn flags_that_do_not_go_together_are_refused_before_anything_is_taken() {
    let site = Site::new().await;
    for (words, cause) in [
        ("run a b --once", "need a single resource"),
        ("run a b --once-per day", "need a single resource"),
        ("run a b --max-attempts 2", "need a single resource"),
        ("run a a --wait 5", "different names"),
        ("run a a", "twice"),
        ("run a b --count 1", "--count needs --any"),
        ("run --any a b --count 3", "count is 3"),
        (
            "run --any a b --priority -1",
            "--priority does not go with --any",
        ),
        (
            "run --any a b --supersede 0",
            "--supersede does not go with --any",
        ),
        ("run --any a b --shared", "--shared"),
        (
            "run a --supersede 1 --capacity 2",
            "supersede needs an exclusive lease",
        ),
        ("run a --supersede v1", "--supersede"),
        ("run a --priority 101", "priority must be"),
        ("run a --min-hold 25h", "at most 24h"),
    ] {
        site.cli(&format!("{words} -- touch ran"))
            .await
            .exits(2)
            .says(cause);
    }
    assert!(!site.has_file("ran") && site.db.count("leases").await == 0);
}
