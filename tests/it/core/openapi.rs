//! The OpenAPI document and its page.

use serde_json::{Value, json};

use crate::support::World;

/// After a deliberate change: `UPDATE_OPENAPI=1 cargo test --test it openapi`.
#[tokio::test]
async fn the_document_in_docs_is_the_one_served() {
    let world = World::new().await;
    let served = world.a.with_key("").get("/openapi.json").await.body;
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/openapi.json");
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(path, format!("{served:#}\n")).unwrap();
    }
    let kept: Value = std::fs::read_to_string(path).unwrap().parse().unwrap();
    assert!(served == kept, "docs/openapi.json is out of date");
}

#[tokio::test]
async fn every_documented_field_is_read_within_its_documented_range() {
    let World { a, .. } = &World::new().await;
    let document = a.get("/openapi.json").await.body;
    let valid = json!({"resource": "x", "resources": ["x"], "waiter_id": uuid::Uuid::nil(), "lease_ids": [uuid::Uuid::nil()], "data": 1, "fencing_token": "1"});
    let mut checked = 0;
    for (path, methods) in document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(path, _)| !path.contains("signups"))
    {
        let path = ["{lease_id}", "{key_id}", "{resource}"]
            .iter()
            .fold(path.clone(), |path, name| {
                path.replace(name, &uuid::Uuid::nil().to_string())
            });
        for (method, operation) in methods.as_object().unwrap() {
            let body = operation["requestBody"].to_string();
            let Some((_, name)) = body.split_once("#/components/schemas/") else {
                continue;
            };
            let schema = &document["components"]["schemas"][name.split('"').next().unwrap()];
            let required = schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            let base: Value = required
                .map(|field| (field, valid[field].clone()))
                .collect();
            for (field, rules) in schema["properties"].as_object().unwrap() {
                let mut probes = vec![(base[field].clone(), true)];
                for (bound, beyond) in [("minimum", -1), ("maximum", 1)] {
                    let limit = rules[bound].as_i64();
                    probes.extend(limit.map(|limit| (json!(limit + beyond), false)));
                    probes.extend(
                        limit
                            .filter(|_| field != "wait_seconds")
                            .map(|limit| (json!(limit), true)),
                    );
                }
                if let Some(limit) = rules["maxLength"].as_u64().map(|limit| limit as usize) {
                    probes.extend([
                        (json!("x".repeat(limit)), true),
                        (json!("x".repeat(limit + 1)), false),
                    ]);
                }
                for (value, accepted) in probes {
                    let mut body = base.clone();
                    body[field] = value;
                    if ["max_attempts", "count"].contains(&field.as_str()) && !body[field].is_null()
                    {
                        body["unless_completed"] = true.into();
                    }
                    if path.ends_with("/batch") && field != "count" {
                        body["count"] = 1.into();
                    }
                    let answer = a
                        .call(method.to_uppercase().parse().unwrap(), &path, body.clone())
                        .await;
                    assert_eq!(
                        answer.code != 400,
                        accepted,
                        "{method} {path} {body}: {}",
                        answer.body
                    );
                    checked += 1;
                }
            }
        }
    }
    assert!(checked > 100, "only {checked} probes were made");
}

#[tokio::test]
async fn the_docs_page_loads_everything_from_the_node() {
    let World { a, .. } = &World::new().await;
    let fetch = async |path: &str| {
        let response = a.http.get(format!("{}{path}", a.url)).send().await.unwrap();
        response.error_for_status().unwrap().bytes().await.unwrap()
    };
    let page = String::from_utf8(fetch("/docs").await.into()).unwrap();
    let links: Vec<_> = ["src=\"", "href=\""]
        .iter()
        .flat_map(|attribute| page.split(attribute).skip(1))
        .collect();
    assert!(links.len() >= 3);
    for link in links.iter().filter_map(|rest| rest.split('"').next()) {
        assert!(!link.contains("//"), "{link}");
        assert!(
            !fetch(&format!("/docs/{}", link.trim_start_matches("./")))
                .await
                .is_empty()
        );
    }
    let settings = String::from_utf8(fetch("/docs/swagger-initializer.js").await.into()).unwrap();
    assert!(
        settings.contains("/openapi.json") && settings.contains(r#""validatorUrl": "none""#),
        "{settings}"
    );
}
