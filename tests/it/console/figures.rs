//! The dashboard's figures are right, or say that they are a lower bound.

use serde_json::json;

use super::dashboard::names;
use super::site::Site;
use crate::support::database::NO_SWEEPS;

const PAGE: &str = "/resource?resource=job";

#[tokio::test]
async fn every_stale_attempt_is_counted() {
    let site = Site::with_args(NO_SWEEPS).await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let api = member.api.clone();
    for _ in 0..15 {
        let lease = api.hold("job", 60).await;
        api.post(&lease.path("/revoke"), json!({"immediate": true}))
            .await;
        api.renew(&lease, json!({})).await.is(200, "EXPIRED");
    }
    member.get(PAGE).await.says("Stale attempts 15 rejected");
    let older_leases = "insert into leases (project_id, id, resource, token, slot, capacity, mode, ttl_seconds,
                                            granted_at, expires_at, ended_at, end_reason, holds_slot)
        select project_id, gen_random_uuid(), name, n, 0, 1, mode, 1, now(), now(), now(), 'released', false
        from resources, generate_series(1, 1000) n";
    site.world.db.run(older_leases).await;
    member.get(PAGE).await.says("At least 15 rejected");
}

#[tokio::test]
async fn the_renewal_that_learns_of_a_revoke_is_no_stale_attempt() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let api = member.api.clone();
    let lease = api.hold("job", 600).await;
    api.post(&lease.path("/revoke"), json!({})).await;
    api.renew(&lease, json!({})).await.is(200, "EXPIRED");
    api.release(&lease, json!({})).await;
    member.get("").await.lacks("stale attempts");
    member
        .get(PAGE)
        .await
        .says("None reported")
        .lacks("mark stale");

    api.put(&lease.path("/checkpoint"), json!({"data": 1}))
        .await
        .is(409, "STALE");
    member.get("").await.says("stale attempts");
    member.get(PAGE).await.says("Stale attempts 1 rejected");
}

#[tokio::test]
async fn holders_are_paged_and_the_nearest_expiry_is_of_them_all() {
    let site = Site::new().await;
    site.world.db.freeze_clock().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let mut tokens = Vec::new();
    for slot in 0..120 {
        let ttl_seconds = if slot == 110 { 59 } else { 3_000 };
        let terms = json!({"resource": "job", "capacity": 120, "ttl_seconds": ttl_seconds});
        tokens.push(member.api.acquire(terms).await.token().to_string());
    }
    let mut page = member.get(PAGE).await.says("Next expiry in 59 s");
    let mut listed = Vec::new();
    loop {
        page.html = page
            .find("id=\"live-holders\"", "</section>")
            .unwrap()
            .to_owned();
        listed.extend(names(&page));
        if !page.html.contains("More holders") {
            break;
        }
        let more = page.link("More holders");
        page = member.browser.get(&more).await;
    }
    assert_eq!(listed, tokens);
}

#[tokio::test]
async fn a_search_ignores_case_in_any_alphabet_and_spaces_are_shown() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    for name in ["Отчёт/Январь [1]", "a b", "a  b", "a b ", "a\u{a0}b"] {
        member.api.hold(name, 600).await;
    }
    for (search, count) in [("отчёт", 1), ("ЯНВАРЬ [1", 1), ("отч.т", 0), ("ё\\", 0)]
    {
        let page = member.get(&format!("?search={search}")).await.is(200);
        assert_eq!(names(&page).len(), count, "{search}");
    }
    let list = member.get("").await;
    for shown in ["a b", "a␣␣b", "a b␣", "a‹U+00A0›b"] {
        assert!(
            list.html.contains(&format!("<bdi>{shown}</bdi>")),
            "{shown}"
        );
    }
}

#[tokio::test]
async fn the_list_marks_a_stale_attempt_however_many_leases_back() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let api = member.api.clone();
    let first = api.hold("job", 60).await;
    api.release(&first, json!({})).await;
    for _ in 0..55 {
        api.release(&api.hold("job", 60).await, json!({})).await;
    }
    member.get("").await.lacks("stale attempts");
    api.put(&first.path("/checkpoint"), json!({"data": 1}))
        .await
        .is(409, "STALE");
    member.get("").await.says("stale attempts");
}

#[tokio::test]
async fn a_cleared_checkpoint_saves_no_work() {
    let site = Site::new().await;
    let db = &site.world.db;
    db.freeze_clock().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let api = member.api.clone();
    let lease = api.hold("job", 60).await;
    db.step_clock(50).await;
    api.put(&lease.path("/checkpoint"), json!({"data": 7}))
        .await;
    db.step_clock(10).await;
    api.delete("/v1/resources/job/checkpoint", json!({}))
        .await
        .is(200, "CLEARED");
    api.hold("job", 60).await;
    member
        .get(PAGE)
        .await
        .says("Up to 1 min 0 s")
        .says("left no checkpoint");
}
