//! MCP on the wire. `scripts/checks/mcp` does the same with the official clients.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::site::Site;
use crate::support::api::assert_fields;
use crate::support::{Answer, Api, World};

pub fn message(api: &Api, method: &str, params: &str) -> RequestBuilder {
    let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
    api.request(Method::POST, "/mcp").body(body)
}

pub fn tool_call(api: &Api, tool: &str, arguments: impl ToString) -> RequestBuilder {
    let arguments = arguments.to_string();
    let params = format!(r#"{{"name":"claim_{tool}","arguments":{arguments}}}"#);
    message(api, "tools/call", &params)
}

async fn result_of(api: &Api, tool: &str, arguments: impl ToString) -> Value {
    let answer = Answer::to(tool_call(api, tool, arguments)).await;
    assert_eq!(answer.code, 200, "{}", answer.body);
    answer["result"].clone()
}

/// The structured result of a call that must have this status, and be an error or not.
async fn expect(api: &Api, tool: &str, arguments: impl ToString, outcome: Outcome<'_>) -> Value {
    let result = result_of(api, tool, arguments).await;
    let body = &result["structuredContent"];
    let status = body["status"].as_str().unwrap();
    let found = if result["isError"] == true {
        Err(status)
    } else {
        Ok(status)
    };
    assert_eq!(found, outcome, "{result}");
    body.clone()
}

type Outcome<'a> = Result<&'a str, &'a str>;

#[tokio::test]
async fn tools_share_leases_receipts_and_units_with_http_across_nodes() {
    let World { a, b, .. } = &World::new().await;
    let request =
        json!({"resource": "r", "request_id": "once", "agent_id": "me", "ttl_seconds": 600});
    let grant = expect(a, "acquire", &request, Ok("GRANTED")).await;
    let lease = json!({"lease_id": grant["lease_id"]});
    b.acquire(request)
        .await
        .is(200, "GRANTED")
        .has(lease.clone());
    let token = json!({"resource": "r", "fencing_token": grant["fencing_token"]});
    let progress = json!({"lease_id": grant["lease_id"], "data": [1]});

    expect(b, "renew", &lease, Ok("RENEWED")).await;
    expect(a, "checkpoint", &progress, Ok("SAVED")).await;
    expect(b, "verify", &token, Ok("CURRENT")).await;
    expect(a, "release", &lease, Ok("RELEASED")).await;
    assert_eq!(a.units_used().await, 4);

    expect(a, "renew", &lease, Err("EXPIRED")).await;
    expect(a, "checkpoint", &progress, Err("STALE")).await;
    expect(a, "verify", &token, Err("STALE")).await;
    expect(a, "release", &lease, Ok("NOT_ACTIVE")).await;
    let status = expect(a, "status", json!({"resource": "r"}), Ok("AVAILABLE")).await;
    assert_eq!(status, b.status("r").await.body);
}

#[tokio::test]
async fn no_outcome_but_a_grant_carries_a_lease_id_even_for_an_admin() {
    let site = Site::new().await;
    let api = &site.api;
    api.hold("r", 600).await;
    let _lock = {
        api.hold("stuck", 1).await;
        site.db.lock_resource("stuck").await
    };
    let (status, waited, denied, queued, unknown) = tokio::join!(
        expect(api, "status", r#"{"resource":"r"}"#, Ok("BUSY")),
        expect(
            api,
            "wait",
            r#"{"resource":"r","timeout_seconds":1}"#,
            Ok("BUSY")
        ),
        expect(api, "acquire", r#"{"resource":"r"}"#, Err("DENIED")),
        expect(
            api,
            "acquire",
            r#"{"resource":"r","wait_seconds":1}"#,
            Err("DENIED")
        ),
        expect(
            api,
            "acquire",
            r#"{"resource":"stuck"}"#,
            Err("UNAVAILABLE")
        ),
    );
    assert_eq!(waited["timed_out"], true);
    assert_eq!(denied["holders"], status["holders"]);
    assert_eq!(denied["holders"].as_array().unwrap().len(), 1);
    for body in [status, waited, denied, queued, unknown] {
        assert!(!body.to_string().contains("lease_id"), "{body}");
    }
}

#[tokio::test]
async fn no_list_conflict_or_blocked_slot_carries_a_lease_id_even_for_an_admin() {
    let site = Site::new().await;
    let api = &site.api;
    let take = async |path: &str| {
        let request = json!({"resource": "r", "paths": [path], "ttl_seconds": 600});
        api.acquire(request).await.is(200, "GRANTED")
    };
    let (live, revoked) = (take("src").await, take("docs").await);
    api.post(&revoked.path("/revoke"), json!({}))
        .await
        .is(200, "REVOKED");
    let over_http = api.status("r").await;
    assert_eq!(over_http["blocked"][0]["lease_id"], revoked["lease_id"]);

    let whole = json!({"resource": "r"});
    let changed = json!({"resource": "r", "changed_since": "another"});
    for (tool, arguments) in [
        ("status", &whole),
        ("wait", &changed),
        ("conflicts", &whole),
        ("acquire", &whole),
    ] {
        let result = result_of(api, tool, arguments).await;
        let body = &result["structuredContent"];
        assert_eq!(body["holders"][0]["paths"], json!(["src"]), "{result}");
        assert_eq!(body["blocked"][0]["paths"], json!(["docs"]), "{result}");
        assert!(!result.to_string().contains("lease_id"), "{result}");
    }
    let listed = result_of(api, "list", "{}").await;
    assert_eq!(
        listed["structuredContent"]["leases"][0]["paths"],
        json!(["src"])
    );
    assert!(!listed.to_string().contains("lease_id"), "{listed}");
    for lease in [live, revoked] {
        let token =
            json!({"resource": "r", "fencing_token": lease["fencing_token"], "paths": ["docs"]});
        let stale = expect(api, "verify", token, Err("STALE")).await;
        assert!(
            !stale.to_string().contains(lease.text("lease_id")),
            "{stale}"
        );
    }
}

#[tokio::test]
async fn keys_roles_prefixes_and_quotas_hold() {
    let site = Site::new().await;
    let api = &site.api;
    let request = json!({"resource": "r"});
    let stranger = Answer::to(message(&api.with_key("fp_wrong"), "tools/list", "{}")).await;
    assert_eq!(
        stranger.is(401, "UNAUTHORIZED").header("www-authenticate"),
        Some("Bearer")
    );

    let reader = api.with_new_key(json!({"role": "reader"})).await;
    expect(&reader, "status", &request, Ok("AVAILABLE")).await;
    expect(&reader, "acquire", &request, Err("FORBIDDEN")).await;
    let confined = api.with_new_key(json!({"prefix": "jobs/"})).await;
    expect(&confined, "status", &request, Err("FORBIDDEN")).await;

    site.db.admin(&["plan", "set", "tiny", "--units", "1"]);
    let other = api.with_key(&site.db.project("small", "tiny"));
    let lease = json!({"lease_id": api.hold("r", 600).await["lease_id"]});
    expect(&other, "release", lease, Err("NOT_FOUND")).await;
    expect(&other, "acquire", &request, Ok("GRANTED")).await;
    expect(&other, "acquire", &request, Err("QUOTA_EXCEEDED")).await;
}

#[tokio::test]
async fn arguments_are_checked_as_http_fields_are() {
    let site = Site::new().await;
    for (arguments, field) in [
        (r#"{"resource":"r","ttl":5}"#, "ttl"),
        (r#"{"resource":"r","resource":"s"}"#, "resource"),
        (r#"{"resource":"r","ttl_seconds":0}"#, "ttl_seconds"),
        ("{}", "resource"),
    ] {
        let refusal = expect(&site.api, "acquire", arguments, Err("INVALID_REQUEST")).await;
        assert_fields(&refusal, json!({"field": field}));
    }
    let unknown = Answer::to(tool_call(&site.api, "steal", "{}")).await;
    assert!(
        unknown["error"]["message"]
            .to_string()
            .contains("claim_acquire")
    );
    let huge = json!({"resource": "r".repeat(70_000)});
    Answer::to(tool_call(&site.api, "status", huge))
        .await
        .is(413, "TOO_LARGE");
    site.api.get("/mcp").await.is(405, "METHOD_NOT_ALLOWED");
}

#[tokio::test]
async fn an_odd_checkpoint_keeps_its_digits_and_costs_nobody_a_grant() {
    let site = Site::new().await;
    let lease = site.api.hold("r", 600).await;
    let data = "[1e999,123456789012345678901234567890]";
    let save = site.api.request(Method::PUT, &lease.path("/checkpoint"));
    Answer::to(save.body(format!(r#"{{"data":{data}}}"#)))
        .await
        .is(200, "SAVED");
    site.api
        .release(&lease, json!({}))
        .await
        .is(200, "RELEASED");
    let result = result_of(&site.api, "acquire", json!({"resource": "r"})).await;
    assert_eq!(result["structuredContent"]["status"], "GRANTED");
    assert!(
        result["content"][0]["text"]
            .as_str()
            .unwrap()
            .contains(data)
    );
}

#[tokio::test]
async fn a_waiter_that_hangs_up_leaves_the_queue() {
    let site = Site::new().await;
    let holder = site.api.hold("r", 600).await;
    let request = json!({"resource": "r", "wait_seconds": 60, "ttl_seconds": 600});
    let waiter = tokio::spawn(tool_call(&site.api, "acquire", request).send());
    site.api.await_queued("r", 1).await;
    let rival = json!({"resource": "r", "wait_seconds": 30});
    let rival = site.api.enqueue(rival, 2).await;
    waiter.abort();
    site.api.await_queued("r", 1).await;
    site.api
        .release(&holder, json!({}))
        .await
        .is(200, "RELEASED");
    rival.await.unwrap().is(200, "GRANTED");
}

#[tokio::test]
async fn any_host_name_is_served_but_no_other_sites_page() {
    let site = Site::new().await;
    let list = || message(&site.api, "tools/list", "{}").header("host", "leases.example.com");
    let listed = Answer::to(list().header("origin", "https://leases.example.com")).await;
    let tools = listed["result"]["tools"].as_array().unwrap();
    assert_eq!(tools.len(), 12);
    for tool in tools {
        for (name, schema) in tool["inputSchema"]["properties"].as_object().unwrap() {
            let description = schema["description"].as_str().unwrap_or_default();
            assert!(!description.is_empty(), "{name} is not described");
            assert!(!schema["type"].is_null(), "{name} has no type");
        }
    }
    for origin in ["https://other.example.com", "null"] {
        Answer::to(list().header("origin", origin))
            .await
            .is(403, "FORBIDDEN");
    }
}

#[tokio::test]
async fn valid_for_ms_is_the_time_left_however_long_the_call_took() {
    let site = Site::new().await;
    let api = &site.api;
    let holder = api.hold("r", 600).await;
    let pause = || tokio::time::sleep(std::time::Duration::from_millis(300));
    let request = json!({"resource": "r", "wait_seconds": 60, "ttl_seconds": 100});
    let (grant, _) = tokio::join!(expect(api, "acquire", request, Ok("GRANTED")), async {
        api.await_queued("r", 1).await;
        pause().await;
        api.release(&holder, json!({})).await
    });
    assert_eq!(grant["waited_ms"], 0);
    let lease = json!({"lease_id": grant["lease_id"]});
    let token = json!({"resource": "r", "fencing_token": grant["fencing_token"]});
    let mut times = vec![(grant, 100_000)];
    for (tool, arguments, status) in [("renew", lease, "RENEWED"), ("verify", token, "CURRENT")] {
        // The database's clock is read after its lock, and the node's estimate before it.
        let lock = site.db.lock_resource("r").await;
        let (reply, ()) = tokio::join!(expect(api, tool, arguments, Ok(status)), async {
            site.db.await_blocked(1).await;
            pause().await;
            drop(lock);
        });
        times.push((reply, 99_700));
    }
    for (reply, most) in times {
        assert!(
            (40_000..=most).contains(&reply["valid_for_ms"].as_u64().unwrap()),
            "{reply}"
        );
    }
}

#[tokio::test]
async fn a_revoked_key_gets_401_whatever_it_sends() {
    let World { a, b, .. } = &World::new().await;
    let greeting = r#"{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}"#;
    let requests = |api: &Api| {
        let raw = |body: &'static str| api.request(Method::POST, "/mcp").body(body);
        [
            message(api, "initialize", greeting),
            message(api, "ping", "{}"),
            message(api, "tools/list", "{}"),
            message(api, "resources/list", "{}"),
            message(api, "tools/call", "{}"),
            raw(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#),
            raw("not JSON"),
            tool_call(api, "nothing", "{}"),
            tool_call(api, "status", "{}"),
            tool_call(api, "status", r#"{"resource":"r"}"#),
            tool_call(api, "acquire", r#"{"resource":"r"}"#),
        ]
    };
    for index in 0..requests(a).len() {
        let made = a.post("/v1/keys", json!({"role": "reader"})).await;
        let agent = b.with_key(made.text("api_key"));
        let code = async || {
            let request = requests(&agent).into_iter().nth(index).unwrap();
            request.send().await.unwrap().status()
        };
        assert_ne!(code().await, 401);
        let key = format!("/v1/keys/{}", made.text("key_id"));
        a.delete(&key, Value::Null).await.is(200, "REVOKED");
        assert_eq!(code().await, 401, "request {index}");
    }
    assert_eq!(a.units_used().await, 1);
}

#[tokio::test]
async fn agents_that_share_a_key_and_a_request_id_do_not_share_a_lease() {
    let World { a, b, .. } = &World::new().await;
    let request = |agent: Value| json!({"resource": "r", "request_id": "1", "agent_id": agent});
    let refusal = expect(a, "acquire", request(Value::Null), Err("INVALID_REQUEST")).await;
    assert_eq!(refusal["field"], "agent_id");
    for api in [a, b] {
        expect(api, "acquire", request(json!("first")), Ok("GRANTED")).await;
    }
    let conflict = Err("REQUEST_ID_CONFLICT");
    expect(b, "acquire", request(json!("second")), conflict).await;
}
