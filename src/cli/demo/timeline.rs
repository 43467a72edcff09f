//! Prints what happens, as it happens.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Instant;

use serde_json::json;

#[derive(Clone, Copy)]
pub struct Timeline {
    json: bool,
    guarded: bool,
    started: Instant,
}

impl Timeline {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            guarded: true,
            started: Instant::now(),
        }
    }

    pub fn round(self, guarded: bool) -> Self {
        self.say(match guarded {
            true => "\nWith the guard: the database checks the fencing token of each write.",
            false => "\nWithout the guard: the same race, with only the lease.",
        });
        Self {
            guarded,
            ..Self::new(self.json)
        }
    }

    /// Commentary, which `--json` leaves out.
    pub fn say(self, text: impl Display) {
        if !self.json {
            print(text);
        }
    }

    pub fn note(self, actor: &str, event: &str, message: impl Display) {
        let elapsed = self.started.elapsed();
        if self.json {
            print(json!({
                "guarded": self.guarded,
                "at_ms": elapsed.as_millis() as u64,
                "actor": actor,
                "event": event,
                "message": message.to_string(),
            }));
        } else {
            let seconds = elapsed.as_secs_f64();
            print(format!("  {seconds:5.2}s  {actor:<6}  {message}"));
        }
    }
}

/// Ignores write errors, so that the demo still cleans up after stdout is closed.
fn print(line: impl Display) {
    writeln!(io::stdout(), "{line}").ok();
}
