//! Reads one field as one type. Every error names the field and what it must be.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde_json::value::RawValue;
use time::format_description::well_known::Rfc3339;
use time::{OffsetDateTime, UtcOffset};
use uuid::Uuid;

use super::{Fields, required};
use crate::domain::canonical_json::canonical;
use crate::domain::names::{MAX_RESOURCE_CHARS, Resource};
use crate::domain::{Error, Result};

/// Below 2^53, where a float still holds every integer.
pub const MAX_SAFE_INTEGER: i64 = (1 << 53) - 1;

impl Fields {
    /// Postgres cannot store NUL in text.
    pub fn text(&self, name: &str, chars: RangeInclusive<usize>) -> Result<Option<String>> {
        let (min, max) = (chars.start(), chars.end());
        let rule = || format!("a string of {min} to {max} characters, none of them NUL");
        self.read(name, rule, |value| {
            string(value)
                .filter(|text| chars.contains(&text.chars().count()) && !text.contains('\0'))
        })
    }

    /// Takes `60`, `60.0` and `"60"` alike.
    pub fn integer<T>(&self, name: &str, range: RangeInclusive<T>) -> Result<Option<T>>
    where
        T: TryFrom<i64> + PartialOrd + Display,
    {
        let rule = || format!("a whole number from {} to {}", range.start(), range.end());
        self.read(name, rule, |value| {
            let number: f64 = scalar(value).parse().ok()?;
            let exact = number.fract() == 0.0 && number.abs() <= MAX_SAFE_INTEGER as f64;
            let integer = T::try_from(number as i64).ok()?;
            (exact && range.contains(&integer)).then_some(integer)
        })
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.word(name, &[true, false])?.unwrap_or(false))
    }

    /// One of a few words, in any letter case.
    pub fn word<T: Copy + Display>(&self, name: &str, words: &[T]) -> Result<Option<T>> {
        let spellings = || words.iter().map(T::to_string);
        let rule = || alternatives(&spellings().collect::<Vec<_>>());
        self.read(name, rule, |value| {
            let sent = scalar(value);
            let index = spellings().position(|word| word.eq_ignore_ascii_case(&sent))?;
            Some(words[index])
        })
    }

    pub fn uuid(&self, name: &str) -> Result<Option<Uuid>> {
        self.read(
            name,
            || "a UUID",
            |value| string(value)?.trim().parse().ok(),
        )
    }

    pub fn time(&self, name: &str) -> Result<Option<OffsetDateTime>> {
        let rule = || "an RFC 3339 time with its offset, such as 2030-01-31T12:00:00Z";
        self.read(name, rule, |value| {
            let text = with_colon_in_offset(string(value)?.trim());
            let time = OffsetDateTime::parse(&text, &Rfc3339).ok()?;
            // Postgres may print it in any time zone, and RFC 3339 has four digits for the year.
            time.checked_to_offset(UtcOffset::UTC)
                .filter(|utc| (1970..9999).contains(&utc.year()))
        })
    }

    /// Any JSON value, in canonical form.
    pub fn json(&self, name: &str, max_bytes: usize) -> Result<Option<String>> {
        let value = self.get(name);
        value
            .map(|value| bounded_json(name, value, max_bytes))
            .transpose()
    }

    /// As [`Self::json`], where `null` is a value like any other.
    pub fn required_json(&self, name: &str, max_bytes: usize) -> Result<String> {
        bounded_json(name, required(name, self.sent(name))?, max_bytes)
    }

    pub fn resource(&self) -> Result<Resource> {
        let name = self.read("resource", || "a string of 1 to 512 characters", string)?;
        Resource::parse("resource", required("resource", name)?)
    }

    pub fn resources(&self, max: usize) -> Result<Vec<Resource>> {
        let rule = || format!("a list of 1 to {max} resource names");
        let names = self.read("resources", rule, |value| {
            let names: Vec<String> = serde_json::from_str(value.get()).ok()?;
            (1..=max).contains(&names.len()).then_some(names)
        })?;
        let names = required("resources", names)?.into_iter();
        names
            .map(|name| Resource::parse("resources", name))
            .collect()
    }

    /// Empty if absent.
    pub fn prefix(&self) -> Result<String> {
        Ok(self
            .text("prefix", 0..=MAX_RESOURCE_CHARS)?
            .unwrap_or_default())
    }

    fn read<T, Rule: Display>(
        &self,
        name: &str,
        rule: impl FnOnce() -> Rule,
        convert: impl FnOnce(&RawValue) -> Option<T>,
    ) -> Result<Option<T>> {
        let broken = || Error::invalid(name, format!("{name} must be {}", rule()));
        let value = self.get(name);
        value
            .map(|value| convert(value).ok_or_else(broken))
            .transpose()
    }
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

/// `a, b or c`.
fn alternatives(words: &[String]) -> String {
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

fn bounded_json(name: &str, value: &RawValue, max_bytes: usize) -> Result<String> {
    let text = canonical(value)
        .map_err(|error| Error::invalid(name, format!("{name} cannot be stored: {error}")))?;
    if text.len() > max_bytes {
        let message = format!(
            "{name} is {} bytes of JSON; the limit is {max_bytes}",
            text.len()
        );
        return Err(Error::invalid(name, message));
    }
    Ok(text)
}
