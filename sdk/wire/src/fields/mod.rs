//! The types and limits of request fields. The server's parser, its OpenAPI document and its MCP tools all read them
//! from here. This module is not part of the client's public interface.

pub mod common;
mod declare;
mod value;

pub use value::{FieldType, Value};

/// The largest integer that is safe in a 64-bit float, which is how JavaScript reads JSON numbers.
pub const MAX_SAFE_INTEGER: i64 = (1 << 53) - 1;
pub const MAX_REQUEST_ID_CHARS: usize = 128;
pub const MAX_RESOURCE_CHARS: usize = 512;

/// Implemented by [`request!`](crate::request).
pub trait Request: Sized {
    const NAME: &str;
    const DESCRIPTION: &str;
    const FIELDS: &[Field];

    /// Builds the request. `read` returns each field's value, which must be of that field's kind.
    fn from_values<E>(read: impl FnMut(&Field) -> Result<Value, E>) -> Result<Self, E>;

    /// The fields' values, in the order of [`Self::FIELDS`].
    fn values(&self) -> Vec<Value>;

    fn named_values(&self) -> impl Iterator<Item = (&'static str, Value)> {
        Self::FIELDS
            .iter()
            .map(|field| field.name)
            .zip(self.values())
    }
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub kind: Kind,
    pub presence: Presence,
    /// The field's doc comment, for the OpenAPI document.
    pub description: &'static str,
    pub example: &'static str,
    /// The field's description for MCP. An agent has no manual, so this says what to send.
    pub advice: &'static str,
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// Its length is counted in characters.
    Text {
        min: usize,
        max: usize,
    },
    Integer {
        min: i64,
        max: i64,
    },
    Flag,
    /// One of a few words, in any letter case. `schema` names them in the OpenAPI document.
    Word {
        schema: &'static str,
        words: &'static [&'static str],
    },
    Uuid,
    Time,
    /// Text such as `2026-12`.
    Month,
    /// Any JSON value. The server reads it as its canonical text.
    Json {
        max_bytes: usize,
    },
    JsonObject {
        max_bytes: usize,
    },
    Resource,
    /// A list of resource names, with no duplicates.
    Resources {
        max: usize,
    },
    /// A list of lease ids, with no duplicates.
    LeaseIds {
        max: usize,
    },
    Paths,
    /// Any text. If it is a UUID, its letter case is ignored.
    RequestId,
    Token,
    /// An encoded position in a list. The function checks the decoded position and returns its normal form.
    Cursor(fn(&str) -> Option<String>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Optional,
    Required,
    Default(u32),
}

impl Field {
    /// An optional field with no name yet.
    pub const fn new(kind: Kind) -> Self {
        Self {
            name: "",
            kind,
            presence: Presence::Optional,
            description: "",
            example: "",
            advice: "",
        }
    }

    pub const fn text(min: usize, max: usize) -> Self {
        Self::new(Kind::Text { min, max })
    }

    pub const fn integer(min: i64, max: i64) -> Self {
        assert!(max <= MAX_SAFE_INTEGER);
        Self::new(Kind::Integer { min, max })
    }

    pub const fn word(schema: &'static str, words: &'static [&'static str]) -> Self {
        Self::new(Kind::Word { schema, words })
    }

    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub const fn required(self) -> Self {
        let presence = Presence::Required;
        Self { presence, ..self }
    }

    pub const fn default(self, value: u32) -> Self {
        let presence = Presence::Default(value);
        Self { presence, ..self }
    }

    pub const fn about(self, description: &'static str) -> Self {
        Self {
            description: description.trim_ascii(),
            ..self
        }
    }

    pub const fn example(self, example: &'static str) -> Self {
        Self { example, ..self }
    }

    pub const fn advice(self, advice: &'static str) -> Self {
        Self { advice, ..self }
    }
}
