//! Prints a reply as aligned text or as JSON.

use std::io::{self, ErrorKind, Write};
use std::ops::ControlFlow;

use clap::Args;
use serde::Serialize;

use super::{Exit, Failure};
use crate::cli::text::Text;

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// Print the reply, or the refusal, as one line of JSON
    #[arg(long, env = "FENCEPOST_JSON")]
    json: bool,
}

impl Output {
    pub fn show<T: Serialize>(
        self,
        reply: &T,
        describe: impl FnOnce(&T) -> Text,
    ) -> Result<(), Failure> {
        self.show_next(reply, describe).map(drop)
    }

    /// Prints one reply of a series. Returns `Break` when the reader has closed stdout.
    pub fn show_next<T: Serialize>(
        self,
        reply: &T,
        describe: impl FnOnce(&T) -> Text,
    ) -> Result<ControlFlow<()>, Failure> {
        let printed = match self.json {
            true => print_json(reply),
            false => write!(io::stdout(), "{}", describe(reply)),
        };
        match printed {
            // The reader, such as `head`, has seen enough.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
            Err(error) => Err(Failure::new(Exit::Failed, format!("cannot print: {error}"))),
            Ok(()) => Ok(ControlFlow::Continue(())),
        }
    }

    pub(super) fn show_failure(self, failure: &Failure) {
        if let Some(body) = failure.body.as_ref().filter(|_| self.json) {
            print_json(body).ok();
        }
    }
}

fn print_json(value: &impl Serialize) -> io::Result<()> {
    // Users' JSON is kept as it was sent, so it may contain line breaks. In JSON these are only white space.
    let line = serde_json::to_string(value)?.replace(['\r', '\n'], " ");
    writeln!(io::stdout(), "{line}")
}
