//! The helper processes that this program starts from its own file. They are no part of the command
//! line's interface, so help and completions do not know them.

use std::process::{Command, ExitCode};
use std::{env, io};

use super::{demo, run};

const MARKER: &str = "__internal";

pub fn command(role: &str) -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.args([MARKER, role]);
    Ok(command)
}

/// Plays the role, if this process was started as a helper.
pub fn run() -> Option<ExitCode> {
    let mut words = env::args_os().skip(1);
    words.next().filter(|word| word == MARKER)?;
    match words.next()?.to_str()? {
        "watchdog" => Some(run::watchdog::main()),
        "demo-worker" => Some(super::exit_code(demo::worker::main())),
        _ => None,
    }
}
