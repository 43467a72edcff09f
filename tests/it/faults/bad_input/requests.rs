//! Generated requests at a real node, since Postgres may refuse what a parser lets through.

use std::cell::RefCell;
use std::collections::BTreeSet;

use fencepost::domain::fields::Input;
use fencepost::domain::names::check_resource;
use proptest::prelude::any;
use proptest::sample::Index;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::fuzz;
use super::inputs::{changes, damage, text};
use crate::faults::raw_http::{Socket, post, post_head};
use crate::support::api::resource_path;
use crate::support::{Answer, World};

struct Route {
    method: &'static str,
    /// Here and in `valid`, `LEASE` stands for a live lease's id.
    path: &'static str,
    tool: Option<&'static str>,
    valid: Value,
    fields: Vec<&'static str>,
}

fn route<T: Input>(call: &'static str, tool: Option<&'static str>, valid: Value) -> Route {
    let (method, path) = call.split_once(' ').unwrap();
    let mut fields: Vec<_> = T::FIELDS.iter().map(|field| field.name).collect();
    fields.retain(|field| *field != "wait_seconds");
    Route {
        method,
        path,
        tool,
        valid,
        fields,
    }
}

#[rustfmt::skip]
fn routes() -> Vec<Route> {
    use fencepost::domain::wire::*;
    use fencepost::ops::MetricsRequest;
    vec![
        route::<AcquireRequest>("POST /v1/leases", Some("acquire"), json!({"resource": "job", "capacity": 3, "ttl_seconds": 1})),
        route::<AcquireRequest>("POST /v1/leases", Some("acquire"), json!({"resource": "tree", "paths": ["./src/a.rs", "docs/**"], "ttl_seconds": 1})),
        route::<AcquireRequest>("POST /v1/leases", Some("acquire"), json!({"resource": "nightly", "run_id": "2030-01-15", "ttl_seconds": 1})),
        route::<BatchRequest>("POST /v1/leases/batch", None, json!({"resources": ["a", "b"], "ttl_seconds": 1})),
        route::<BatchRequest>("POST /v1/leases/batch", Some("acquire_any"), json!({"resources": ["a", "b"], "count": 1, "unless_completed": true, "ttl_seconds": 1})),
        route::<FreezeRequest>("POST /v1/resources/frozen/freeze", None, json!({"reason": "why"})),
        route::<RenewRequest>("POST /v1/leases/LEASE/renew", Some("renew"), json!({"metadata": {"port": 80}})),
        route::<RenewManyRequest>("POST /v1/leases/renew", None, json!({"lease_ids": ["LEASE"]})),
        route::<ReleaseManyRequest>("POST /v1/leases/release", None, json!({"lease_ids": ["LEASE"]})),
        route::<CheckpointRequest>("PUT /v1/leases/LEASE/checkpoint", Some("checkpoint"), json!({"data": 1})),
        route::<ReleaseRequest>("DELETE /v1/leases/LEASE", Some("release"), json!({"outcome": "completed"})),
        route::<ReleaseRequest>("DELETE /v1/leases/LEASE", Some("release"), json!({"outcome": "failed", "result": {"exit_code": 3, "error": "Oops"}})),
        route::<RevokeRequest>("POST /v1/leases/LEASE/revoke", None, json!({"immediate": true})),
        route::<VerifyRequest>("POST /v1/resources/job/verify", None, json!({"fencing_token": "7", "paths": ["src"]})),
        route::<ConflictsRequest>("POST /v1/resources/tree/conflicts", None, json!({"paths": ["src"], "mode": "shared"})),
        route::<StatusRequest>("GET /v1/resources/nightly/status", None, json!({"run_id": "2030-01-15"})),
        route::<WaitRequest>("POST /v1/resources/idle/wait", None, json!({"changed_since": "long ago"})),
        route::<ClearRequest>("DELETE /v1/resources/nightly/checkpoint", None, json!({"run_id": "2030-01-15"})),
        route::<PolicyUpdate>("PATCH /v1/resources/nightly/policy", None, json!({"expect_every_seconds": 60})),
        route::<MetricsRequest>("GET /v1/metrics", None, json!({"prefix": "n"})),
        route::<PolicyRequest>("PUT /v1/resources/job/policy", None, json!({})),
        route::<KeyRequest>("POST /v1/keys", None, json!({})),
        route::<ListLeasesRequest>("GET /v1/leases", None, json!({"limit": 3})),
        route::<ListResourcesRequest>("GET /v1/resources", None, json!({"limit": 3})),
        route::<HistoryRequest>("GET /v1/resources/job/history", None, json!({"limit": 3})),
        route::<ListKeysRequest>("GET /v1/keys", None, json!({"limit": 3})),
    ]
}

