//! What `fencepost mcp` does for its agent. `scripts/checks/mcp` runs its tools with the official client.

use std::cell::Cell;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use futures_util::future::join;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use super::mcp_agent::Agent;
use super::process::Process;
use super::site::Site;
use crate::support::api::{assert_fields, column};
use crate::support::proxy::{Link, Proxy};
use crate::support::{PATIENCE, eventually};

/// For a lease whose renewal or expiry a test waits for.
const SHORT_TTL: u32 = 6;

async fn await_status(site: &Site, resource: &str, status: &str) {
    eventually(status, async || {
        site.last_lease(resource).await["status"] == status
    })
    .await;
}

fn naming(grant: &Value) -> Value {
    json!({"lease_id": grant["lease_id"]})
}

#[tokio::test]
async fn the_end_of_input_or_a_signal_releases_every_lease_and_leaves_the_queue() {
    let site = Site::new().await;
    site.api.hold("busy", 600).await;
    for signal in [
        None,
        Some(Signal::SIGTERM),
        Some(Signal::SIGINT),
        Some(Signal::SIGHUP),
    ] {
        let mut agent = Agent::start(&site, "--agent-id ada").await;
        agent.hold("a", 600).await;
        let revoked = agent.hold("b", 600).await;
        let revoke = format!(
            "/v1/leases/{}/revoke",
            revoked["lease_id"].as_str().unwrap()
        );
        site.api.post(&revoke, json!({})).await.is(200, "REVOKED");
        agent.send("acquire", json!({"resource": "busy", "wait_seconds": 60}));
        site.api.await_queued("busy", 1).await;
        let ended = match signal {
            None => agent.leave().await,
            Some(signal) => {
                agent.process.signal(signal);
                agent.process.ended().await
            }
        };
        assert_eq!(ended.exits(0).stderr, "");
        assert_fields(
            &site.last_lease("a").await,
            json!({"status": "RELEASED", "agent_id": "ada"}),
        );
        site.api.status("b").await.is(200, "AVAILABLE");
        site.api.await_queued("busy", 0).await;
    }
}

#[tokio::test]
async fn a_loss_is_reported_once_in_the_next_result_of_any_tool() {
    let site = Site::new().await;
    site.db.freeze_clock().await;
    let mut agent = Agent::start(&site, "").await;
    let request = json!({"resource": "r", "paths": ["src"], "ttl_seconds": SHORT_TTL});
    let grant = agent.expect("acquire", request, "GRANTED").await;
    let revoke = format!("/v1/leases/{}/revoke", grant["lease_id"].as_str().unwrap());
    site.api.post(&revoke, json!({})).await.is(200, "REVOKED");

    let (mut id, mut result) = (0, Value::Null);
    eventually("the loss is reported", async || {
        id = agent.send("list", "{}");
        result = agent.result(id).await;
        !result["structuredContent"]["lost_leases"].is_null()
    })
    .await;
    let losses = &result["structuredContent"]["lost_leases"];
    let expected = json!({"lease_id": grant["lease_id"], "resource": "r", "paths": ["src"], "reason": "revoked"});
    assert_fields(&losses[0], expected);
    assert_eq!(result["isError"], false);
    assert!(
        result["content"][0]["text"]
            .to_string()
            .contains("lost_leases")
    );
    assert!(result["content"][1]["text"].to_string().contains("STOP"));

    // The client threw that result away.
    agent.cancel(id).await;
    assert_eq!(agent.losses().await, *losses);
    assert_eq!(agent.losses().await, Value::Null);
    // The agent may still be writing, so its paths stay blocked until it says otherwise.
    site.api.status("r").await.is(200, "BUSY");
    agent.expect("renew", naming(&grant), "EXPIRED").await;
    agent.expect("release", naming(&grant), "NOT_ACTIVE").await;
    site.api.status("r").await.is(200, "AVAILABLE");
}

#[tokio::test]
async fn renewal_goes_on_while_a_call_is_open_and_stops_when_the_agent_is_idle() {
    let site = Site::new().await;
    site.api.hold("busy", 600).await;
    let mut agent = Agent::start(&site, "--idle 1s").await;
    let open = agent.send("wait", json!({"resource": "busy", "timeout_seconds": 60}));
    let grant = agent.hold("r", SHORT_TTL).await;
    eventually("it is renewed", async || {
        site.last_lease("r").await["renewals"] != 0
    })
    .await;

    agent.cancel(open).await;
    agent.process.says("no tool call for 1 s").await;
    let refused = agent.expect("renew", naming(&grant), "EXPIRED").await;
    assert_eq!(column(&refused["lost_leases"], "reason"), json!(["idle"]));
    await_status(&site, "r", "EXPIRED").await;
    agent.hold("r", 600).await;
}

