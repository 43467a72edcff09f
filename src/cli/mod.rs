//! The `fencepost` command.

#[cfg(feature = "server")]
mod admin;
mod client;
pub mod data_dir;
#[cfg(feature = "server")]
mod database;
#[cfg(feature = "server")]
mod demo;
mod internal;
#[cfg(feature = "server")]
mod interruption;
#[cfg(feature = "server")]
mod logging;
mod mcp;
mod parsing;
mod run;
#[cfg(feature = "server")]
mod serve;
mod text;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use internal::Helper;

/// Leases and semaphores with fencing tokens, on Postgres.
#[derive(Parser)]
#[command(name = "fencepost", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service.
    #[cfg(feature = "server")]
    Serve(Box<serve::Serve>),
    /// Manage projects, plans and keys, straight in the database.
    #[cfg(feature = "server")]
    Admin(admin::Admin),
    /// Hold a lease, or several, while a command runs, and stop the command if one is lost.
    Run(Box<run::Run>),
    #[command(flatten)]
    Client(client::ClientCommand),
    /// Serve the MCP tools to one agent over stdio, and renew its leases for it.
    Mcp(mcp::Mcp),
    /// Watch a paused worker lose its lease, with and without a guard. Needs no set-up.
    #[cfg(feature = "server")]
    Demo(demo::Demo),
    /// Print the script that completes this command in a shell.
    Completions { shell: Shell },
    /// Stands in for `serve`, `admin` and `demo`, so that a client-only build can say why it lacks them.
    #[cfg(not(feature = "server"))]
    #[command(hide = true, aliases = ["admin", "demo"], disable_help_flag = true)]
    Serve {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        ignored: Vec<std::ffi::OsString>,
    },
}

/// An error whose text is one line that says what to do.
type Failure = Box<dyn std::error::Error + Send + Sync>;

pub fn main() -> ExitCode {
    // Fails only if a provider is installed already.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds anywhere"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    if let Some(helper) = Helper::from_arguments() {
        return match helper {
            Helper::Watchdog => run::watchdog::main(),
            Helper::InterruptMonitor => run::interrupt_monitor::main(),
            #[cfg(feature = "server")]
            Helper::DemoWorker => exit_code(demo::worker::main()),
            #[cfg(feature = "server")]
            Helper::Cleaner => exit_code(serve::temporary::clean()),
        };
    }
    // SAFETY: no thread has been started yet.
    #[cfg(feature = "server")]
    unsafe {
        serve::temporary::forget_variables();
    }
    match parsing::parse::<Cli>().command {
        #[cfg(feature = "server")]
        Command::Serve(serve) => exit_code(serve.run()),
        #[cfg(feature = "server")]
        Command::Admin(admin) => exit_code(admin.run()),
        Command::Run(run) => run.run(),
        Command::Client(command) => command.run(),
        Command::Mcp(mcp) => mcp.run(),
        #[cfg(feature = "server")]
        Command::Demo(demo) => exit_code(demo.run()),
        Command::Completions { shell } => exit_code(print_completions(shell)),
        #[cfg(not(feature = "server"))]
        Command::Serve { .. } => exit_code(Err(
            "this is the client-only build; serve, admin and demo need the full one".into(),
        )),
    }
}

fn exit_code(outcome: Result<(), Failure>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            client::warn(failure);
            ExitCode::FAILURE
        }
    }
}

fn print_completions(shell: Shell) -> Result<(), Failure> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "fencepost", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
