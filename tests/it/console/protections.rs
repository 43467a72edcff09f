//! Cookies, headers and the bounds on a request.

use reqwest::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::site::Site;
use crate::support::{PATIENCE, World};

#[tokio::test]
async fn cookies_are_secure_and_signing_in_gets_a_new_secret() {
    let site = Site::new().await;
    let token = site.sign_up_token("ops@example.com", "jobs").await;
    let mut browser = site.browser();
    let form = browser.get(&format!("/confirm?token={token}")).await;
    let mut before = browser.clone();
    let signed_in = browser.post("/confirm", &[("token", &token)]).await;
    for (page, name) in [(form, "visitor"), (signed_in, "session")] {
        let cookie = page.header("set-cookie");
        assert!(
            cookie.starts_with(&format!("__Host-fencepost_{name}=")),
            "{cookie}"
        );
        for attribute in ["; Path=/;", "; HttpOnly", "; SameSite=Lax", "; Secure"] {
            assert!(cookie.contains(attribute), "{cookie}");
        }
    }
    let planted = before.cookies["__Host-fencepost_visitor"].clone();
    before
        .cookies
        .insert("__Host-fencepost_session".to_owned(), planted);
    before.get("/console").await.leads_to("/login");

    // A sibling host can set a cookie only without the prefix.
    let session = browser.cookies.remove("__Host-fencepost_session").unwrap();
    browser
        .cookies
        .insert("fencepost_session".to_owned(), session);
    browser.get("/console").await.leads_to("/login");
}

#[tokio::test]
async fn every_reply_has_the_strict_headers_and_no_inline_code() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    member.api.hold("job", 60).await;
    let paths = fencepost::console::routes()
        .into_iter()
        .map(|(path, _)| path);
    for path in paths.chain(["/console/nowhere".to_owned()]) {
        let path = path.replace("{project_id}", &member.project_id);
        let page = member.browser.get(&format!("{path}?resource=job")).await;
        let policy = page.header("content-security-policy");
        assert!(
            policy.starts_with("default-src 'none';") && policy.contains("frame-ancestors 'none'"),
            "{path}"
        );
        assert!(!policy.contains("unsafe") && !policy.contains('*'));
        for (name, value) in [
            ("cache-control", "no-store"),
            ("referrer-policy", "no-referrer"),
            ("x-content-type-options", "nosniff"),
            ("strict-transport-security", "max-age=31536000"),
        ] {
            assert_eq!(page.header(name), value, "{path}");
        }
        page.lacks(" style=")
            .lacks("<style")
            .lacks("<script>")
            .lacks("src=\"http")
            .lacks("href=\"http");
    }
}

#[tokio::test]
async fn assets_are_cached_only_under_their_version() {
    let site = Site::new().await;
    let mut browser = site.browser();
    let front = browser.get("/").await;
    let stylesheet = front.find("rel=\"stylesheet\" href=\"", "\"").unwrap();
    assert!(
        browser
            .get(stylesheet)
            .await
            .is(200)
            .header("cache-control")
            .contains("immutable")
    );
    let stale = browser.get("/assets/console.css?0").await.is(200);
    assert_eq!(stale.header("cache-control"), "no-cache");
    browser.get("/assets/..%2FCargo.toml").await.is(404);
}

#[tokio::test]
async fn a_form_that_is_too_large_is_refused() {
    let site = Site::new().await;
    let mut visitor = site.visitor().await;
    let page = visitor
        .post("/login", &[("email", &"x".repeat(70_000))])
        .await;
    page.is(413).says("64 KiB");
    let garbage = visitor
        .request(Method::POST, "/login")
        .body(vec![0xff; 100]);
    visitor.send(garbage).await.is(403);
}

#[tokio::test]
async fn forms_and_mcp_honour_the_body_timeout() {
    let World { a, .. } = &World::with_args(&["--body-timeout", "1s"]).await;
    for path in ["/login", "/mcp"] {
        let mut socket = TcpStream::connect(a.url.trim_start_matches("http://"))
            .await
            .unwrap();
        let head = format!(
            "Host: x\r\nAuthorization: Bearer {}\r\nConnection: close\r\nContent-Length: 2",
            a.key
        );
        let request = format!("POST {path} HTTP/1.1\r\n{head}\r\n\r\n{{");
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut reply = String::new();
        tokio::time::timeout(PATIENCE, socket.read_to_string(&mut reply))
            .await
            .unwrap()
            .unwrap();
        assert!(
            reply.starts_with("HTTP/1.1 408") && reply.contains("send it again"),
            "{reply}"
        );
    }
}
