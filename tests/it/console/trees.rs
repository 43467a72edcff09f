//! Shared and path leases in the console.

use serde_json::json;

use super::site::Site;
use crate::support::api::wide_paths;

#[tokio::test]
async fn the_pages_of_a_wide_tree_are_under_one_mebibyte() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    for _ in 0..60 {
        let terms = json!({"resource": "repo", "paths": wide_paths(), "ttl_seconds": 600});
        member.api.acquire(terms).await.is(200, "GRANTED");
    }
    assert!(member.get("").await.says("repo").html.len() < 1 << 20);
    let page = member.get("/resource?resource=repo").await;
    assert!(page.says("More holders").html.len() < 1 << 20);
}

#[tokio::test]
async fn the_page_shows_who_holds_blocks_and_wants_which_paths() {
    let site = Site::new().await;
    let db = &site.world.db;
    db.freeze_clock().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let api = member.api.clone();
    let take = async |agent: &str, mode: &str, paths: &[&str]| {
        db.step_clock(5).await;
        let terms = json!({"resource": "repo", "agent_id": agent, "mode": mode, "paths": paths, "ttl_seconds": 600});
        api.acquire(terms).await.is(200, "GRANTED")
    };
    let early = take("early", "exclusive", &["src"]).await;
    take("reader-1", "shared", &["docs"]).await;
    api.release(&early, json!({})).await;
    take("reader-2", "shared", &["docs", "<b>.md"]).await;
    take("coder", "exclusive", &["src/a.rs"]).await;
    let stuck = take("stuck", "exclusive", &["tests"]).await;
    db.step_clock(5).await;
    api.post(&stuck.path("/revoke"), json!({}))
        .await
        .is(200, "REVOKED");
    let _waiters = [
        api.enqueue(
            json!({"resource": "repo", "agent_id": "refactor", "paths": ["src"]}),
            1,
        )
        .await,
        api.enqueue(json!({"resource": "repo", "agent_id": "release"}), 2)
            .await,
    ];

    let page = member.get("/resource?resource=repo").await;
    // Four overlap, and the lease that was released has given its lane to a later one.
    assert_eq!(page.html.matches("class=\"lane\"").count(), 4);
    assert!(!page.html.contains("<b>.md"));
    let blocked = page.find("id=\"blocked\"", "</section>").unwrap();
    assert!(blocked.contains("stuck") && blocked.contains("<code>tests</code>"));
    let free = page.link("Free the slot");
    page.says("Held by 3 holders")
        .says("reader-2 shared docs <b>.md")
        .says("coder src/a.rs")
        .says("refactor joined")
        .says("and wants src waits for coder Cancel release joined")
        .says("everything waits for ")
        .says("stuck (ended, still blocking) , refactor (ahead in the queue)")
        .lacks("slot 0");
    member.browser.get(&free).await.says("Covers tests");
}

#[tokio::test]
async fn a_path_is_looked_up_in_every_tree() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let api = member.api.clone();
    for (tree, agent, mode, paths) in [
        ("repo", "reader-1", "shared", json!(["src"])),
        ("repo", "reader-2", "shared", json!(["src/a b.rs", "docs"])),
        ("repo", "elsewhere", "exclusive", json!(["src2"])),
        ("fork", "early", "exclusive", json!(["docs"])),
        ("plain", "no-tree", "exclusive", json!(null)),
    ] {
        let terms = json!({"resource": tree, "agent_id": agent, "mode": mode, "paths": paths, "ttl_seconds": 600});
        let lease = api.acquire(terms).await.is(200, "GRANTED");
        if agent == "early" {
            api.release(&lease, json!({})).await;
        }
    }
    api.acquire(json!({"resource": "fork", "agent_id": "whole"}))
        .await
        .is(200, "GRANTED");
    let wait = |agent, path| json!({"resource": "repo", "agent_id": agent, "paths": [path]});
    let _waiters = [
        api.enqueue(wait("writer", "src/a b.rs"), 1).await,
        api.enqueue(wait("other", "src2/x"), 2).await,
        api.enqueue(wait("second", "src"), 3).await,
    ];
    for typed in ["src/a b.rs", " ./src//a b.rs "] {
        let page = member.get(&format!("/paths?path={typed}")).await.is(200);
        page.says("whole holds everything")
            .says("reader-1 holds shared src")
            .says("reader-2 holds shared src/a b.rs")
            .says("ago reader-1 , reader-2 Cancel second waits")
            .says("reader-1 , reader-2 , writer (ahead in the queue)")
            .lacks("elsewhere")
            .lacks("no-tree");
    }
    member
        .get("/paths?path=tests&resource=repo")
        .await
        .says("Nobody holds it");
    member
        .get("/paths?path=tests&resource=plain")
        .await
        .says("no-tree holds");
    let refused = member.get("/paths?path=/home/me/src").await.is(400);
    assert!(
        refused.html.contains("id=\"path-note\" role=\"alert\""),
        "{}",
        refused.text()
    );
}
