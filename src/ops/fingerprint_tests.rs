//! The fingerprints that the releases store in their receipts. If one changed, a retry that crosses
//! an upgrade would be refused as another request. Never edit a value here.

use super::{Acquire, AcquireBatch, Operation, Release, Renew, SaveCheckpoint};
use crate::domain::fields::Fields;

const LEASE_ID: &str = "6b2e1c40-7f3a-4d19-9c55-0e8a41b7d2f6";

fn fingerprint<Op: Operation>(body: &str) -> String {
    let mut fields = Fields::from_json(body.as_bytes()).unwrap();
    fields.push_text("request_id", "any");
    if Op::has_field("lease_id") {
        fields.push_text("lease_id", LEASE_ID);
    }
    hex::encode(fields.parse::<Op>().unwrap().fingerprint().unwrap())
}

fn acquire(body: &str) -> String {
    fingerprint::<Acquire>(body)
}

fn batch(body: &str) -> String {
    fingerprint::<AcquireBatch>(body)
}

fn renew(body: &str) -> String {
    fingerprint::<Renew>(body)
}

fn checkpoint(body: &str) -> String {
    fingerprint::<SaveCheckpoint>(body)
}

fn release(body: &str) -> String {
    fingerprint::<Release>(body)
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
