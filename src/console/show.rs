//! How pages write times, numbers and addresses.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::domain::wire::{Actor, Lease, Timestamp};
use crate::hosting::account::OwnProject;
use crate::hosting::runs::RunState;

pub const UNNAMED: &str = "unnamed holder";

pub trait ShowTime {
    fn ms_until(&self, later: &Timestamp) -> i64;
    /// `2030-01-31`.
    fn day(&self) -> String;
    /// `12:00:00`, in UTC.
    fn clock(&self) -> String;
    /// `4 min 10 s ago`.
    fn ago(&self, now: &Timestamp) -> String;
    /// What is left from `now` until this time.
    fn left(&self, now: &Timestamp) -> String;
}

impl ShowTime for Timestamp {
    fn ms_until(&self, later: &Timestamp) -> i64 {
        (later.0 - self.0)
            .whole_milliseconds()
            .try_into()
            .unwrap_or_default()
    }

    fn day(&self) -> String {
        self.0.to_utc().date().to_string()
    }

    fn clock(&self) -> String {
        let (hour, minute, second) = self.0.to_utc().as_hms();
        format!("{hour:02}:{minute:02}:{second:02}")
    }

    fn ago(&self, now: &Timestamp) -> String {
        format!("{} ago", whole_seconds(self.ms_until(now)))
    }

    fn left(&self, now: &Timestamp) -> String {
        whole_seconds(now.ms_until(self))
    }
}

/// Rounded down. `live.js` counts down in the same form.
fn whole_seconds(ms: i64) -> String {
    match ms.max(0) / 1_000 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3_600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{} h {} min", seconds / 3_600, seconds / 60 % 60),
        seconds => format!("{} d {} h", seconds / 86_400, seconds / 3_600 % 24),
    }
}

/// Formats a duration. Short durations show fractions of a second, which matter for a takeover.
pub fn span(ms: i64) -> String {
    match ms.max(0) {
        ms @ ..1_000 => format!("{ms} ms"),
        ms @ ..10_000 => format!("{}.{} s", ms / 1_000, ms / 100 % 10),
        ms => whole_seconds(ms),
    }
}

pub trait ShowCount {
    /// `12,345`.
    fn grouped(&self) -> String;

    /// `100+`, for a count that stops one above its limit.
    fn up_to(&self, limit: u64) -> String;

    /// `1 member`, `2 members`.
    fn of(&self, noun: &str) -> String {
        let count = self.grouped();
        format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
    }
}

impl<Count: Copy + Into<i128>> ShowCount for Count {
    fn grouped(&self) -> String {
        let mut digits = (*self).into().to_string();
        for at in (1..digits.len()).rev().skip(2).step_by(3) {
            digits.insert(at, ',');
        }
        digits
    }

    fn up_to(&self, limit: u64) -> String {
        match (*self).into() > i128::from(limit) {
            true => format!("{}+", limit.grouped()),
            false => self.grouped(),
        }
    }
}

/// An address with a query.
pub fn with_query(path: &str, pairs: &[(&str, &str)]) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    format!("{path}?{}", query.extend_pairs(pairs).finish())
}

/// Adds the capital and the full stop that the API's messages lack.
pub fn sentence(message: &str) -> String {
    let mut letters = message.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).chain(['.']).collect()
}

pub trait ShowName {
    /// Replaces each invisible character with a visible symbol, so that similar names look different.
    fn visible(&self) -> String;
}

impl ShowName for str {
    fn visible(&self) -> String {
        let letters: Vec<char> = self.chars().collect();
        let is_word_at = |index: usize| letters.get(index).is_some_and(|letter| *letter != ' ');
        let show = |(index, &letter): (usize, &char)| match letter {
            ' ' if index > 0 && is_word_at(index - 1) && is_word_at(index + 1) => " ".to_owned(),
            ' ' => "␣".to_owned(),
            _ if is_invisible(letter) => format!("‹U+{:04X}›", u32::from(letter)),
            _ => letter.to_string(),
        };
        letters.iter().enumerate().map(show).collect()
    }
}

/// Matches white space, the soft hyphen, and zero-width and direction marks. Joiners are left
/// alone, because some scripts need them to shape words.
fn is_invisible(letter: char) -> bool {
    letter.is_whitespace()
        || matches!(
            letter,
            '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}'
        )
        || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}

pub trait ShowHolder {
    fn named(&self) -> &str;
}

