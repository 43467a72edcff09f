//! Reads the command line and the environment.

use std::env;
use std::time::Duration;

use clap::error::{ContextKind, ErrorKind};
use clap::{ArgAction, Command, Parser};

use crate::domain::duration::whole_seconds;

const USAGE_EXIT_CODE: i32 = 2;
const LONGEST_SETTING_SECONDS: u32 = 3_650 * 86_400;

/// Exits with one line if a setting is wrong.
pub fn parse<Cli: Parser>() -> Cli {
    let matches = with_variables(Cli::command()).try_get_matches();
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
            let words = lines.flat_map(str::split_whitespace).skip(1);
            let words: Vec<_> = words.map(without_login).collect();
            let source = variable_behind(&error).map(|name| format!("{name}: "));
            let message = source.unwrap_or_default() + &words.join(" ");
            eprintln!("fencepost: {message} (see --help)");
            std::process::exit(USAGE_EXIT_CODE)
        })
}

/// clap quotes a refused value in its error, and the value may be a URL with a password.
fn without_login(word: &str) -> String {
    let parts =
        (word.split_once("://")).and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?)));
    match parts {
        Some((scheme, (_, host))) => format!("{scheme}://...@{host}"),
        None => word.to_owned(),
    }
}

/// Sets the rules that all variables share.
fn with_variables(command: Command) -> Command {
    command
        .mut_args(|argument| match argument.get_env().and_then(env::var_os) {
            // Compose files and `.env` files pass a setting that was left out as an empty one.
            Some(value) if value.is_empty() => argument.env(None),
            Some(_) if matches!(argument.get_action(), ArgAction::SetTrue) => {
                argument.value_parser(switch)
            }
            _ => argument,
        })
        .mut_subcommands(with_variables)
}

/// Docker's env files keep the quotes around a value, and a file from Windows keeps a CR.
fn switch(text: &str) -> Result<bool, &'static str> {
    let word = text.trim().trim_matches(['"', '\'']).trim();
    match word.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" => Ok(true),
        "false" | "f" | "no" | "n" | "off" | "0" | "" => Ok(false),
        _ => Err("give true or false"),
    }
}

/// The variable that holds the value which was refused. clap's message names only the flag.
fn variable_behind(error: &clap::Error) -> Option<String> {
    let flag = error.get(ContextKind::InvalidArg)?.to_string();
    let flag = flag.strip_prefix("--")?.split(' ').next()?;
    let name = format!("FENCEPOST_{}", flag.to_uppercase().replace('-', "_"));
    let value = error.get(ContextKind::InvalidValue)?.to_string();
    (env::var(&name) == Ok(value)).then_some(name)
}

/// Parses a setting's duration, which must not be zero.
pub fn duration(text: &str) -> Result<Duration, String> {
    match whole_seconds(text)? {
        seconds @ 1..=LONGEST_SETTING_SECONDS => Ok(Duration::from_secs(seconds.into())),
        _ => Err("give 1s to 3650d, such as 90s, 15m, 24h or 30d".to_owned()),
    }
}
