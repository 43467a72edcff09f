//! Every route, tried by the wrong callers. A route in the OpenAPI document that has no row here
//! fails the tests.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::database::NO_SWEEPS;
use crate::support::{Answer, Api, World};

const ROLES: [&str; 3] = ["reader", "worker", "admin"];
const WAITER: &str = "11111111-1111-4111-8111-111111111111";

/// Each route, the least role that it needs, and a body aimed at the victim's things.
fn routes() -> Vec<(&'static str, &'static str, Value)> {
    let none = || Value::Null;
    vec![
        (
            "POST /v1/leases",
            "worker",
            json!({"resource": "job", "request_id": "victims-request"}),
        ),
        (
            "POST /v1/leases/batch",
            "worker",
            json!({"resources": ["done"]}),
        ),
        (
            "POST /v1/leases/renew",
            "worker",
            json!({"lease_ids": ["{lease}"]}),
        ),
        (
            "POST /v1/leases/release",
            "worker",
            json!({"lease_ids": ["{lease}"]}),
        ),
        ("GET /v1/leases", "reader", none()),
        ("GET /v1/leases/{lease_id}", "reader", none()),
        ("POST /v1/leases/{lease_id}/renew", "worker", none()),
        (
            "PUT /v1/leases/{lease_id}/checkpoint",
            "worker",
            json!({"data": 1}),
        ),
        (
            "POST /v1/leases/{lease_id}/revoke",
            "admin",
            json!({"immediate": true}),
        ),
        ("DELETE /v1/leases/{lease_id}", "worker", none()),
        (
            "POST /v1/leases/{lease_id}/release",
            "worker",
            json!({"outcome": "completed"}),
        ),
        ("DELETE /v1/leases/{lease_id}/checkpoint", "worker", none()),
        ("GET /v1/resources", "reader", none()),
        ("GET /v1/resources/{resource}/status", "reader", none()),
        (
            "POST /v1/resources/{resource}/wait",
            "reader",
            json!({"timeout_seconds": 1}),
        ),
        (
            "POST /v1/resources/{resource}/verify",
            "reader",
            json!({"fencing_token": "{token}"}),
        ),
        (
            "POST /v1/resources/{resource}/conflicts",
            "reader",
            json!({"paths": ["src"]}),
        ),
        ("GET /v1/resources/{resource}/history", "reader", none()),
        ("GET /v1/resources/{resource}/policy", "admin", none()),
        (
            "PUT /v1/resources/{resource}/policy",
            "admin",
            json!({"lock_delay_seconds": 1}),
        ),
        (
            "PATCH /v1/resources/{resource}/policy",
            "admin",
            json!({"expect_every_seconds": 60}),
        ),
        ("DELETE /v1/resources/{resource}/policy", "admin", none()),
        (
            "DELETE /v1/resources/{resource}/checkpoint",
            "admin",
            none(),
        ),
        ("POST /v1/resources/{resource}/freeze", "admin", none()),
        ("POST /v1/resources/{resource}/unfreeze", "admin", none()),
        (
            "POST /v1/resources/{resource}/cancel",
            "admin",
            json!({"waiter_id": WAITER}),
        ),
        ("GET /v1/keys", "admin", none()),
        ("POST /v1/keys", "admin", none()),
        ("POST /v1/keys/{key_id}/rotate", "admin", none()),
        ("DELETE /v1/keys/{key_id}", "admin", none()),
        ("GET /v1/audit", "admin", none()),
        ("GET /v1/usage", "reader", none()),
        ("GET /v1/usage/breakdown", "admin", none()),
        ("GET /v1/incidents", "reader", none()),
        ("GET /v1/resources/{resource}/progress", "worker", none()),
        ("GET /v1/metrics", "reader", none()),
    ]
}

/// A project with something in every table, all marked with the word "victim" or the number 7654321.
struct Victim {
    world: World,
    lease: Answer,
    key_id: String,
}

