//! Parses and formats lengths of time, for flags, variables and the console's forms.

use std::time::Duration;

const UNITS: [(char, u32); 4] = [('d', 86_400), ('h', 3_600), ('m', 60), ('s', 1)];

/// `90`, `1.5h`, `1h30m` or `2 days`, in any letter case. A bare number is seconds.
pub fn parse(text: &str) -> Result<Duration, String> {
    let advice =
        || "give seconds, or a number with s, m, h or d, such as 90, 10m or 1.5h".to_owned();
    if let Ok(seconds) = text.trim().parse() {
        return Duration::try_from_secs_f64(seconds).map_err(|_| advice());
    }
    for unit in text.split(|letter: char| !letter.is_ascii_alphabetic()) {
        let word = unit.to_ascii_lowercase();
        if unit == "M" {
            return Err(
                "M could mean minutes or months; write m for minutes, or give days, such as 30d"
                    .to_owned(),
            );
        } else if word.starts_with("mo") || word.starts_with('y') {
            return Err("months and years differ in length; give days, such as 30d".to_owned());
        }
    }
    humantime::parse_duration(&text.to_ascii_lowercase()).map_err(|_| advice())
}

pub fn whole_seconds(text: &str) -> Result<u32, String> {
    let span = parse(text)?;
    if span.subsec_nanos() != 0 {
        return Err("give a whole number of seconds".to_owned());
    }
    u32::try_from(span.as_secs()).map_err(|_| "that is too long".to_owned())
}

/// Writes the time in the largest unit that fits exactly.
pub fn format(seconds: u32) -> String {
    let fits = |(_, size): &(char, u32)| seconds >= *size && seconds.is_multiple_of(*size);
    let (unit, size) = UNITS.into_iter().find(fits).unwrap_or(('s', 1));
    format!("{}{unit}", seconds / size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_is_read_back() {
        for (seconds, text) in [(0, "0s"), (61, "61s"), (5_400, "90m"), (93_600, "26h")] {
            assert_eq!(format(seconds), text);
            assert_eq!(whole_seconds(text), Ok(seconds));
        }
    }

    #[test]
    fn spellings_of_one_length_are_the_same() {
        for text in [
            "5400",
            " 5400.0\n",
            "1.5h",
            "1.5 H",
            "1h30m",
            "1h 30min",
            " 90 Minutes ",
            "0.0625d",
        ] {
            assert_eq!(whole_seconds(text), Ok(5_400), "{text}");
        }
        assert_eq!(parse("0.25"), parse("250ms"));
    }

    #[test]
    fn anything_else_is_refused_with_its_cause() {
        for (texts, cause) in [
            (&["1M", "1 M", "1h30M"][..], "minutes or months"),
            (&["1 month", "2mo", "1y"], "differ in length"),
            (&["0.5", "10ms"], "whole number"),
            (&["1e10", "50000d"], "too long"),
            (
                &["", "h", "-1", "-1d", "1,5h", "inf", "NaN", "soon"],
                "give seconds",
            ),
        ] {
            for text in texts {
                let message = whole_seconds(text).unwrap_err();
                assert!(message.contains(cause), "{text}: {message}");
            }
        }
    }
}
