//! One of the three hosts: etcd, Patroni and its Postgres, run from the files in `deploy/patroni`.
//!
//! Each host has a loopback address of its own. Whatever reaches it from another host goes through
//! a proxy.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, User};
use tempfile::TempDir;

use super::configured::{Configured, variables};
use crate::support::database::CLUSTER;
use crate::support::proxy::Link;
use crate::support::{PATIENCE, Proxy};

pub const HOSTS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Program {
    Etcd,
    Patroni,
}

pub struct Host {
    pub name: String,
    pub ip: String,
    /// From the nodes to this Postgres.
    pub node_link: Proxy,
    /// From the other hosts to this Postgres and Patroni, and from this Patroni to each etcd.
    peer_links: Vec<Proxy>,
    settings: BTreeMap<String, String>,
    running: Mutex<BTreeMap<Program, Child>>,
    folder: TempDir,
}

/// `host:port`.
pub fn address(link: &Proxy) -> &str {
    link.url.trim_start_matches("http://")
}

/// As in Debian's units, so that each program must be able to read what `install` gave it.
fn unprivileged_user(program: Program) -> Option<User> {
    let name = match program {
        Program::Etcd => "etcd",
        Program::Patroni => "postgres",
    };
    let is_root = Uid::effective().is_root();
    is_root.then(|| User::from_name(name).unwrap().unwrap())
}

/// The process first, then all below it. Each is stopped before its children are listed, so none is missed.
fn stop_with_descendants(pid: Pid) -> Vec<Pid> {
    let _ = kill(pid, Signal::SIGSTOP);
    let threads = fs::read_dir(format!("/proc/{pid}/task"));
    let lists = (threads.into_iter().flatten().flatten())
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    let mut stopped = vec![pid];
    for child in lists.collect::<String>().split_whitespace() {
        stopped.extend(stop_with_descendants(Pid::from_raw(child.parse().unwrap())));
    }
    stopped
}

pub fn signal_all(processes: &[Pid], signal: Signal) {
    for pid in processes.iter().rev() {
        let _ = kill(*pid, signal);
    }
}

impl Host {
    pub async fn new(configured: &Configured, index: usize) -> Self {
        let (name, ip) = (format!("db{}", index + 1), configured.ips[index].clone());
        let link = async |ip: &str, port: u16| Proxy::to_node(&format!("{ip}:{port}")).await;
        let mut peer_links = vec![link(&ip, 5432).await, link(&ip, 8008).await];
        for other in &configured.ips {
            peer_links.push(link(other, 2379).await);
        }
        let folder = TempDir::with_prefix("fencepost-patroni-").unwrap();
        let path = |name: &str| folder.path().join(name).display().to_string();
        configured.install(&name, folder.path());
        fs::set_permissions(folder.path(), Permissions::from_mode(0o755)).unwrap();
        fs::create_dir(path("etcd")).unwrap();
        for (program, home) in [(Program::Patroni, ""), (Program::Etcd, "etcd")] {
            let owner = unprivileged_user(program).map(|user| user.uid.as_raw());
            chown(path(home), owner, None).unwrap();
        }

        let read = |file: &str| {
            let text = fs::read_to_string(path(file)).unwrap();
            text.replace("/etc/", &path("etc/"))
        };
        fs::write(path("patroni.yml"), read("etc/patroni/config.yml")).unwrap();
        let mut settings = variables(&(read("etc/patroni_env.conf") + &read("etc/default/etcd")));
        let to_etcd: Vec<_> = peer_links[2..].iter().map(address).collect();
        // It wins over the file's list.
        settings.insert("PATRONI_ETCD3_HOSTS".to_owned(), to_etcd.join(","));
        for (variable, value) in [
            (
                "PATRONI_POSTGRESQL_CONNECT_ADDRESS",
                address(&peer_links[0]).to_owned(),
            ),
            (
                "PATRONI_RESTAPI_CONNECT_ADDRESS",
                address(&peer_links[1]).to_owned(),
            ),
            (
                "PATRONI_POSTGRESQL_BIN_DIR",
                CLUSTER.binaries.display().to_string(),
            ),
            ("PATRONI_POSTGRESQL_DATA_DIR", path("postgres")),
            ("PATRONI_POSTGRESQL_PGPASS", path("pgpass")),
            ("ETCD_DATA_DIR", path("etcd")),
        ] {
            *settings
                .get_mut(variable)
                .expect("a variable of the example") = value;
        }
        Self {
            node_link: link(&ip, 5432).await,
            name,
            ip,
            peer_links,
            settings,
            running: Mutex::default(),
            folder,
        }
    }

