//! The audit trail.

use serde_json::{Value, json};

use super::site::Site;
use crate::support::api::column;
use crate::support::database::NO_SWEEPS;
use crate::support::{Api, World, fencepost, stdout_json};

const OWNER: &str = "owner@example.com";

/// Oldest first, read a few at a time.
async fn trail(api: &Api) -> Vec<Value> {
    let (mut entries, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = api.get(&format!("/v1/audit?limit=7&cursor={cursor}")).await;
        entries.extend(page["entries"].as_array().unwrap().iter().cloned());
        let Some(next) = page["next_cursor"].as_str() else {
            entries.reverse();
            return entries;
        };
        cursor = next.to_owned();
    }
}

#[tokio::test]
async fn each_change_is_recorded_once_with_who_made_it() {
    let site = Site::new().await;
    let mut owner = site.member(OWNER, "jobs").await;
    let (api, db) = (owner.api.clone(), &site.world.db);
    let made = api
        .post("/v1/keys", json!({"name": "on-call", "role": "admin"}))
        .await;
    let on_call = api.with_key(made.text("api_key"));
    let lease = api.hold("job", 600).await;
    api.put(&lease.path("/checkpoint"), json!({"data": 7}))
        .await;
    let other = api.hold("other", 600).await;
    let rotate = format!("/v1/keys/{}/rotate", made.text("key_id"));
    let rotated = api.post(&rotate, json!({"overlap_seconds": 3_600})).await;
    let (policy, key) = (
        "/v1/resources/job/policy",
        format!("/v1/keys/{}", rotated.text("key_id")),
    );
    // The second of each changes nothing.
    for (method, path, body) in [
        ("POST", &*lease.path("/revoke"), json!({"reason": "stuck"})),
        ("POST", &lease.path("/revoke"), json!({"immediate": true})),
        ("DELETE", "/v1/resources/job/checkpoint", json!({})),
        (
            "PUT",
            policy,
            json!({"capacity": 3, "lock_delay_seconds": 5}),
        ),
        (
            "PATCH",
            policy,
            json!({"capacity": 4, "lock_delay_seconds": 5}),
        ),
        ("DELETE", policy, json!({})),
        ("DELETE", &key, json!({})),
    ] {
        for _ in 0..2 {
            let answer = on_call
                .call(method.parse().unwrap(), path, body.clone())
                .await;
            assert_eq!(answer.code, 200, "{}", answer.body);
        }
    }
    on_call
        .post("/v1/keys", json!({"role": "admin"}))
        .await
        .is(403, "FORBIDDEN");
    let revoke = format!("/revoke?lease_id={}", other.text("lease_id"));
    let question = owner.get(&revoke).await;
    for code in [303, 409] {
        owner.submit(&question, &revoke, &[]).await.is(code);
        owner
            .post("/settings/rename", &[("project", "renamed")])
            .await
            .is(303);
        for args in [
            &["add-member", "renamed", "heir@example.com"][..],
            &["set-plan", "renamed", "pro"],
            &["resume", "renamed"],
        ] {
            db.admin(&[&["project"], args].concat());
        }
    }
    let heir = site.account_id("heir@example.com").await;
    owner
        .agree(&format!("/members/offer?account_id={heir}"), &[])
        .await
        .is(303);
    let mut heir = site.signed_in(&["heir@example.com"]).await;
    heir.agree(&owner.path("/members/accept"), &[])
        .await
        .is(303);
    let live = api.hold("live", 600).await;

    let units = api.units_used().await;
    let entries = trail(&api).await;
    let line = |entry: &Value| {
        format!(
            "{} {} {}",
            entry["action"], entry["actor"]["kind"], entry["actor"]["name"]
        )
    };
    let lines: Vec<_> = entries
        .iter()
        .map(|entry| line(entry).replace('"', ""))
        .collect();
    assert_eq!(
        lines,
        [
            "project.create account owner@example.com",
            "key.create account owner@example.com",
            "key.create key first key",
            "key.rotate key first key",
            "lease.revoke key on-call",
            "lease.free_slot key on-call",
            "progress.clear key on-call",
            "policy.update key on-call",
            "policy.update key on-call",
            "policy.delete key on-call",
            "key.revoke key on-call",
            "lease.revoke account owner@example.com",
            "project.rename account owner@example.com",
            "member.add operator operator",
            "plan.change operator operator",
            "owner.offer account owner@example.com",
            "owner.change account heir@example.com",
            "member.add account heir@example.com",
        ]
    );
    assert_eq!(
        (&entries[4]["resource"], &entries[4]["detail"]["reason"]),
        (&json!("job"), &json!("stuck"))
    );
    assert_eq!(entries[4]["actor"]["id"], made["key_id"]);
    assert_eq!(
        entries[8]["detail"],
        json!({"capacity": 4, "previous_capacity": 3})
    );
    let all = json!(entries).to_string();
    for secret in [
        &api.key,
        &on_call.key,
        rotated.text("api_key"),
        "argon",
        live.text("lease_id"),
    ] {
        assert!(!all.contains(secret.rsplit('_').next().unwrap()));
    }
    assert_eq!(api.units_used().await, units);

    let by_owner = json!({"kind": "account", "id": site.account_id(OWNER).await, "name": OWNER});
    api.get(&other.path(""))
        .await
        .has(json!({"revoked_by": by_owner}));
    let worker = api.with_new_key(json!({})).await;
    for path in [&*other.path(""), "/v1/resources/other/history"] {
        assert!(api.get(path).await.body.to_string().contains(OWNER));
        assert!(
            !worker
                .get(path)
                .await
                .body
                .to_string()
                .contains("revoked_by")
        );
    }
    let page = owner.get("/resource?resource=other").await;
    assert_eq!(
        page.text().matches(&format!("revoked by {OWNER}")).count(),
        2
    );
    owner
        .get("/audit")
        .await
        .says("the key “on-call”")
        .says("reason stuck");

    db.admin(&["recover", "--pause", "0"]);
    assert_eq!(
        api.get(&live.path("")).await["revoked_by"]["kind"],
        "operator"
    );
    assert_eq!(
        trail(&api).await.pop().unwrap()["detail"],
        json!({"revoked_leases": 1})
    );
}

