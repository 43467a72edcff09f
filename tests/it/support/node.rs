//! A `fencepost serve` process.

use std::fs;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::{Api, PATIENCE, fencepost};

/// Killed when dropped.
pub struct Node {
    pub url: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Node {
    pub fn start(database_url: &str, args: &[&str]) -> Self {
        Self::run(Self::command(database_url).args(args))
    }

    /// `serve` on a free port, to be given more settings.
    pub fn command(database_url: &str) -> Command {
        let mut command = fencepost();
        command
            .arg("serve")
            .env("FENCEPOST_LISTEN", "127.0.0.1:0")
            .env("DATABASE_URL", database_url);
        command
    }

    /// Runs any command that serves, and waits until it does.
    pub fn run(command: &mut Command) -> Self {
        let mut node = Self::spawn(command);
        node.await_listening();
        node
    }

    pub fn spawn(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command
            .stdin(Stdio::null())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        Self {
            url: String::new(),
            child: command.spawn().unwrap(),
            stdout,
            stderr,
        }
    }

    pub fn await_listening(&mut self) {
        let began = Instant::now();
        while self.url.is_empty() {
            assert!(
                self.child.try_wait().unwrap().is_none(),
                "the node ended: {}",
                self.log()
            );
            assert!(
                began.elapsed() < PATIENCE,
                "the node did not start: {}",
                self.log()
            );
            std::thread::sleep(Duration::from_millis(5));
            self.url = self.printed_after("listening on ").unwrap_or_default();
        }
    }

    pub fn api(&self, key: &str) -> Api {
        Api::new(&self.url, key)
    }

    pub fn printed(&self) -> String {
        fs::read_to_string(self.stdout.path()).unwrap()
    }

    /// The rest of the line on standard output that has these words.
    pub fn printed_after(&self, words: &str) -> Option<String> {
        Some(
            self.printed()
                .split_once(words)?
                .1
                .split_once('\n')?
                .0
                .to_owned(),
        )
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.stderr.path()).unwrap()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    /// Sends a signal, and waits for the process to end.
    pub async fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.ended().await
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub async fn ended(&mut self) -> ExitStatus {
        super::eventually("the node ends", async || {
            self.child.try_wait().unwrap().is_some()
        })
        .await;
        self.child.wait().unwrap()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let trouble = log.lines().filter(|line| !line.contains("INFO")).take(20);
            trouble.for_each(|line| eprintln!("{}: {line}", self.url));
        }
    }
}
