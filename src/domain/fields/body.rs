//! Reads a request body, whatever its Content-Type says.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};

use super::Fields;
use crate::domain::{Error, Result};

impl Fields {
    /// No body, or `null`, is an object with no fields.
    pub fn from_json(body: &[u8]) -> Result<Self> {
        let text = decode(body)?.trim_start_matches('\u{feff}').trim();
        if text.is_empty() || text == "null" {
            return Ok(Self::default());
        }
        if !text.starts_with('{') {
            return Err(invalid_body(
                r#"the body must be one JSON object, such as {"resource": "nightly-report"}"#,
            ));
        }
        serde_json::from_str(text)
            .map_err(|error| invalid_body(format!("the body is not valid JSON: {error}")))
    }
}

fn decode(body: &[u8]) -> Result<&str> {
    // JSON starts with an ASCII character, so wider encodings show as zero bytes or by their BOM.
    let encoding = match body {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, ..] | [_, 0, 0, 0, ..] => "UTF-32",
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, _, ..] | [_, 0, ..] => "UTF-16",
        [0x1f, 0x8b, ..] => "gzip",
        _ => {
            return str::from_utf8(body).map_err(|error| {
                let at = error.valid_up_to();
                invalid_body(format!(
                    "the body is not UTF-8 (at byte {at}); send it as UTF-8"
                ))
            });
        }
    };
    Err(invalid_body(format!(
        "the body is encoded as {encoding}; send it as plain UTF-8"
    )))
}

fn invalid_body(message: impl Into<String>) -> Error {
    Error::invalid("body", message)
}

/// Keeps repeated names, which a map would silently merge.
impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Members)
    }
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Fields;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Fields, A::Error> {
        let mut members = Vec::new();
        while let Some(member) = map.next_entry()? {
            members.push(member);
        }
        Ok(Fields(members))
    }
}
