//! How a node treats its SMTP server. `scripts/checks/console` adds a real one, with TLS.

use super::mailbox::Mailbox;
use super::site::{PUBLIC_URL, Site};
use crate::support::{Database, Node, eventually};

#[tokio::test]
async fn a_node_greets_with_its_public_name_and_gives_up_only_on_a_wrong_address() {
    let site = Site::with_args(&["--sweep-interval", "1s"]).await;
    let (db, mailbox) = (&site.world.db, &site.mailbox);
    db.freeze_clock().await;
    *mailbox.refusal.lock().unwrap() = Some("550 5.1.1 No such user\r\n");
    site.ask_to_sign_up("nobody@example.com", "jobs").await;
    db.await_count("outbox", 0).await;
    assert_eq!(
        mailbox.commands.lock().unwrap()[0],
        "EHLO leases.example\r\n"
    );

    *mailbox.refusal.lock().unwrap() = Some("550 5.4.5 Daily sending limit exceeded\r\n");
    site.ask_to_sign_up("ops@example.com", "jobs").await;
    let clock = db.function("clock").await;
    let postponed =
        format!("outbox where attempts = 1 and due_at < {clock}() + interval '1 minute'");
    db.await_count(&postponed, 1).await;
    *mailbox.refusal.lock().unwrap() = None;
    db.step_clock(60).await;
    assert_eq!(
        site.confirm(&mailbox.take_token("ops@example.com").await)
            .await
            .code,
        200
    );
}

/// The mail is for `ops@example.com`.
async fn node_with_a_mail_to_send(db: &Database, smtp_url: &str, from: &str) -> Node {
    let settings = [
        "--smtp-url",
        smtp_url,
        "--mail-from",
        from,
        "--public-url",
        PUBLIC_URL,
    ];
    let node = Node::start(&db.url, &settings);
    let form = serde_json::json!({"email": "ops@example.com", "project": "jobs"});
    node.api("")
        .post("/v1/signups", form)
        .await
        .is(202, "ACCEPTED");
    node
}

#[tokio::test]
async fn a_senders_name_stays_a_name() {
    // All but the first are the same name as an encoded word (RFC 2047).
    for (from, name) in [
        ("a@example.com", "Fencepost"),
        ("Acme, Inc. <a@example.com>", "=?utf-8?b?QWNtZSwgSW5jLg==?="),
        (
            r#"The "Ops" <Team> <a@example.com>"#,
            "=?utf-8?b?VGhlICJPcHMiIDxUZWFtPg==?=",
        ),
        ("Café <a@example.com>", "=?utf-8?b?Q2Fmw6k=?="),
    ] {
        let (db, mailbox) = (Database::new().await, Mailbox::open().await);
        let _node = node_with_a_mail_to_send(&db, &mailbox.url, from).await;
        let mail = mailbox.take("ops@example.com").await;
        let header = format!("From: {name} <a@example.com>");
        for line in [&header, "Auto-Submitted: auto-generated"] {
            assert!(mail.lines().any(|found| found == line), "{mail}");
        }
    }
}

#[tokio::test]
async fn a_password_goes_in_the_clear_only_with_tls_off() {
    let with_tls = "250-hello\r\n250-STARTTLS\r\n250 AUTH PLAIN\r\n";
    let without_tls = "250-hello\r\n250 AUTH PLAIN\r\n";
    for (login, query, offer, failure) in [
        ("me:hunter2@", "", with_tls, Some("not now")),
        ("me:hunter2@", "", without_tls, Some("?tls=off")),
        (
            "me:hunter2@",
            "?tls=opportunistic",
            without_tls,
            Some("?tls=off"),
        ),
        ("me:hunter2@", "?tls=off", with_tls, None),
        ("", "", with_tls, None),
    ] {
        let (db, mailbox) = (Database::new().await, Mailbox::open().await);
        *mailbox.offer.lock().unwrap() = offer;
        let url = mailbox.url.replace("//", &format!("//{login}")) + query;
        let node = node_with_a_mail_to_send(&db, &url, "a@example.com").await;
        match failure {
            Some(cause) => eventually(cause, async || node.log().contains(cause)).await,
            None => drop(mailbox.take("ops@example.com").await),
        }
        let commands = mailbox.commands.lock().unwrap().concat();
        assert_eq!(commands.contains("AUTH"), query == "?tls=off", "{commands}");
        assert_eq!(commands.contains("MAIL"), failure.is_none(), "{commands}");
        assert!(!node.log().contains("hunter2"));
    }
}
