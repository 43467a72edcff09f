//! A service with no mail, and settings that are wrong.

use std::net::TcpListener;

use serde_json::json;
use tempfile::TempDir;

use super::browser::Browser;
use super::mailbox::token_in;
use crate::support::{Node, World, fencepost};

#[tokio::test]
async fn with_no_mail_sign_up_is_off_and_the_operator_prints_links() {
    let World { a, db, .. } = &World::new().await;
    let sign_up = json!({"email": "ops@example.com", "project": "jobs"});
    a.post("/v1/signups", sign_up).await.is(403, "FORBIDDEN");
    a.post("/webhooks/stripe", json!({}))
        .await
        .is(404, "NOT_FOUND");
    let mut browser = Browser::new(&a.url);
    browser.get("/").await.lacks("/signup");
    browser.get("/signup").await.says("Sign-up is off");
    browser
        .get("/login")
        .await
        .says("fencepost admin login-link");

    let link = db.admin(&["login-link", "--public-url", &a.url]);
    let link = link["url"].as_str().unwrap();
    assert!(link.starts_with(&a.url));
    let page = browser.confirm(&token_in(link)).await.leads_to("/console");
    // Over plain HTTP a browser would drop such a cookie.
    assert!(!page.header("set-cookie").contains("Secure"));
    browser
        .post("/console", &[("project", "second")])
        .await
        .is(200);
    browser
        .get("/console")
        .await
        .says("main unlimited")
        .says("second unlimited");
}

#[test]
fn a_wrong_setting_gets_one_line_that_repeats_no_secret() {
    // Nothing is served at either: each node must stop before it gets so far.
    let (folder, port) = (
        TempDir::new().unwrap(),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let database = format!("postgres:///none?host={}", folder.path().display());
    let host = port.local_addr().unwrap();
    let site = "--public-url https://leases.example";
    let stripe = format!(
        "{site} --stripe-secret-key hunter2 --stripe-price-id price_1 --stripe-api-url http://{host}"
    );
    for (settings, named) in [
        (
            format!("--smtp-url smtp://{host} --mail-from a@example.com"),
            "--public-url",
        ),
        (format!("{site} --smtp-url smtp://{host}"), "--mail-from"),
        (
            format!("{site} --smtp-url smtp://{host} --mail-from nobody"),
            "--mail-from",
        ),
        (
            format!("{site} --smtp-url imap://me:hunter2@{host} --mail-from a@example.com"),
            "--smtp-url",
        ),
        (
            format!(
                "{site} --smtp-url smtps://{host} --mail-from a@example.com --smtp-ca-file Cargo.toml"
            ),
            "--smtp-ca-file",
        ),
        (
            format!(
                "{site} --smtp-url smtp://me:hunter2@{host}?tls=off --mail-from a@example.com --smtp-ca-file ca.pem"
            ),
            "--smtp-ca-file needs",
        ),
        (
            format!(
                "{site} --smtp-url smtp://{host} --mail-from a@example.com --smtp-ca-file ca.pem"
            ),
            "--smtp-ca-file needs",
        ),
        (
            format!("{site} --smtp-url smtps://{host}?tls=off --mail-from a@example.com"),
            "?tls=off",
        ),
        ("--contact javascript:help".to_owned(), "--contact"),
        (format!("{site}/path"), "--public-url"),
        ("--trusted-proxies everyone".to_owned(), "--trusted-proxies"),
        (stripe.clone(), "--stripe-webhook-secret"),
        (
            format!("{stripe} --stripe-webhook-secret="),
            "--stripe-webhook-secret",
        ),
    ] {
        let mut serve = Node::command(&database);
        let output = serve.args(settings.split(' ')).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && said.lines().count() == 1,
            "{said}"
        );
        assert!(said.contains(named) && !said.contains("hunter2"), "{said}");
    }
    let mut help = fencepost();
    for name in ["SMTP_URL", "STRIPE_SECRET_KEY", "STRIPE_WEBHOOK_SECRET"] {
        help.env(format!("FENCEPOST_{name}"), "hunter2");
    }
    let help = String::from_utf8(help.args(["serve", "--help"]).output().unwrap().stdout).unwrap();
    assert!(help.contains("--smtp-url") && !help.contains("hunter2"));
}