#[tokio::test]
async fn a_grant_that_never_reached_the_agent_is_released_or_left_for_its_retry() {
    let site = Site::new().await;
    let proxy = Proxy::to_node(&site.api.url).await;
    let mut agent = Agent::start(&site, &format!("--url {}", proxy.url)).await;
    let retried = json!({"resource": "b", "ttl_seconds": 600, "request_id": "mine"});
    proxy.set(Link::RepliesHeld);
    for request in [&json!({"resource": "a", "ttl_seconds": 600}), &retried] {
        let id = agent.send("acquire", request);
        await_status(&site, request["resource"].as_str().unwrap(), "ACTIVE").await;
        agent.cancel(id).await;
    }
    proxy.set(Link::Open);
    await_status(&site, "a", "RELEASED").await;
    for _ in 0..2 {
        assert_eq!(
            agent.expect("acquire", &retried, "GRANTED").await["replayed"],
            true
        );
    }
    assert_eq!(agent.losses().await, Value::Null);
    assert_eq!(site.last_lease("b").await["status"], "ACTIVE");
    agent.leave().await.exits(0);
    assert_eq!(site.last_lease("b").await["status"], "RELEASED");
    assert_eq!(site.db.count("leases").await, 2);
}

#[tokio::test]
async fn a_grant_whose_result_crossed_its_cancellation_is_not_renewed_unless_it_was_used() {
    let site = Site::new().await;
    let mut agent = Agent::start(&site, "").await;
    let used = agent.send("acquire", json!({"resource": "used", "ttl_seconds": 600}));
    let grant = agent.result(used).await["structuredContent"].clone();
    agent.expect("renew", naming(&grant), "RENEWED").await;
    agent.cancel(used).await;
    let unread = agent.send(
        "acquire",
        json!({"resource": "unread", "ttl_seconds": SHORT_TTL}),
    );
    agent.result(unread).await;
    agent.cancel(unread).await;

    let losses = agent.losses().await;
    assert_eq!(column(&losses, "resource"), json!(["unread"]));
    assert_eq!(losses[0]["reason"], "cancelled");
    await_status(&site, "unread", "EXPIRED").await;
}

#[tokio::test]
async fn an_agent_is_shown_the_ids_of_its_own_leases_only_even_with_an_admin_key() {
    let site = Site::new().await;
    let mut agent = Agent::start(&site, "--agent-id same").await;
    let request =
        |path| json!({"resource": "r", "paths": [path], "agent_id": "same", "ttl_seconds": 600});
    let other = site.api.acquire(request("other")).await.is(200, "GRANTED");
    let revoked = site
        .api
        .acquire(request("revoked"))
        .await
        .is(200, "GRANTED");
    site.api
        .post(&revoked.path("/revoke"), json!({}))
        .await
        .is(200, "REVOKED");
    let own = agent.expect("acquire", request("own"), "GRANTED").await;

    let whole = json!({"resource": "r"});
    let changed = json!({"resource": "r", "changed_since": "another"});
    for (tool, arguments) in [
        ("status", &whole),
        ("wait", &changed),
        ("conflicts", &whole),
        ("acquire", &whole),
        ("list", &json!({})),
    ] {
        let id = agent.send(tool, arguments);
        let shown = agent.result(id).await.to_string();
        let has_id = |lease: &Value| shown.contains(lease["lease_id"].as_str().unwrap());
        assert!(shown.contains("other") && has_id(&own), "{shown}");
        assert!(!has_id(&other.body) && !has_id(&revoked.body), "{shown}");
    }
}