    /// Starts it, unless it runs.
    pub fn run(&self, program: Program) {
        let mut running = self.running.lock().unwrap();
        running
            .entry(program)
            .or_insert_with(|| self.spawn(program));
    }

    fn spawn(&self, program: Program) -> Child {
        let (name, arguments): (_, &[_]) = match program {
            Program::Etcd => ("etcd", &[]),
            Program::Patroni => ("patroni", &["patroni.yml"]),
        };
        let mut log = File::options();
        let log = log
            .create(true)
            .append(true)
            .open(self.log_path(name))
            .unwrap();
        let mut command = Command::new(name);
        command
            .args(arguments)
            .current_dir(self.folder.path())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.folder.path())
            .envs(&self.settings)
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        if let Some(user) = unprivileged_user(program) {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        let spawned = command.spawn();
        spawned.unwrap_or_else(|error| panic!("cannot run {name}: {error}"))
    }

    fn log_path(&self, program: &str) -> PathBuf {
        self.folder.path().join(format!("{program}.log"))
    }

    /// Patroni's and its Postgres's.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path("patroni")).unwrap()).into_owned()
    }

    /// Returns the processes, for [`signal_all`].
    pub fn freeze(&self, program: Program) -> Vec<Pid> {
        let running = self.running.lock().unwrap();
        let pid = running.get(&program).map(|child| child.id().cast_signed());
        pid.map_or_else(Vec::new, |pid| stop_with_descendants(Pid::from_raw(pid)))
    }

    /// Patroni detaches it, so it is found by its file.
    pub fn freeze_postgres(&self) -> Vec<Pid> {
        self.postmaster()
            .map_or_else(Vec::new, stop_with_descendants)
    }

    /// The file can outlive its process, whose number may then be another's.
    fn postmaster(&self) -> Option<Pid> {
        let file = fs::read_to_string(self.folder.path().join("postgres/postmaster.pid")).ok()?;
        // Negative during a recovery in single-user mode.
        let pid = file.lines().next()?.parse::<i32>().ok()?.abs();
        let words = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let folder = self.folder.path().to_str()?;
        String::from_utf8_lossy(&words)
            .contains(folder)
            .then_some(Pid::from_raw(pid))
    }

    pub fn kill(&self, program: Program) {
        signal_all(&self.freeze(program), Signal::SIGKILL);
        if let Some(mut child) = self.running.lock().unwrap().remove(&program) {
            child.wait().unwrap();
        }
    }

    /// From the other hosts to this Patroni.
    pub fn patroni_link(&self) -> &Proxy {
        &self.peer_links[1]
    }

    /// Kills Patroni and Postgres, and leaves etcd running.
    pub fn kill_database(&self) {
        self.kill(Program::Patroni);
        signal_all(&self.freeze_postgres(), Signal::SIGKILL);
    }

    /// Its Patroni then copies the primary anew.
    pub fn erase_data(&self) {
        fs::remove_dir_all(self.folder.path().join("postgres")).unwrap();
    }

    pub fn set_peer_links(&self, link: Link) {
        self.peer_links.iter().for_each(|proxy| proxy.set(link));
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.kill(Program::Patroni);
        self.kill(Program::Etcd);
        // Unlike SIGKILL, this lets Postgres free its shared memory.
        let postgres = self.freeze_postgres();
        signal_all(&postgres, Signal::SIGCONT);
        signal_all(&postgres[..postgres.len().min(1)], Signal::SIGQUIT);
        let began = Instant::now();
        while self.postmaster().is_some() && began.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}
