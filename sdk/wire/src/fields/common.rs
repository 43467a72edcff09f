//! The fields that several requests have.

use super::{Field, Kind, MAX_RESOURCE_CHARS};

pub const MAX_TTL_SECONDS: i64 = 86_400;
pub const DEFAULT_TTL_SECONDS: u32 = 60;
pub const MAX_WAIT_SECONDS: i64 = 60;
/// The most leases that one call grants.
pub const MAX_BATCH: usize = 32;
pub const DEFAULT_LIMIT: u32 = 100;
pub const DEFAULT_TIMEOUT_SECONDS: u32 = 10;

pub const RESOURCE: Field = Field::new(Kind::Resource).advice(
    "The name that all agents use for the thing, such as repo/main or ticket/481. \
     Compared exactly, letter case included.",
);
pub const LEASE_ID: Field = Field::new(Kind::Uuid).advice("From your own GRANTED result.");
pub const AGENT_ID: Field = Field::text(1, 128).advice("Your name, shown to others. Only a label.");
pub const TTL_SECONDS: Field = Field::integer(1, MAX_TTL_SECONDS).advice(
    "How long the lease lasts from now. Allow for your slowest step. \
     The default is 60 for an acquire, and the acquire's for a renewal.",
);
pub const CAPACITY: Field = Field::integer(1, 1_000);
pub const METADATA: Field = Field::new(Kind::JsonObject { max_bytes: 1024 })
    .advice("Up to 1 KiB, shown to others, such as what you are doing.");
pub const RUN_ID: Field = Field::text(1, 128);
pub const REASON: Field = Field::text(1, 512);
pub const PATHS: Field = Field::new(Kind::Paths).advice(
    "Files or folders, relative to the root of the tree that the resource names, such as src/api or README.md. \
     A folder covers all below it. No patterns.",
);
/// A checkpoint or a result.
pub const PROGRESS: Field = Field::new(Kind::Json {
    max_bytes: 32 * 1024,
});
pub const REQUEST_ID: Field = Field::new(Kind::RequestId).advice(
    "A new random UUID for each request, and the same one only to retry that request. \
     No other agent may ever pick the same.",
);
pub const SESSION_ID: Field =
    Field::new(Kind::Uuid).advice("A UUID for your session, kept with the lease.");

pub const PREFIX: Field = Field::text(0, MAX_RESOURCE_CHARS);
pub const LIMIT: Field = Field::integer(1, 1_000)
    .default(DEFAULT_LIMIT)
    .advice("How many to list. Default 100.");
pub const NAME_CURSOR: Field = cursor(|name| Some(name.to_owned()));
pub const NUMBER_CURSOR: Field = cursor(|number| Some(number.parse::<i64>().ok()?.to_string()));
pub const ID_CURSOR: Field = cursor(|id| Some(id.parse::<uuid::Uuid>().ok()?.to_string()));

/// A cursor field. `check` returns the position in its normal form, or `None` if the position is malformed.
pub const fn cursor(check: fn(&str) -> Option<String>) -> Field {
    Field::new(Kind::Cursor(check)).advice("The next_cursor of the page before.")
}
