//! The operator lists, suspends and deletes accounts.

use serde_json::json;

use super::site::Site;
use crate::support::api::{assert_fields, column};
use crate::support::database::admin_command;
use crate::support::refusal;

const ABUSER: &str = "abuser@example.com";
const HOST: &str = "host@example.com";

#[tokio::test]
async fn a_suspended_account_is_told_why_and_can_do_nothing_until_it_is_resumed() {
    let site = Site::new().await;
    let db = &site.world.db;
    let (mut abuser, other) = (
        site.member(ABUSER, "spam").await,
        site.member(ABUSER, "apart").await,
    );
    let host = site.member(HOST, "shared").await;
    let mut as_guest = site.colleague(&host, ABUSER, "admin").await;
    abuser.api.hold("job", 60).await;
    db.run("insert into stripe_customers (id, project_id, status, due_at) select 'cus_1', id, 'active', 'infinity' from projects where name = 'spam'").await;
    let listed = db.admin(&["account", "list"]);
    assert_eq!(column(&listed, "email"), json!([ABUSER, HOST]));
    assert_fields(
        &listed[0],
        json!({"projects": 2, "units_used": 1, "suspension_reason": null}),
    );
    assert_eq!(
        column(&db.admin(&["project", "list"]), "owner"),
        json!([null, ABUSER, ABUSER, HOST])
    );

    db.admin(&["project", "suspend", "apart", "--reason", "an unpaid bill"]);
    assert!(
        site.mailbox
            .take(ABUSER)
            .await
            .contains("The reason: an unpaid bill")
    );
    let suspended = db.admin(&[
        "account",
        "suspend",
        " Abuser@Example.com",
        "--reason",
        "it sends <b>spam</b>",
    ]);
    assert_eq!(suspended["subscribed_projects"], json!(["spam"]));
    let mail = site.mailbox.take(ABUSER).await;
    assert!(
        mail.contains("The reason: it sends <b>spam</b>") && mail.contains("you are still charged"),
        "{mail}"
    );

    abuser.api.status("job").await.is(403, "FORBIDDEN");
    abuser
        .get("")
        .await
        .is(403)
        .says("suspended this account: it sends <b>spam</b>");
    as_guest.post("/keys", &[("role", "admin")]).await.is(403);
    assert_eq!(
        host.api.get("/v1/keys").await["keys"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    let token = site
        .sign_up_token("abuser+again@example.com", "again")
        .await;
    site.confirm(&token).await.is(403, "FORBIDDEN");

    db.admin(&["account", "resume", ABUSER]);
    assert!(
        site.mailbox
            .take(ABUSER)
            .await
            .contains("resumed your account")
    );
    abuser.api.status("job").await.is(200, "BUSY");
    other.api.status("job").await.is(403, "FORBIDDEN");
    site.signed_in(&[ABUSER])
        .await
        .get(&abuser.path("/audit"))
        .await
        .says("reason it sends <b>spam</b>");
}

#[tokio::test]
async fn the_operator_deletes_a_suspended_account_with_what_it_owns() {
    let site = Site::new().await;
    let db = &site.world.db;
    let (abuser, host) = (
        site.member(ABUSER, "spam").await,
        site.member(HOST, "shared").await,
    );
    site.colleague(&host, ABUSER, "reader").await;
    for (words, cause) in [
        (
            &["account", "suspend", ABUSER, "--reason", " "][..],
            "the reason must have",
        ),
        (
            &["account", "resume", "abuse@example.com"],
            "there is no account abuse@example.com",
        ),
    ] {
        let output = admin_command(&db.url, words).output().unwrap();
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
    }
    db.admin(&["account", "suspend", ABUSER, "--reason", "spam"]);
    db.admin(&["account", "delete", ABUSER, "--yes"]);
    abuser.api.status("job").await.is(401, "UNAUTHORIZED");
    assert_eq!(
        column(&db.admin(&["account", "list"]), "email"),
        json!([HOST])
    );
    let removal = host.api.get("/v1/audit").await["entries"][0].clone();
    assert_eq!(
        (&removal["action"], &removal["actor"]["kind"]),
        (&json!("member.remove"), &json!("operator"))
    );
    assert!(
        refusal(&mut admin_command(
            &db.url,
            &["account", "delete", ABUSER, "--yes"]
        ))
        .contains("no account")
    );
}

#[tokio::test]
async fn the_terms_and_the_privacy_policy_are_linked_at_sign_up_and_on_every_page() {
    let (terms, privacy) = ("https://example.com/terms", "https://example.com/privacy");
    let site = Site::with_args(&["--terms-url", terms, "--privacy-url", privacy]).await;
    let mut member = site.member(HOST, "jobs").await;
    let stray = member
        .browser
        .request(reqwest::Method::GET, "/nowhere")
        .header("accept", "text/html");
    let pages = [
        member.browser.send(stray).await.is(404),
        member.get("/nowhere").await.is(404),
        member.get("/usage?month=never").await.is(400),
        member.get("").await.is(200),
        site.browser().get("/").await,
    ];
    for page in pages {
        assert_eq!([page.link("Terms"), page.link("Privacy")], [terms, privacy]);
    }
    let form = site.browser().get("/signup").await;
    assert_eq!(
        [form.link("terms of service"), form.link("privacy policy")],
        [terms, privacy]
    );
    site.ask_to_sign_up(ABUSER, "by curl").await;
    let mail = site.mailbox.take(ABUSER).await;
    assert!(mail.contains(terms) && mail.contains(privacy), "{mail}");
}
