//! Reads all input. Body, query, path and form values become [`Fields`], which are then parsed into a request type.

mod body;
mod canonical_json;
mod values;

use serde_json::value::{RawValue, to_raw_value};

use super::{Error, Result};

pub use fencepost_wire::fields::*;
pub(crate) use fencepost_wire::request;

pub const MAX_BODY_BYTES: usize = 64 * 1024;

/// Named JSON values, not yet checked.
#[derive(Default)]
pub struct Fields(Vec<(String, Box<RawValue>)>);

/// A type that is parsed from [`Fields`]: a request of the API, or a form.
pub trait Input: Sized {
    /// Any other field is refused, so that a misspelt one does not silently become a default.
    const FIELDS: &[Field];

    fn read(fields: &Fields) -> Result<Self>;

    fn has_field(name: &str) -> bool {
        Self::FIELDS.iter().any(|field| field.name == name)
    }
}

impl<T: Request> Input for T {
    const FIELDS: &[Field] = <T as Request>::FIELDS;

    fn read(fields: &Fields) -> Result<Self> {
        Self::from_values(|field| fields.value(field))
    }
}

impl Fields {
    /// Adds a value that arrived as text. Numbers and flags are read from text too.
    pub fn push_text(&mut self, name: &str, text: &str) {
        let value = to_raw_value(text).expect("a string is JSON");
        self.0.push((name.to_owned(), value));
    }

    /// The `Idempotency-Key` header is another way to send `request_id`.
    pub fn add_idempotency_key(&mut self, header: &str) -> Result<()> {
        // The header's specification puts the value in quotes; most clients do not.
        let unquoted = header
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'));
        let key = unquoted.unwrap_or(header);
        match self.read::<Option<String>>(&common::REQUEST_ID.named("request_id"))? {
            None => {
                (self.0).retain(|(name, value)| name != "request_id" || value.get() != "null");
                self.push_text("request_id", key);
            }
            Some(id) if id == values::fold_uuid_case(key.to_owned()) || id == header => {}
            Some(_) => {
                let message = "request_id and the Idempotency-Key header differ; send one of them";
                return Err(Error::invalid("request_id", message));
            }
        }
        Ok(())
    }

    /// Validates and then drops a field that the call accepts but does not use.
    pub fn check_and_remove(&mut self, field: &Field) -> Result<()> {
        self.value(field)?;
        self.0.retain(|(name, _)| name != field.name);
        Ok(())
    }

    pub fn parse<T: Input>(&self) -> Result<T> {
        self.check_names(T::FIELDS)?;
        T::read(self)
    }

    fn check_names(&self, known: &[Field]) -> Result<()> {
        for (index, (name, _)) in self.0.iter().enumerate() {
            if !known.iter().any(|field| field.name == name) {
                let name: String = name.chars().take(64).collect();
                let names: Vec<_> = known.iter().map(|field| field.name).collect();
                let known = if names.is_empty() {
                    "none".to_owned()
                } else {
                    names.join(", ")
                };
                let message = format!("{name:?} is not a field of this call, which takes: {known}");
                return Err(Error::invalid(&name, message));
            }
            if self.0[..index].iter().any(|(earlier, _)| earlier == name) {
                let message = format!("{name} is given twice; send it once");
                return Err(Error::invalid(name, message));
            }
        }
        Ok(())
    }

    /// The value as it was sent, `null` included.
    fn sent(&self, name: &str) -> Option<&RawValue> {
        let mut all = self.0.iter();
        all.find(|(field, _)| field == name)
            .map(|(_, value)| &**value)
    }
}