/// A loaded machine can cause one 503. The input causes it every time.
async fn answered(request: RequestBuilder) -> u16 {
    for _ in 0..5 {
        let response = request.try_clone().unwrap().send().await.unwrap();
        let code = response.status().as_u16();
        if code == 202 || (code == 200 && response.url().path() == "/v1/metrics") {
            // Neither is JSON. With a 202, the damage has made an MCP notification of the call.
            return code;
        } else if code != 503 {
            let is_json = response.headers()["content-type"] == "application/json";
            let body = response.text().await.unwrap();
            assert!(code < 500 && is_json, "{code} {body}");
            serde_json::from_str::<serde::de::IgnoredAny>(&body).unwrap();
            if !body.contains(r#""status":"UNAVAILABLE""#) {
                return code;
            }
        }
    }
    panic!("it is always UNAVAILABLE");
}

#[test]
fn no_request_makes_a_node_or_its_database_fail() {
    let runtime = Runtime::new().unwrap();
    let World { a, nodes, .. } = &runtime.block_on(World::new());
    let (routes, decided) = (routes(), RefCell::new(BTreeSet::new()));
    let inputs = (any::<Index>(), any::<bool>(), changes(), damage(1));
    fuzz(inputs, |(route, by_mcp, changes, damage)| {
        let number = route.index(routes.len());
        let route = &routes[number];
        let names_a_lease = route.path.contains("LEASE") || route.valid.get("lease_ids").is_some();
        runtime.block_on(async {
            let (name, mut valid) = (uuid::Uuid::new_v4().to_string(), route.valid.clone());
            let mut path = route.path.to_owned();
            let tool = route.tool.filter(|_| by_mcp);
            if names_a_lease {
                let lease = a.insist(
                    Method::POST,
                    "/v1/leases",
                    json!({"resource": name, "request_id": name}),
                );
                let lease = lease.await;
                path = path.replace("LEASE", lease.text("lease_id"));
                if tool.is_some() {
                    valid["lease_id"] = lease["lease_id"].clone();
                } else if let Some(ids) = valid.get_mut("lease_ids") {
                    ids[0] = lease["lease_id"].clone();
                }
            }
            let body = changes.body(&valid, &route.fields);
            let request = match (tool, route.method) {
                (Some(tool), _) => {
                    let params = format!(r#"{{"name":"claim_{tool}","arguments":{body}}}"#);
                    let call = format!(
                        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#
                    );
                    a.request(Method::POST, "/mcp").body(damage.to_bytes(&call))
                }
                (_, "GET") => {
                    let members = changes.members(&valid, &route.fields).into_iter();
                    let unquoted = members
                        .map(|(name, json)| (name, serde_json::from_str(&json).unwrap_or(json)));
                    a.request(Method::GET, &path)
                        .query(&unquoted.collect::<Vec<_>>())
                }
                (_, method) => a
                    .request(method.parse().unwrap(), &path)
                    .body(damage.to_bytes(&body)),
            };
            if matches!(answered(request).await, 200 | 409) && tool.is_none() {
                decided.borrow_mut().insert(number);
            }
            if names_a_lease {
                // Has the database read back whatever was stored.
                answered(a.request(Method::GET, &resource_path(&name, "history"))).await;
            }
        });
    });
    assert_eq!(decided.borrow().len(), routes.len(), "{decided:?}");
    assert!(!nodes[0].log().contains("panicked"));
}

#[test]
fn a_name_in_a_path_means_the_same_with_its_slashes_encoded_or_plain() {
    let runtime = Runtime::new().unwrap();
    let World { a, .. } = &runtime.block_on(World::new());
    fuzz(text(), |name| {
        // The client's URL library would resolve these before they are sent.
        if name.is_empty() || name.split('/').any(|part| part == "." || part == "..") {
            return;
        }
        let encoded = resource_path(&name, "policy");
        for path in [encoded.replace("%2F", "/"), encoded] {
            let answer: Answer = runtime.block_on(a.insist(Method::GET, &path, Value::Null));
            if check_resource("resource", &name).is_ok() {
                answer.has(json!({"resource": name}));
            } else {
                answer.is_invalid("resource");
            }
        }
    });
}

#[tokio::test]
async fn a_wrong_route_or_method_leaves_the_connection_usable() {
    let World { a, .. } = &World::new().await;
    for (path, code) in [("/v1/nothing", 404), ("/v1/usage", 405)] {
        let mut socket = Socket::connect(&a.url).await.unwrap();
        socket.send(post_head(path, &a.key, 2)).await.unwrap();
        // Gives the node time to answer the head alone, which it must not.
        a.hold(path, 60).await;
        assert_eq!(socket.call("{}").await.unwrap().code, code);
        let next = post("/v1/leases", &a.key, "{}");
        assert_eq!(socket.call(&next).await.unwrap().code, 400);
    }
}
