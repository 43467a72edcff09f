//! Reads a request body, whatever its Content-Type says.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};

use super::Fields;
use crate::domain::{Error, Result};

impl Fields {
    /// No body, or `null`, is an object with no fields.
    pub fn from_json(body: &[u8]) -> Result<Self> {
        let text = str::from_utf8(body)
            .map_err(|error| invalid_body(format!("the body is not UTF-8: {error}")))?;
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() || text == "null" {
            return Ok(Self::default());
        }
        if !text.starts_with('{') {
            return Err(invalid_body(
                r#"the body must be one JSON object in UTF-8, such as {"resource": "nightly-report"}"#,
            ));
        }
        serde_json::from_str(text)
            .map_err(|error| invalid_body(format!("the body is not valid JSON in UTF-8: {error}")))
    }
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