impl Victim {
    async fn new() -> Self {
        let world = World::with_args(NO_SWEEPS).await;
        let api = &world.a;
        let done = api
            .acquire(json!({"resource": "done", "agent_id": "victim"}))
            .await;
        api.release(&done, json!({"outcome": "completed", "result": "victim"}))
            .await
            .is(200, "RELEASED");
        let lease = json!({"resource": "job", "agent_id": "victim", "ttl_seconds": 3600, "request_id": "victims-request"});
        let lease = api.acquire(lease).await.is(200, "GRANTED");
        api.put(&lease.path("/checkpoint"), json!({"data": "victim"}))
            .await
            .is(200, "SAVED");
        api.put(
            "/v1/resources/job/policy",
            json!({"max_hold_seconds": 7654321}),
        )
        .await;
        let failed = api.hold("victim-only", 3600).await;
        api.release(&failed, json!({"outcome": "failed"})).await;
        api.hold("victim-only", 3600).await;
        api.put(
            "/v1/resources/victim-only/policy",
            json!({"expect_every_seconds": 60}),
        )
        .await;
        world
            .db
            .run("update usage set units = 7654321 where stripe = (select min(stripe) from usage)")
            .await;
        api.post("/v1/resources/job/freeze", json!({"reason": "victim"}))
            .await
            .is(200, "FROZEN");
        (world.db.run(&format!(
            "insert into tickets (project_id, resource, place, seat_id, waiter_id, claim, request_id, node_id, agent_id, mode,
                                  unless_completed, queued_at, present_until, kept_until)
             select project_id, name, 1, '{WAITER}', '{WAITER}', '', 'victim', '{WAITER}', 'victim', 'exclusive',
                    false, now(), '-infinity', now() + '75 seconds'
             from resources where name = 'job'"
        )))
        .await;
        let key_id = api
            .post("/v1/keys", json!({"name": "victim"}))
            .await
            .text("key_id")
            .to_owned();
        Self {
            world,
            lease,
            key_id,
        }
    }

    async fn try_route(&self, caller: &Api, route: &str, body: &Value) -> Answer {
        let (method, path) = route.split_once(' ').unwrap();
        let path = path
            .replace("{lease_id}", self.lease.text("lease_id"))
            .replace("{key_id}", &self.key_id);
        let body = body
            .to_string()
            .replace("{lease}", self.lease.text("lease_id"))
            .replace("{token}", self.lease.text("fencing_token"));
        let method: Method = method.parse().unwrap();
        caller
            .call(
                method,
                &path.replace("{resource}", "job"),
                body.parse().unwrap(),
            )
            .await
    }

    #[track_caller]
    fn assert_not_shown(&self, route: &str, answer: &Answer) {
        let mut shown = answer.body.clone();
        if ["POST /v1/leases/renew", "POST /v1/leases/release"].contains(&route) {
            // An entry repeats the id that was sent.
            shown["leases"][0]["lease_id"].take();
            let status = shown["leases"][0]["status"].as_str().unwrap();
            assert!(["NOT_FOUND", "FORBIDDEN"].contains(&status), "{shown}");
        }
        let shown = shown.to_string();
        for mark in [
            "victim",
            self.lease.text("lease_id"),
            self.lease.text("fencing_token"),
            &self.key_id,
        ] {
            assert!(!shown.contains(mark), "{route} showed {shown}");
        }
        assert!(!has_marked_number(&shown), "{route} showed {shown}");
    }

    async fn rows(&self) -> Value {
        let own = "project_id = (select id from projects where name = 'main')";
        let tables =
            "api_keys usage resources leases receipts progress expectations tickets".split(' ');
        let rows = tables.map(|table| {
            format!("(select json_agg(r.r order by r.r) from {table} t, lateral (select to_jsonb(t) - 'last_used_at' as r) r where {own})")
        });
        self.world
            .db
            .value(&format!(
                "select json_build_array({})",
                rows.collect::<Vec<_>>().join(",")
            ))
            .await
    }
}

/// The victim's units rise a little with each call. Only whole numbers count, as any digits can turn up
/// inside a token, a time or an id.
fn has_marked_number(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_hexdigit())
        .any(|word| word.len() == 7 && word.starts_with("76543"))
}

#[tokio::test]
async fn every_route_has_a_row() {
    let world = World::new().await;
    let document = world.a.get("/openapi.json").await;
    let mut documented = BTreeSet::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let keyless =
            ["/healthz", "/readyz", "/v1/signups", "/v1/signups/confirm"].contains(&path.as_str());
        let methods = methods
            .as_object()
            .unwrap()
            .keys()
            .filter(|name| *name != "parameters" && !keyless);
        documented.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    assert_eq!(
        documented,
        routes()
            .iter()
            .map(|(route, ..)| route.to_string())
            .collect()
    );
}

