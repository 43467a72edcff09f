//! One node under a project's load, beside a quiet project that must not notice it.
//!
//! These take the whole machine, so they run alone: `scripts/checks/overload` runs a small one, and
//! `scripts/overload-run` the full ones.

mod clients;
mod flood;
mod neighbours;
mod quiet;
mod tally;

use std::process::Command;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use crate::support::without_settings;

/// Starts `count` clients, each with its index and a phase between 0 and 1.
fn crowd<F>(count: usize, client: impl Fn(usize, f64) -> F) -> JoinSet<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    (0..count)
        .map(|index| client(index, index as f64 / count as f64))
        .collect()
}

/// A runtime of its own, so that the load's clients cannot make others late.
struct Machine {
    handle: Handle,
    _running: oneshot::Sender<()>,
}

impl Machine {
    fn start() -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let (_running, dropped) = oneshot::channel();
        let handle = runtime.handle().clone();
        std::thread::spawn(move || runtime.block_on(dropped));
        Self { handle, _running }
    }
}

/// Of the binary at FENCEPOST_BIN, if that is set.
fn serve(database_url: &str) -> Command {
    let binary =
        std::env::var_os("FENCEPOST_BIN").unwrap_or(env!("CARGO_BIN_EXE_fencepost").into());
    let mut serve = without_settings(Command::new(binary));
    serve.arg("serve").env("FENCEPOST_LISTEN", "127.0.0.1:0");
    serve.env("DATABASE_URL", database_url);
    serve
}

fn allow_sockets(sockets: usize) {
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    assert!(
        most_files > sockets as u64 + 1_300,
        "raise the limit on open files: ulimit -n"
    );
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files).unwrap();
}
