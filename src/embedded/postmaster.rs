//! The server process: starting it, stopping it, and stopping one that was left behind.

use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio_util::sync::CancellationToken;

use super::folder::Folder;
use super::{Error, PORT, Result, failed};

/// The limit of every [`wait_until`]. It is long enough for Postgres to recover after a crash.
const WAIT_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Postgres's "fast" shutdown: it ends the sessions and writes a checkpoint.
const STOP: Signal = Signal::SIGINT;
/// How long a start is retried while the backends of a killed server are still exiting.
const OLD_BACKENDS_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Postmaster {
    pid: Pid,
    pub exited: CancellationToken,
}

impl Postmaster {
    pub fn start(folder: &Folder, binaries: &Path, settings: &[String]) -> Result<Self> {
        let _ = fs::rename(folder.log(), folder.log().with_extension("log.previous"));
        let began = Instant::now();
        loop {
            let server = Self::spawn(folder, binaries, settings)?;
            let ready = wait_until("Postgres to start", || {
                let ready = running_pid(folder) == Some(server.pid) && is_ready(folder);
                Ok((ready || server.exited.is_cancelled()).then_some(ready))
            })?;
            if ready {
                return Ok(server);
            }
            let complaint = folder.last_error();
            let leftovers =
                complaint.contains("still in use") || complaint.contains("already exists");
            if !leftovers || began.elapsed() > OLD_BACKENDS_TIMEOUT {
                return Err(Error::Failed(format!(
                    "the embedded Postgres did not start: {complaint}"
                )));
            }
            thread::sleep(POLL_INTERVAL * 20);
        }
    }

    fn spawn(folder: &Folder, binaries: &Path, settings: &[String]) -> Result<Self> {
        let program = binaries.join("postgres");
        let (mut command, home) = folder.command(&program)?;
        let sockets = if folder.sockets == folder.home {
            &home.path
        } else {
            &folder.sockets
        };
        command.arg("-D").arg(home.path.join("data"));
        // Settings on the command line override postgresql.conf.
        let fixed = [
            "listen_addresses=".to_owned(),
            format!("port={PORT}"),
            format!("unix_socket_directories=\"{}\"", sockets.display()),
            "fsync=on".to_owned(),
            "full_page_writes=on".to_owned(),
            // By default, dynamic shared memory uses files in /dev/shm, which systemd deletes when
            // their user logs out. The remaining System V segment is safe because it is attached,
            // and on Linux the semaphores are unnamed.
            "dynamic_shared_memory_type=mmap".to_owned(),
            "shared_memory_type=mmap".to_owned(),
            // With any other method, macOS leaves a commit in the drive's cache.
            #[cfg(target_os = "macos")]
            "wal_sync_method=fsync_writethrough".to_owned(),
            // The log is not rotated while the server runs.
            "log_checkpoints=off".to_owned(),
        ];
        command.args(
            fixed
                .iter()
                .chain(settings)
                .flat_map(|setting| ["-c", setting]),
        );
        let log = File::create(folder.log()).map_err(failed("write", &folder.log()))?;
        command.stdout(std::process::Stdio::null()).stderr(log);
        stop_with_parent(&mut command);

        let exited = CancellationToken::new();
        let on_exit = exited.clone().drop_guard();
        let (spawned, spawn_result) = mpsc::channel();
        // Linux sends the parent-death signal when the spawning *thread* ends, so this thread lives
        // as long as the server.
        thread::spawn(move || {
            let _on_exit = on_exit;
            let child = command.spawn();
            drop(home);
            match child {
                Ok(mut child) => drop((spawned.send(Ok(child.id())), child.wait())),
                Err(error) => drop(spawned.send(Err(error))),
            }
        });
        let pid = spawn_result
            .recv()
            .map_err(failed("run", &program))?
            .map_err(failed("run", &program))?;
        Ok(Self {
            pid: Pid::from_raw(pid.cast_signed()),
            exited,
        })
    }
}

impl Drop for Postmaster {
    fn drop(&mut self) {
        if !self.exited.is_cancelled() && kill(self.pid, STOP).is_ok() {
            let _ = wait_until("Postgres to stop", || {
                Ok(self.exited.is_cancelled().then_some(()))
            });
        }
    }
}

#[cfg(target_os = "linux")]
pub fn stop_with_parent(command: &mut Command) {
    use std::os::unix::process::CommandExt;
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(STOP)?)) };
}

/// Other systems have no parent-death signal. There, the next start stops the orphaned server.
#[cfg(not(target_os = "linux"))]
pub fn stop_with_parent(_: &mut Command) {}

/// Stops a server that an earlier process left running. The caller holds the ownership lock, so any
/// server in the folder is an orphan.
pub fn stop_orphan(folder: &Folder) -> Result<()> {
    // After a reboot, the recorded process id may belong to an unrelated process.
    let is_server = |pid: &Pid| {
        fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd == folder.cluster())
            || UnixStream::connect(folder.socket()).is_ok()
    };
    if !folder.pid_file().exists() && !folder.socket_lock().exists() {
        return Ok(());
    }
    let Some(pid) = running_pid(folder).filter(is_server) else {
        // Remove the stale files, or Postgres would mistake any process with the recorded id for a
        // running server. This is safe: if the old server left backends behind, their shared memory
        // still prevents a new server from starting.
        let _ = fs::remove_file(folder.pid_file());
        let _ = fs::remove_file(folder.socket_lock());
        return Ok(());
    };
    let _ = kill(pid, STOP);
    wait_until("an earlier Postgres to stop", || {
        Ok(running_pid(folder)
            .filter(is_server)
            .is_none()
            .then_some(()))
    })
}

pub fn is_ready(folder: &Folder) -> bool {
    pid_file_line(folder, 7).is_some_and(|state| state == "ready")
        && UnixStream::connect(folder.socket()).is_ok()
}

fn running_pid(folder: &Folder) -> Option<Pid> {
    pid_file_line(folder, 0)?
        .parse()
        .ok()
        .filter(|pid| *pid > 1)
        .map(Pid::from_raw)
}

fn pid_file_line(folder: &Folder, index: usize) -> Option<String> {
    let text = fs::read_to_string(folder.pid_file()).ok()?;
    Some(text.lines().nth(index)?.trim().to_owned())
}

pub fn wait_until<T>(what: &str, mut check: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let began = Instant::now();
    while began.elapsed() < WAIT_TIMEOUT {
        if let Some(found) = check()? {
            return Ok(found);
        }
        thread::sleep(POLL_INTERVAL);
    }
    Err(Error::Failed(format!("waited two minutes for {what}")))
}
