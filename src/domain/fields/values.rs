//! Reads one field. Every error names the field and what it must be.

use std::collections::HashSet;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use time::format_description::well_known::Rfc3339;
use time::{OffsetDateTime, UtcOffset};
use uuid::Uuid;

use super::canonical_json::canonical;
use super::{
    Field, FieldType, Fields, Kind, MAX_REQUEST_ID_CHARS, MAX_SAFE_INTEGER, Presence, Value,
};
use crate::domain::names::check_resource;
use crate::domain::paths::{self, MAX_PATHS};
use crate::domain::wire::{JsonText, Timestamp};
use crate::domain::{Error, Result};

const MAX_CURSOR_CHARS: usize = 4_200;

impl Fields {
    /// `T` is the type that the field's kind is read as, or an `Option` of it.
    pub fn read<T: FieldType>(&self, field: &Field) -> Result<T> {
        self.value(field).map(Value::into_field)
    }

    pub fn value(&self, field: &Field) -> Result<Value> {
        let (name, sent) = (field.name, self.sent(field.name));
        // `null` means absent, but where any JSON is required it is a value like any other.
        let takes_null = matches!(
            (field.kind, field.presence),
            (Kind::Json { .. }, Presence::Required)
        );
        match (
            sent.filter(|sent| takes_null || sent.get() != "null"),
            field.presence,
        ) {
            (Some(sent), _) => read(field.kind, name, sent)?.ok_or_else(|| {
                Error::invalid(name, format!("{name} must be {}", rule(field.kind)))
            }),
            (None, Presence::Required) => Err(Error::invalid(name, format!("{name} is required"))),
            (None, Presence::Default(value)) => Ok(Value::Integer(value)),
            (None, Presence::Optional) if matches!(field.kind, Kind::Flag) => {
                Ok(Value::Flag(false))
            }
            (None, Presence::Optional) if sent.is_some() => Ok(Value::Null),
            (None, Presence::Optional) => Ok(Value::Absent),
        }
    }
}

/// Parses and normalizes a value. Returns `None` if it breaks the kind's rule, which the caller then
/// quotes. Returns an error if there is a more specific message.
fn read(kind: Kind, name: &str, sent: &RawValue) -> Result<Option<Value>> {
    Ok(match kind {
        Kind::Text { min, max } => text(sent, min, max).map(Value::Text),
        Kind::RequestId => {
            text(sent, 1, MAX_REQUEST_ID_CHARS).map(|id| Value::Text(fold_uuid_case(id)))
        }
        Kind::Integer { min, max } => integer(sent, min, max),
        Kind::Token => integer(sent, 0, MAX_SAFE_INTEGER),
        Kind::Flag => word(sent, &["true", "false"]).map(|word| Value::Flag(word == "true")),
        Kind::Word { words, .. } => word(sent, words).map(|word| Value::Text(word.to_owned())),
        Kind::Uuid => string(sent)
            .and_then(|id| Uuid::try_parse(id.trim()).ok())
            .map(Value::Uuid),
        Kind::Time => time(sent).map(Value::Time),
        Kind::Month => month(sent).map(Value::Text),
        Kind::Json { max_bytes } => Some(Value::Json(bounded_json(name, sent, max_bytes)?)),
        Kind::JsonObject { max_bytes } => {
            let json = bounded_json(name, sent, max_bytes)?;
            json.as_str().starts_with('{').then_some(Value::Json(json))
        }
        Kind::Resource => match string(sent) {
            Some(resource) => {
                Some(check_resource(name, &resource).map(|()| Value::Text(resource))?)
            }
            None => None,
        },
        Kind::Resources { max } => resources(name, sent, max)?.map(Value::Texts),
        Kind::LeaseIds { max } => lease_ids(name, sent, max)?.map(Value::Uuids),
        Kind::Paths => match list(sent, MAX_PATHS) {
            Some(paths) => Some(Value::Texts(paths::normalize_all(name, &paths)?)),
            None => None,
        },
        Kind::Cursor(check) => position(sent)
            .and_then(|position| check(&position))
            .map(Value::Text),
    })
}

fn rule(kind: Kind) -> String {
    match kind {
        Kind::Text { min, max } => {
            format!("a string of {min} to {max} characters, none of them NUL")
        }
        Kind::RequestId => rule(Field::text(1, MAX_REQUEST_ID_CHARS).kind),
        Kind::Integer { min, max } => format!("a whole number from {min} to {max}"),
        Kind::Token => rule(Field::integer(0, MAX_SAFE_INTEGER).kind),
        Kind::Flag => "true or false".to_owned(),
        Kind::Word { words, .. } => alternatives(words),
        Kind::Uuid => "a UUID".to_owned(),
        Kind::Time => "an RFC 3339 time with its offset, such as 2030-01-31T12:00:00Z".to_owned(),
        Kind::Month => "a year and a month, such as 2026-12".to_owned(),
        Kind::Json { .. } => "JSON".to_owned(),
        Kind::JsonObject { max_bytes } => {
            format!("a JSON object of up to {} KiB", max_bytes / 1024)
        }
        Kind::Resource => "a string of 1 to 512 characters".to_owned(),
        Kind::Resources { max } => format!("a list of 1 to {max} resource names"),
        Kind::LeaseIds { max } => format!("a list of 1 to {max} lease ids"),
        Kind::Paths => format!("a list of 1 to {MAX_PATHS} paths, such as [\"src/main.rs\"]"),
        Kind::Cursor(_) => "a next_cursor of this list".to_owned(),
    }
}

