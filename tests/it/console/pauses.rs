//! What users and the operator see of a pause, and how the operator ends it. Deleting the nodes' marks stands
//! in for lost commits here; `faults::recovery` loses real ones.

use serde_json::{Value, json};

use super::site::Site;
use crate::client::process::Process;
use crate::support::api::column;
use crate::support::database::{NO_SWEEPS, admin_command};
use crate::support::metrics::metric;
use crate::support::{Api, World, eventually, fencepost};

async fn lose_commits(world: &World) {
    world.db.delete_marks().await;
    for node in &world.nodes {
        eventually("the node has noticed", async || {
            node.log().contains("the database has lost commits")
        })
        .await;
    }
}

async fn pause_of(api: &Api, name: &str) -> Value {
    let denial = api.acquire(json!({"resource": name})).await;
    denial.is(409, "DENIED")["retry_after_seconds"].clone()
}

#[tokio::test]
async fn the_cause_and_the_end_are_shown_everywhere() {
    let site = Site::with_args(&["--sweep-interval=1s", "--metrics-listen=127.0.0.1:0"]).await;
    site.world.db.set_clock("'2030-01-01T00:00:00Z'").await;
    let (world, mut member) = (&site.world, site.member("ops@example.com", "jobs").await);
    let api = member.api.clone();
    api.release(&api.hold("job", 600).await, Value::Null).await;
    lose_commits(world).await;

    let pause = json!({"cause": "lost_commits", "until": "2030-01-01T00:10:00.000000Z"});
    let denial = api
        .acquire(json!({"resource": "job"}))
        .await
        .is(409, "DENIED");
    let denial = denial.has(json!({"pause": pause, "retry_after_seconds": 600}));
    assert!(
        denial
            .text("message")
            .contains("paused until 2030-01-01T00:10:00Z")
    );
    api.status("job")
        .await
        .is(200, "BUSY")
        .has(json!({"pause": pause}));

    let words = "since the database has lost commits";
    for path in ["", "/resource?resource=job"] {
        member.get(path).await.says("00:10:00 UTC").says(words);
    }
    let command = async |word| {
        let mut command = fencepost();
        command
            .env("FENCEPOST_URL", &api.url)
            .env("FENCEPOST_API_KEY", &api.key);
        Process::start(command.args([word, "job"])).ended().await
    };
    command("status").await.exits(0).shows(words);
    command("acquire").await.exits(75).says(words);

    let (node, series) = (
        &world.nodes[0],
        "fencepost_pause_seconds{cause=\"lost_commits\"}",
    );
    eventually("the node tells the operator", async || {
        node.log()
            .contains("grants are paused cause=lost_commits until=2030-01-01T00:10:00")
            && metric(node, series).await > Some(0.0)
    })
    .await;
    eventually("the audit trail has it", async || {
        api.get("/v1/audit").await["entries"][0]["action"] == "pause.start"
    })
    .await;
    let detail = &api.get("/v1/audit").await["entries"][0]["detail"];
    assert_eq!(detail["cause"], "lost_commits");
    assert!(
        detail["until"]
            .as_str()
            .unwrap()
            .starts_with("2030-01-01T00:10:00")
    );

    world.db.step_clock(600).await;
    api.hold("job", 60).await;
    member.get("").await.lacks(words);
    eventually("the metric is back at 0", async || {
        metric(node, series).await == Some(0.0)
    })
    .await;
}

