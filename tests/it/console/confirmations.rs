//! A confirmation does only what it showed, and then says what it did.

use serde_json::json;

use super::browser::Browser;
use super::site::{Member, Site};

/// Opens a control's page and presses its button.
async fn confirm(member: &mut Member, rest: &str, question: &str, outcome: &str) {
    let page = member.get(rest).await.says(question);
    let sent = member.browser.submit(&page, &member.path(rest), &[]).await;
    member.browser.follow(sent).await.says(outcome);
}

#[tokio::test]
async fn clearing_tells_of_a_live_holder() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let terms = json!({"resource": "job", "agent_id": "web-1", "ttl_seconds": 600});
    let lease = member.api.acquire(terms).await;
    member
        .api
        .put(&lease.path("/checkpoint"), json!({"data": 7}))
        .await;
    let clear = "/resource/clear?resource=job";
    let question = "web-1 holds the lease, and is not stopped";
    confirm(&mut member, clear, question, "You cleared the run").await;
    member
        .get(clear)
        .await
        .says("Nothing to clear")
        .lacks("<form");
}

#[tokio::test]
async fn freeing_a_slot_tells_of_a_lock_delay_and_of_a_takeover() {
    let site = Site::new().await;
    let db = &site.world.db;
    db.set_clock("'2031-02-20 02:00Z'").await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let api = member.api.clone();
    api.put(
        "/v1/resources/job/policy",
        json!({"lock_delay_seconds": 600}),
    )
    .await;
    let lease = api.hold("job", 60).await;
    let revoke = format!("/revoke?lease_id={}", lease.text("lease_id"));
    member
        .get(&revoke)
        .await
        .says("its deadline and the lock delay have passed");
    db.step_clock(60).await;
    let page = member.get("/resource?resource=job").await;
    page.says("Blocked")
        .says("expired 10 min 0 s Free the slot");
    let question = "lock delay keeps its slot empty until 2031-02-20 02:11:00";
    confirm(&mut member, &revoke, question, "You freed the slot.").await;

    let successor = api.hold("job", 60).await;
    member
        .get(&revoke)
        .await
        .says("This lease blocks nothing")
        .lacks("<form");

    api.renew(&successor, json!({})).await.is(200, "RENEWED");
}

#[tokio::test]
async fn a_policy_that_would_stop_workers_is_confirmed_first() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let api = member.api.clone();
    api.hold("held", 60).await;
    api.release(&api.hold("idle", 600).await, json!({})).await;
    api.set_policy("pool", json!({"capacity": 3})).await;
    let slot = api
        .acquire(json!({"resource": "pool", "mode": "semaphore"}))
        .await;
    api.release(&slot, json!({})).await;
    for (name, field, typed, warning) in [
        (
            "held",
            "max_hold_seconds",
            "90",
            "also applies to live leases",
        ),
        ("idle", "max_hold_seconds", "90", "ask for a TTL of 10m"),
        ("idle", "capacity", "5", "refused with CAPACITY_CONFLICT"),
        ("pool", "capacity", "", "may rely on the pinned capacity"),
    ] {
        let (policy, action) = (
            format!("/v1/resources/{name}/policy"),
            format!("/resource/policy?resource={name}"),
        );
        let before = api.get(&policy).await.body;
        let form = member.get(&format!("/resource?resource={name}")).await;
        let question = member
            .submit(&form, &action, &[(field, typed)])
            .await
            .is(200)
            .says(warning);
        assert_eq!(api.get(&policy).await.body, before);
        let saved = member.submit(&question, &action, &[]).await;
        member
            .browser
            .follow(saved)
            .await
            .says("The policy is saved");
        api.get(&policy)
            .await
            .has(json!({field: typed.parse::<u32>().ok()}));
    }
}

/// Opens a confirmation, makes a change, and confirms. Nothing may be done until the new question is answered.
async fn asks_again(
    site: &Site,
    browser: &mut Browser,
    path: &str,
    typed: &[(&str, &str)],
    change: impl Future,
    news: &str,
) {
    let question = browser.get(path).await.is(200).lacks(news);
    change.await;
    let state = async || {
        let rows = "select json_agg(t order by t::text) from
            (select project_id, number from audit_entries union all select id, null from projects where deleted_at is null) t";
        site.world.db.value(rows).await
    };
    let before = state().await;
    let again = browser.submit(&question, path, typed).await.is(409);
    let again = again.says("nothing was done").says(news);
    assert_eq!(state().await, before, "{path}");
    assert!(
        browser.submit(&again, path, typed).await.code < 400,
        "{path}"
    );
    assert_ne!(state().await, before, "{path}");
}

