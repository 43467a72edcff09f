//! Keys: roles, prefixes, expiry, rotation and revocation.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::api::{column, resource_path};
use crate::support::{Answer, Api, World};

async fn new_key(admin: &Api, fields: Value) -> (Api, String) {
    let made = admin.post("/v1/keys", fields).await.is(200, "ACTIVE");
    (
        admin.with_key(made.text("api_key")),
        format!("/v1/keys/{}", made.text("key_id")),
    )
}

#[tokio::test]
async fn a_key_is_stored_only_as_an_argon2id_hash_and_never_logged() {
    let World { a, db, nodes, .. } = &World::with_args(&["--log-level", "trace"]).await;
    let (worker, _) = new_key(a, json!({"name": "ci"})).await;
    let lease = worker.hold("job", 60).await;
    let listed = a.get("/v1/keys").await;
    assert_eq!(column(&listed["keys"], "name"), json!(["first key", "ci"]));
    assert_eq!(
        db.count("api_keys where secret_hash like '$argon2id$%'")
            .await,
        2
    );

    worker.renew(&lease, Value::Null).await;
    crate::support::eventually("the log is written", async || {
        nodes[0].log().contains("/renew")
    })
    .await;
    let seen = format!(
        "{} {} {}",
        db.value("select json_agg(k) from api_keys k").await,
        listed.body,
        nodes[0].log()
    );
    for secret in [&a.key[36..], &worker.key[36..], lease.text("lease_id")] {
        assert!(!seen.contains(secret));
    }
}

#[tokio::test]
async fn anything_but_the_key_is_unauthorized() {
    let World { a, b, .. } = &World::new().await;
    a.hold("job", 60).await;
    let wrong_secret = format!("{}{}", &a.key[..36], "0".repeat(64));
    let unknown_id = format!("fp_{}{}", "0".repeat(32), &a.key[35..]);
    // The first node has verified the real key, and the second has not.
    for api in [a, b] {
        for key in [wrong_secret.as_str(), &unknown_id, &a.key[..99], "", "fp_"] {
            api.with_key(key)
                .status("job")
                .await
                .is(401, "UNAUTHORIZED");
        }
        api.status("job").await.is(200, "BUSY");
    }
    let bare = || a.http.get(format!("{}/v1/usage", a.url));
    assert_eq!(
        Answer::to(bare())
            .await
            .is(401, "UNAUTHORIZED")
            .header("www-authenticate"),
        Some("Bearer")
    );
    Answer::to(bare().header("authorization", format!("Basic {}", a.key)))
        .await
        .is(401, "UNAUTHORIZED");
}

#[tokio::test]
async fn revocation_is_immediate_on_every_node_and_spares_the_leases() {
    let World { a, b, db, .. } = &World::new().await;
    let (worker, key_path) = new_key(b, Value::Null).await;
    let (lease, held) = (worker.hold("job", 600).await, a.hold("held", 600).await);
    let queued = worker.enqueue(json!({"resource": "held"}), 1).await;
    let watching = worker.start(
        &resource_path("held", "wait"),
        json!({"timeout_seconds": 60}),
    );
    db.await_count("resources where watched_until is not null", 1)
        .await;
    let lock = db.lock_resource("job").await;
    let blocked = worker.start(&lease.path("/renew"), Value::Null);
    db.await_blocked(1).await;

    a.delete(&key_path, Value::Null).await.is(200, "REVOKED");
    drop(lock);
    a.release(&held, Value::Null).await.is(200, "RELEASED");
    for call in [blocked, queued, watching] {
        call.await.unwrap().is(401, "UNAUTHORIZED");
    }
    worker
        .acquire(json!({"resource": "new"}))
        .await
        .is(401, "UNAUTHORIZED");
    a.with_key(&worker.key)
        .get("/v1/usage")
        .await
        .is(401, "UNAUTHORIZED");
    a.renew(&lease, Value::Null).await.is(200, "RENEWED");
    a.acquire(json!({"resource": "held", "wait_seconds": 30}))
        .await
        .is(200, "GRANTED");
}

