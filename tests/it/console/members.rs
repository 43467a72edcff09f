//! Roles, leaving, handing over, and what deleting an account does to others.

use serde_json::json;

use super::site::Site;
use crate::support::api::column;
use crate::support::database::run;
use crate::support::fencepost;

const OWNER: &str = "owner@example.com";
const COLLEAGUE: &str = "colleague@example.com";

#[tokio::test]
async fn a_role_decides_what_a_page_shows_and_changes_at_once() {
    let site = Site::new().await;
    let mut owner = site.member(OWNER, "jobs").await;
    let mut colleague = site.colleague(&owner, COLLEAGUE, "reader").await;
    let (api, page) = (owner.api.clone(), "/resource?resource=job");
    let lease = api.hold("job", 600).await;
    api.put(&lease.path("/checkpoint"), json!({"data": "page 7"}))
        .await;
    api.post(&lease.path("/revoke"), json!({})).await;
    let account_id = site.account_id(COLLEAGUE).await;
    let role = |role| format!("/members/role?account_id={account_id}&role={role}");

    colleague
        .browser
        .get("/console")
        .await
        .says("Your role is reader");
    let seen = colleague.get(page).await.says("Blocked");
    seen.lacks("page 7")
        .lacks(lease.text("lease_id"))
        .lacks("first key")
        .lacks("<form");
    owner.agree(&role("worker"), &[]).await.is(303);
    colleague
        .get(page)
        .await
        .says("page 7")
        .lacks(lease.text("lease_id"));
    owner.agree(&role("admin"), &[]).await.is(303);
    colleague
        .get(page)
        .await
        .says("Free the slot")
        .says("by the key “first key”");

    let owner_id = site.account_id(OWNER).await;
    for form in ["/members/role", "/members/remove"] {
        let fields = [("account_id", &*owner_id), ("role", "reader")];
        colleague
            .post(form, &fields)
            .await
            .is(404)
            .says("no such member");
    }
    owner
        .post("/members/leave", &[])
        .await
        .is(403)
        .says("hand the project over first");
    owner
        .agree(&format!("/members/remove?account_id={account_id}"), &[])
        .await
        .is(303);
    colleague.get(page).await.is(404);
    colleague
        .browser
        .get("/console")
        .await
        .says("No projects yet");
}

#[tokio::test]
async fn a_project_is_handed_over_and_outlives_its_first_owners_account() {
    let site = Site::with_args(&["--free-projects", "2"]).await;
    let mut owner = site.member(OWNER, "handed").await;
    let doomed = site.member(OWNER, "doomed").await;
    let mut heir = site.colleague(&owner, COLLEAGUE, "reader").await;
    site.colleague(&doomed, COLLEAGUE, "admin").await;
    let heir_id = site.account_id(COLLEAGUE).await;
    let offer = format!("/members/offer?account_id={heir_id}");

    for name in ["first", "second"] {
        heir.browser
            .post("/console", &[("project", name)])
            .await
            .is(200);
    }
    let refused = owner.agree(&offer, &[]).await;
    refused.is(403).says("as many free projects");
    site.world
        .db
        .admin(&["project", "delete", "second", "--yes"]);
    owner.agree(&offer, &[]).await.is(303);
    heir.agree("/members/accept", &[]).await.is(303);
    heir.get("/members")
        .await
        .says(&format!("{COLLEAGUE} owner {OWNER}"));
    owner.get("/keys").await.is(200);
    owner
        .post("/settings/delete", &[("confirmation", "handed")])
        .await
        .is(403);

    let account = owner.browser.get("/console/account/delete").await;
    account
        .says("the 1 project that you own")
        .says(&format!("doomed 1 member will lose it {COLLEAGUE}"))
        .says("You leave the 1 project that others own");
    owner
        .browser
        .agree("/console/account/delete", &[("confirmation", OWNER)])
        .await
        .is(303);
    doomed.api.get("/v1/usage").await.is(401, "UNAUTHORIZED");
    heir.api.hold("job", 60).await;
    heir.get("/members").await.lacks(OWNER);
    heir.get("/audit")
        .await
        .says(&format!("{OWNER} email {OWNER} previous role admin"));
}

