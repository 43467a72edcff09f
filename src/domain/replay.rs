//! What makes two requests the same request.

use serde::Serialize;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::fields::Fields;
use super::{Error, Result};

/// A `request_id` with a hash of the input that it was sent with.
#[derive(Clone, Debug)]
pub struct Replay {
    pub request_id: String,
    pub fingerprint: [u8; 16],
}

impl Replay {
    /// `input` is the operation's name and its inputs. Receipts store its hash, so its shape is
    /// frozen: a new input may be appended only when it differs from its default.
    pub fn read(fields: &Fields, input: impl Serialize) -> Result<Option<Self>> {
        let Some(request_id) = read_request_id(fields)? else {
            return Ok(None);
        };
        let digest = Sha256::digest(serde_json::to_vec(&input).map_err(Error::internal)?);
        let fingerprint = std::array::from_fn(|index| digest[index]);
        Ok(Some(Self {
            request_id,
            fingerprint,
        }))
    }
}

fn read_request_id(fields: &Fields) -> Result<Option<String>> {
    Ok(fields.text("request_id", 1..=128)?.map(fold_uuid_case))
}

fn fold_uuid_case(id: String) -> String {
    if Uuid::try_parse(&id).is_ok() {
        id.to_ascii_lowercase()
    } else {
        id
    }
}

/// The `Idempotency-Key` header is another way to send `request_id`.
pub fn add_idempotency_key(fields: &mut Fields, header: &str) -> Result<()> {
    // The header's specification puts the value in quotes; most clients do not.
    let unquoted = header
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    let key = unquoted.unwrap_or(header);
    match read_request_id(fields)? {
        None => fields.fill_text("request_id", key),
        Some(id) if id == fold_uuid_case(key.to_owned()) || id == header => {}
        Some(_) => {
            let message = "request_id and the Idempotency-Key header differ; send one of them";
            return Err(Error::invalid("request_id", message));
        }
    }
    Ok(())
}
