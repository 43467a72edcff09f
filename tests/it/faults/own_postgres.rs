//! A Postgres server of one test's own, to be crashed, copied and promoted.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use fencepost::embedded::{DATABASE, Embedded, Options, PORT, USER};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::faketime::Faketime;
use crate::support::database::{CLUSTER, scratch_folder};
use crate::support::{Database, Proxy, without_settings};

const DATA: &str = "postgres/data";
const AS_STANDBY: &[&str] = &["--write-recovery-conf"];
const STREAMING: &str = "pg_stat_replication where state = 'streaming'";

pub struct Postgres {
    /// By way of its Unix socket.
    pub db: Database,
    running: Option<Embedded>,
    frozen: Vec<Pid>,
    /// Each start begins a new log.
    earlier_logs: String,
    sockets: PathBuf,
    binaries: PathBuf,
    folder: TempDir,
}

/// One of Postgres's client programs.
pub fn program(name: &str) -> Command {
    without_settings(Command::new(CLUSTER.binaries.join(name)))
}

#[track_caller]
pub fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {complaint}");
}

/// Keeps owners and modes. `to` must not exist.
pub fn copy_folder(from: &Path, to: &Path) {
    succeed(Command::new("cp").arg("-Rp").args([from, to]));
}

/// `host:port` of a database URL.
pub fn address(url: &str) -> &str {
    url.split(['@', '/']).nth(3).unwrap()
}

/// The URL with another role in place of the superuser.
pub fn as_role(url: &str, role: &str) -> String {
    url.replacen(&format!("//{USER}@"), &format!("//{role}@"), 1)
}

fn launch(folder: &Path, binaries: &Path) -> Embedded {
    let options = Options {
        binaries: Some(binaries.to_owned()),
        settings: vec![
            // Backends of connections that a fault has stranded count too.
            "max_connections=300".to_owned(),
            // A standby whose link comes back would otherwise take 5 s to notice.
            "wal_retrieve_retry_interval=100ms".to_owned(),
        ],
    };
    Embedded::start(folder, &options).unwrap()
}

impl Postgres {
    pub fn new() -> Self {
        Self::in_folder(scratch_folder())
    }

    pub fn in_folder(folder: TempDir) -> Self {
        Self::with_binaries(folder, &CLUSTER.binaries)
    }

    pub fn on_clock(clock: &Faketime) -> Self {
        Self::with_binaries(scratch_folder(), clock.binaries())
    }

    fn with_binaries(folder: TempDir, binaries: &Path) -> Self {
        let running = launch(folder.path(), binaries);
        let sockets = running.socket_folder().to_owned();
        let host = sockets.display();
        Self {
            db: Database {
                name: DATABASE.to_owned(),
                url: format!("postgres://{USER}@localhost/{DATABASE}?host={host}"),
            },
            running: Some(running),
            frozen: Vec::new(),
            earlier_logs: String::new(),
            sockets,
            binaries: binaries.to_owned(),
            folder,
        }
    }

    /// A standby that streams from this server through the returned link.
    pub async fn standby(&self) -> (Self, Proxy) {
        let (link, folder) = (self.link().await, scratch_folder());
        self.base_backup(&link.url, &folder.path().join(DATA), AS_STANDBY);
        let standby = Self::in_folder(folder);
        self.db.await_count(STREAMING, 1).await;
        (standby, link)
    }

    /// Throws this server's data away, and makes it a standby that streams through the link.
    pub async fn rejoin(&mut self, primary: &Self, link: &Proxy) {
        self.wipe();
        primary.base_backup(&link.url, &self.data(), AS_STANDBY);
        self.start();
        primary.db.await_count(STREAMING, 1).await;
    }

    pub async fn require_standby(&self) {
        let setting = "alter system set synchronous_standby_names = '*'";
        self.db.run(setting).await;
        self.db.run("select pg_reload_conf()").await;
        let synchronous = "pg_stat_replication where sync_state = 'sync'";
        self.db.await_count(synchronous, 1).await;
    }

    pub async fn await_replay_of(&self, primary: &Self) {
        let end = primary.db.value("select pg_current_wal_lsn()").await;
        let replayed = format!(
            "select pg_last_wal_replay_lsn() >= '{}'",
            end.as_str().unwrap()
        );
        self.db.await_true(&replayed).await;
    }

    pub async fn promote(&self) {
        assert_eq!(self.db.value("select pg_promote()").await, true);
    }

    pub fn base_backup(&self, url: &str, into: &Path, args: &[&str]) {
        succeed(
            program("pg_basebackup")
                .args(["--dbname", url, "--checkpoint=fast", "--no-sync"])
                .args(args)
                .arg("--pgdata")
                .arg(into),
        );
        // Under root, the server runs as another user.
        let owner = fs::metadata(self.data()).unwrap();
        let owner = format!("{}:{}", owner.uid(), owner.gid());
        succeed(Command::new("chown").args(["-R", &owner]).arg(into));
    }

    /// Makes a role that owns the database and is no superuser, as a provider would hand out.
    pub async fn add_owner(&self, role: &str) {
        let add = format!("create role {role} login; alter database {DATABASE} owner to {role}");
        self.db.run(&add).await;
    }

    /// A TCP address for the server.
    pub async fn link(&self) -> Proxy {
        Proxy::to_socket(&self.socket(), DATABASE).await
    }

    pub fn socket(&self) -> PathBuf {
        self.sockets.join(format!(".s.PGSQL.{PORT}"))
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join(DATA)
    }

    /// Since the first start.
    pub fn log(&self) -> String {
        let latest = fs::read_to_string(self.folder.path().join("postgres.log")).unwrap();
        self.earlier_logs.clone() + &latest
    }

    pub fn start(&mut self) {
        self.earlier_logs = self.log();
        self.running = Some(launch(self.folder.path(), &self.binaries));
    }

    pub fn stop(&mut self) {
        self.running = None;
    }

    /// Ends every process at once, with no checkpoint and no wait for a standby. WAL that was not
    /// yet written is lost.
    pub fn crash(&mut self) {
        self.thaw();
        if let Some(pid) = self.postmaster() {
            let _ = kill(pid, Signal::SIGQUIT);
        }
        self.stop();
    }

    pub fn wipe(&mut self) {
        self.crash();
        fs::remove_dir_all(self.data()).unwrap();
    }

    /// As if its machine had vanished: nothing is answered, and nothing is closed.
    pub async fn freeze(&mut self) {
        let mut session = self.db.connect().await;
        let postmaster = self.postmaster().unwrap();
        kill(postmaster, Signal::SIGSTOP).unwrap();
        self.frozen.push(postmaster);
        let others = "select pid from pg_stat_activity where pid <> pg_backend_pid()";
        let others = sqlx::query_scalar(others).fetch_all(&mut session).await;
        for pid in others.unwrap().into_iter().map(Pid::from_raw) {
            // It may have just ended. Its number is not reused while the postmaster stands.
            let _ = kill(pid, Signal::SIGSTOP);
            self.frozen.push(pid);
        }
    }

    pub fn thaw(&mut self) {
        for pid in self.frozen.drain(..).rev() {
            let _ = kill(pid, Signal::SIGCONT);
        }
    }

    fn postmaster(&self) -> Option<Pid> {
        self.running.as_ref()?;
        let pid_file = fs::read_to_string(self.data().join("postmaster.pid")).ok()?;
        Some(Pid::from_raw(pid_file.lines().next()?.parse().ok()?))
    }
}

/// The data is thrown away, so the server need not write it out first.
impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}
