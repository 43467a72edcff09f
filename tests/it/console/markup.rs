//! What users name stays text, on every page that shows it.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::site::Site;
use crate::support::api::resource_path;

/// Would leave an attribute, a title or a block, if it could.
fn marked(what: &str) -> String {
    format!("\"'></title></pre><x-{what}>&lt;")
}

#[tokio::test]
async fn markup_stays_text() {
    let site = Site::new().await;
    let token = site
        .sign_up_token("ops@example.com", &marked("project"))
        .await;
    let confirm = site.browser().get(&format!("/confirm?token={token}")).await;
    assert!(!confirm.says(&marked("project")).html.contains("<x-"));
    let mut member = site.member("ops@example.com", &marked("project")).await;

    let (api, name) = (member.api.clone(), marked("resource"));
    let terms = json!({"resource": name, "agent_id": marked("agent"), "metadata": {"m": marked("metadata")}, "ttl_seconds": 600});
    let done = api.acquire(terms.clone()).await;
    api.release(
        &done,
        json!({"outcome": "completed", "result": marked("result")}),
    )
    .await
    .is(200, "RELEASED");
    let revoked = api.acquire(terms.clone()).await;
    api.post(
        &revoked.path("/revoke"),
        json!({"reason": marked("reason"), "immediate": true}),
    )
    .await
    .is(200, "REVOKED");
    let live = api.acquire(terms).await.is(200, "GRANTED");
    api.put(&live.path("/checkpoint"), json!({"data": marked("data")}))
        .await
        .is(200, "SAVED");
    let stale =
        json!({"fencing_token": revoked["fencing_token"], "operation": marked("operation")});
    api.post(&resource_path(&name, "verify"), stale)
        .await
        .is(409, "STALE");
    let _waiter = api
        .enqueue(json!({"resource": name, "agent_id": marked("waiter")}), 1)
        .await;
    let key = [("name", &*marked("key")), ("prefix", &*marked("prefix"))];
    assert!(
        !member
            .post("/keys", &key)
            .await
            .says("<x-prefix>")
            .html
            .contains("<x-")
    );

    let query = utf8_percent_encode(&name, NON_ALPHANUMERIC);
    for (path, shown) in [
        (member.path(""), "project resource agent"),
        (member.path(&format!("?search={query}")), "resource"),
        (
            member.path(&format!("/resource?resource={query}")),
            "resource agent metadata result reason data operation waiter",
        ),
        (
            member.path(&format!("/resource/clear?resource={query}")),
            "resource",
        ),
        (
            member.path(&format!("/revoke?lease_id={}", live.text("lease_id"))),
            "resource agent",
        ),
        (
            member.path(&format!("/resource/runs?resource={query}")),
            "resource agent reason",
        ),
        (
            member.path(&format!("/paths?resource={query}&path=src")),
            "resource agent waiter",
        ),
        (member.path("/settings/delete"), "project"),
        ("/console/account/delete".to_owned(), "project"),
        (member.path("/keys"), "key prefix"),
        (
            member.path("/audit"),
            "project key prefix resource reason agent",
        ),
        (member.path("/members"), "project"),
        (member.path("/usage"), "project"),
        (member.path("/settings"), "project"),
        (format!("/console?project={query}"), "project"),
    ] {
        let page = member.browser.get(&path).await.is(200);
        assert!(
            !page.html.contains("<x-") && !page.html.contains("\"'>"),
            "{path}"
        );
        shown
            .split(' ')
            .fold(page, |page, what| page.says(&format!("<x-{what}>&lt;")));
    }
}
