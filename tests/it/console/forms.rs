//! Keys, policy and revoke from the console, and what a bad form gets.

use serde_json::json;

use super::browser::unescape;
use super::site::Site;

#[tokio::test]
async fn a_bad_field_gets_its_message_and_the_form_keeps_what_was_typed() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let lease = member.api.hold("job", 600).await;
    let long = "<b>".repeat(400);
    let policy = member.path("/resource/policy?resource=job");
    let revoke = member.path(&format!("/revoke?lease_id={}", lease.text("lease_id")));
    let before = site.contents().await;
    // The first field is the bad one.
    let forms: [(_, &[_], _); 12] = [
        (
            "/signup",
            &[("email", "\"ops\"@"), ("project", "jobs")],
            "one address",
        ),
        (
            "/signup",
            &[("project", ""), ("email", "ops@example.com")],
            "required",
        ),
        (
            "/login",
            &[("email", "a@example.com, b@example.com")],
            "one address",
        ),
        ("/console", &[("project", &long)], "128"),
        (
            "/console/account/delete",
            &[("confirmation", "ops")],
            "nothing was deleted",
        ),
        (
            &member.path("/settings/delete"),
            &[("confirmation", "job")],
            "nothing was deleted",
        ),
        (
            &member.path("/keys"),
            &[("name", &long), ("prefix", "a/")],
            "128",
        ),
        (
            &member.path("/keys"),
            &[("expires_at", "2001-01-01"), ("name", "ci")],
            "future",
        ),
        (
            &member.path("/keys"),
            &[("expires_at", "soon"), ("name", "ci")],
            "2030-01-31",
        ),
        (
            &policy,
            &[("capacity", "many"), ("lock_delay_seconds", "5")],
            "1 to 1000",
        ),
        (
            &policy,
            &[("max_hold_seconds", "-1"), ("capacity", "2")],
            "seconds, or a number with",
        ),
        (&revoke, &[("reason", &long)], "characters"),
    ];
    for (path, fields, cause) in forms {
        let page = member.browser.post(path, fields).await.is(400);
        let message = page.find(&format!("id=\"{}-note\" role=\"alert\">", fields[0].0), "<");
        assert!(
            message.is_some_and(|message| message.contains(cause)),
            "{path}: {}",
            page.text()
        );
        assert_eq!(page.html.matches("role=\"alert\"").count(), 1, "{path}");
        for (name, typed) in fields {
            let input = page.find(&format!("<input id=\"{name}\""), ">").unwrap();
            assert!(
                unescape(input).contains(&format!("value=\"{typed}\"")),
                "{input}"
            );
        }
    }
    assert_eq!(site.contents().await, before);
}

#[tokio::test]
async fn a_problem_with_no_field_on_the_page_is_still_told() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    member
        .post("/keys/rotate", &[("key_id", "x")])
        .await
        .is(400)
        .says("must be a UUID");
    member
        .get("/resource")
        .await
        .is(400)
        .says("Resource is required");
    member.get("?cursor=zz").await.is(400).says("next_cursor");
    member.get("?search=%00").await.is(400).says("NUL");
    member.get("/nowhere").await.is(404).says("no such page");
    for (body, field) in [
        (
            json!({"email": "a@example.com\r\nBcc: b@example.com", "project": "x"}),
            "email",
        ),
        (
            json!({"email": "a@example.com", "project": "x\ny"}),
            "project",
        ),
        (json!({"email": "a@example.com"}), "project"),
        (
            json!({"email": "a@example.com", "project": "x", "plan": "pro"}),
            "plan",
        ),
    ] {
        member.api.post("/v1/signups", body).await.is_invalid(field);
    }
}

