//! `serve --temporary`: a server for tests, which ends with its parent and leaves nothing behind.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::Duration;
use std::{env, io, thread};

use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::{Pid, getppid};
use tempfile::TempDir;

use crate::cli::Failure;
use crate::cli::internal::Helper;
use crate::embedded;

const PARENT_POLL: Duration = Duration::from_millis(100);
/// These describe the machine and the log, and not a deployment.
const KEPT_PREFIXES: [&str; 2] = ["FENCEPOST_POSTGRES_", "FENCEPOST_LOG_"];

/// Keeps the settings of a real deployment, such as its database and its mail server, from a
/// temporary server.
///
/// # Safety
///
/// The process must have no other thread.
pub unsafe fn forget_variables() {
    let mut words = env::args_os().skip(1);
    if words.next().is_none_or(|word| word != "serve") || !words.any(|word| word == "--temporary") {
        return;
    }
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        let is_setting = text.starts_with("FENCEPOST_") || text == "DATABASE_URL";
        if is_setting && !KEPT_PREFIXES.iter().any(|kept| text.starts_with(kept)) {
            // SAFETY: the caller has promised that no other thread reads the environment.
            unsafe { env::remove_var(&name) };
        }
    }
}

/// It polls, because Linux's own signal comes when the parent's *thread* ends, and test runners
/// start servers from threads that end early.
pub fn stop_with_parent() {
    let parent = getppid();
    thread::spawn(move || {
        while getppid() == parent {
            thread::sleep(PARENT_POLL);
        }
        let _ = kill(Pid::this(), Signal::SIGTERM);
    });
}

/// A data folder that a helper process deletes when this is dropped, or when the server is killed.
pub struct TemporaryFolder {
    pub path: PathBuf,
    cleaner: Child,
}

impl TemporaryFolder {
    pub fn create() -> Result<Self, Failure> {
        let folder = TempDir::with_prefix("fencepost-temporary-")
            .map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        let path = std::path::absolute(folder.path())?;
        let cleaner = (Helper::Cleaner.command()?)
            .arg(&path)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            // A test runner may kill the server's whole group.
            .process_group(0)
            .spawn()?;
        let _ = folder.keep();
        Ok(Self { path, cleaner })
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        // `wait` first closes the cleaner's input, which starts its work.
        let _ = self.cleaner.wait();
    }
}

/// The helper process. Its input ends when the server does, however that happens.
pub fn clean() -> Result<(), Failure> {
    SigSet::from_iter([Signal::SIGHUP, Signal::SIGINT, Signal::SIGTERM]).thread_block()?;
    let folder = env::args_os().nth(3).ok_or("no folder was named")?;
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(embedded::delete(Path::new(&folder))?)
}
