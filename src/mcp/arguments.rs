//! The tools' arguments, which are the fields of the HTTP calls, and their JSON Schema.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::domain::fields::{
    Field, Fields, Input, Kind, MAX_REQUEST_ID_CHARS, MAX_RESOURCE_CHARS, Presence,
};
use crate::domain::paths::MAX_PATHS;
use crate::domain::{Error, Result};

/// Reads the arguments from the raw message, because rmcp's parsed copy merges repeated fields and
/// rounds long numbers.
pub fn read_arguments<Request: Input>(message: &[u8]) -> Result<Request> {
    #[derive(Deserialize)]
    struct Message {
        params: Params,
    }
    #[derive(Deserialize)]
    struct Params {
        arguments: Option<Fields>,
    }
    let message: Message = serde_json::from_slice(message)
        .map_err(|cause| Error::invalid("arguments", format!("cannot read arguments: {cause}")))?;
    message.params.arguments.unwrap_or_default().parse()
}

pub fn schema(fields: &[Field]) -> Map<String, Value> {
    let properties = fields.iter().map(|field| (field.name, property(field)));
    let required = fields
        .iter()
        .filter(|field| field.presence == Presence::Required);
    Map::from_iter([
        ("type".to_owned(), "object".into()),
        ("properties".to_owned(), properties.collect()),
        (
            "required".to_owned(),
            required.map(|field| field.name).collect(),
        ),
        ("additionalProperties".to_owned(), false.into()),
    ])
}

/// Simpler than the OpenAPI schema, because MCP clients differ in how they handle references and formats.
fn property(field: &Field) -> Value {
    let text =
        |min: usize, max: usize| json!({"type": "string", "minLength": min, "maxLength": max});
    let mut schema = match field.kind {
        Kind::Text { min, max } => text(min, max),
        Kind::Resource => text(1, MAX_RESOURCE_CHARS),
        Kind::RequestId => text(1, MAX_REQUEST_ID_CHARS),
        Kind::Uuid => text(1, 36),
        Kind::Token => text(1, 16),
        Kind::Time | Kind::Month | Kind::Cursor(_) => json!({"type": "string"}),
        Kind::Integer { min, max } => json!({"type": "integer", "minimum": min, "maximum": max}),
        Kind::Flag => json!({"type": "boolean"}),
        Kind::Word { words, .. } => json!({"type": "string", "enum": words}),
        Kind::Resources { max } | Kind::LeaseIds { max } => {
            json!({"type": "array", "items": {"type": "string"}, "maxItems": max})
        }
        Kind::Paths => json!({"type": "array", "items": {"type": "string"}, "maxItems": MAX_PATHS}),
        Kind::JsonObject { .. } => json!({"type": "object"}),
        // A client that finds no type may send JSON as a string, and some refuse an array with no items.
        Kind::Json { .. } => {
            json!({"type": ["object", "array", "string", "number", "boolean", "null"], "items": {}})
        }
    };
    schema["description"] = field.advice.into();
    schema
}
