//! The hash that tells a retry from a different request with the same `request_id`.

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::domain::fields::{Presence, Request, Value};
use crate::domain::wire::JsonText;

pub type Fingerprint = [u8; 16];

/// Returns `None` if the request has no `request_id`.
///
/// Receipts store the hash, so an operation must never change what it passes as `input`. `known` names the fields
/// that are in `input`, and the fields that are left out on purpose. Every other field is hashed unless it has its
/// default. So a new field is covered automatically, and changes no stored fingerprint.
pub fn fingerprint<R: Request>(
    request: &R,
    known: &str,
    input: impl Serialize,
) -> Option<Fingerprint> {
    let mut json = serde_json::to_vec(&input).expect("inputs are plain values");
    for ((name, value), field) in request.named_values().zip(R::FIELDS) {
        match (name, value) {
            ("request_id", Value::Absent) => return None,
            ("request_id" | "process_session_id", _) | (_, Value::Absent | Value::Flag(false)) => {}
            (_, Value::Integer(number)) if field.presence == Presence::Default(number) => {}
            _ if known.split(' ').any(|known| known == name) => {}
            added => serde_json::to_writer(&mut json, &added).expect("inputs are plain values"),
        }
    }
    let digest = Sha256::digest(json);
    Some(std::array::from_fn(|index| digest[index]))
}

/// Users' JSON is hashed as a string.
pub fn text(json: &Option<JsonText>) -> Option<&str> {
    json.as_ref().map(JsonText::as_str)
}