#[tokio::test]
async fn a_change_whose_entry_cannot_be_written_is_not_made() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    let lease = a.hold("job", 600).await;
    db.run("alter table audit_entries add check (false) not valid")
        .await;
    let before = db.contents().await;
    for (method, path, body) in [
        ("POST", &*lease.path("/revoke"), json!({})),
        ("PUT", "/v1/resources/job/policy", json!({"capacity": 1})),
        ("POST", "/v1/keys", json!({})),
    ] {
        a.call(method.parse().unwrap(), path, body)
            .await
            .is(503, "UNAVAILABLE");
    }
    assert_eq!(db.contents().await, before);
}

#[tokio::test]
async fn entries_are_bounded_in_number_and_in_age() {
    let world = World::with_args(&["--sweep-interval", "1s", "--audit-retention", "2d"]).await;
    let (db, [api, _]) = (&world.db, world.project("small", "free"));
    let actions = async || column(&json!(trail(&api).await), "action");
    let policy = "/v1/resources/job/policy";
    db.run("update audit_counters set last_number = 10000")
        .await;
    api.put(policy, json!({"capacity": 1})).await;
    assert_eq!(actions().await, json!(["key.create", "policy.update"]));

    db.step_clock(86_400).await;
    api.delete(policy, Value::Null).await;
    db.step_clock(86_400 + 3_600).await;
    db.await_count("audit_entries", 1).await;
    assert_eq!(actions().await, json!(["policy.delete"]));
}

#[tokio::test]
async fn the_command_line_shows_the_trail() {
    let World { a, .. } = &World::new().await;
    let lease = a.hold("job", 600).await;
    a.post(&lease.path("/revoke"), json!({"reason": "stuck\u{1b}[2J"}))
        .await;
    let run = |args: &[&str]| {
        let mut command = fencepost();
        command
            .env("FENCEPOST_URL", &a.url)
            .env("FENCEPOST_API_KEY", &a.key);
        command.args(args).output().unwrap()
    };
    let page = stdout_json(&run(&["audit", "--json", "--limit", "1"]));
    assert_eq!(column(&page["entries"], "action"), json!(["lease.revoke"]));
    for (args, shown) in [
        (
            &["audit"][..],
            ["lease.revoke", "key first key", "stuck", "project.create"],
        ),
        (
            &["history", "job"],
            ["revoked", "by", "key first key", "stuck"],
        ),
    ] {
        let text = String::from_utf8(run(args).stdout).unwrap();
        assert!(
            shown.iter().all(|words| text.contains(words)) && !text.contains('\u{1b}'),
            "{text}"
        );
    }
}
