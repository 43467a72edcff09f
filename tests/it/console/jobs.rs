//! A recurring job in the console: the list, its runs and its policy.

use serde_json::{Value, json};

use super::dashboard::names;
use super::site::Site;
use crate::support::Api;

async fn play(api: &Api, job: &str, run_id: &str, ending: Value) {
    let lease = api
        .acquire(json!({"resource": job, "run_id": run_id}))
        .await;
    api.release(&lease, ending).await.is(200, "RELEASED");
}

#[tokio::test]
async fn the_list_shows_last_outcomes_and_only_the_failed_or_overdue() {
    let site = Site::new().await;
    site.world.db.freeze_clock().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let api = member.api.clone();
    for (job, outcomes) in [
        ("broken", ["completed", "failed"]),
        ("mended", ["failed", "completed"]),
        ("retrying", ["failed", "failed"]),
    ] {
        for (run_id, outcome) in ["1", "2"].into_iter().zip(outcomes) {
            play(&api, job, run_id, json!({"outcome": outcome})).await;
            site.world.db.step_clock(1).await;
        }
    }
    api.hold("retrying", 600).await;
    for (job, seconds) in [("late", 60), ("mended", 600)] {
        let policy = json!({"expect_every_seconds": seconds});
        api.put(&format!("/v1/resources/{job}/policy"), policy)
            .await;
    }
    site.world.db.step_clock(60).await;

    let list = member.get("").await;
    list.says("broken free failed 1 min 5 s ago")
        .says("late free overdue")
        .says("mended free completed")
        .says("retrying held failed");
    for (query, expected) in [
        ("?view=failed", &["broken", "retrying"][..]),
        ("?view=failed&search=RETRY", &["retrying"]),
        ("?view=overdue", &["late"]),
    ] {
        assert_eq!(names(&member.get(query).await), expected, "{query}");
    }
    let late = member.get("/resource?resource=late").await;
    late.says("Last run Overdue It has never completed. Expected every 1m")
        .says("No host has run this job yet");
}

#[tokio::test]
async fn a_jobs_page_shows_its_runs_and_clears_one() {
    let site = Site::new().await;
    let db = &site.world.db;
    db.set_clock("'2031-02-20 02:00Z'").await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let api = member.api.clone();
    for (run_id, host, ending) in [
        (
            "mon",
            "web-1",
            json!({"outcome": "failed", "result": {"exit_code": 3}}),
        ),
        ("mon", "web-2", json!({"outcome": "completed"})),
        (
            "tue",
            "web-3",
            json!({"outcome": "failed", "result": {"signal": "SIGKILL"}}),
        ),
    ] {
        let terms =
            json!({"resource": "nightly", "run_id": run_id, "agent_id": host, "ttl_seconds": 600});
        let lease = api.acquire(terms).await;
        api.put(
            &lease.path("/checkpoint"),
            json!({"data": format!("{run_id} page 7")}),
        )
        .await
        .is(200, "SAVED");
        db.step_clock(90).await;
        api.release(&lease, ending).await.is(200, "RELEASED");
    }
    let page = member.get("/resource?resource=nightly").await;
    let page = page
        .says("Last run Failed Last completed 1 min 30 s ago.")
        .says("tue 2031-02-20 02:03:00 web-3 1 min 30 s failed SIGKILL")
        .says("mon 2031-02-20 02:01:30 web-2 1 min 30 s completed")
        .says("mon 2031-02-20 02:00:00 web-1 1 min 30 s failed exit code 3");

    let clear = page.link("Clear");
    let question = member.browser.get(&clear).await;
    let question = question.says("Run tue").says("tue page 7");
    let cleared = member.browser.submit(&question, &clear, &[]).await;
    let page = member.browser.follow(cleared).await;
    page.says("The progress is cleared").lacks("tue page 7");
    let again = |run_id| json!({"resource": "nightly", "run_id": run_id, "unless_completed": true});
    api.acquire(again("mon")).await.is(409, "COMPLETED");
    assert!(api.acquire(again("tue")).await.is(200, "GRANTED")["checkpoint"].is_null());
}

#[tokio::test]
async fn the_policy_form_saves_only_what_was_changed() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let (api, policy) = (member.api.clone(), "/v1/resources/job/policy");
    let action = member.path("/resource/policy?resource=job");
    api.put(
        policy,
        json!({"lock_delay_seconds": 60, "max_hold_seconds": 5}),
    )
    .await;
    let open_form = member.get("/resource?resource=job").await;
    api.put(
        policy,
        json!({"lock_delay_seconds": 9, "max_hold_seconds": 5, "capacity": 8}),
    )
    .await;

    let typed = [("expect_every_seconds", "1M"), ("max_hold_seconds", "0")];
    let refused = member
        .browser
        .submit(&open_form, &action, &typed)
        .await
        .is(400)
        .says("M could mean minutes or months");
    assert_eq!(refused.html.matches("aria-invalid").count(), 2);
    let reopened = member.browser.get(&action).await;
    reopened.leads_to(&member.path("/resource?resource=job"));

    let typed = [("expect_every_seconds", " 26 H"), ("max_hold_seconds", "")];
    let saved = member.browser.submit(&refused, &action, &typed).await;
    let page = member
        .browser
        .follow(saved)
        .await
        .says("The policy is saved.");
    api.get(policy).await.has(json!({
        "expect_every_seconds": 93_600, "max_hold_seconds": null, "lock_delay_seconds": 9, "capacity": 8,
    }));
    let same = [
        ("expect_every_seconds", "93600"),
        ("lock_delay_seconds", "0.15m"),
    ];
    let saved = member.browser.submit(&page, &action, &same).await;
    member
        .browser
        .follow(saved)
        .await
        .says("Nothing was changed");
}
