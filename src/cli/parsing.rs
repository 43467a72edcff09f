//! Reads the command line and the environment.

use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Command, Parser};

const USAGE_EXIT_CODE: i32 = 2;

/// Exits with one line if a setting is wrong.
pub fn parse<Cli: Parser>() -> Cli {
    let matches = ignore_empty_variables(Cli::command()).try_get_matches();
    matches
        .and_then(|matches| Cli::from_arg_matches(&matches))
        .unwrap_or_else(|error| {
            if !error.use_stderr()
                || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
            {
                error.exit();
            }
            let text = error.to_string();
            let lines = text
                .lines()
                .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
            let words: Vec<_> = lines.flat_map(str::split_whitespace).skip(1).collect();
            eprintln!("fencepost: {} (see --help)", words.join(" "));
            std::process::exit(USAGE_EXIT_CODE)
        })
}

/// Compose files and `.env` files pass a setting that was left out as an empty one.
fn ignore_empty_variables(command: Command) -> Command {
    command
        .mut_args(
            |argument| match argument.get_env().and_then(std::env::var_os) {
                Some(value) if value.is_empty() => argument.env(None),
                _ => argument,
            },
        )
        .mut_subcommands(ignore_empty_variables)
}

/// `90`, `90s`, `15m`, `24h` or `30d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    const MAX_SECONDS: u64 = 3_650 * 86_400;
    let text = text.trim();
    let (digits, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let unit_seconds = match unit.trim() {
        "" | "s" => Some(1),
        "m" => Some(60),
        "h" => Some(3_600),
        "d" => Some(86_400),
        _ => None,
    };
    let seconds = unit_seconds.and_then(|unit| digits.parse::<u64>().ok()?.checked_mul(unit));
    let seconds = seconds.filter(|seconds| (1..=MAX_SECONDS).contains(seconds));
    seconds
        .map(Duration::from_secs)
        .ok_or_else(|| "give 1s to 3650d, such as 90s, 15m, 24h or 30d".to_owned())
}
