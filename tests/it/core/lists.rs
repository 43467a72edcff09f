//! Every list is paged.

use serde_json::{Value, json};

use crate::support::api::column;
use crate::support::{Api, World};

/// One field of every row, read two rows at a time.
async fn all(api: &Api, path: &str, rows: &str, field: &str) -> Value {
    let (mut found, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = api.get(&format!("{path}&limit=2&cursor={cursor}")).await;
        let values = column(&page[rows], field).as_array().unwrap().clone();
        assert!(values.len() == 2 || page["next_cursor"].is_null());
        assert!(
            !values.is_empty() || cursor.is_empty(),
            "a cursor led to an empty page"
        );
        found.extend(values);
        match page["next_cursor"].as_str() {
            Some(next) => cursor = next.to_owned(),
            None => return found.into(),
        }
    }
}

#[tokio::test]
async fn live_leases_and_resources_are_listed_by_prefix() {
    let World { a, b, db, .. } = &World::new().await;
    for (name, agent) in [
        ("a_b", "x"),
        ("a:b", "y"),
        ("a\u{10FFFF}z", "x"),
        ("b", "x"),
    ] {
        a.acquire(json!({"resource": name, "agent_id": agent, "ttl_seconds": 600}))
            .await;
    }
    for _ in 0..3 {
        a.acquire(json!({"resource": "a%pool", "capacity": 3, "ttl_seconds": 600}))
            .await;
    }
    a.release(&a.hold("a-released", 600).await, Value::Null)
        .await;
    a.hold("a-expired", 10).await;
    db.step_clock(10).await;

    let live = json!(["a%pool", "a%pool", "a%pool", "a:b", "a_b", "a\u{10FFFF}z"]);
    assert_eq!(
        all(b, "/v1/leases?prefix=a", "leases", "resource").await,
        live
    );
    assert_eq!(
        all(b, "/v1/leases?prefix=a%25", "leases", "slot").await,
        json!([0, 1, 2])
    );
    assert_eq!(
        all(b, "/v1/leases?prefix=a_", "leases", "resource").await,
        json!(["a_b"])
    );
    assert_eq!(
        all(b, "/v1/leases?agent_id=x", "leases", "resource").await,
        json!(["a_b", "a\u{10FFFF}z", "b"])
    );
    assert_eq!(
        all(b, "/v1/leases?prefix=none", "leases", "resource").await,
        json!([])
    );

    let names = json!([
        "a%pool",
        "a-expired",
        "a-released",
        "a:b",
        "a_b",
        "a\u{10FFFF}z"
    ]);
    assert_eq!(
        all(b, "/v1/resources?prefix=a", "resources", "resource").await,
        names
    );
    assert_eq!(
        all(b, "/v1/resources?prefix=a", "resources", "active").await,
        json!([3, 0, 0, 1, 1, 1])
    );
}

#[tokio::test]
async fn history_is_newest_first_and_keys_oldest_first() {
    let World { a, b, .. } = &World::new().await;
    for name in ["1", "2", "3", "4", "5"] {
        a.release(
            &a.acquire(json!({"resource": "job", "agent_id": name}))
                .await,
            Value::Null,
        )
        .await;
        a.post("/v1/keys", json!({"name": name})).await;
    }
    assert_eq!(
        all(b, "/v1/resources/job/history?", "leases", "agent_id").await,
        json!(["5", "4", "3", "2", "1"])
    );
    assert_eq!(
        all(b, "/v1/keys?", "keys", "name").await,
        json!(["first key", "1", "2", "3", "4", "5"])
    );
}

#[tokio::test]
async fn replies_show_a_bounded_number_of_holders() {
    let World { a, .. } = &World::new().await;
    let request = json!({"resource": "pool", "capacity": 101, "ttl_seconds": 600});
    for _ in 0..101 {
        a.acquire(request.clone()).await.is(200, "GRANTED");
    }
    let length = |rows: &Value| rows.as_array().unwrap().len();
    assert_eq!(length(&a.acquire(request).await["holders"]), 10);
    assert_eq!(
        length(&a.status("pool").await.has(json!({"active": 101}))["holders"]),
        100
    );
    assert_eq!(length(&a.get("/v1/leases").await["leases"]), 100);
}