/// Postgres cannot store NUL in text.
fn text(sent: &RawValue, min: usize, max: usize) -> Option<String> {
    string(sent).filter(|text| (min..=max).contains(&text.chars().count()) && !text.contains('\0'))
}

pub(super) fn fold_uuid_case(id: String) -> String {
    match Uuid::try_parse(&id) {
        Ok(_) => id.to_ascii_lowercase(),
        Err(_) => id,
    }
}

/// Takes `60`, `60.0` and `"60"` alike.
fn integer(sent: &RawValue, min: i64, max: i64) -> Option<Value> {
    let number: f64 = scalar(sent).parse().ok()?;
    let is_in_range = number.fract() == 0.0 && (min as f64..=max as f64).contains(&number);
    is_in_range.then(|| match (min < 0, max > i32::MAX.into()) {
        (true, _) => Value::Signed(number as i32),
        (false, true) => Value::Long(number as u64),
        (false, false) => Value::Integer(number as u32),
    })
}

fn word(sent: &RawValue, words: &[&'static str]) -> Option<&'static str> {
    let sent = scalar(sent);
    words
        .iter()
        .copied()
        .find(|word| word.eq_ignore_ascii_case(&sent))
}

fn time(sent: &RawValue) -> Option<Timestamp> {
    let text = with_colon_in_offset(string(sent)?.trim());
    let utc = OffsetDateTime::parse(&text, &Rfc3339)
        .ok()?
        .checked_to_offset(UtcOffset::UTC)?;
    // Postgres may print it in any time zone, and RFC 3339 has four digits for the year.
    (1970..9999).contains(&utc.year()).then_some(Timestamp(utc))
}

/// Takes `2027-01`, `2027-1` and `2027/01` alike.
fn month(sent: &RawValue) -> Option<String> {
    let text = string(sent)?;
    let (year, month) = text.trim().split_once(['-', '/'])?;
    let (year, month): (u16, u8) = (year.parse().ok()?, month.parse().ok()?);
    ((1000..=9999).contains(&year) && (1..=12).contains(&month))
        .then(|| format!("{year}-{month:02}"))
}

fn list<T: DeserializeOwned>(sent: &RawValue, max: usize) -> Option<Vec<T>> {
    let list = serde_json::from_str::<Vec<T>>(sent.get()).ok();
    list.filter(|list| (1..=max).contains(&list.len()))
}

fn lease_ids(name: &str, sent: &RawValue, max: usize) -> Result<Option<Vec<Uuid>>> {
    let Some(list) = list::<serde_json::Value>(sent, max) else {
        return Ok(None);
    };
    let mut seen = HashSet::with_capacity(list.len());
    let check = |item: &serde_json::Value| {
        let Some(id) = item.as_str().and_then(|id| Uuid::try_parse(id.trim()).ok()) else {
            let shown: String = item.to_string().chars().take(64).collect();
            let message = format!("{name} has {shown}, which is not a UUID");
            return Err(Error::invalid(name, message));
        };
        if !seen.insert(id) {
            return Err(Error::invalid(name, format!("{name} names {id} twice")));
        }
        Ok(id)
    };
    list.iter().map(check).collect::<Result<_>>().map(Some)
}

fn resources(name: &str, sent: &RawValue, max: usize) -> Result<Option<Vec<String>>> {
    let Some(list) = list::<String>(sent, max) else {
        return Ok(None);
    };
    let mut seen = HashSet::with_capacity(list.len());
    for resource in &list {
        check_resource(name, resource)?;
        if !seen.insert(resource) {
            return Err(Error::invalid(
                name,
                format!("{name} names {resource:?} twice"),
            ));
        }
    }
    Ok(Some(list))
}

/// Decodes a cursor, which is a row's position in hexadecimal and so needs no escaping in a URL.
fn position(sent: &RawValue) -> Option<String> {
    let bytes = hex::decode(text(sent, 1, MAX_CURSOR_CHARS)?).ok()?;
    String::from_utf8(bytes)
        .ok()
        .filter(|position| !position.contains('\0'))
}

fn string(value: &RawValue) -> Option<String> {
    serde_json::from_str(value.get()).ok()
}

/// A value's text, whether or not it was sent in quotes.
fn scalar(value: &RawValue) -> String {
    string(value)
        .as_deref()
        .unwrap_or(value.get())
        .trim()
        .to_owned()
}

/// Joins the words as `a, b or c`.
fn alternatives(words: &[&str]) -> String {
    match words {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => words.concat(),
    }
}

/// `strftime`'s `%z` writes `+0100`, where RFC 3339 has `+01:00`.
fn with_colon_in_offset(time: &str) -> String {
    let mut time = time.to_owned();
    if let [
        ..,
        b'+' | b'-',
        b'0'..=b'9',
        b'0'..=b'9',
        b'0'..=b'9',
        b'0'..=b'9',
    ] = time.as_bytes()
    {
        time.insert(time.len() - 2, ':');
    }
    time
}

fn bounded_json(name: &str, value: &RawValue, max_bytes: usize) -> Result<JsonText> {
    let text = canonical(value)
        .map_err(|error| Error::invalid(name, format!("{name} cannot be stored: {error}")))?;
    if text.len() > max_bytes {
        let message = format!(
            "{name} is {} bytes of JSON; the limit is {max_bytes}",
            text.len()
        );
        return Err(Error::invalid(name, message));
    }
    JsonText::from_text(text).map_err(Error::internal)
}
