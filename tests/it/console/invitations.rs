//! Inviting a colleague by mail.

use futures_util::future::join_all;

use super::browser::{Browser, Page};
use super::site::{Member, Site};

const OWNER: &str = "owner@example.com";
const INVITED: &str = "new@example.com";

pub async fn invite(site: &Site, by: &mut Member, email: &str, role: &str) -> String {
    by.post("/members", &[("email", email), ("role", role)])
        .await
        .is(303);
    site.mailbox.take_token(email).await
}

async fn accept(browser: &mut Browser, token: &str) -> Page {
    browser.post("/invitation", &[("token", token)]).await
}

#[tokio::test]
async fn an_invitation_works_once_and_only_its_hash_is_kept() {
    let site = Site::with_args(&["--log-level", "debug"]).await;
    let mut owner = site.member(OWNER, "visit other.example").await;
    owner
        .post(
            "/members",
            &[("email", " New@Example.com"), ("role", "worker")],
        )
        .await
        .is(303);
    let mail = site.mailbox.take(INVITED).await;
    assert!(
        mail.contains(OWNER) && !mail.contains("other.example"),
        "{mail}"
    );
    let token = super::mailbox::token_in(&mail);
    let question = site
        .browser()
        .get(&format!("/invitation?token={token}"))
        .await;
    question.says("to visit other.example , with the role worker");
    owner
        .get("/members")
        .await
        .says("Invited Address")
        .says("new@example.com worker");
    let kept = format!("{}{}", site.contents().await, site.world.nodes[0].log());
    assert!(!kept.contains(&token));
    site.confirm(&token).await.is_invalid("token");

    let attempts = join_all((0..5).map(async |_| {
        let mut browser = site.visitor().await;
        (accept(&mut browser, &token).await.code, browser)
    }));
    let (mut joined, refused): (Vec<_>, Vec<_>) = attempts
        .await
        .into_iter()
        .partition(|(code, _)| *code == 303);
    assert!(joined.len() == 1 && refused.iter().all(|(code, _)| *code == 400));
    joined[0]
        .1
        .get(&owner.path("/settings"))
        .await
        .says("Your role worker");
    owner.get("/members").await.lacks("Invited");
}

#[tokio::test]
async fn an_invitation_neither_reveals_nor_opens_an_account() {
    let site = Site::new().await;
    site.world.db.freeze_clock().await;
    let mut owner = site.member(OWNER, "jobs").await;
    let mut known = site.member("old@example.com", "private").await;
    let mut seen = Vec::new();
    for address in [INVITED, "old@example.com"] {
        let sent = owner
            .post("/members", &[("email", address), ("role", "reader")])
            .await;
        let page = owner.browser.follow(sent).await;
        seen.push(page.text().replace(address, ""));
        let id = page.find("name=\"invitation_id\" value=\"", "\"").unwrap();
        let token = site.mailbox.take_token(address).await;
        owner
            .post("/members/uninvite", &[("invitation_id", id)])
            .await
            .is(303);
        accept(&mut site.visitor().await, &token)
            .await
            .is(400)
            .says("does not work");
    }
    assert_eq!(seen[0], seen[1]);

    // Whoever the mail is forwarded to must not get into the account's own project.
    let token = invite(&site, &mut owner, "old@example.com", "reader").await;
    let mut stranger = site.visitor().await;
    accept(&mut stranger, &token)
        .await
        .says("Sign in with that address");
    stranger.get("/console").await.leads_to("/login");
    known.browser.get(&owner.path("")).await.is(200);
    let again = owner
        .post(
            "/members",
            &[("email", "old@example.com"), ("role", "admin")],
        )
        .await;
    again.is(400).says("in the project already");
}

#[tokio::test]
async fn an_invitation_ends_when_it_expires_is_replaced_or_its_sender_is_no_admin() {
    let site = Site::new().await;
    let db = &site.world.db;
    let mut owner = site.member(OWNER, "jobs").await;
    let mut admin = site.colleague(&owner, "admin@example.com", "admin").await;
    let is_good = async |token: &str| {
        site.browser()
            .get(&format!("/invitation?token={token}"))
            .await
            .code
            == 200
    };
    let replaced = invite(&site, &mut owner, INVITED, "admin").await;
    let expiring = invite(&site, &mut owner, INVITED, "reader").await;
    let back_door = invite(&site, &mut admin, "alias@example.com", "admin").await;
    assert!(!is_good(&replaced).await && is_good(&back_door).await);
    db.admin(&[
        "project",
        "add-member",
        "jobs",
        "admin@example.com",
        "--role",
        "worker",
    ]);
    assert!(!is_good(&back_door).await && is_good(&expiring).await);
    let trail = owner.get("/audit").await;
    trail
        .says("email alias@example.com reason sender_lost_access role admin")
        .says("email new@example.com reason replaced role admin");
    db.step_clock(7 * 86_400).await;
    accept(&mut site.visitor().await, &expiring).await.is(400);
}

#[tokio::test]
async fn invitations_are_limited_for_a_sender_an_address_and_a_project() {
    let site = Site::with_args(&["--invitations-per-day", "5"]).await;
    let db = &site.world.db;
    let mut owner = site.member(OWNER, "jobs").await;
    let mut try_inviting = async |name: &str| {
        let email = format!("{name}@example.com");
        owner
            .post("/members", &[("email", &email), ("role", "reader")])
            .await
    };
    for (name, code) in [
        ("a", 303),
        ("a+1", 303),
        ("a+2", 303),
        ("a+3", 429),
        ("b", 303),
        ("c", 429),
    ] {
        assert_eq!(try_inviting(name).await.code, code, "{name}");
    }
    db.step_clock(86_400).await;
    try_inviting("c").await.is(303);
    db.run(
        "insert into invitations (id, project_id, email, role, invited_by, expires_at)
         select gen_random_uuid(), project_id, n || email, role, invited_by, expires_at
         from invitations, generate_series(1, 19) n",
    )
    .await;
    try_inviting("d")
        .await
        .is(403)
        .says("100 members and invitations");
}

#[tokio::test]
async fn a_link_for_another_account_says_so_first() {
    let site = Site::new().await;
    let mut owner = site.member(OWNER, "jobs").await;
    let invitation = invite(&site, &mut owner, INVITED, "reader").await;
    let sign_up = site.sign_up_token(INVITED, "own").await;
    for link in [
        format!("/invitation?token={invitation}"),
        format!("/confirm?token={sign_up}"),
    ] {
        let page = owner.browser.get(&link).await;
        page.says(&format!("You are signed in as {OWNER}"))
            .says("switches this browser");
        site.browser().get(&link).await.lacks("signed in as");
    }
}