/// An `agent_id`.
impl ShowHolder for Option<String> {
    fn named(&self) -> &str {
        self.as_deref().unwrap_or(UNNAMED)
    }
}

pub trait ShowLease {
    /// `live`, or how it ended.
    fn fate(&self) -> &'static str;
    fn held_for(&self, now: &Timestamp) -> String;
    fn takeover_gap(&self) -> Option<String>;
    /// The exit code, signal or error of a failed run.
    fn exit(&self) -> Option<String>;
}

impl ShowLease for Lease {
    fn fate(&self) -> &'static str {
        match (self.outcome, self.reason) {
            (Some(outcome), _) => outcome.as_str(),
            (None, Some(reason)) => reason.as_str(),
            (None, None) => "live",
        }
    }

    fn held_for(&self, now: &Timestamp) -> String {
        span(
            self.granted_at
                .ms_until(self.ended_at.as_ref().unwrap_or(now)),
        )
    }

    fn takeover_gap(&self) -> Option<String> {
        self.takeover_ms.map(|ms| span(ms.cast_signed()))
    }

    fn exit(&self) -> Option<String> {
        let failure = self.failure.as_ref()?;
        let exit_code = failure.exit_code.map(|code| format!("exit code {code}"));
        (exit_code.or(failure.signal.clone())).or(failure.error.clone())
    }
}

pub trait ShowRun {
    /// The word is also used as a CSS class.
    fn word(&self) -> &'static str;
}

impl ShowRun for RunState {
    fn word(&self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Failed => "failed",
            Self::Died => "died",
            Self::Completed => "completed",
            Self::Unfinished => "unfinished",
            Self::Cleared => "cleared",
            Self::Unrecorded => "nothing saved",
        }
    }
}

pub trait ShowActor {
    fn described(&self) -> String;
}

impl ShowActor for Actor {
    /// A key is labelled as a key, because its name could be chosen to look like a person's address.
    fn described(&self) -> String {
        match self.kind.as_str() {
            "key" => format!("the key “{}”", self.name),
            "operator" => "the operator".to_owned(),
            _ => self.name.clone(),
        }
    }
}

pub trait ShowProject {
    fn path(&self) -> String;
    /// The address of one of its pages, such as `/keys`.
    fn page(&self, rest: &str) -> String {
        self.path() + rest
    }
    /// The label and the address of each of its pages that this account may open.
    fn tabs(&self) -> Vec<(&'static str, &'static str)>;
    fn resource_path(&self, resource: &str) -> String {
        self.resource_page("", resource)
    }
    /// A page below the resource's, such as `/runs`.
    fn resource_page(&self, page: &str, resource: &str) -> String;
    fn clear_path(&self, resource: &str, run_id: Option<&str>) -> String;
}

impl ShowProject for OwnProject {
    fn path(&self) -> String {
        format!("/console/projects/{}", self.project_id)
    }

    fn tabs(&self) -> Vec<(&'static str, &'static str)> {
        let mut tabs = vec![
            ("Resources", ""),
            ("Incidents", "/incidents"),
            ("Paths", "/paths"),
            ("Usage", "/usage"),
            ("Members", "/members"),
        ];
        if self.is_admin() {
            tabs.insert(3, ("Keys", "/keys"));
            tabs.push(("Audit", "/audit"));
        }
        tabs.push(("Settings", "/settings"));
        tabs
    }

    /// The name goes in the query, because browsers would normalise `..` and slashes in a path.
    fn resource_page(&self, page: &str, resource: &str) -> String {
        let name = utf8_percent_encode(resource, NON_ALPHANUMERIC);
        format!("{}/resource{page}?resource={name}", self.path())
    }

    fn clear_path(&self, resource: &str, run_id: Option<&str>) -> String {
        let pairs = [
            ("resource", resource),
            ("run_id", run_id.unwrap_or_default()),
        ];
        with_query(&self.page("/resource/clear"), &pairs)
    }
}

#[cfg(test)]
mod tests {
    use super::{ShowCount, span};

    #[test]
    fn numbers_and_spans_read_well() {
        assert_eq!(
            [0, 999, 1_000, 1_234_567].map(|n| n.grouped()),
            ["0", "999", "1,000", "1,234,567"]
        );
        assert_eq!(
            [-5, 999, 2_350, 59_999, 61_000, 90_000_000].map(span),
            ["0 ms", "999 ms", "2.3 s", "59 s", "1 min 1 s", "1 d 1 h"]
        );
    }
}
