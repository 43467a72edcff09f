//! One server, a working folder, and commands that are set up to use them.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use nix::sys::signal::{SigHandler, Signal, signal};
use nix::unistd::{Pid, setsid};
use serde_json::Value;
use tempfile::TempDir;

use super::process::{Ended, Process};
use crate::support::api::resource_path;
use crate::support::{Api, Database, Node, eventually, without_settings};

const BINARY: &str = env!("CARGO_BIN_EXE_fencepost");

pub struct Site {
    pub api: Api,
    pub folder: TempDir,
    pub node: Node,
    pub db: Database,
}

impl Site {
    pub async fn new() -> Self {
        let db = Database::new().await;
        let node = Node::start(&db.url, &[]);
        Self {
            api: node.api(&db.project("main", "unlimited")),
            folder: TempDir::new().unwrap(),
            node,
            db,
        }
    }

    /// A program in the working folder, with `fencepost` on its path and this server's settings.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = isolated(program, self.folder.path());
        command
            .env("FENCEPOST_URL", &self.api.url)
            .env("FENCEPOST_API_KEY", &self.api.key);
        command
    }

    /// `fencepost` with these words, which are split at spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(words.split_whitespace());
        command
    }

    pub async fn cli(&self, words: &str) -> Ended {
        Process::start(&mut self.command(words)).ended().await
    }

    /// `fencepost run WORDS -- sh -c SCRIPT`.
    pub fn run(&self, words: &str, script: &str) -> Process {
        let mut command = self.command(&format!("run {words} -- sh -c"));
        Process::start(command.arg(script))
    }

    pub fn has_file(&self, name: &str) -> bool {
        self.folder.path().join(name).exists()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    /// Waits for a script to write a whole line.
    pub async fn line_in(&self, name: &str) -> String {
        let read = || fs::read_to_string(self.folder.path().join(name)).unwrap_or_default();
        eventually(&format!("{name} is written"), async || {
            read().ends_with('\n')
        })
        .await;
        read().trim().to_owned()
    }

    pub async fn pids_in(&self, name: &str) -> Vec<Pid> {
        let line = self.line_in(name).await;
        let pids = line
            .split(' ')
            .map(|pid| Pid::from_raw(pid.parse().unwrap()));
        pids.collect()
    }

    pub async fn last_lease(&self, resource: &str) -> Value {
        self.api.get(&resource_path(resource, "history")).await["leases"][0].clone()
    }
}

/// In a session of its own, away from the developer's terminal, settings and data folder.
pub fn isolated(program: impl AsRef<OsStr>, folder: &Path) -> Command {
    let mut command = without_settings(Command::new(program));
    let binaries = Path::new(BINARY).parent().unwrap().display();
    command
        .current_dir(folder)
        .stdin(Stdio::null())
        .env("PATH", format!("{binaries}:{}", env::var("PATH").unwrap()))
        .env("FENCEPOST_DATA_DIR", folder.join("data"))
        .envs(env::vars().filter(|(name, _)| name == "FENCEPOST_POSTGRES_BIN"));
    let detach = || {
        // The tests may have been started with these ignored, as by `nohup` or `&`.
        for ignored in [
            Signal::SIGHUP,
            Signal::SIGINT,
            Signal::SIGQUIT,
            Signal::SIGTSTP,
        ] {
            // SAFETY: the default action runs no code.
            unsafe { signal(ignored, SigHandler::SigDfl) }?;
        }
        Ok(setsid().map(drop)?)
    };
    // SAFETY: the closure makes only async-signal-safe calls.
    unsafe { command.pre_exec(detach) };
    command
}
