//! The Rust SDK has each call of the OpenAPI document, and sends each of its fields. Its replies are
//! the types that the document is made from.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::http::{Method, StatusCode, Uri};
use fencepost_client::Client;
use fencepost_client::wire::fields::{Kind, Request, Value as FieldValue};
use fencepost_client::wire::*;
use serde_json::{Map, Value};
use time::OffsetDateTime;
use tokio::net::TcpListener;
use uuid::Uuid;

/// Routes, each with the names of the fields that are not in its path.
type Calls = BTreeMap<String, BTreeSet<String>>;

const LEFT_OUT: [&str; 4] = [
    // For probes and Prometheus.
    "GET /healthz",
    "GET /readyz",
    "GET /v1/metrics",
    // The SDK releases by POST.
    "DELETE /v1/leases/{}",
];

/// A request in which every field is set.
fn full<R: Request>() -> R {
    let Ok(request) = R::from_values::<Infallible>(|field| {
        Ok(match field.kind {
            Kind::Integer { min: ..0, .. } => FieldValue::Signed(1),
            Kind::Integer { max, .. } if max <= i32::MAX.into() => FieldValue::Integer(1),
            Kind::Integer { .. } | Kind::Token => FieldValue::Long(1),
            Kind::Flag => FieldValue::Flag(true),
            Kind::Word { words, .. } => FieldValue::Text(words[0].to_owned()),
            Kind::Uuid => FieldValue::Uuid(Uuid::nil()),
            Kind::LeaseIds { .. } => FieldValue::Uuids(vec![Uuid::nil()]),
            Kind::Time => FieldValue::Time(Timestamp(OffsetDateTime::UNIX_EPOCH)),
            Kind::Json { .. } | Kind::JsonObject { .. } => FieldValue::Json(JsonText::default()),
            Kind::Resources { .. } | Kind::Paths => FieldValue::Texts(vec!["text".to_owned()]),
            Kind::Text { .. }
            | Kind::Resource
            | Kind::RequestId
            | Kind::Month
            | Kind::Cursor(_) => FieldValue::Text("text".to_owned()),
        })
    });
    request
}

/// With `{}` for each part that varies.
fn route(method: &str, path: &str) -> String {
    let varies =
        |part: &str| part.starts_with('{') || part == "text" || part.parse::<Uuid>().is_ok();
    let parts: Vec<_> = (path
        .split('/')
        .map(|part| if varies(part) { "{}" } else { part }))
    .collect();
    format!("{} {}", method.to_uppercase(), parts.join("/"))
}

fn documented() -> Calls {
    let document: Value = serde_json::from_str(include_str!("../../../docs/openapi.json")).unwrap();
    let mut calls = Calls::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item
            .as_object()
            .unwrap()
            .iter()
            .filter(|(key, _)| *key != "parameters")
        {
            let body = &operation["requestBody"]["content"]["application/json"]["schema"];
            let reference = body["$ref"].as_str().or(body["oneOf"][0]["$ref"].as_str());
            let schema = reference.map(|reference| document.pointer(&reference[1..]).unwrap());
            let in_body = (schema.into_iter())
                .flat_map(|schema| schema["properties"].as_object().unwrap().keys().cloned());
            let in_query = operation["parameters"].as_array().into_iter().flatten();
            let in_query = in_query.map(|parameter| parameter["name"].as_str().unwrap().to_owned());
            calls.insert(route(method, path), in_body.chain(in_query).collect());
        }
    }
    calls
}

#[tokio::test]
async fn it_has_each_call_and_field_of_the_document() {
    let sent = Arc::<Mutex<Calls>>::default();
    let recorded = sent.clone();
    let record = async move |method: Method, uri: Uri, body: Bytes| {
        let in_body: Map<String, Value> = serde_json::from_slice(&body).unwrap_or_default();
        let in_query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let fields = (in_body.keys().cloned()).chain(in_query.map(|(name, _)| name.into_owned()));
        (recorded.lock().unwrap()).insert(route(method.as_str(), uri.path()), fields.collect());
        let refusal = r#"{"status": "FORBIDDEN", "message": "only recorded"}"#;
        (StatusCode::FORBIDDEN, refusal)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::new(format!("http://{}", listener.local_addr().unwrap()), "key").unwrap();
    tokio::spawn(axum::serve(listener, Router::new().fallback(record)).into_future());

    macro_rules! call {
        ($($method:ident($($argument:expr),*);)+) => {
            $(client.$method($($argument),*).await.unwrap_err();)+
        };
    }
    call! {
        acquire(full::<AcquireRequest>());
        acquire_batch(full::<BatchRequest>());
        renew(full::<RenewRequest>());
        renew_many(full::<RenewManyRequest>());
        release(full::<ReleaseRequest>());
        release_many(full::<ReleaseManyRequest>());
        checkpoint(full::<CheckpointRequest>());
        drop_checkpoint(full::<DropCheckpointRequest>());
        revoke(full::<RevokeRequest>());
        get_lease(full::<GetLeaseRequest>());
        status(full::<StatusRequest>());
        wait(full::<WaitRequest>());
        verify(full::<VerifyRequest>());
        conflicts(full::<ConflictsRequest>());
        history(full::<HistoryRequest>());
        list_leases(full::<ListLeasesRequest>());
        list_resources(full::<ListResourcesRequest>());
        get_policy(full::<GetPolicyRequest>());
        set_policy(full::<PolicyRequest>());
        update_policy(full::<PolicyUpdate>());
        delete_policy(full::<DeletePolicyRequest>());
        clear_checkpoint(full::<ClearRequest>());
        freeze(full::<FreezeRequest>());
        unfreeze(full::<UnfreezeRequest>());
        cancel(full::<CancelRequest>());
        audit(full::<AuditRequest>());
        list_keys(full::<ListKeysRequest>());
        create_key(full::<KeyRequest>());
        rotate_key(full::<RotateRequest>());
        revoke_key(full::<RevokeKeyRequest>());
        usage(full::<UsageRequest>());
        usage_breakdown(full::<UsageBreakdownRequest>());
        incidents(full::<IncidentsRequest>());
        progress(full::<ProgressRequest>());
        sign_up("you@example.com", "jobs");
        confirm_sign_up("token");
    }

    let mut expected = documented();
    for route in LEFT_OUT {
        assert!(expected.remove(route).is_some(), "{route} is gone");
    }
    let mut sent = sent.lock().unwrap();
    for (route, fields) in expected {
        assert_eq!(sent.remove(&route), Some(fields), "{route}");
    }
    assert_eq!(*sent, Calls::new(), "these are not in the document");
}