#[tokio::test]
async fn no_route_lets_another_project_see_or_touch_anything() {
    let victim = Victim::new().await;
    for own in ["/v1/usage", "/v1/metrics", "/v1/resources/job/policy"] {
        let shown = victim.world.a.get(own).await.body.to_string();
        assert!(has_marked_number(&shown), "{shown}");
    }
    assert!(!has_marked_number("1798907654312345 14.765432Z 6b76543c"));
    let before = victim.rows().await;
    for stranger in [0, 1].map(|node| victim.world.project("stranger", "unlimited")[node].clone()) {
        for (route, _, body) in routes() {
            let answer = victim.try_route(&stranger, route, &body).await;
            victim.assert_not_shown(route, &answer);
            if route.contains("_id}") {
                let unknown = route.replace("{lease_id}", &uuid::Uuid::nil().to_string());
                let unknown = unknown.replace("{key_id}", &uuid::Uuid::nil().to_string());
                assert_eq!(
                    answer.is(404, "NOT_FOUND").body,
                    victim.try_route(&stranger, &unknown, &body).await.body
                );
            } else {
                let code = match route.rsplit('/').next() {
                    Some("verify") => 409,
                    Some("cancel") => 404,
                    _ => 200,
                };
                assert_eq!(answer.code, code, "{route}: {}", answer.body);
            }
        }
    }
    assert_eq!(victim.rows().await, before);
}

#[tokio::test]
async fn no_route_reaches_outside_the_keys_prefix() {
    let victim = Victim::new().await;
    let narrow = victim
        .world
        .b
        .with_new_key(json!({"role": "admin", "prefix": "team/"}))
        .await;
    let (before, units) = (victim.rows().await, victim.world.a.units_used().await);
    // Usage is the project's, whatever the prefix.
    for (route, _, body) in routes()
        .iter()
        .filter(|(route, ..)| *route != "GET /v1/usage")
    {
        let answer = victim.try_route(&narrow, route, body).await;
        // So are the units in the metrics.
        let shown = answer.body.to_string().replace("units_used 76543", "");
        victim.assert_not_shown(
            route,
            &Answer {
                body: shown.parse().unwrap(),
                ..answer.clone()
            },
        );
        let is_list = [
            "GET /v1/leases",
            "GET /v1/resources",
            "GET /v1/keys",
            "GET /v1/metrics",
            "GET /v1/incidents",
            "POST /v1/leases/renew",
            "POST /v1/leases/release",
        ]
        .contains(route);
        assert_eq!(answer.code, if is_list { 200 } else { 403 }, "{route}");
    }
    narrow
        .get("/v1/leases?prefix=job")
        .await
        .is(403, "FORBIDDEN");
    narrow
        .post("/v1/leases/batch", json!({"resources": ["team/a", "b"]}))
        .await
        .is(403, "FORBIDDEN");
    // A renewal of many costs its unit whatever its entries say.
    let mut after = victim.rows().await;
    assert_eq!(victim.world.a.units_used().await, units + 1);
    after[1] = before[1].clone();
    assert_eq!(after, before);
    narrow.hold("team/a", 60).await;
}

#[tokio::test]
async fn every_route_needs_its_role() {
    let victim = Victim::new().await;
    for (rank, role) in ROLES.into_iter().enumerate() {
        let caller = victim.world.a.with_new_key(json!({"role": role})).await;
        for (route, needs, body) in routes() {
            let code = victim.try_route(&caller, route, &body).await.code;
            assert_eq!(
                code == 403,
                !ROLES[..=rank].contains(&needs),
                "{route} gave {code} to {role}"
            );
        }
    }
}

#[tokio::test]
async fn every_route_checks_the_key_in_its_own_transaction() {
    let victim = Victim::new().await;
    let World { a, b, db, .. } = &victim.world;
    for (route, _, body) in routes() {
        victim
            .try_route(&a.with_key(""), route, &body)
            .await
            .is(401, "UNAUTHORIZED");
        let made = a.post("/v1/keys", json!({"role": "admin"})).await;
        let known_to_node = b.with_key(made.text("api_key"));
        assert_eq!(known_to_node.get("/v1/usage").await.code, 200);
        a.delete(&format!("/v1/keys/{}", made.text("key_id")), Value::Null)
            .await
            .is(200, "REVOKED");
        let before = db.contents().await;
        victim
            .try_route(&known_to_node, route, &body)
            .await
            .is(401, "UNAUTHORIZED");
        assert_eq!(db.contents().await, before, "{route}");
    }
}
