//! The people of a suspended project cannot work round the suspension.

use super::site::Site;

const OWNER: &str = "owner@example.com";
const COLLEAGUE: &str = "colleague@example.com";

#[tokio::test]
async fn an_owner_can_only_take_access_away_until_the_project_is_resumed() {
    let site = Site::new().await;
    let db = &site.world.db;
    let mut owner = site.member(OWNER, "jobs").await;
    site.colleague(&owner, COLLEAGUE, "reader").await;
    let colleague = site.account_id(COLLEAGUE).await;
    let on_colleague = |page| format!("/members/{page}?account_id={colleague}&role=admin");
    let invite = [("email", "new@example.com"), ("role", "admin")];
    let sign_up = site.sign_up_token(OWNER, "another").await;
    db.admin(&["project", "suspend", &owner.project_id]);

    let before = site.contents().await;
    for (path, fields) in [
        (owner.path("/members"), &invite[..]),
        (owner.path(&on_colleague("role")), &[]),
        (owner.path(&on_colleague("offer")), &[]),
        (owner.path("/settings/delete"), &[("confirmation", "jobs")]),
        ("/console".to_owned(), &[("project", "another")]),
        (
            "/console/account/delete".to_owned(),
            &[("confirmation", OWNER)],
        ),
    ] {
        let refusal = owner.browser.post(&path, fields).await;
        refusal.is(403).says("ask the operator");
    }
    site.confirm(&sign_up).await.is(403, "FORBIDDEN");
    assert_eq!(site.contents().await, before);
    owner.agree(&on_colleague("remove"), &[]).await.is(303);

    db.admin(&["project", "resume", &owner.project_id]);
    owner.post("/members", &invite).await.is(303);
    assert_eq!(site.confirm(&sign_up).await.code, 200);
}

#[tokio::test]
async fn an_earlier_invitation_waits_and_the_operator_may_still_delete() {
    let site = Site::new().await;
    let db = &site.world.db;
    let mut owner = site.member(OWNER, "jobs").await;
    let token = super::invitations::invite(&site, &mut owner, COLLEAGUE, "admin").await;
    db.admin(&["project", "suspend", &owner.project_id]);
    let mut guest = site.visitor().await;
    let refusal = guest.post("/invitation", &[("token", &token)]).await;
    assert!(refusal.code >= 400);
    assert_eq!(db.count("project_members").await, 0);

    let mut operator = site.signed_in(&[]).await;
    let path = owner.path("/settings/delete");
    let deleted = operator.agree(&path, &[("confirmation", "jobs")]).await;
    deleted.leads_to("/console");
}
