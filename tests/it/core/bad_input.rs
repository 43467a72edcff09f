//! Bad input gets a JSON error that names the field, and changes nothing.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Answer, World};

fn nested(levels: usize) -> Value {
    (0..levels).fold(json!(1), |inner, _| json!([inner]))
}

#[tokio::test]
async fn each_bad_value_is_refused_by_the_name_of_its_field() {
    let World { a, db, .. } = &World::new().await;
    let lease = a.hold("job", 3600).await;
    let long = |chars: usize| "é".repeat(chars);
    let big = |bytes: usize| json!({"k": "x".repeat(bytes - 8)});
    let cases = [
        (
            "POST",
            "/v1/leases".to_owned(),
            json!({"resource": "new"}),
            json!({
                "resource": [null, "", "  ", ".", "..", "a\nb", "a\u{0}", "a\u{85}", long(513), 7, ["a"], {}],
                "agent_id": ["", long(129), "a\u{0}", 7],
                "ttl_seconds": [0, -1, 86401, 1.5, "", "soon", "NaN", "inf", true, [60], 1e300, u64::MAX],
                "mode": ["reader", "", 1],
                "capacity": [0, 1001, 2.5],
                "wait_seconds": [-1, 61],
                "unless_completed": ["yes", 1],
                "metadata": ["text", [], 1, big(1025), {"deep": nested(64)}],
                "request_id": ["", long(129), "a\u{0}", 7],
                "process_session_id": ["not-a-uuid", 7],
                "ttl": [60, null], "Resource": ["x"], "lease_id": ["x"],
            }),
        ),
        (
            "POST",
            "/v1/leases".to_owned(),
            json!({"resource": "new", "mode": "exclusive"}),
            json!({"capacity": [2]}),
        ),
        (
            "POST",
            "/v1/leases/batch".to_owned(),
            json!({"resources": ["new"]}),
            json!({
                "resources": [null, [], "a", ["a", "a"], ["a", ""], ["a", 1], (0..33).map(|n| n.to_string()).collect::<Vec<_>>()],
                "wait_seconds": [1], "capacity": [2],
            }),
        ),
        (
            "POST",
            lease.path("/renew"),
            json!({}),
            json!({"ttl_seconds": [0, 86401], "ttl": [5], "lease_id": ["x"]}),
        ),
        (
            "DELETE",
            lease.path(""),
            json!({"outcome": "failed"}),
            json!({"outcome": ["done", 1], "result": [big(32769)]}),
        ),
        (
            "DELETE",
            lease.path(""),
            json!({"result": 1}),
            json!({"outcome": [null]}),
        ),
        (
            "PUT",
            lease.path("/checkpoint"),
            json!({"data": 1}),
            json!({"data": [big(32769), nested(65)], "sequence": [-1, 0.5, "x"]}),
        ),
        (
            "POST",
            lease.path("/revoke"),
            json!({}),
            json!({"reason": ["", long(513)], "immediate": ["now"]}),
        ),
        (
            "POST",
            "/v1/resources/job/wait".to_owned(),
            json!({}),
            json!({"timeout_seconds": [0, 61]}),
        ),
        (
            "POST",
            "/v1/resources/job/verify".to_owned(),
            json!({"fencing_token": "1"}),
            json!({
                "fencing_token": [null, "", "x", "-1", "9007199254740992", 1.5], "operation": ["", long(129)],
            }),
        ),
        (
            "PUT",
            "/v1/resources/new/policy".to_owned(),
            json!({}),
            json!({
                "capacity": [0, 1001], "max_hold_seconds": [0, 31536001], "lock_delay_seconds": [-1, 86401],
            }),
        ),
        (
            "POST",
            "/v1/keys".to_owned(),
            json!({}),
            json!({
                "name": ["", long(129)], "role": ["root"], "prefix": [long(513), "\u{0}"],
                "expires_at": ["tomorrow", "2100-01-01", "2100-01-01T00:00:00", "9999-12-31T23:59:59-23:00", "2001-01-01T00:00:00Z", 5],
            }),
        ),
    ];
    let before = db.contents().await;
    for (method, path, valid, bad_values) in cases {
        for (field, values) in bad_values.as_object().unwrap() {
            for value in values.as_array().unwrap() {
                let mut body = valid.clone();
                body[field] = value.clone();
                let refused = a.call(method.parse().unwrap(), &path, body).await;
                assert_eq!(
                    (refused.code, &refused["field"]),
                    (400, &json!(field)),
                    "{path} {field}={value}: {}",
                    refused.body
                );
                assert!(
                    refused
                        .is_invalid(field)
                        .text("message")
                        .contains(field.as_str())
                );
            }
        }
    }
    a.put(&lease.path("/checkpoint"), json!({}))
        .await
        .is_invalid("data");
    assert_eq!(db.contents().await, before);

    let largest = json!({
        "resource": long(512), "agent_id": long(128), "request_id": long(128), "ttl_seconds": 86400,
        "capacity": 1000, "metadata": big(1024),
    });
    a.acquire(largest).await.is(200, "GRANTED");
    for data in [big(32768), nested(64), Value::Null] {
        a.put(&lease.path("/checkpoint"), json!({"data": data}))
            .await
            .is(200, "SAVED");
    }
}

