//! The one place where input is read. Body, query, path and form values all become [`Fields`], and
//! each request type takes its own from them.

mod body;
mod values;

use serde_json::value::{RawValue, to_raw_value};

use super::{Error, Result};

pub use values::MAX_SAFE_INTEGER;

pub const MAX_BODY_BYTES: usize = 64 * 1024;

/// Named JSON values, not yet checked.
#[derive(Default)]
pub struct Fields(Vec<(String, Box<RawValue>)>);

/// A request whose fields have been checked.
pub trait Input: Sized {
    /// Any other field is refused, so that a misspelt one does not silently become a default.
    const FIELDS: &[&str];

    fn read(fields: &Fields) -> Result<Self>;
}

impl Input for () {
    const FIELDS: &[&str] = &[];

    fn read(_: &Fields) -> Result<Self> {
        Ok(())
    }
}

impl Fields {
    /// Adds a value that arrived as text. Numbers and flags are read from text too.
    pub fn push_text(&mut self, name: &str, text: &str) {
        let value = to_raw_value(text).expect("a string is JSON");
        self.0.push((name.to_owned(), value));
    }

    /// Gives a value to a field that was absent or `null`.
    pub fn fill_text(&mut self, name: &str, text: &str) {
        self.0
            .retain(|(field, value)| field != name || value.get() != "null");
        self.push_text(name, text);
    }

    pub fn parse<T: Input>(&self) -> Result<T> {
        for (index, (name, _)) in self.0.iter().enumerate() {
            if !T::FIELDS.contains(&name.as_str()) {
                let name: String = name.chars().take(64).collect();
                let known = match T::FIELDS {
                    [] => "none".to_owned(),
                    fields => fields.join(", "),
                };
                let message = format!("{name:?} is not a field of this call, which takes: {known}");
                return Err(Error::invalid(&name, message));
            }
            if self.0[..index].iter().any(|(earlier, _)| earlier == name) {
                return Err(Error::invalid(
                    name,
                    format!("{name} is given twice; send it once"),
                ));
            }
        }
        T::read(self)
    }

    /// The value as it was sent, `null` included.
    fn sent(&self, name: &str) -> Option<&RawValue> {
        let mut all = self.0.iter();
        all.find(|(field, _)| field == name)
            .map(|(_, value)| &**value)
    }

    /// `null` means absent.
    fn get(&self, name: &str) -> Option<&RawValue> {
        self.sent(name).filter(|value| value.get() != "null")
    }
}

pub fn required<T>(name: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Error::invalid(name, format!("{name} is required")))
}