#[tokio::test]
async fn an_account_that_is_deleted_during_a_handover_does_not_take_the_project() {
    let site = Site::new().await;
    let mut owner = site.member(OWNER, "jobs").await;
    let mut heir = site.colleague(&owner, COLLEAGUE, "admin").await;
    let (db, project) = (&site.world.db, owner.project_id.clone());
    let (from, to) = (
        site.account_id(OWNER).await,
        site.account_id(COLLEAGUE).await,
    );
    owner
        .agree(&format!("/members/offer?account_id={to}"), &[])
        .await
        .is(303);
    let accept = db.function("accept_project").await;
    let delete = db.function("delete_account").await;
    db.run(&format!("alter function {delete} set lock_timeout = 0"))
        .await;
    let delete = format!("select {delete}('{from}', null)");
    let mut session = db.connect().await;
    run(
        &mut session,
        &format!("begin; select {accept}('{project}', '{to}', 3, null)"),
    )
    .await;
    tokio::join!(db.run(&delete), async {
        db.await_blocked(1).await;
        run(&mut session, "commit").await;
    });
    heir.get("/settings")
        .await
        .says(&format!("Owner {COLLEAGUE}"));
}

#[tokio::test]
async fn the_operator_manages_a_team() {
    let site = Site::new().await;
    let db = &site.world.db;
    let project = |args: &[&str]| db.admin(&[&["project"], args].concat());
    assert_eq!(project(&["rename", "main", " team "])["name"], "team");
    project(&["set-owner", "team", OWNER]);
    project(&["add-member", "team", " Colleague@Example.com"]);
    project(&[
        "add-member",
        "team",
        "second@example.com",
        "--role",
        "Worker",
    ]);
    let team = project(&["add-member", "team", COLLEAGUE, "--role", "admin"]);
    assert_eq!(column(&team["members"], "role"), json!(["admin", "worker"]));
    project(&["set-owner", "team", COLLEAGUE]);
    project(&["remove-member", "team", "second@example.com"]);
    let team = project(&["members", "team"]);
    assert_eq!(
        (&team["owner"], &team["members"]),
        (&json!(COLLEAGUE), &json!([]))
    );

    for (args, cause) in [
        (&["add-member", "team", COLLEAGUE][..], "use set-owner"),
        (&["remove-member", "team", COLLEAGUE], "use set-owner"),
        (&["remove-member", "team", OWNER], "is not a member"),
        (
            &["add-member", "team", OWNER, "--role", "owner"],
            "reader, worker or admin",
        ),
    ] {
        let mut command = fencepost();
        command
            .env("DATABASE_URL", &db.url)
            .args(["admin", "project"]);
        let output = command.args(args).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && said.contains(cause), "{said}");
    }
}

#[tokio::test]
async fn a_project_changes_hands_only_while_its_offer_stands() {
    let site = Site::new().await;
    let mut owner = site.member(OWNER, "jobs").await;
    let mut heir = site.colleague(&owner, COLLEAGUE, "reader").await;
    let heir_id = site.account_id(COLLEAGUE).await;
    let (offer, named) = (
        format!("/members/offer?account_id={heir_id}"),
        [("account_id", &*heir_id)],
    );
    for ending in ["withdrawn", "declined", "expired"] {
        owner.agree(&offer, &[]).await.is(303);
        assert!(
            site.mailbox
                .take(COLLEAGUE)
                .await
                .contains(&heir.path("/members/accept"))
        );
        heir.get("").await.says("offers you this project");
        let question = heir
            .get("/members/accept")
            .await
            .says("Deleting your account would delete it too");
        match ending {
            "withdrawn" => {
                owner.post("/members/unoffer", &named).await.is(303);
                assert!(site.mailbox.take(COLLEAGUE).await.contains("has withdrawn"));
            }
            "declined" => {
                heir.post("/members/unoffer", &named).await.is(303);
                assert!(site.mailbox.take(OWNER).await.contains("has declined"));
            }
            _ => site.world.db.step_clock(7 * 86_400).await,
        }
        heir.submit(&question, "/members/accept", &[])
            .await
            .is(409)
            .says("not on offer to you");
        heir.get("/settings").await.says(&format!("Owner {OWNER}"));
    }
    owner.agree(&offer, &[]).await.is(303);
    heir.agree("/members/accept", &[]).await.is(303);
    assert!(
        site.mailbox
            .take(OWNER)
            .await
            .contains(&format!("{COLLEAGUE} now owns"))
    );
    owner.get("/settings").await.says("Your role admin");
}

