//! A process that a test started, and what it left behind.

use std::fs;
use std::process::{Child, Command, ExitStatus};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::support::eventually;

/// What `ps` says of a process: nothing once it has gone, `T` if stopped, `Z` if dead.
pub fn state_of(pid: Pid) -> Option<char> {
    let state = if cfg!(target_os = "linux") {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        stat.rsplit_once(')')?.1.to_owned()
    } else {
        let mut ps = Command::new("ps");
        let listing = ps.args(["-o", "stat=", "-p", &pid.to_string()]).output();
        String::from_utf8(listing.unwrap().stdout).unwrap()
    };
    state.trim().chars().next()
}

pub fn is_alive(pid: &Pid) -> bool {
    !matches!(state_of(*pid), None | Some('Z' | 'X'))
}

#[cfg(target_os = "linux")]
pub fn children_of(parent: Pid) -> Vec<Pid> {
    let line = format!("PPid:\t{parent}\n");
    let children = fs::read_dir("/proc").unwrap().filter_map(|entry| {
        let pid = Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?);
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.contains(&line).then_some(pid)
    });
    children.collect()
}

/// Killed when dropped.
pub struct Process {
    pub child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub struct Ended {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap());
        command.stderr(stderr.reopen().unwrap());
        Self {
            child: command.spawn().unwrap(),
            stdout,
            stderr,
        }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    pub fn printed(&self) -> String {
        fs::read_to_string(self.stdout.path()).unwrap()
    }

    /// Waits for these words on stdout.
    pub async fn shows(&self, words: &str) {
        let has_shown = async || self.printed().contains(words);
        eventually(&format!("stdout has {words:?}"), has_shown).await;
    }

    /// Waits for these words on stderr.
    pub async fn says(&self, words: &str) {
        let has_said = async || {
            fs::read_to_string(self.stderr.path())
                .unwrap()
                .contains(words)
        };
        eventually(&format!("stderr has {words:?}"), has_said).await;
    }

    pub async fn ended(mut self) -> Ended {
        let has_ended = async || self.child.try_wait().unwrap().is_some();
        eventually("the process ends", has_ended).await;
        Ended {
            status: self.child.wait().unwrap(),
            stdout: self.printed(),
            stderr: fs::read_to_string(self.stderr.path()).unwrap(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Ended {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self:?}");
        self
    }

    /// Stderr is one line, with these words in it.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let is_one_line = self.stderr.lines().count() == 1;
        assert!(is_one_line && self.stderr.contains(words), "{self:?}");
        self
    }

    /// Stderr's last line has these words. A line about a wait may come before it.
    #[track_caller]
    pub fn ends_with(self, words: &str) -> Self {
        let last = self.stderr.lines().last().unwrap_or_default();
        assert!(last.contains(words), "{self:?}");
        self
    }

    /// Stdout has these words, however they are spaced.
    #[track_caller]
    pub fn shows(self, words: &str) -> Self {
        let shown: Vec<_> = self.stdout.split_whitespace().collect();
        assert!(shown.join(" ").contains(words), "no {words:?} in {self:?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.stdout.lines().count(), 1, "{self:?}");
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    pub fn text(&self, field: &str) -> String {
        self.json()[field].as_str().expect(field).to_owned()
    }
}
