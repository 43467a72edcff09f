//! A server process that the benchmark started.

use std::collections::HashSet;
use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::WithCurrentSystemInfo;
use tempfile::TempDir;

const READY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct CpuTime {
    /// Of a process and its children, living or not: Fencepost's includes its Postgres.
    pub whole: Duration,
    pub own: Duration,
}

impl CpuTime {
    pub fn since(self, before: Self) -> Self {
        Self {
            whole: self.whole.saturating_sub(before.whole),
            own: self.own.saturating_sub(before.own),
        }
    }
}

/// Stopped when dropped, and its folder deleted.
pub struct Server {
    child: Child,
    pub folder: TempDir,
}

impl Server {
    /// `command` is given a new folder under `TMPDIR`, which must be on the disk to be measured.
    pub fn start(command: impl FnOnce(&str) -> Command) -> Result<Self> {
        let folder = TempDir::with_prefix("fencepost-bench-")?;
        let mut command = command(folder.path().to_str().context("TMPDIR is not UTF-8")?);
        let log = File::create(folder.path().join("log"))?;
        let child = command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Self { child, folder })
    }

    /// Retries `call` until it succeeds.
    pub async fn await_ready<T>(&self, mut call: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        let began = Instant::now();
        loop {
            let answered = tokio::time::timeout(READY_TIMEOUT, call()).await;
            match answered.context("it did not answer").flatten() {
                Ok(answer) => return Ok(answer),
                Err(error) if began.elapsed() > READY_TIMEOUT => {
                    let log = fs::read_to_string(self.folder.path().join("log"))?;
                    bail!("a server is not ready: {error}\n{log}");
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    }

    pub fn cpu_time(&self) -> Result<CpuTime> {
        let mut processes: Vec<_> = procfs::process::all_processes()?
            .filter_map(|process| process.ok()?.stat().ok())
            .collect();
        processes.sort_by_key(|process| (process.starttime, process.pid));
        let (mut family, mut ticks, mut own_ticks) = (HashSet::new(), 0, 0);
        for process in processes {
            if process.pid == self.pid().as_raw() {
                own_ticks = process.utime + process.stime;
            }
            if process.pid == self.pid().as_raw() || family.contains(&process.ppid) {
                family.insert(process.pid);
                ticks += process.utime + process.stime;
                ticks += (process.cutime + process.cstime).unsigned_abs();
            }
        }
        let time =
            |ticks| Duration::from_secs_f64(ticks as f64 / procfs::ticks_per_second() as f64);
        Ok(CpuTime {
            whole: time(ticks),
            own: time(own_ticks),
        })
    }

    /// Of the process alone.
    pub fn resident_megabytes(&self) -> Result<f64> {
        let stat = procfs::process::Process::new(self.pid().as_raw())?.stat()?;
        Ok(stat.rss_bytes().get() as f64 / 1e6)
    }

    /// Its folder stays until it is dropped. At SIGTERM, Postgres would wait for its sessions to end.
    pub fn stop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = kill(self.pid(), Signal::SIGINT);
            let _ = self.child.wait();
        }
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// What a command that must succeed prints.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "{program}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}