#[tokio::test]
async fn whoever_is_affected_is_named_first_and_then_mailed() {
    let site = Site::new().await;
    let mut owner = site.member(OWNER, "jobs").await;
    let mut doomed = site.member(OWNER, "doomed").await;
    for project in [&owner, &doomed] {
        site.colleague(project, COLLEAGUE, "admin").await;
    }
    site.colleague(&owner, "gone@example.com", "worker").await;
    let mut leaver = site.colleague(&owner, "leaver@example.com", "reader").await;
    let gone = site.account_id("gone@example.com").await;
    let is_told = async |address, news: &str| {
        let mail = site.mailbox.take(address).await;
        assert!(mail.contains(news), "{mail}");
    };

    owner
        .agree(&format!("/members/role?account_id={gone}&role=reader"), &[])
        .await
        .is(303);
    is_told("gone@example.com", "has given you the role reader").await;
    owner
        .agree(&format!("/members/remove?account_id={gone}"), &[])
        .await
        .is(303);
    is_told(
        "gone@example.com",
        &format!("{OWNER} has removed you from the project \"jobs\""),
    )
    .await;
    leaver
        .agree("/members/leave", &[])
        .await
        .leads_to("/console");
    is_told(OWNER, "leaver@example.com has left").await;

    doomed
        .get("/settings/delete")
        .await
        .says(&format!("and get a mail: {COLLEAGUE}"));
    doomed
        .agree("/settings/delete", &[("confirmation", "doomed")])
        .await
        .is(303);
    is_told(COLLEAGUE, "has deleted the project \"doomed\"").await;
    owner
        .browser
        .agree("/console/account/delete", &[("confirmation", OWNER)])
        .await
        .is(303);
    is_told(
        COLLEAGUE,
        &format!("{OWNER} has deleted the project \"jobs\""),
    )
    .await;
    site.world.db.await_count("outbox", 0).await;
    assert_eq!(site.mailbox.unread(), [""; 0]);
}

#[tokio::test]
async fn the_keys_of_someone_who_stops_being_an_admin_go_too_unless_that_is_unticked() {
    let site = Site::new().await;
    let mut owner = site.member(OWNER, "jobs").await;
    for way in [
        "remove",
        "role",
        "unticked",
        "command",
        "command --revoke-keys",
    ] {
        let mut admin = site.colleague(&owner, COLLEAGUE, "admin").await;
        let made = admin
            .post("/keys", &[("name", "own"), ("role", "admin")])
            .await;
        let own = owner.api.with_key(made.api_key());
        let child = own.post("/v1/keys", json!({"name": "child"})).await;
        let child = own.with_key(child.text("api_key"));
        owner
            .get("/keys")
            .await
            .says(&format!("by {COLLEAGUE}"))
            .says("by the key “own”");

        let page = if way == "role" { "role" } else { "remove" };
        let path = format!(
            "/members/{page}?account_id={}&role=worker",
            site.account_id(COLLEAGUE).await
        );
        let question = owner
            .get(&path)
            .await
            .says("own (admin)")
            .says("child (worker)");
        if let Some(flag) = way.strip_prefix("command") {
            let mut command = fencepost();
            command.env("DATABASE_URL", &site.world.db.url);
            command.args(["admin", "project", "remove-member", "jobs", COLLEAGUE]);
            let said = command
                .args(flag.split_whitespace())
                .output()
                .unwrap()
                .stdout;
            assert!(String::from_utf8(said).unwrap().contains("child"));
        } else {
            let unticked = [("revoke_keys", "")];
            let typed = if way == "unticked" {
                &unticked[..]
            } else {
                &[]
            };
            owner.submit(&question, &path, typed).await.is(303);
        }
        let code = if matches!(way, "unticked" | "command") {
            200
        } else {
            401
        };
        for key in [own, child] {
            assert_eq!(key.get("/v1/usage").await.code, code, "{way}");
        }
    }
    owner.api.hold("job", 60).await;
}
