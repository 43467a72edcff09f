//! The Rust SDK's released request structs, each written out in full as a program may have it.
//! A new field would stop this file from compiling, and those programs too: never add one here.

use fencepost_client::wire::{
    AcquireRequest, BatchRequest, CheckpointRequest, FencingToken, JsonText, KeyRequest, Mode,
    Outcome, PageRequest, PolicyRequest, ReleaseRequest, RenewRequest, RevokeRequest, Role,
    RotateRequest, Timestamp, VerifyRequest, WaitRequest,
};
use serde::Serialize;
use serde_json::{Value, json};
use time::OffsetDateTime;
use uuid::Uuid;

const SESSION: Uuid = Uuid::from_u128(7);

#[track_caller]
fn assert_sent_as(request: impl Serialize, body: Value) {
    assert_eq!(serde_json::to_value(request).unwrap(), body);
}

fn object() -> JsonText {
    JsonText::from_text(r#"{"a":1}"#).unwrap()
}

fn text(value: &str) -> Option<String> {
    Some(value.to_owned())
}

#[test]
fn requests_for_leases() {
    assert_sent_as(
        AcquireRequest {
            resource: String::from("job"),
            agent_id: text("worker"),
            ttl_seconds: Some(30_u32),
            mode: Some(Mode::Semaphore),
            capacity: Some(2_u32),
            wait_seconds: Some(5_u32),
            unless_completed: Some(true),
            metadata: Some(object()),
            request_id: text("id"),
            process_session_id: Some(SESSION),
        },
        json!({
            "resource": "job", "agent_id": "worker", "ttl_seconds": 30, "mode": "semaphore",
            "capacity": 2, "wait_seconds": 5, "unless_completed": true, "metadata": {"a": 1},
            "request_id": "id", "process_session_id": SESSION,
        }),
    );
    assert_sent_as(
        BatchRequest {
            resources: vec![String::from("job")],
            agent_id: text("worker"),
            ttl_seconds: Some(30_u32),
            metadata: Some(object()),
            request_id: text("id"),
            process_session_id: Some(SESSION),
        },
        json!({
            "resources": ["job"], "agent_id": "worker", "ttl_seconds": 30, "metadata": {"a": 1},
            "request_id": "id", "process_session_id": SESSION,
        }),
    );
}

#[test]
fn requests_of_a_holder() {
    assert_sent_as(
        RenewRequest {
            ttl_seconds: Some(30_u32),
            request_id: text("id"),
            process_session_id: Some(SESSION),
        },
        json!({"ttl_seconds": 30, "request_id": "id", "process_session_id": SESSION}),
    );
    assert_sent_as(
        CheckpointRequest {
            data: object(),
            sequence: Some(3_u64),
            request_id: text("id"),
            process_session_id: Some(SESSION),
        },
        json!({"data": {"a": 1}, "sequence": 3, "request_id": "id", "process_session_id": SESSION}),
    );
    assert_sent_as(
        ReleaseRequest {
            outcome: Some(Outcome::Completed),
            result: Some(object()),
            request_id: text("id"),
            process_session_id: Some(SESSION),
        },
        json!({
            "outcome": "completed", "result": {"a": 1}, "request_id": "id",
            "process_session_id": SESSION,
        }),
    );
}

#[test]
fn requests_about_a_resource() {
    assert_sent_as(
        WaitRequest {
            timeout_seconds: Some(5_u32),
        },
        json!({"timeout_seconds": 5}),
    );
    assert_sent_as(
        VerifyRequest {
            fencing_token: FencingToken(9_i64),
            operation: text("mail"),
        },
        json!({"fencing_token": "9", "operation": "mail"}),
    );
    assert_sent_as(
        RevokeRequest {
            reason: text("stuck"),
            immediate: Some(true),
        },
        json!({"reason": "stuck", "immediate": true}),
    );
    assert_sent_as(
        PolicyRequest {
            capacity: Some(2_u32),
            max_hold_seconds: Some(60_u32),
            lock_delay_seconds: Some(5_u32),
        },
        json!({"capacity": 2, "max_hold_seconds": 60, "lock_delay_seconds": 5}),
    );
}

#[test]
fn requests_about_a_project() {
    assert_sent_as(
        KeyRequest {
            name: text("ci"),
            role: Some(Role::Reader),
            prefix: text("jobs/"),
            expires_at: Some(Timestamp(OffsetDateTime::UNIX_EPOCH)),
        },
        json!({
            "name": "ci", "role": "reader", "prefix": "jobs/",
            "expires_at": "1970-01-01T00:00:00.000000Z",
        }),
    );
    assert_sent_as(
        RotateRequest {
            overlap_seconds: Some(60_u32),
        },
        json!({"overlap_seconds": 60}),
    );
    assert_sent_as(
        PageRequest {
            limit: Some(10_u32),
            cursor: text("next"),
        },
        json!({"limit": 10, "cursor": "next"}),
    );
}
