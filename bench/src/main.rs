//! Measures Fencepost, and its peers beside it, on loopback with fsync on. Linux only.

mod chart;
mod delay;
mod http;
mod load;
mod measure;
mod process;
mod runs;
mod systems;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Parser, Subcommand};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    programs: runs::Programs,
    /// How long each measurement runs
    #[arg(long, global = true, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=600))]
    seconds: u64,
    /// How often the rows take turns; figures are medians over the rounds
    #[arg(long, global = true, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=99))]
    rounds: u32,
    /// Measure only the rows whose work or system contains one of these texts
    #[arg(long, global = true)]
    only: Vec<String>,
    #[command(subcommand)]
    run: Run,
}

#[derive(Subcommand)]
enum Run {
    /// Fencepost against etcd, and against Consul and Redis, which must be on PATH
    Compare {
        /// Draw the throughput rows into this SVG file
        #[arg(long)]
        chart: Option<PathBuf>,
    },
    /// The instructions that Postgres spends on an acquire and a release. Needs valgrind
    Instructions {
        /// Renew each lease once before its release
        #[arg(long)]
        renew: bool,
    },
    /// Renewals, and a full semaphore against an exclusive resource
    Holders,
    /// Renewals in calls of 500, and batches of 32 against etcd
    Many,
    /// 20 workers on two nodes drain 1,000 tasks. It fails if one is done twice, or takes 1.1 acquires
    Tasks,
    /// How soon 1,000 watchers on another node have a change
    Watch {
        /// How many changes to make
        #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..=600))]
        changes: u32,
    },
    /// Calls on one resource that is full of leases with paths, ordinary and of the largest size
    Paths {
        /// How many hold the resource, and how many wait for it
        #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(2..=1000))]
        holders: u16,
    },
    /// How soon a waiter on another node is granted after a release, and after an expiry
    Wake,
    /// With a synchronous standby 2 ms away. Needs psql and pg_receivewal
    Standby,
    /// Hand-overs on one name, with a round trip of 20 ms to the database
    Distant,
    /// A large database against one a tenth of its size
    Scale {
        #[arg(long, default_value_t = 1_000_000)]
        resources: u64,
    },
    /// Single-use names with short retention
    Soak {
        #[arg(long, default_value_t = 15)]
        minutes: u32,
    },
    /// A node's memory, idle and with 10,000 waiters
    Memory,
}

/// One thread, so that the clients take as little as possible from the servers.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let (_, open_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, open_files, open_files)?;
    let programs = &arguments.programs;
    let program = &programs.fencepost;
    let turns = runs::Turns {
        duration: Duration::from_secs(arguments.seconds),
        rounds: arguments.rounds,
        only: arguments.only,
    };
    let run = async {
        match arguments.run {
            Run::Compare { chart } => runs::compare::run(programs, &turns, chart.as_deref()).await,
            Run::Instructions { renew } => runs::instructions::run(program, renew).await,
            Run::Holders => runs::holders::run(program, &turns).await,
            Run::Many => runs::many::run(programs, &turns).await,
            Run::Tasks => runs::tasks::run(program).await,
            Run::Watch { changes } => runs::watch::run(program, changes).await,
            Run::Paths { holders } => runs::paths::run(program, &turns, holders.into()).await,
            Run::Wake => runs::wake::run(program).await,
            Run::Standby => runs::standby::run(programs, &turns).await,
            Run::Distant => runs::distant::run(programs, &turns).await,
            Run::Scale { resources } => runs::scale::run(program, &turns, resources).await,
            Run::Soak { minutes } => runs::soak::run(program, minutes).await,
            Run::Memory => runs::memory::run(program).await,
        }
    };
    // Dropping the run stops its servers and deletes their data.
    tokio::select! {
        outcome = run => outcome,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
    }
}
