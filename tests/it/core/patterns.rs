//! Nothing is matched as a pattern, so a `*` that would match nothing is refused.

use serde_json::{Value, json};

use crate::support::api::resource_path;
use crate::support::database::admin_command;
use crate::support::{World, refusal};

#[tokio::test]
async fn a_prefix_with_a_star_is_refused_with_what_to_write() {
    let World { a, db, .. } = &World::new().await;
    for (prefix, advice) in [
        ("ci/*", r#"write "ci/""#),
        ("ci/**/build", r#"write "ci/""#),
        ("*", "leave it out"),
    ] {
        let refusal = a.post("/v1/keys", json!({"prefix": prefix})).await;
        assert!(
            refusal
                .is_invalid("prefix")
                .text("message")
                .contains(advice)
        );
    }
    let mut create = admin_command(&db.url, &["key", "create", "main", "--prefix", "ci/*"]);
    assert!(refusal(&mut create).contains(r#"write "ci/""#));
    assert_eq!(db.count("api_keys").await, 1);
    for list in ["leases", "resources", "metrics"] {
        let refusal = a.get(&format!("/v1/{list}?prefix=ci/*")).await;
        refusal.is_invalid("prefix");
    }

    // A stored one works, and can be rotated.
    let key = a.post("/v1/keys", json!({"prefix": "ci/"})).await;
    db.run("update api_keys set prefix = 'ci/*' where prefix = 'ci/'")
        .await;
    let rotate = format!("/v1/keys/{}/rotate", key.text("key_id"));
    let key = a.post(&rotate, Value::Null).await.is(200, "ACTIVE");
    let worker = a.with_key(key.text("api_key"));
    worker.hold("ci/*/x", 60).await;
    let listed = worker.get("/v1/leases?prefix=ci/*").await;
    assert_eq!(listed["leases"][0]["resource"], "ci/*/x");
}

#[tokio::test]
async fn a_policy_with_a_star_needs_a_name_that_has_been_used() {
    let World { a, db, .. } = &World::new().await;
    let path = resource_path("jobs/*", "/policy");
    for policy in [json!({"capacity": 2}), json!({"expect_every_seconds": 60})] {
        a.put(&path, policy.clone()).await.is_invalid("resource");
        a.patch(&path, policy).await.is_invalid("resource");
    }
    assert_eq!(db.count("resources").await, 0);

    a.hold("cron */5", 60).await;
    a.set_policy("cron */5", json!({"max_hold_seconds": 60}))
        .await;

    // A stored one can be changed and deleted.
    a.set_policy("jobs/", json!({"capacity": 2})).await;
    db.run("update resources set name = 'jobs/*' where name = 'jobs/'")
        .await;
    a.set_policy("jobs/*", json!({"capacity": 3})).await;
    assert_eq!(a.delete(&path, Value::Null).await.code, 200);
    assert!(a.get(&path).await["capacity"].is_null());
}