#[tokio::test]
async fn keys_are_made_rotated_and_revoked() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let fields = [
        ("name", "ci"),
        ("role", "worker"),
        ("prefix", "ci/"),
        ("expires_at", "2999-01-31"),
    ];
    let made = member.post("/keys", &fields).await;
    let old = member.api.with_key(made.api_key());
    old.hold("ci/job", 60).await;
    old.acquire(json!({"resource": "job"}))
        .await
        .is(403, "FORBIDDEN");
    member
        .get("/keys")
        .await
        .says("worker ci/…")
        .says("until 2999-01-31")
        .lacks(&old.key);

    let id_of = |key: &str| key.split('_').nth(1).unwrap().to_owned();
    let rotate = format!("/keys/rotate?key_id={}", id_of(&old.key));
    let new = old.with_key(
        member
            .agree(&rotate, &[("overlap_seconds", "3600")])
            .await
            .api_key(),
    );
    new.hold("ci/new", 60).await;
    old.hold("ci/old", 60).await;
    site.world.db.step_clock(3_600).await;
    old.get("/v1/usage").await.is(401, "UNAUTHORIZED");

    member
        .agree(&format!("/keys/revoke?key_id={}", id_of(&new.key)), &[])
        .await
        .is(303);
    new.get("/v1/usage").await.is(401, "UNAUTHORIZED");
}

#[tokio::test]
async fn the_controls_do_what_the_api_does() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let api = member.api.clone();
    let lease = api.hold("job", 600).await;
    api.put(&lease.path("/checkpoint"), json!({"data": "page 7"}))
        .await
        .is(200, "SAVED");
    let revoke = format!("/revoke?lease_id={}", lease.text("lease_id"));

    member.agree(&revoke, &[("reason", "stuck")]).await.is(303);
    api.renew(&lease, json!({}))
        .await
        .is(200, "EXPIRED")
        .has(json!({"reason": "revoked"}));
    api.acquire(json!({"resource": "job"}))
        .await
        .is(409, "DENIED");
    member
        .get("/resource?resource=job")
        .await
        .says("keeps its slot empty")
        .says("stuck")
        .says("page 7");
    member.agree(&revoke, &[]).await.is(303);
    member
        .agree("/resource/clear?resource=job", &[])
        .await
        .is(303);
    assert!(api.hold("job", 60).await["checkpoint"].is_null());

    for (typed, kept) in [("3", json!(3)), ("", json!(null))] {
        let form = member.get("/resource?resource=pool").await;
        let action = "/resource/policy?resource=pool";
        member
            .submit(&form, action, &[("capacity", typed)])
            .await
            .is(303);
        api.get("/v1/resources/pool/policy")
            .await
            .has(json!({"capacity": kept}));
    }
}

#[tokio::test]
async fn each_wrong_field_of_a_new_key_gets_its_message() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    for expiry in ["02/31/2027", "2027-02-31", "12-31", "31-12-27"] {
        let fields = [("expires_at", expiry), ("prefix", "ci/ "), ("role", "boss")];
        let page = member.post("/keys", &fields).await.is(400);
        let page = page.says("a day that exists").says("ends with a space");
        assert_eq!(page.html.matches("role=\"alert\"").count(), 3, "{expiry}");
    }
    let fields = [
        ("expires_at", " 2999-2-1 "),
        ("prefix", "ci/"),
        ("role", "reader"),
    ];
    let made = member.post("/keys", &fields).await;
    made.says("Role reader Reaches names that start with ci/ Expires 2999-02-01 00:00:00 UTC");
}

#[tokio::test]
async fn a_second_rotation_has_the_keys_original_expiry() {
    let site = Site::new().await;
    let api = &site.world.a;
    for expires_at in [json!(null), json!("2999-01-31T00:00:00.000000Z")] {
        let key = api
            .post(
                "/v1/keys",
                json!({"role": "admin", "expires_at": expires_at}),
            )
            .await;
        let rotate = format!("/v1/keys/{}/rotate", key.text("key_id"));
        for _ in 0..2 {
            let new = api.post(&rotate, json!({"overlap_seconds": 3_600})).await;
            new.is(200, "ACTIVE").has(json!({"expires_at": expires_at}));
        }
        // A key on its way out cannot make one that outlives it.
        let old = api.with_key(key.text("api_key"));
        old.post(&rotate, json!({})).await.is(403, "FORBIDDEN");
    }
}
