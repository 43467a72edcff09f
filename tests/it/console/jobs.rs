//! A recurring job in the console: the list, its runs and its policy.

use serde_json::{Value, json};

use super::dashboard::names;
use super::site::Site;
use crate::support::Api;
use crate::support::database::NO_SWEEPS;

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
    list.says("broken free 1 failed failed 1 min 5 s ago")
        .says("late free overdue")
        .says("mended free 1 failed completed")
        .says("retrying held 2 failed failed");
    for (query, expected) in [
        ("?view=failed", &["broken", "mended", "retrying"][..]),
        ("?view=attention", &["broken", "late", "mended", "retrying"]),
        ("?view=failed&search=RETRY", &["retrying"]),
        ("?view=overdue", &["late"]),
    ] {
        assert_eq!(names(&member.get(query).await), expected, "{query}");
    }
    let late = member.get("/resource?resource=late").await;
    late.says("Last run Overdue It has never completed. Expected every 1m")
        .says("No run of this job is in the history");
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
        .says("tue failed 2031-02-20 02:03:00 web-3 1 min 30 s failed SIGKILL")
        .says("mon completed 2031-02-20 02:01:30 web-2 1 min 30 s completed")
        .says("mon completed 2031-02-20 02:00:00 web-1 1 min 30 s failed exit code 3");

    let clear = page.link("Clear");
    let question = member.browser.get(&clear).await;
    let question = question.says("Run tue").says("tue page 7");
    let cleared = member.browser.submit(&question, &clear, &[]).await;
    let page = member.browser.follow(cleared).await;
    page.says("You cleared the run").lacks("tue page 7");
    let again = |run_id| json!({"resource": "nightly", "run_id": run_id, "unless_completed": true});
    api.acquire(again("mon")).await.is(409, "COMPLETED");
    assert!(api.acquire(again("tue")).await.is(200, "GRANTED")["checkpoint"].is_null());
}

#[tokio::test]
async fn the_policy_form_undoes_no_change_that_it_did_not_show() {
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
    let behind = member
        .browser
        .submit(&refused, &action, &typed)
        .await
        .is(409);
    let behind = behind.says("was changed to 9s").says("was changed to 8");
    api.get(policy)
        .await
        .has(json!({"expect_every_seconds": null}));
    let saved = member.browser.submit(&behind, &action, &[]).await;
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

#[tokio::test]
async fn a_failure_stands_until_its_own_run_succeeds_or_is_cleared() {
    let site = Site::with_args(NO_SWEEPS).await;
    let db = &site.world.db;
    db.freeze_clock().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let api = member.api.clone();
    play(
        &api,
        "backfilled",
        "tue",
        json!({"outcome": "failed", "result": {"exit_code": 3}}),
    )
    .await;
    play(&api, "backfilled", "mon", json!({"outcome": "completed"})).await;
    for (job, run_id) in [("dead", json!("tue")), ("leader", json!(null))] {
        let terms =
            json!({"resource": job, "run_id": run_id, "agent_id": "web-1", "ttl_seconds": 60});
        api.acquire(terms).await.is(200, "GRANTED");
    }
    db.step_clock(61).await;
    // First no row says that the two have expired.
    for _ in 0..2 {
        let page = member.get("?view=failed").await;
        assert_eq!(names(&page), ["backfilled", "dead", "leader"]);
        page.says("failed tue on unnamed holder , 1 min 1 s ago: exit code 3")
            .says("died tue on web-1 , 1 s ago");
        db.sweep().await;
    }

    api.hold("leader", 600).await;
    play(&api, "dead", "wed", json!({"outcome": "completed"})).await;
    let retry = api
        .acquire(json!({"resource": "dead", "run_id": "tue"}))
        .await;
    let page = member.get("?view=failed").await.says("running again");
    assert_eq!(names(&page), ["backfilled", "dead"]);
    let ids = json!({"lease_ids": [retry["lease_id"]]});
    assert_eq!(api.post("/v1/leases/release", ids).await.code, 200);
    member.browser.agree(&page.link("Clear"), &[]).await.is(303);
    member.get("?view=attention").await.says("All is well");

    for run_id in [json!(null), json!("1"), json!("2")] {
        let lease = api
            .acquire(json!({"resource": "flaky", "run_id": run_id}))
            .await;
        api.release(&lease, json!({"outcome": "failed"})).await;
    }
    api.release(&api.hold("flaky", 60).await, json!({})).await;
    let dismiss = "/resource/dismiss?resource=flaky";
    member.get(dismiss).await.says("Dismiss 2 failed runs");
    member.agree(dismiss, &[]).await.is(303);
    member.get("?view=attention").await.says("All is well");
    member.get("/audit").await.says("failure.dismiss");

    play(&api, "forgotten", "mon", json!({"outcome": "failed"})).await;
    db.step_clock(40 * 86_400).await;
    db.sweep().await;
    assert_eq!(db.count("failures").await, 0);
}

#[tokio::test]
async fn any_run_is_found_with_its_present_state_also_after_its_history() {
    let site = Site::with_args(NO_SWEEPS).await;
    let db = &site.world.db;
    db.freeze_clock().await;
    let member = site.member("ops@example.com", "jobs").await;
    let api = member.api.clone();
    let done = json!({"outcome": "completed"});
    play(&api, "job", "Отчёт-old", done.clone()).await;
    db.step_clock(40 * 86_400).await;
    db.sweep().await;
    for number in 0..60 {
        let ending = if number == 3 {
            json!({"outcome": "failed"})
        } else {
            done.clone()
        };
        play(&api, "job", &format!("run-{number:02}"), ending).await;
    }
    let mut browser = site.signed_in(&["ops@example.com"]).await;
    let runs = member.path("/resource/runs?resource=job");
    let first = browser
        .get(&runs)
        .await
        .says("run-59 completed")
        .lacks("run-09");
    let second = browser.get(&first.next_page().unwrap()).await;
    let second = second
        .says("run-09")
        .says("run-00")
        .says("Отчёт-old completed")
        .lacks("run-10");
    assert_eq!(
        (second.html.matches("<th scope").count(), second.next_page()),
        (11, None)
    );
    browser
        .get(&format!("{runs}&view=failed"))
        .await
        .says("run-03 failed")
        .lacks("run-04");

    for (search, after) in [("RUN-59", "run-59 cleared"), ("отчёт", "Nothing matches")] {
        let search = format!("{runs}&search={search}");
        let clear = browser.get(&search).await.link("Clear");
        browser.agree(&clear, &[]).await.is(303);
        browser.get(&search).await.says(after).lacks(">Clear<");
    }
    browser
        .get(&member.path("/resource?resource=job"))
        .await
        .says("Last run Cleared");
    browser.get(&member.path("")).await.says("failed cleared");
    let again = json!({"resource": "job", "run_id": "Отчёт-old", "unless_completed": true});
    api.acquire(again).await.is(200, "GRANTED");
}
