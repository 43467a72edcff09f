//! `fencepost demo`: a worker loses its lease without knowing it, with and without a guard.

mod bank;
mod race;
mod relay;
mod server;
mod timeline;
pub mod worker;
mod worker_process;

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum, value_parser};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::LevelFilter;

use super::interruption::exit_on_signal;
use super::logging;
use crate::embedded::{self, Embedded};
use race::Race;
use server::Server;
use timeline::Timeline;

type Result<T> = std::result::Result<T, super::Failure>;

const GUARD_SQL: &str = include_str!("../../../guards/postgres.sql");

#[derive(Args)]
pub struct Demo {
    /// The fault that the first worker meets
    #[arg(
        long,
        env = "FENCEPOST_DEMO_FAULT",
        value_enum,
        default_value = "pause"
    )]
    fault: Fault,
    /// The TTL of the workers' leases
    #[arg(long, env = "FENCEPOST_DEMO_TTL", value_name = "SECONDS", default_value = "2", value_parser = value_parser!(u32).range(1..=60))]
    ttl: u32,
    /// Try your own version of guards/postgres.sql
    #[arg(long, env = "FENCEPOST_DEMO_GUARD", value_name = "FILE")]
    guard: Option<PathBuf>,
    /// Folder with the postgres and initdb programs [default: search]
    #[arg(long, env = "FENCEPOST_POSTGRES_BIN", value_name = "DIR")]
    postgres_bin: Option<PathBuf>,
    /// Print each event as one line of JSON
    #[arg(long, env = "FENCEPOST_JSON")]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, serde::Serialize, serde::Deserialize)]
enum Fault {
    /// It is stopped with SIGSTOP, just after checking its lease
    Pause,
    /// The reply to its renewal arrives after the lease has expired
    DelayedRenew,
    /// Its requests reach the server, but no reply comes back
    Partition,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        let guard_sql = match &self.guard {
            Some(path) => fs::read_to_string(path)
                .map_err(|cause| format!("cannot read --guard {}: {cause}", path.display()))?,
            None => GUARD_SQL.to_owned(),
        };
        let runtime = Runtime::new()?;
        let interruptible = exit_on_signal(&runtime)?;
        let log = logging::start(logging::Format::Text, LevelFilter::OFF);
        let binaries = embedded::find_binaries(self.postgres_bin.as_deref())?;
        drop(log);
        // Catch signals from here on, so that the demo can stop Postgres and remove its folder.
        let catch = |kind| runtime.block_on(async { signal(kind) });
        let mut interrupt = catch(SignalKind::interrupt())?;
        let mut terminate = catch(SignalKind::terminate())?;
        let mut hangup = catch(SignalKind::hangup())?;
        drop(interruptible);

        let timeline = Timeline::new(self.json);
        timeline.say("Starting a server and a Postgres in a temporary folder.");
        let folder = TempDir::with_prefix("fencepost-demo-")?;
        let options = embedded::Options {
            binaries: Some(binaries),
            settings: Vec::new(),
        };
        let postgres = Embedded::start(folder.path(), &options)?;
        let played = runtime.block_on(async {
            tokio::select! {
                played = self.play(postgres.socket_folder(), &guard_sql, timeline) => return played,
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = hangup.recv() => {}
            }
            Err("interrupted".into())
        });
        // Stop the server before its database.
        drop(runtime);
        played
    }

    async fn play(&self, sockets: &Path, guard_sql: &str, timeline: Timeline) -> Result<()> {
        let server = &Server::start(sockets).await?;
        bank::install(&server.bank_url, guard_sql).await?;
        timeline.say(format!(
            "Two workers share an account that holds {}. Under a {} s lease, each reads the \
             balance,\nadds its deposit and writes the sum back: A adds {}, B adds {}.",
            bank::OPENING_BALANCE,
            self.ttl,
            race::A_DEPOSIT,
            race::B_DEPOSIT,
        ));
        for guarded in [true, false] {
            let race = Race {
                server,
                fault: self.fault,
                ttl_seconds: self.ttl,
                guarded,
                timeline: timeline.round(guarded),
            };
            if race.play().await?.lost_update && guarded {
                return Err("the guard let a stale write in".into());
            }
        }
        Ok(())
    }
}
