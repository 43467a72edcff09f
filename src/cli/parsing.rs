//! Reads the command line and the environment.

use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Command, Parser};

use crate::domain::duration::whole_seconds;

const USAGE_EXIT_CODE: i32 = 2;
const LONGEST_SETTING_SECONDS: u32 = 3_650 * 86_400;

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

/// For a setting, which is never zero.
pub fn duration(text: &str) -> Result<Duration, String> {
    match whole_seconds(text)? {
        seconds @ 1..=LONGEST_SETTING_SECONDS => Ok(Duration::from_secs(seconds.into())),
        _ => Err("give 1s to 3650d, such as 90s, 15m, 24h or 30d".to_owned()),
    }
}
