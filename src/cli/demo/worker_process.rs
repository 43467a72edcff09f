//! Starts worker processes, instructs them, and puts their reports on the timeline.

use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::Result;
use super::timeline::Timeline;
use super::worker::{Assignment, Report};
use crate::cli::internal::Helper;

/// Well above the longest TTL.
const REPORT_TIMEOUT: Duration = Duration::from_secs(180);

pub struct WorkerProcess {
    pub pid: Pid,
    name: String,
    stdin: ChildStdin,
    reports: Lines<BufReader<ChildStdout>>,
    timeline: Timeline,
    child: Child,
}

impl WorkerProcess {
    pub async fn start(assignment: Assignment, timeline: Timeline) -> Result<Self> {
        // The worker gets its own process group, so that the kernel sends it SIGHUP if the demo is
        // killed while the worker is stopped.
        let mut child = Command::from(Helper::DemoWorker.command()?)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let mut worker = Self {
            pid: Pid::from_raw(child.id().expect("not yet waited for").cast_signed()),
            name: assignment.name.clone(),
            stdin: child.stdin.take().expect("piped"),
            reports: BufReader::new(child.stdout.take().expect("piped")).lines(),
            timeline,
            child,
        };
        worker.send(&serde_json::to_string(&assignment)?).await?;
        Ok(worker)
    }

    pub async fn send(&mut self, line: &str) -> Result<()> {
        Ok(self.stdin.write_all(format!("{line}\n").as_bytes()).await?)
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill(self.pid, signal)?)
    }

    pub async fn until(&mut self, event: &str) -> Result<()> {
        while let Some(reported) = self.next_event().await? {
            if reported == event {
                return Ok(());
            }
        }
        Err(format!("worker {} ended before it was {event}", self.name).into())
    }

    pub async fn until_exit(&mut self) -> Result<()> {
        while self.next_event().await?.is_some() {}
        match self.child.wait().await? {
            status if status.success() => Ok(()),
            status => Err(format!("worker {} failed ({status})", self.name).into()),
        }
    }

    async fn next_event(&mut self) -> Result<Option<String>> {
        let line = timeout(REPORT_TIMEOUT, self.reports.next_line()).await;
        let Some(line) = line.map_err(|_| format!("worker {} is stuck", self.name))?? else {
            return Ok(None);
        };
        let Report { event, message } = serde_json::from_str(&line)?;
        self.timeline.note(&self.name, &event, message);
        Ok(Some(event))
    }
}
