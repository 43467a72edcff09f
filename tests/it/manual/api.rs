//! docs/api.md: its curl lines in order, over two nodes, each against the reply that follows it.

use std::mem::discriminant;

use serde_json::Value;

use super::desk::Desk;
use super::page::{blocks, read};

const PAGE: &str = "docs/api.md";

/// Fields of which only the type can be compared.
const VARYING: [&str; 12] = [
    "api_key",
    "available_at",
    "day",
    "expires_at",
    "fencing_token",
    "key_id",
    "lease_id",
    "next_expiry",
    "retry_after_seconds",
    "valid_for_ms",
    "version",
    "waited_ms",
];

/// The page may leave fields out.
fn illustrates(shown: &Value, actual: &Value) -> bool {
    match (shown, actual) {
        (Value::Object(shown), Value::Object(actual)) => shown.iter().all(|(name, shown)| {
            actual.get(name).is_some_and(|actual| {
                let varies = VARYING.contains(&name.as_str());
                illustrates(shown, actual) || varies && discriminant(shown) == discriminant(actual)
            })
        }),
        (Value::Array(shown), Value::Array(actual)) => {
            shown.len() == actual.len() && shown.iter().zip(actual).all(|(a, b)| illustrates(a, b))
        }
        _ => shown == actual,
    }
}

#[tokio::test]
async fn each_call_gets_the_reply_that_is_shown() {
    let desk = Desk::new().await;
    let blocks = blocks(PAGE);
    let (setup, session) = blocks.split_first().unwrap();
    let (calls, []) = session.as_chunks() else {
        panic!("a call has no reply");
    };
    assert!(!calls.is_empty());
    let mut latest_grant = String::new();
    for (turn, [call, shown]) in calls.iter().enumerate() {
        let send = async |turn| {
            let node = format!("FENCEPOST_URL={}\n", desk.world.either(turn).url);
            let script = [&*node, &latest_grant, &setup.text, &call.text].concat();
            desk.follow(&script).await.exits(0).json()
        };
        // That makes the other node write its counts too.
        if call.text.contains("/breakdown") {
            send(turn + 1).await;
        }
        let reply = send(turn).await;
        let shown = serde_json::from_str(&shown.text).unwrap();
        assert!(illustrates(&shown, &reply), "{}gave {reply}", call.text);
        if reply["status"] == "GRANTED" {
            let grant = reply["leases"].get(0).unwrap_or(&reply);
            let (id, token) = (&grant["lease_id"], &grant["fencing_token"]);
            latest_grant = format!("LEASE_ID={id} TOKEN={token}\n");
        }
    }
}

#[test]
fn every_route_is_listed() {
    let page = read(PAGE);
    let document: Value = serde_json::from_str(&read("docs/openapi.json")).unwrap();
    for path in document["paths"].as_object().unwrap().keys() {
        let is_listed = page.contains(&format!(" {path}`"));
        assert!(is_listed || !path.starts_with("/v1/"), "{path}");
    }
}
