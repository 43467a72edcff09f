//! Which page of a list is wanted.

use super::fields::Fields;
use super::{Error, Result};

const DEFAULT_LIMIT: i32 = 100;
const MAX_LIMIT: i32 = 1_000;
const MAX_CURSOR_CHARS: usize = 4_200;

#[derive(Debug)]
pub struct Page<Position> {
    pub limit: i32,
    /// The last row of the page before.
    pub after: Option<Position>,
}

impl<Position> Page<Position> {
    /// A cursor is a row's position in hexadecimal, which needs no escaping in a URL.
    pub fn read(fields: &Fields, parse: impl FnOnce(&str) -> Option<Position>) -> Result<Self> {
        let decode = |cursor: String| {
            let position = hex::decode(cursor)
                .ok()
                .and_then(|bytes| String::from_utf8(bytes).ok());
            let position = position
                .filter(|text| !text.contains('\0'))
                .and_then(|text| parse(&text));
            position.ok_or_else(|| {
                Error::invalid("cursor", "cursor must be a next_cursor of this list")
            })
        };
        Ok(Self {
            limit: fields
                .integer("limit", 1..=MAX_LIMIT)?
                .unwrap_or(DEFAULT_LIMIT),
            after: fields
                .text("cursor", 1..=MAX_CURSOR_CHARS)?
                .map(decode)
                .transpose()?,
        })
    }
}
