//! Logs go to standard error.

use std::io::{self, BufWriter, IsTerminal, Stderr, Write, stderr};
use std::time::Duration;

use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

/// Lines past this are dropped: a reader that stalls must not stall renewals.
const MAX_BUFFERED_LINES: usize = 16_384;
/// A write of up to this size to a pipe is atomic, so another process's output cannot land inside a line.
const BATCH_BYTES: usize = 4_096;
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(5);

/// Makes the logging thread sleep after each flush. Otherwise every request would have to wake the thread.
struct Batches(BufWriter<Stderr>);

impl Write for Batches {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()?;
        std::thread::sleep(PAUSE_BETWEEN_BATCHES);
        Ok(())
    }
}

#[derive(clap::ValueEnum, Clone, Copy)]
pub enum Format {
    Text,
    Json,
}

/// Keep the guard until exit: dropping it writes what is buffered.
pub fn start(format: Format, level: LevelFilter) -> WorkerGuard {
    let (writer, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(MAX_BUFFERED_LINES)
        .finish(Batches(BufWriter::with_capacity(BATCH_BYTES, stderr())));
    let lines = fmt::layer().with_writer(writer).with_target(false);
    let lines = match format {
        Format::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
        Format::Json => lines
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    // Libraries are limited to warnings, because at more verbose levels they log headers and bodies.
    let filter = Targets::new()
        .with_target("fencepost", level)
        // Always report a download of Postgres.
        .with_target("fencepost::embedded", level.max(LevelFilter::INFO))
        // Always report which database is used.
        .with_target("fencepost::cli::database", level.max(LevelFilter::INFO))
        .with_default(level.min(LevelFilter::WARN));
    tracing_subscriber::registry()
        .with(lines.with_filter(filter))
        .init();
    guard
}
