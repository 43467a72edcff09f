//! Resource names and lease ids. A name is opaque: it is compared byte for byte.

use sha2::{Digest, Sha256};
use time::OffsetDateTime;
use uuid::{Builder, Uuid};

use super::fields::MAX_RESOURCE_CHARS;
use super::{Error, Result};

/// `field` is the field's name in error messages.
pub fn check_resource(field: &str, name: &str) -> Result<()> {
    let fault = if name.trim().is_empty() {
        "is blank"
    } else if name.chars().count() > MAX_RESOURCE_CHARS {
        "is too long"
    } else if name.chars().any(char::is_control) {
        "contains a control character"
    } else if name == "." || name == ".." {
        "cannot be . or .."
    } else {
        return Ok(());
    };
    let rule = "a name has 1 to 512 characters and no control characters";
    Err(Error::invalid(field, format!("{field} {fault}; {rule}")))
}

/// The error for a `prefix` that was written as a pattern. `start` is the part before its `*`.
pub fn refuse_pattern(start: &str) -> Error {
    let advice = match start {
        "" => "for every name, leave it out".to_owned(),
        _ => format!("for every name that starts so, write {start:?}"),
    };
    let message = format!("prefix is plain text, and * is no pattern; {advice}");
    Error::invalid("prefix", message)
}

/// A short hash of a resource's name. A node queues calls by it, so that a stalled resource ties up
/// few connections. Lease ids end in it, because a renewal does not name its resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ResourceTag([u8; 2]);

impl ResourceTag {
    pub fn of_name(resource: &str) -> Self {
        let digest = Sha256::digest(resource);
        Self([digest[0], digest[1]])
    }

    /// A tag for a lease whose resource the database has yet to pick. Calls on that lease still share a queue.
    pub fn random() -> Self {
        Self::of_lease(Uuid::new_v4())
    }

    pub fn of_lease(lease_id: Uuid) -> Self {
        let [.., high, low] = lease_id.into_bytes();
        Self([high, low])
    }

    /// Makes an id that cannot be guessed: it has 74 random bits. It starts with the time in seconds,
    /// which keeps new ids together in the index, and ends with this tag. It is marked as a version 4
    /// UUID, which every client accepts.
    pub fn new_lease_id(self) -> Uuid {
        let mut bytes = Uuid::new_v4().into_bytes();
        let second = OffsetDateTime::now_utc().unix_timestamp().to_be_bytes();
        bytes[..4].copy_from_slice(&second[4..]);
        bytes[14..].copy_from_slice(&self.0);
        Builder::from_random_bytes(bytes).into_uuid()
    }
}
