//! What the database answered to a call that it did not refuse.

use serde::de::DeserializeOwned;
use tokio_util::bytes::Bytes;

use super::fields::{FieldType, Value};
use super::wire::Status;
use super::{Error, Result};

/// An operation's function answers either with JSON or with rows.
#[derive(Default)]
pub struct Answer {
    pub json: Option<String>,
    pub rows: Vec<Row>,
    /// The secret of a key that the call made. The database never sees it.
    pub new_key: Option<String>,
    /// A reply that is already encoded and that many calls share. If it is set, the other fields are unused.
    pub shared: Option<Encoded>,
}

/// A reply's JSON, ready to be sent.
#[derive(Clone)]
pub struct Encoded {
    pub json: Bytes,
    pub status: Option<Status>,
}

/// The columns that are not null, by name.
#[derive(Default)]
pub struct Row(pub Vec<(String, Value)>);

impl Answer {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        match &self.shared {
            Some(shared) => serde_json::from_slice(&shared.json),
            None => serde_json::from_str(self.json.as_deref().unwrap_or("null")),
        }
        .map_err(Error::internal)
    }

    pub fn into_row(mut self) -> Result<Row> {
        (self.rows.pop()).ok_or_else(|| Error::internal("the database answered with no row"))
    }
}

impl Row {
    pub fn has(&self, column: &str) -> bool {
        self.0.iter().any(|(name, _)| name == column)
    }

    pub fn take<T: FieldType>(&mut self, column: &str) -> Result<T> {
        let index = self.0.iter().position(|(name, _)| name == column);
        let value = index.map_or(Value::Absent, |index| self.0.swap_remove(index).1);
        T::from_value(value).ok_or_else(|| {
            Error::internal(format!("the column {column} is null or of another type"))
        })
    }
}
