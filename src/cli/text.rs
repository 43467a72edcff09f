//! Aligned text for the terminal. Control characters in users' text are escaped.

use std::fmt::{self, Display};
use std::io::Write;
use std::time::Duration;

use fencepost_client::clock;
use fencepost_client::wire::Timestamp;
use tabwriter::TabWriter;

/// Lines of tab-separated cells. The cells of adjacent lines are aligned.
#[derive(Default)]
pub struct Text(String);

impl Text {
    pub fn field(mut self, name: &str, value: impl Display) -> Self {
        self.push(&[name, &value.to_string()]);
        self
    }

    pub fn optional(self, name: &str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.field(name, value),
            None => self,
        }
    }

    /// Adds nothing if there are no rows.
    pub fn table<Row>(mut self, table: Table<'_, Row>) -> Self {
        if !table.rows.is_empty() {
            self.gap();
            table.lines.iter().for_each(|line| self.push(line));
        }
        self
    }

    pub fn note(self, note: Option<impl Display>) -> Self {
        self.notes(note)
    }

    /// Adds a paragraph with one line for each note.
    pub fn notes(mut self, notes: impl IntoIterator<Item = impl Display>) -> Self {
        for (index, note) in notes.into_iter().enumerate() {
            if index == 0 {
                self.gap();
            }
            self.push(&[note.to_string()]);
        }
        self
    }

    fn gap(&mut self) {
        if !self.0.is_empty() {
            self.0.push('\n');
        }
    }

    fn push(&mut self, cells: &[impl AsRef<str>]) {
        let cells: Vec<String> = cells.iter().map(|cell| printable(cell.as_ref())).collect();
        self.0.push_str(cells.join("\t").trim_end_matches('\t'));
        self.0.push('\n');
    }
}

impl Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut aligner = TabWriter::new(Vec::new());
        aligner
            .write_all(self.0.as_bytes())
            .map_err(|_| fmt::Error)?;
        let aligned = aligner.into_inner().map_err(|_| fmt::Error)?;
        out.write_str(&String::from_utf8_lossy(&aligned))
    }
}

/// Built a column at a time.
pub struct Table<'a, Row> {
    pub rows: &'a [Row],
    /// The headings, and then the cells of each row.
    lines: Vec<Vec<String>>,
}

impl<'a, Row> Table<'a, Row> {
    pub fn of(rows: &'a [Row]) -> Self {
        let lines = vec![Vec::new(); rows.len() + 1];
        Self { rows, lines }
    }

    pub fn column<T: Display>(mut self, heading: &str, cell: impl Fn(&'a Row) -> T) -> Self {
        self.lines[0].push(heading.to_owned());
        for (line, row) in self.lines[1..].iter_mut().zip(self.rows) {
            line.push(cell(row).to_string());
        }
        self
    }

    /// Adds a column that shows a dash where a row has no value.
    pub fn optional<T: Display>(self, heading: &str, cell: impl Fn(&'a Row) -> Option<T>) -> Self {
        self.column(heading, |row| or_dash(cell(row)))
    }

    /// Like `optional`, but leaves the column out if no row has a value.
    pub fn if_present<T: Display>(
        self,
        heading: &str,
        cell: impl Fn(&'a Row) -> Option<T>,
    ) -> Self {
        self.if_any(
            |row| cell(row).is_some(),
            |table| table.optional(heading, &cell),
        )
    }

    /// Adds these columns only if some row needs them.
    pub fn if_any(self, needs: impl Fn(&'a Row) -> bool, add: impl FnOnce(Self) -> Self) -> Self {
        match self.rows.iter().any(needs) {
            true => add(self),
            false => self,
        }
    }
}

/// Escapes control characters, so that users' text cannot send commands to the terminal or fake a table row.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders_text {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// Formats a time to the second. `--json` shows the microseconds.
pub fn moment(timestamp: Timestamp) -> String {
    let exact = timestamp.to_string();
    let (whole, _) = exact.split_once('.').unwrap_or((&exact, ""));
    format!("{whole}Z")
}

/// The time from now until `deadline`, on [`clock::now`].
pub fn time_left(deadline: Duration) -> String {
    span(clock::until(deadline).as_millis() as u64)
}

/// Rounded down, so that the time left on a lease is never overstated.
pub fn span(millis: u64) -> String {
    match millis / 1000 {
        0 => format!("{millis}ms"),
        1..60 => format!("{}.{}s", millis / 1000, millis / 100 % 10),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}
