//! Pins the fingerprints that released versions store in receipts. If a fingerprint changed, a retry
//! across an upgrade would be refused as a different request. Never edit a value here.

use super::Operation;
use crate::domain::fields::common::{REQUEST_ID, RUN_ID};
use crate::domain::fields::{Field, Fields, Input, Kind, request};
use crate::domain::wire::{
    AcquireRequest, BatchRequest, CheckpointRequest, ReleaseRequest, RenewRequest,
};

const LEASE_ID: &str = "6b2e1c40-7f3a-4d19-9c55-0e8a41b7d2f6";

fn fingerprint<Op: Operation>(body: &str) -> String {
    let mut fields = Fields::from_json(body.as_bytes()).unwrap();
    fields.push_text("request_id", "any");
    if Op::has_field("lease_id") {
        fields.push_text("lease_id", LEASE_ID);
    }
    let request = fields.parse().and_then(Op::checked).unwrap();
    hex::encode(request.fingerprint().unwrap())
}

fn acquire(body: &str) -> String {
    fingerprint::<AcquireRequest>(body)
}

fn batch(body: &str) -> String {
    fingerprint::<BatchRequest>(body)
}

fn renew(body: &str) -> String {
    fingerprint::<RenewRequest>(body)
}

fn checkpoint(body: &str) -> String {
    fingerprint::<CheckpointRequest>(body)
}

fn release(body: &str) -> String {
    fingerprint::<ReleaseRequest>(body)
}

#[test]
fn acquires_keep_their_fingerprints() {
    assert_eq!(
        acquire(r#"{"resource": "job"}"#),
        "e5936df8ebb953f0d9737cc74504f0de"
    );
    assert_eq!(
        acquire(r#"{"resource": "job", "ttl_seconds": 60, "capacity": 1, "wait_seconds": 5}"#),
        "e5936df8ebb953f0d9737cc74504f0de"
    );
    assert_eq!(
        acquire(r#"{"resource": "job", "capacity": 3}"#),
        "a1c21ccb92871aafff26963859c4f7ed"
    );
    assert_eq!(
        acquire(r#"{"resource": "/отчёт//1", "unless_completed": true}"#),
        "27438cd9ad331e45a9131b0b9b813a97"
    );
    assert_eq!(
        acquire(r#"{"resource": "job", "ttl_seconds": 5, "agent_id": "worker"}"#),
        "0a8c9e416f95c447e45b5053dd21ca1d"
    );
    assert_eq!(
        acquire(r#"{"resource": "job", "metadata": {"b": 1.50, "a": ["\u00e9", null]}}"#),
        "e38f33ebfa600cc33251cb5abd61bc74"
    );
    assert_eq!(
        batch(r#"{"resources": ["b", "a"]}"#),
        "78f9570ae8a383296586eafe9537151a"
    );
    assert_eq!(
        batch(r#"{"resources": ["a"], "ttl_seconds": 5, "agent_id": "worker", "metadata": {}}"#),
        "89ee6cf4abcf3458c6a3b14b47c88b3e"
    );
}

#[test]
fn the_calls_of_a_holder_keep_their_fingerprints() {
    assert_eq!(
        renew(r#"{"ttl_seconds": null}"#),
        "57aa32be843ff8cae279584ffc1f4feb"
    );
    assert_eq!(
        renew(r#"{"ttl_seconds": 5}"#),
        "57aa32be843ff8cae279584ffc1f4feb"
    );
    assert_eq!(
        checkpoint(r#"{"data": 1}"#),
        "d7b12457478adb34331289938b4148d5"
    );
    assert_eq!(
        checkpoint(r#"{"data": {"b": 1.50, "a": ["\u00e9", null]}, "sequence": 2}"#),
        "019ca53f2e06f8d7a3989e49bd048102"
    );
    assert_eq!(
        release(r#"{"outcome": null}"#),
        "aac12ffd688f4c7f0251391cd92c191c"
    );
    assert_eq!(
        release(r#"{"outcome": "failed"}"#),
        "7cec54e04341a694952ce0888616be7f"
    );
    assert_eq!(
        release(r#"{"outcome": "completed", "result": {"b": 1.50, "a": ["\u00e9", null]}}"#),
        "88b406485261833c9de3a2fc938c5302"
    );
}

#[test]
fn a_new_field_counts_only_when_it_differs_from_its_default() {
    request! {
        pub struct Earlier {} optional {
            request_id: String = REQUEST_ID,
        }
    }
    request! {
        pub struct Later {} optional {
            request_id: String = REQUEST_ID,
            label: String = RUN_ID,
            rank: u32 = Field::integer(0, 9).default(5),
            urgent: bool = Field::new(Kind::Flag),
        }
    }
    let later = |members: &str| {
        let body = format!(r#"{{"request_id": "any", {members}}}"#);
        let request: Later = Fields::from_json(body.as_bytes()).unwrap().parse().unwrap();
        super::fingerprint::fingerprint(&request, "", "input").unwrap()
    };
    let stored = super::fingerprint::fingerprint(&Earlier::new().request_id("any"), "", "input");
    assert_eq!(
        stored,
        Some(later(r#""label": null, "rank": 5, "urgent": false"#))
    );
    let others = [
        r#""label": "a""#,
        r#""label": "b""#,
        r#""rank": 6"#,
        r#""urgent": true"#,
    ];
    let all: std::collections::HashSet<_> = others.map(later).into_iter().chain(stored).collect();
    assert_eq!(all.len(), 5);
}
