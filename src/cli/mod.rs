//! The `fencepost` command.

mod admin;
pub mod data_dir;
mod database;
mod logging;
mod parsing;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    Serve(Box<serve::Serve>),
    /// Manage projects, plans and keys, straight in the database.
    Admin(admin::Admin),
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
    let outcome = match parsing::parse::<Cli>().command {
        Command::Serve(serve) => serve.run(),
        Command::Admin(admin) => admin.run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("fencepost: {failure}");
            ExitCode::FAILURE
        }
    }
}