#[tokio::test]
async fn each_confirmation_asks_again_if_what_it_showed_has_changed() {
    let site = Site::new().await;
    let db = &site.world.db;
    let owner = site.member("ops@example.com", "jobs").await;
    let (api, browser) = (&owner.api, &mut owner.browser.clone());
    let run = async |run_id: &str, outcome: &str| {
        let lease = api
            .acquire(json!({"resource": "job", "run_id": run_id}))
            .await;
        api.release(&lease, json!({"outcome": outcome}))
            .await
            .is(200, "RELEASED");
    };
    run("mon", "failed").await;
    let clear = owner.path("/resource/clear?resource=job&run_id=mon");
    asks_again(
        &site,
        browser,
        &clear,
        &[],
        run("mon", "completed"),
        "completed the work",
    )
    .await;
    run("tue", "failed").await;
    let dismiss = owner.path("/resource/dismiss?resource=job");
    asks_again(
        &site,
        browser,
        &dismiss,
        &[],
        run("wed", "failed"),
        "2 failed runs",
    )
    .await;

    let lease = api.hold("job", 600).await;
    let revoke = owner.path(&format!("/revoke?lease_id={}", lease.text("lease_id")));
    let gently = lease.path("/revoke");
    asks_again(
        &site,
        browser,
        &revoke,
        &[],
        api.post(&gently, json!({})),
        "Free this lease",
    )
    .await;

    for page in ["rotate", "revoke"] {
        let key = api.post("/v1/keys", json!({})).await;
        let path = owner.path(&format!("/keys/{page}?key_id={}", key.text("key_id")));
        let rotate = format!("/v1/keys/{}/rotate", key.text("key_id"));
        let change = api.post(&rotate, json!({"overlap_seconds": 600}));
        asks_again(&site, browser, &path, &[], change, ", until").await;
    }

    let mut admin = site.colleague(&owner, "admin@example.com", "admin").await;
    let mut heir = site.colleague(&owner, "heir@example.com", "reader").await;
    let (admin_id, heir_id) = (
        site.account_id("admin@example.com").await,
        site.account_id("heir@example.com").await,
    );
    let offer = owner.path(&format!("/members/offer?account_id={heir_id}"));
    let (mut other_tab, rival) = (
        owner.browser.clone(),
        owner.path(&format!("/members/offer?account_id={admin_id}")),
    );
    asks_again(
        &site,
        browser,
        &offer,
        &[],
        other_tab.agree(&rival, &[]),
        "replaces the offer",
    )
    .await;
    let remove = owner.path(&format!("/members/remove?account_id={admin_id}"));
    asks_again(
        &site,
        browser,
        &remove,
        &[],
        admin.post("/keys", &[("name", "last")]),
        "1 active key",
    )
    .await;

    let doomed = site.member("ops@example.com", "doomed").await;
    let join = site.colleague(&doomed, "late@example.com", "reader");
    let delete = doomed.path("/settings/delete");
    asks_again(
        &site,
        browser,
        &delete,
        &[("confirmation", "doomed")],
        join,
        "late@example.com",
    )
    .await;

    let mut second_tab = heir.browser.clone();
    let (typed, accept) = (
        [("confirmation", "heir@example.com")],
        heir.agree("/members/accept", &[]),
    );
    asks_again(
        &site,
        &mut second_tab,
        "/console/account/delete",
        &typed,
        accept,
        "the 1 project that you own",
    )
    .await;
    assert_eq!(
        db.count("accounts where email = 'heir@example.com'").await,
        0
    );
}

#[tokio::test]
async fn renewals_do_not_put_a_revoke_off() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let lease = member.api.hold("job", 600).await;
    let revoke = format!("/revoke?lease_id={}", lease.text("lease_id"));
    let question = member.get(&revoke).await;
    member.api.renew(&lease, json!({})).await.is(200, "RENEWED");
    member.submit(&question, &revoke, &[]).await.is(303);
}

#[tokio::test]
async fn a_link_cannot_answer_the_question_that_it_opens() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let lease = member.api.hold("job", 600).await;
    let revoke = format!("/revoke?lease_id={}", lease.text("lease_id"));
    let question = member.get(&format!("{revoke}&immediate=true")).await;
    assert!(
        question
            .html
            .contains(&format!("action=\"{}\"", member.path(&revoke)))
    );
}