#[tokio::test]
async fn a_body_that_cannot_be_read_gets_its_cause() {
    let World { a, db, .. } = &World::new().await;
    let valid = r#"{"resource": "café"}"#;
    let utf16 = |to_bytes: fn(u16) -> [u8; 2], bom: &str| -> Vec<u8> {
        format!("{bom}{valid}")
            .encode_utf16()
            .flat_map(to_bytes)
            .collect()
    };
    let deep = format!(
        r#"{{"resource": "a", "metadata": {{"k": {}{}}}}}"#,
        "[".repeat(30_000),
        "]".repeat(30_000)
    );
    let cases: [(Vec<u8>, &str, &str); 14] = [
        (b"{\0}\0".into(), "body", "UTF-8"),
        (utf16(u16::to_le_bytes, "\u{feff}"), "body", "UTF-8"),
        (utf16(u16::to_be_bytes, "\u{feff}"), "body", "UTF-8"),
        (utf16(u16::to_le_bytes, ""), "body", "UTF-8"),
        (b"{\"resource\": \"caf\xe9\"}".into(), "body", "UTF-8"),
        (b"resource=job".into(), "body", "JSON object"),
        (b"[]".into(), "body", "JSON object"),
        (br#"{"resource": "job""#.into(), "body", "line 1 column 18"),
        (br#"{"resource": "job"} {}"#.into(), "body", "trailing"),
        (
            br#"{"resource": "a", "resource": "b"}"#.into(),
            "resource",
            "twice",
        ),
        (br#"{"resource": "\ud800"}"#.into(), "resource", "string"),
        (
            br#"{"resource": "a", "metadata": {"k": "\ud800"}}"#.into(),
            "metadata",
            "cannot be stored",
        ),
        (deep.into(), "metadata", "nested"),
        (Vec::new(), "resource", "required"),
    ];
    let send = |body: Vec<u8>| Answer::to(a.request(Method::POST, "/v1/leases").body(body));
    for (body, field, cause) in cases {
        let refused = send(body).await.is_invalid(field);
        assert!(refused.text("message").contains(cause), "{}", refused.body);
    }
    assert_eq!(db.count("resources").await, 0);

    let padded = |bytes: usize| [valid.as_bytes(), &vec![b' '; bytes - valid.len()]].concat();
    send(padded(65_537)).await.is(413, "TOO_LARGE");
    send(padded(10_000_000)).await.is(413, "TOO_LARGE");
    send(padded(65_536)).await.is(200, "GRANTED");
}

#[tokio::test]
async fn bad_paths_queries_and_methods_get_json_too() {
    let World { a, .. } = &World::new().await;
    for (path, field) in [
        ("/v1/leases/not-a-uuid", "lease_id"),
        ("/v1/leases/%FF", "lease_id"),
        ("/v1/resources/%FF/status", "resource"),
        ("/v1/resources/a%00b/status", "resource"),
        ("/v1/resources/%20/status", "resource"),
        ("/v1/leases?limit=0", "limit"),
        ("/v1/leases?limit=1001", "limit"),
        ("/v1/leases?limit=1&limit=2", "limit"),
        ("/v1/leases?cursor=zz", "cursor"),
        ("/v1/leases?cursor=313a00", "cursor"),
        ("/v1/leases?prefix=%00", "prefix"),
        ("/v1/resources/a/history?cursor=61", "cursor"),
        ("/v1/keys?cursor=61", "cursor"),
        ("/v1/usage?month=1", "month"),
    ] {
        a.get(path).await.is_invalid(field);
    }
    for path in [
        "/v1",
        "/v2/leases",
        "/v1/resources/a/nothing",
        "/v1/resources/status",
    ] {
        a.get(path).await.is(404, "NOT_FOUND");
    }
    let wrong_method = a
        .put("/v1/leases", Value::Null)
        .await
        .is(405, "METHOD_NOT_ALLOWED");
    assert!(wrong_method.header("allow").unwrap().contains("POST"));
}
