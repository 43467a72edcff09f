//! Deleting a project or an account.

use super::site::Site;
use crate::support::database::NO_SWEEPS;

#[tokio::test]
async fn a_deleted_project_refuses_its_keys_at_once_and_is_then_swept() {
    let site = Site::with_args(NO_SWEEPS).await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let kept = site.member("ops@example.com", "kept").await;
    member.api.hold("job", 600).await;
    member
        .agree("/settings/delete", &[("confirmation", "jobs")])
        .await
        .leads_to("/console");
    member.api.get("/v1/usage").await.is(401, "UNAUTHORIZED");
    member.get("").await.is(404);
    member
        .browser
        .get("/console")
        .await
        .says("kept")
        .lacks(&member.project_id);

    let db = &site.world.db;
    db.step_clock(61).await;
    db.sweep().await;
    for table in ["project_owners", "api_keys", "leases", "resources", "usage"] {
        assert_eq!(
            db.count(&format!(
                "{table} where project_id = '{}'",
                member.project_id
            ))
            .await,
            0
        );
    }
    kept.api.hold("job", 60).await;
}

#[tokio::test]
async fn a_deleted_account_leaves_no_address_session_link_or_project() {
    let site = Site::with_args(NO_SWEEPS).await;
    let mut first = site.member("ops@example.com", "first").await;
    let mut second = site.member("ops@example.com", "second").await;
    let mut bystander = site.member("other@example.com", "other").await;
    let unused = site.sign_up_token("ops@example.com", "third").await;

    let page = first
        .browser
        .agree(
            "/console/account/delete",
            &[("confirmation", "Ops@example.com")],
        )
        .await;
    page.leads_to("/");
    assert!(
        !first
            .browser
            .cookies
            .keys()
            .any(|name| name.ends_with("session"))
    );
    second.browser.get("/console").await.leads_to("/login");
    for member in [first, second] {
        member.api.get("/v1/usage").await.is(401, "UNAUTHORIZED");
    }
    site.confirm(&unused).await.is_invalid("token");
    assert!(
        !site
            .contents()
            .await
            .to_string()
            .contains("ops@example.com")
    );
    // The audit trails of its projects go with their other rows.
    let db = &site.world.db;
    db.step_clock(3_600).await;
    db.sweep().await;
    assert_eq!(
        db.count("audit_entries t where t::text like '%ops@example.com%'")
            .await,
        0
    );
    bystander.get("").await.is(200);
    site.signed_in(&["ops@example.com"])
        .await
        .get("/console")
        .await
        .says("No projects yet");
}

#[tokio::test]
async fn the_operators_account_stays() {
    let site = Site::new().await;
    let mut operator = site.signed_in(&[]).await;
    operator
        .agree("/console/account/delete", &[("confirmation", "Operator")])
        .await
        .is(403);
    site.world.a.hold("job", 60).await;
}
