//! Parsers for the values of flags.

use std::io::{self, Read};
use std::str::FromStr;

use fencepost_client::wire::fields::common::MAX_TTL_SECONDS;
use fencepost_client::wire::{FencingToken, JsonText};

use crate::domain::duration::whole_seconds;

/// The server's limit for a request body.
const MAX_STDIN_BYTES: u64 = 64 * 1024;

/// A wait without limit, in seconds: more than a century.
pub const FOREVER: u32 = u32::MAX;

pub fn seconds_or_forever(text: &str) -> Result<u32, String> {
    if text.trim().eq_ignore_ascii_case("forever") {
        return Ok(FOREVER);
    }
    whole_seconds(text).map_err(|advice| format!("{advice}; or say forever"))
}

/// A value from a file or another CI step often comes with a line end.
pub fn trimmed<T: FromStr>(text: &str) -> Result<T, T::Err> {
    text.trim().parse()
}

/// Checks the limit at once. The server would refuse the value only at the release, after the work is done.
pub fn min_hold(text: &str) -> Result<u32, String> {
    match whole_seconds(text)? {
        seconds if i64::from(seconds) <= MAX_TTL_SECONDS => Ok(seconds),
        _ => Err("give at most 24h".to_owned()),
    }
}

pub fn fencing_token(text: &str) -> Result<FencingToken, String> {
    let token = text.parse().map(FencingToken);
    token.map_err(|_| "a fencing token is a whole number".to_owned())
}

pub fn json(text: &str) -> Result<JsonText, String> {
    JsonText::from_text(text).map_err(|cause| {
        format!(r#"not JSON ({cause}); quote it for the shell, as in '{{"row": 7}}' or '"text"'"#)
    })
}

/// `-` reads it from stdin.
pub fn json_or_stdin(text: &str) -> Result<JsonText, String> {
    if text != "-" {
        return json(text);
    }
    let mut input = String::new();
    let mut stdin = io::stdin().take(MAX_STDIN_BYTES + 1);
    let length = stdin.read_to_string(&mut input);
    if length.map_err(|cause| format!("not readable from stdin: {cause}"))? as u64 > MAX_STDIN_BYTES
    {
        return Err("too large: stdin holds more than 64 KiB".to_owned());
    }
    json(input.trim_start_matches('\u{feff}'))
}
