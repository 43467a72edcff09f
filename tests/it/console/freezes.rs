//! Freezing, unfreezing and cancelling in the console.

use serde_json::json;

use super::site::Site;

#[tokio::test]
async fn a_frozen_name_shows_its_reason_and_only_the_freeze_that_was_shown_is_lifted() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    member.api.hold("other", 600).await;
    let freeze = member.get("/resource?resource=deploy").await.link("Freeze");
    let frozen = member
        .browser
        .agree(&freeze, &[("reason", "<b>incident</b> 7")])
        .await;
    let page = member.browser.follow(frozen).await;
    let page = page
        .says("Frozen: <b>incident</b> 7")
        .says("By ops@example.com");
    member.get("").await.says("frozen <b>incident</b> 7");
    member
        .get("?view=frozen")
        .await
        .says("deploy")
        .lacks("other");
    let denial = member.api.acquire(json!({"resource": "deploy"})).await;
    assert_eq!(
        denial.is(409, "DENIED")["frozen"]["by"]["name"],
        "ops@example.com"
    );

    let unfreeze = page.link("Unfreeze");
    let question = member.browser.get(&unfreeze).await;
    (member
        .api
        .post(
            "/v1/resources/deploy/freeze",
            json!({"reason": "a new incident"}),
        )
        .await)
        .is(200, "FROZEN");
    let again = member.browser.submit(&question, &unfreeze, &[]).await;
    let again = again.is(409).says("a new incident");
    let lifted = member.browser.submit(&again, &unfreeze, &[]).await;
    member
        .browser
        .follow(lifted)
        .await
        .says("You unfroze")
        .lacks("Frozen");
    member.api.hold("deploy", 60).await;
}

#[tokio::test]
async fn a_wait_is_cancelled_and_a_number_forgotten() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let api = member.api.clone();
    let held = api
        .acquire(json!({"resource": "deploy", "supersede": 4, "ttl_seconds": 600}))
        .await;
    let request = json!({"resource": "deploy", "agent_id": "build-5", "supersede": 5, "priority": 9, "metadata": {"commit": "abc"}});
    let waiter = api.enqueue(request, 1).await;
    let page = member.get("/resource?resource=deploy").await;
    let page = page.says("build-5 priority 9 number 5").says("abc");
    let cancelled = member
        .browser
        .agree(&page.link("Cancel"), &[("reason", "wrong branch")])
        .await;
    member
        .browser
        .follow(cancelled)
        .await
        .says("You cancelled the wait")
        .says("Nobody is waiting");
    waiter
        .await
        .unwrap()
        .has(json!({"status": "CANCELLED", "cancel_reason": "wrong branch"}));
    member
        .browser
        .get(&page.link("Cancel"))
        .await
        .is(404)
        .says("may have left the queue");

    let forget = page.link("Forget the number");
    member
        .browser
        .get(&forget)
        .await
        .says("number 4, so lower numbers are granted again");
    member.browser.agree(&forget, &[]).await.is(303);
    api.release(&held, json!({"min_hold_seconds": 600})).await;
    let free = member
        .get("/resource?resource=deploy")
        .await
        .link("Free the slot");
    member
        .browser
        .get(&free)
        .await
        .says("released with a minimum hold");
    member.browser.agree(&free, &[]).await.is(303);
    api.acquire(json!({"resource": "deploy", "supersede": 1}))
        .await
        .is(200, "GRANTED");
}
