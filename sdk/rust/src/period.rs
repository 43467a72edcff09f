//! The run ids of a job that runs once in each period. Every Fencepost client makes the same ones.

use std::str::FromStr;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::{Error, Result, zone};

const MINUTES_IN_A_DAY: u32 = 24 * 60;

/// How often a job runs. Parse it from `minute`, `hour`, `day`, `week` or `month`, or from minutes
/// or hours that divide a day evenly, such as `15m` or `6h`. A period longer than an hour follows
/// local time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period(Length);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Length {
    /// Counted from midnight: in UTC up to an hour, and by the local clock above that.
    Minutes(u32),
    Day,
    Week,
    Month,
}

impl Period {
    /// In UTC: `2026-12-25T16:20Z`.
    pub const MINUTE: Self = Self(Length::Minutes(1));
    /// In UTC: `2026-12-25T16Z`.
    pub const HOUR: Self = Self(Length::Minutes(60));
    /// By the local calendar: `2026-12-25`.
    pub const DAY: Self = Self(Length::Day);
    /// The ISO week, by the local calendar: `2026-W52`.
    pub const WEEK: Self = Self(Length::Week);
    /// By the local calendar: `2026-12`.
    pub const MONTH: Self = Self(Length::Month);

    /// The run id of the current period. It uses this host's clock, as cron does.
    pub fn run_id(self) -> Result<String> {
        self.run_id_at(Timestamp::now(), zone::local)
    }

    fn run_id_at(self, moment: Timestamp, local: impl Fn() -> Result<TimeZone>) -> Result<String> {
        let zone = match self.0 {
            // Short periods use UTC, so that the hour that repeats when daylight saving ends gets
            // its own ids.
            Length::Minutes(..=60) => TimeZone::UTC,
            _ => local()?,
        };
        let time = zone.to_datetime(moment);
        let date = time.date();
        let minutes = match self.0 {
            Length::Minutes(minutes) => minutes,
            Length::Day => return Ok(date.to_string()),
            Length::Week => return Ok(date.strftime("%G-W%V").to_string()),
            Length::Month => return Ok(date.strftime("%Y-%m").to_string()),
        };
        let since_midnight = time.hour() as u32 * 60 + time.minute() as u32;
        let start = SignedDuration::from_mins((since_midnight - since_midnight % minutes).into());
        // If daylight saving skips or repeats the start time, use the offset from before the
        // change.
        let start = zone.to_timestamp(date.at(0, 0, 0, 0) + start);
        let start = TimeZone::UTC.to_datetime(start.unwrap_or(moment));
        let (count, unit) = match minutes % 60 {
            0 => (minutes / 60, 'h'),
            _ => (minutes, 'm'),
        };
        let start = start.strftime(match (unit, start.minute()) {
            ('h', 0) => "%Y-%m-%dT%HZ",
            _ => "%Y-%m-%dT%H:%MZ",
        });
        Ok(match count {
            1 => start.to_string(),
            _ => format!("{start}/{count}{unit}"),
        })
    }
}

impl FromStr for Period {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(Ok(count)) =
            (text.trim().strip_suffix('M')).map(|count| count.trim_end().parse::<u32>())
        {
            let message = format!(
                "{text:?} is not a period: M could mean minutes or months; write {count}m for minutes, or month"
            );
            return Err(Error::invalid("once_per", message));
        }
        let word = text.trim().to_ascii_lowercase();
        let count = |unit: char| word.strip_suffix(unit)?.trim_end().parse::<u32>().ok();
        let minutes = match word.as_str() {
            "minute" => return Ok(Self::MINUTE),
            "hour" | "hourly" => return Ok(Self::HOUR),
            "day" | "daily" => return Ok(Self::DAY),
            "week" | "weekly" => return Ok(Self::WEEK),
            "month" | "monthly" => return Ok(Self::MONTH),
            "1d" => Some(MINUTES_IN_A_DAY),
            _ => count('m').or(count('h').map(|hours| hours.saturating_mul(60))),
        };
        let advice = match minutes {
            Some(MINUTES_IN_A_DAY) => "say day, which follows the local calendar",
            Some(minutes) if MINUTES_IN_A_DAY.is_multiple_of(minutes) => {
                return Ok(Self(Length::Minutes(minutes)));
            }
            Some(_) => "minutes or hours must divide a day evenly, as 15m and 6h do",
            None => "give minute, hour, day, week or month, or a part of a day such as 15m or 6h",
        };
        Err(Error::invalid(
            "once_per",
            format!("{text:?} is not a period: {advice}"),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(period: &str, moment: &str, zone: &TimeZone) -> String {
        let period: Period = period.parse().unwrap();
        (period.run_id_at(moment.parse().unwrap(), || Ok(zone.clone()))).unwrap()
    }

    #[test]
    fn each_period_has_one_id_however_it_is_spelt() {
        for (spellings, expected) in [
            ("minute 1m", "2027-01-01T16:20Z"),
            ("15m", "2027-01-01T16:15Z/15m"),
            ("90m", "2027-01-01T15:00Z/90m"),
            ("hour Hourly 1h 60m", "2027-01-01T16Z"),
            ("6h 6H 360m", "2027-01-01T12Z/6h"),
            ("day DAILY", "2027-01-01"),
            ("week weekly", "2026-W53"),
            ("month monthly", "2027-01"),
        ] {
            for period in spellings.split(' ') {
                assert_eq!(id(period, "2027-01-01T16:20:59Z", &TimeZone::UTC), expected);
            }
        }
    }

    #[test]
    fn the_ids_are_those_of_every_other_client() {
        let table = concat!(env!("CARGO_MANIFEST_DIR"), "/../scenarios/periods.txt");
        let table = std::fs::read_to_string(table).unwrap();
        for line in table
            .lines()
            .filter(|it| !it.is_empty() && !it.starts_with('#'))
        {
            let [tz, period, moment, expected] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}");
            };
            let zone = || zone::read(tz).ok_or(Error::Configuration("error".to_owned()));
            let period: Period = period.parse().unwrap();
            let id = period.run_id_at(moment.parse().unwrap(), zone);
            assert_eq!(id.unwrap_or_else(|it| it.to_string()), expected, "{line}");
        }
    }

    #[test]
    fn a_bad_period_is_named_with_advice() {
        for (texts, advice) in [
            (&["24h", "1d", "1440m"][..], "say day"),
            (&["1M", "15M", "3 M"], "minutes or months"),
            (&["7m", "0m", "5h", "48h", "4294967295h"], "divide a day"),
            (&["", "15", "30s", "1.5h", "fortnight"], "give minute"),
        ] {
            for text in texts {
                let message = text.parse::<Period>().unwrap_err().to_string();
                assert!(message.starts_with(&format!("{text:?}")), "{message}");
                assert!(message.contains(advice), "{message}");
            }
        }
    }
}