#[tokio::test]
async fn rotation_and_expiry_follow_the_databases_clock() {
    let World { a, db, .. } = &World::new().await;
    db.set_clock("'2030-01-15 12:00:00Z'").await;
    let reach = json!({"name": "ci", "role": "reader", "prefix": "ci/", "expires_at": "2030-01-15T13:00:00.000000Z"});
    let (first, first_path) = new_key(a, reach.clone()).await;
    let works = async |api: &Api| api.get("/v1/usage").await.code == 200;

    let rotated = a
        .post(
            &format!("{first_path}/rotate"),
            json!({"overlap_seconds": 60}),
        )
        .await
        .has(reach);
    let second = a.with_key(rotated.text("api_key"));
    db.step_clock(59).await;
    assert!(works(&first).await && works(&second).await);
    db.step_clock(1).await;
    assert!(!works(&first).await && works(&second).await);
    a.post(&format!("{first_path}/rotate"), Value::Null)
        .await
        .is(404, "NOT_FOUND");

    let third = a
        .post(
            &format!("/v1/keys/{}/rotate", rotated.text("key_id")),
            Value::Null,
        )
        .await;
    let third = a.with_key(third.text("api_key"));
    assert!(!works(&second).await && works(&third).await);
    db.step_clock(3540).await;
    assert!(!works(&third).await);
    assert_eq!(
        column(&a.get("/v1/keys").await["keys"], "status"),
        json!(["ACTIVE", "EXPIRED", "REVOKED", "EXPIRED"])
    );
    a.post("/v1/keys", json!({"expires_at": "2030-01-15T13:00:00Z"}))
        .await
        .is_invalid("expires_at");
}

#[tokio::test]
async fn a_key_never_makes_one_with_more_reach() {
    let World { a, .. } = &World::new().await;
    let expires_at = "2100-01-01T00:00:00Z";
    let (team, _) = new_key(
        a,
        json!({"role": "admin", "prefix": "team/", "expires_at": expires_at}),
    )
    .await;
    for (prefix, expiry, field) in [
        (None, Some(expires_at), "prefix"),
        (Some("team"), Some(expires_at), "prefix"),
        (Some("team/a"), None, "expires_at"),
        (Some("team/a"), Some("2100-01-01T00:00:01Z"), "expires_at"),
    ] {
        let wider = team
            .post("/v1/keys", json!({"prefix": prefix, "expires_at": expiry}))
            .await;
        wider.is(403, "FORBIDDEN").has(json!({"field": field}));
    }
    let (_, lasting) = new_key(a, json!({"prefix": "team/b"})).await;
    team.post(&format!("{lasting}/rotate"), Value::Null)
        .await
        .is(403, "FORBIDDEN");
    new_key(&team, json!({"prefix": "team/a", "expires_at": expires_at})).await;
    assert_eq!(
        column(&team.get("/v1/keys").await["keys"], "prefix"),
        json!(["team/", "team/b", "team/a"])
    );
}

#[tokio::test]
async fn only_admin_keys_see_lease_ids_that_they_did_not_name() {
    let World { a, .. } = &World::new().await;
    let lease = a.hold("job", 600).await;
    let (worker, _) = new_key(a, Value::Null).await;
    for (method, path, body) in [
        (Method::GET, resource_path("job", "status"), Value::Null),
        (
            Method::POST,
            resource_path("job", "wait"),
            json!({"timeout_seconds": 1}),
        ),
        (Method::GET, resource_path("job", "history"), Value::Null),
        (Method::GET, "/v1/resources".to_owned(), Value::Null),
        (Method::GET, "/v1/leases".to_owned(), Value::Null),
        (
            Method::POST,
            "/v1/leases".to_owned(),
            json!({"resource": "job"}),
        ),
        (
            Method::POST,
            "/v1/leases/batch".to_owned(),
            json!({"resources": ["job"]}),
        ),
    ] {
        for (api, sees) in [(a, true), (&worker, false)] {
            let shown = api
                .call(method.clone(), &path, body.clone())
                .await
                .body
                .to_string();
            assert!(
                shown.contains(lease.text("fencing_token")),
                "{path}: {shown}"
            );
            assert_eq!(shown.contains(lease.text("lease_id")), sees, "{path}");
        }
    }
}

#[tokio::test]
async fn a_project_stores_at_most_a_thousand_keys() {
    let World { a, db, .. } = &World::new().await;
    let (_, spare) = new_key(a, Value::Null).await;
    db.run(
        "insert into api_keys (project_id, id, name, role, prefix, secret_hash, created_at)
         select id, gen_random_uuid(), 'filler', 'reader', '', '', now() from projects, generate_series(1, 998)",
    )
    .await;
    a.post("/v1/keys", Value::Null).await.is(403, "FORBIDDEN");
    a.delete(&spare, Value::Null).await.is(200, "REVOKED");
    new_key(a, Value::Null).await;
    assert_eq!(db.count("api_keys").await, 1000);
}