#[tokio::test]
async fn a_name_waits_for_its_longest_ttl_of_the_last_seven_days() {
    let world = World::with_args(NO_SWEEPS).await;
    let (api, db) = (&world.a, &world.db);
    let [unused, _] = world.project("unused", "unlimited");
    db.freeze_clock().await;
    for (name, ttl, days_later) in [
        ("job", 9_000, 3),
        ("job", 500, 5),
        ("job", 30, 0),
        ("quick", 5, 0),
    ] {
        api.release(&api.hold(name, ttl).await, Value::Null).await;
        db.step_clock(days_later * 86_400).await;
    }
    // These nodes would put back the rise of eight days ago, as they find none of their marks.
    let (key, db) = (api.key.clone(), world.db);
    let unused_key = unused.key.clone();
    drop(world.nodes);
    let nodes = [0, 1].map(|_| crate::support::Node::start(&db.url, NO_SWEEPS));
    let (a, b) = (nodes[0].api(&key), nodes[1].api(&key));
    let world = World { a, b, nodes, db };
    lose_commits(&world).await;

    for (name, seconds) in [("job", 500), ("quick", 5), ("unknown", 500)] {
        assert_eq!(pause_of(&world.a, name).await, seconds, "{name}");
    }
    assert_eq!(pause_of(&world.a.with_key(&unused_key), "job").await, 60);

    // A longer TTL that is used afterwards neither lengthens the pause nor brings it back.
    world.db.step_clock(5).await;
    for _ in 0..2 {
        world
            .a
            .release(&world.a.hold("quick", 3_600).await, Value::Null)
            .await;
    }
    assert_eq!(pause_of(&world.a, "unknown").await, 495);
}

#[tokio::test]
async fn the_operator_ends_it_for_one_project_or_for_all() {
    let world = World::with_args(NO_SWEEPS).await;
    let [other, _] = world.project("other", "unlimited");
    world.db.freeze_clock().await;
    let end_pause = async |args: &[&str]| {
        let args = [&["end-pause"], args].concat();
        Process::start(&mut admin_command(&world.db.url, &args))
            .ended()
            .await
    };
    end_pause(&[])
        .await
        .exits(0)
        .shows("Grants were not paused.");
    world.db.step_clock(1).await;
    lose_commits(&world).await;
    world.db.sweep().await;

    // A project that is made now has no forgotten holders.
    world.project("new", "unlimited")[0].hold("job", 60).await;
    end_pause(&["nobody"]).await.exits(1).says("nobody");
    end_pause(&["main"])
        .await
        .exits(0)
        .shows("a forgotten holder may work beside a new one");
    world.a.hold("job", 60).await;
    assert_eq!(pause_of(&other, "job").await, 60);

    let waiter = other.enqueue(json!({"resource": "job"}), 1).await;
    assert_eq!(
        world.db.admin(&["end-pause"])["ended"]["cause"],
        "lost_commits"
    );
    waiter.await.unwrap().is(200, "GRANTED");
    world.db.sweep().await;
    let actions = column(&other.get("/v1/audit?limit=2").await["entries"], "action");
    assert_eq!(actions, json!(["pause.end", "pause.start"]));
}

#[tokio::test]
async fn recover_replaces_the_pause_ends_sessions_and_lists_who_has_access() {
    let site = Site::new().await;
    let (db, mut member) = (&site.world.db, site.member("ops@example.com", "jobs").await);
    site.colleague(&member, "dev@example.com", "worker").await;
    let invitation = [("email", "new@example.com"), ("role", "reader")];
    member.post("/members", &invitation).await.is(303);
    db.admin(&[
        "login-link",
        "ops@example.com",
        "--public-url",
        "http://localhost",
    ]);
    db.freeze_clock().await;
    member.api.hold("job", 600).await;
    lose_commits(&site.world).await;
    for table in ["sessions", "links", "invitations"] {
        assert_ne!(db.count(table).await, 0, "{table}");
    }

    let mut recover = admin_command(&db.url, &["recover", "--pause", "30"]);
    let report = Process::start(&mut recover).ended().await.exits(0);
    report
        .shows("jobs member owner ops@example.com")
        .shows("jobs member worker dev@example.com")
        .shows("jobs key admin");
    assert_eq!(pause_of(&member.api, "job").await, 30);
    for table in ["sessions", "links", "invitations"] {
        assert_eq!(db.count(table).await, 0, "{table}");
    }
}
