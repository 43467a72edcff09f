//! A form that is sent twice acts once, and both copies are shown its result.

use super::browser::{Browser, Page};
use super::site::Site;

const OWNER: &str = "ops@example.com";

/// Sends the form on a page to both nodes at once, and then once more.
async fn send_thrice(
    site: &Site,
    browser: &mut Browser,
    page: &str,
    action: &str,
    typed: &[(&str, &str)],
) -> Page {
    let form = browser.get(page).await.is(200);
    let (mut second, mut third) = (browser.clone(), browser.clone());
    second.url.clone_from(&site.world.b.url);
    let (first, again) = tokio::join!(
        browser.submit(&form, action, typed),
        second.submit(&form, action, typed)
    );
    for repeat in [again, third.submit(&form, action, typed).await] {
        let answer = |page: &Page| {
            (
                page.code,
                page.header("location").to_owned(),
                page.html.clone(),
            )
        };
        assert_eq!(answer(&repeat), answer(&first), "{action}");
    }
    assert_eq!(
        (&second.cookies, &third.cookies),
        (&browser.cookies, &browser.cookies)
    );
    first
}

#[tokio::test]
async fn every_kind_of_form_acts_once() {
    let site = Site::new().await;
    let (db, browser) = (&site.world.db, &mut site.browser());
    db.freeze_clock().await;
    let typed = [("email", OWNER), ("project", "jobs")];
    let sent = send_thrice(&site, browser, "/signup", "/signup", &typed).await;
    browser
        .follow(sent)
        .await
        .says("Check your mail")
        .says(OWNER);
    let link = format!("/confirm?token={}", site.mailbox.take_token(OWNER).await);
    let made = send_thrice(&site, browser, &link, "/confirm", &[]).await;
    let project = made.link("Open the dashboard");
    let (keys, members) = (format!("{project}/keys"), format!("{project}/members"));

    let rotate = browser.get(&keys).await.link("Rotate");
    let rotated = send_thrice(&site, browser, &rotate, &rotate, &[]).await;
    let api = site.world.a.with_key(rotated.api_key());
    send_thrice(&site, browser, &keys, &keys, &[]).await.is(200);
    assert_eq!(
        api.get("/v1/keys").await["keys"].as_array().unwrap().len(),
        3
    );
    let stored = db
        .value("select string_agg(encode(result, 'escape'), '') from sent_forms")
        .await;
    assert!(!stored.as_str().unwrap().contains("fp_"));

    let typed = [("email", "new@example.com"), ("role", "reader")];
    send_thrice(&site, browser, &members, &members, &typed)
        .await
        .is(303);
    let invitation = format!(
        "/invitation?token={}",
        site.mailbox.take_token("new@example.com").await
    );
    send_thrice(&site, &mut site.browser(), &invitation, "/invitation", &[])
        .await
        .is(303);
    send_thrice(
        &site,
        browser,
        "/console",
        "/console",
        &[("project", "second")],
    )
    .await
    .is(200);
    assert_eq!(
        db.count("projects where name in ('jobs', 'second')").await,
        2
    );

    let settings = format!("{project}/settings/delete");
    let deleted = send_thrice(
        &site,
        browser,
        &settings,
        &settings,
        &[("confirmation", "jobs")],
    )
    .await;
    deleted.leads_to("/console");
    assert!(
        site.mailbox
            .take("new@example.com")
            .await
            .contains("has deleted")
    );
    db.await_count("outbox", 0).await;
    assert_eq!(site.mailbox.unread(), [""; 0]);
    let account = "/console/account/delete";
    let deleted = send_thrice(&site, browser, account, account, &[("confirmation", OWNER)]).await;
    deleted.leads_to("/");
}

#[tokio::test]
async fn a_result_is_shown_again_only_to_its_browser_and_only_soon() {
    let site = Site::new().await;
    site.world.db.freeze_clock().await;
    let mut owner = site.member(OWNER, "jobs").await;
    let (form, keys) = (owner.get("/keys").await, owner.path("/keys"));
    let refused = [("expires_at", "soon")];
    for _ in 0..2 {
        owner
            .browser
            .submit(&form, &keys, &refused)
            .await
            .says("a day that exists");
    }
    let mut unanswered = owner.browser.clone();
    owner.browser.submit(&form, &keys, &[]).await.says("fp_");

    let mut other_session = site.signed_in(&[OWNER]).await;
    other_session
        .submit(&form, &keys, &[])
        .await
        .is(403)
        .lacks("fp_");
    // As after the Back button. A browser that never got the answer has longer.
    site.world.db.step_clock(3).await;
    let again = owner.browser.submit(&form, &keys, &[]).await;
    again.is(400).says("was sent before").lacks("fp_");
    unanswered
        .clone()
        .submit(&form, &keys, &[])
        .await
        .says("fp_");
    site.world.db.step_clock(118).await;
    let late = unanswered.submit(&form, &keys, &[]).await;
    late.is(400).says("was sent before").lacks("fp_");
    assert_eq!(
        owner.api.get("/v1/keys").await["keys"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[tokio::test]
async fn a_form_that_goes_back_to_earlier_values_is_a_new_submission() {
    let site = Site::new().await;
    site.world.db.freeze_clock().await;
    let mut owner = site.member(OWNER, "jobs").await;
    let form = owner.get("/settings").await;
    for name in ["first", "second", "first"] {
        let saved = owner
            .submit(&form, "/settings/rename", &[("project", name)])
            .await;
        owner
            .browser
            .follow(saved)
            .await
            .says(&format!("Name {name}"));
    }
}

#[tokio::test]
async fn a_notice_is_shown_once_and_not_to_a_live_page() {
    let site = Site::new().await;
    let mut owner = site.member(OWNER, "jobs").await;
    owner
        .post("/settings/rename", &[("project", "new")])
        .await
        .is(303);
    let refresh = owner.browser.request(reqwest::Method::GET, &owner.path(""));
    owner
        .browser
        .send(refresh.header("x-live-refresh", "true"))
        .await
        .lacks("is saved");
    owner.get("/settings").await.says("The name is saved");
    owner.get("/settings").await.lacks("is saved");
}
