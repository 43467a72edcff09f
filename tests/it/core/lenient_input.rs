//! Requests as people really send them mean the same as clean ones.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Answer, World};

#[tokio::test]
async fn every_spelling_replays_the_clean_request() {
    let World { a, .. } = &World::new().await;
    let lease = a
        .acquire(json!({"resource": "job", "ttl_seconds": 600, "request_id": "r"}))
        .await;
    let body = |extra: &str| format!(r#"{{"resource": "job", "request_id": "r", {extra}}}"#);
    let clean = body(r#""ttl_seconds": 600"#);
    let post = |path: &str, body: &str| a.request(Method::POST, path).body(body.to_owned());
    let mut requests = vec![
        post("/v1/leases/", &clean),
        post(
            "/v1/leases?ttl_seconds=600",
            r#"{"resource": "job", "request_id": null}"#,
        )
        .header("Idempotency-Key", "\"r\""),
        post("/v1/leases", &clean).header("content-type", "application/x-www-form-urlencoded"),
        post("/v1/leases", &clean).header("content-type", "text/plain; charset=UTF-8"),
        a.http
            .post(format!("{}/v1/leases", a.url))
            .header("authorization", format!("bearer  {}", a.key))
            .body(clean.clone()),
    ];
    for spelling in [
        format!("\u{feff}{clean}"),
        format!("\r\n{}\r\n", clean.replace(", ", ",\r\n\t")),
        body(r#""ttl_seconds": "600""#),
        body(r#""ttl_seconds": 600.0, "capacity": "1""#),
        body(r#""ttl_seconds": 6e2, "mode": "EXCLUSIVE", "unless_completed": "False""#),
        body(
            r#""ttl_seconds": 600, "agent_id": null, "mode": null, "capacity": null, "metadata": null"#,
        ),
    ] {
        requests.push(post("/v1/leases", &spelling));
    }
    for request in requests {
        Answer::to(request)
            .await
            .is(200, "GRANTED")
            .has(json!({"replayed": true, "lease_id": lease["lease_id"]}));
    }

    let shouted = format!("/v1/leases/{}/renew", lease.text("lease_id").to_uppercase());
    for no_fields in ["", " \r\n", "{}", "null"] {
        Answer::to(post(&shouted, no_fields))
            .await
            .is(200, "RENEWED");
    }
    assert_eq!(
        a.get("/v1/leases?prefix=&agent_id=&limit=&cursor=").await["leases"][0]["resource"],
        "job"
    );
}

#[tokio::test]
async fn users_json_comes_back_as_it_was_sent() {
    let World { a, .. } = &World::new().await;
    let data = r#"{"big":123456789012345678901234567890,"exact":0.10000000000000000001,"huge":1e999,"none":null,"text":"\u0000\"<'"}"#;
    let acquire = || {
        a.request(Method::POST, "/v1/leases")
            .body(format!(r#"{{"resource": "job", "metadata": {data}}}"#))
    };
    let lease = Answer::to(acquire()).await.is(200, "GRANTED");
    Answer::to(
        a.request(Method::PUT, &lease.path("/checkpoint"))
            .body(format!(r#"{{"data": {data}}}"#)),
    )
    .await
    .is(200, "SAVED");

    let text = async |request: reqwest::RequestBuilder| {
        request.send().await.unwrap().text().await.unwrap()
    };
    assert!(
        text(acquire())
            .await
            .contains(&format!(r#""metadata":{data}"#))
    );
    a.release(&lease, Value::Null).await.is(200, "RELEASED");
    assert!(text(acquire()).await.contains(&format!(r#""data":{data}"#)));
}

#[tokio::test]
async fn an_offset_needs_no_colon_and_a_wrong_word_is_given_the_choices() {
    let World { a, .. } = &World::new().await;
    for time in [
        "2100-01-01T12:00:00+0000",
        "2100-01-01T17:30:00+0530",
        "2100-01-01T04:00:00.000-0800",
    ] {
        a.post("/v1/keys", json!({"expires_at": time}))
            .await
            .has(json!({"expires_at": "2100-01-01T12:00:00.000000Z"}));
    }
    a.post(
        "/v1/keys",
        json!({"expires_at": "2100-01-01T12:00:00+2500"}),
    )
    .await
    .is_invalid("expires_at");
    a.post("/v1/keys", json!({"role": "owner"}))
        .await
        .has(json!({"message": "role must be reader, worker or admin"}));
}