#[tokio::test]
async fn arguments_are_read_as_they_were_sent() {
    let site = Site::new().await;
    let mut agent = Agent::start(&site, "").await;
    agent.write("not JSON\r\n");
    for (arguments, field) in [
        (r#"{"resource":"r","ttl":5}"#, "ttl"),
        (r#"{"resource":"r","resource":"s"}"#, "resource"),
        (r#"{"resource":"r","wait_seconds":61}"#, "wait_seconds"),
    ] {
        assert_eq!(
            agent.expect("acquire", arguments, "INVALID_REQUEST").await["field"],
            field
        );
    }
    let grant = agent
        .expect(
            "acquire",
            r#"{"resource":"r","ttl_seconds":"100"}"#,
            "GRANTED",
        )
        .await;
    assert!((40_000..=100_000).contains(&grant["valid_for_ms"].as_u64().unwrap()));

    let odd_paths = json!({"resource": "tree", "paths": ["./~/a", "./b /"]});
    let odd = agent.expect("acquire", odd_paths, "GRANTED").await;
    assert_eq!(odd["paths"], json!(["~/a", "b "]));

    // Longer than one read of stdin.
    let data = format!(
        r#"[123456789012345678901234567890,"{}"]"#,
        "x".repeat(30_000)
    );
    let save = format!(r#"{{"lease_id":{},"data":{data}}}"#, grant["lease_id"]);
    agent.expect("checkpoint", save, "SAVED").await;
    agent.expect("release", naming(&grant), "RELEASED").await;
    let id = agent.send("acquire", json!({"resource": "r"}));
    let result = agent.result(id).await;
    assert!(
        result["content"][0]["text"]
            .as_str()
            .unwrap()
            .contains(&data)
    );
}

#[tokio::test]
async fn bad_settings_and_a_server_that_is_down_are_named() {
    let site = Site::new().await;
    let mut keyless = site.command("mcp");
    let ended = Process::start(keyless.env_remove("FENCEPOST_API_KEY"))
        .ended()
        .await;
    assert_eq!(ended.exits(78).says("FENCEPOST_API_KEY").stdout, "");
    site.cli("mcp --idle soon").await.exits(2).says("--idle");
    assert_eq!(site.cli("mcp").await.exits(0).stdout, "");
    let mut stranger = Agent::start(&site, "--api-key fp_wrong").await;
    stranger.expect("list", "{}", "UNAUTHORIZED").await;

    let proxy = Proxy::to_node(&site.api.url).await;
    let mut agent = Agent::start(&site, &format!("--url {} --timeout 3", proxy.url)).await;
    agent.hold("r", 600).await;
    proxy.set(Link::Cut);
    agent.expect("list", "{}", "UNAVAILABLE").await;
    agent.leave().await.exits(69).says("left to expire");
}

#[tokio::test]
async fn two_agents_with_one_name_and_one_request_id_do_not_share_a_lease() {
    let site = Site::new().await;
    let request = json!({"resource": "a", "request_id": "1", "ttl_seconds": 600});
    let mut first = Agent::start(&site, "--agent-id same").await;
    let mut second = Agent::start(&site, "--agent-id same").await;
    first.expect("acquire", &request, "GRANTED").await;
    second.expect("acquire", &request, "DENIED").await;
    let again = first.expect("acquire", &request, "GRANTED").await;
    assert_eq!(again["replayed"], true);
}

#[tokio::test]
async fn work_that_the_agent_left_or_lost_is_recorded_as_failed() {
    let site = Site::new().await;
    let mut leaving = Agent::start(&site, "").await;
    let task = json!({"resource": "left", "unless_completed": true});
    leaving.expect("acquire", task, "GRANTED").await;
    leaving.hold("plain", 600).await;
    leaving.leave().await.exits(0);

    let mut idle = Agent::start(&site, "--idle 1").await;
    let lease = idle.hold("lost", 600).await;
    idle.process.says("no tool call").await;
    idle.expect("release", naming(&lease), "RELEASED").await;
    for (name, failure) in [
        ("left", json!({"error": "the agent exited"})),
        ("lost", json!({"error": "lease lost: idle"})),
        ("plain", Value::Null),
    ] {
        assert_eq!(site.last_lease(name).await["failure"], failure);
    }
}

#[tokio::test]
async fn input_waits_while_answers_are_not_read() {
    const PINGS: usize = 10_000;
    let site = Site::new().await;
    let mut command = tokio::process::Command::from(site.command("mcp"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = command.kill_on_drop(true).spawn().unwrap();
    let (mut input, output) = (server.stdin.take().unwrap(), server.stdout.take().unwrap());
    let greeting = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let sent = Cell::new(0);
    let mut writing = pin!(async {
        for id in 0..=PINGS {
            let (method, params) = match id {
                0 => ("initialize", &greeting),
                _ => ("ping", &json!({})),
            };
            let message = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
            input
                .write_all(format!("{message}\n").as_bytes())
                .await
                .unwrap();
            sent.set(id);
        }
    });
    // A slow machine can only end this early, and pass.
    let mut before = usize::MAX;
    while std::mem::replace(&mut before, sent.get()) != before {
        let written = timeout(Duration::from_millis(500), &mut writing).await;
        assert!(written.is_err(), "it took all the input");
    }
    let mut answers = BufReader::new(output).lines();
    let reading = async {
        for _ in 0..=PINGS {
            assert!(
                answers
                    .next_line()
                    .await
                    .unwrap()
                    .unwrap()
                    .contains("result")
            );
        }
    };
    timeout(PATIENCE, join(writing, reading)).await.unwrap();
}
