//! Three Postgres hosts under Patroni, which fails over by itself.

mod configured;
mod host;
mod stale_promotion;
mod strangers;

use std::fs;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use nix::sys::signal::Signal::{SIGCONT, SIGKILL};
use nix::unistd::Pid;
use serde_json::Value;
use sqlx::{Connection, PgConnection};
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::postgres::ROLE;
use crate::faults::harness::clock::{Micros, now};
use crate::support::database::run;
use crate::support::proxy::Link;
use configured::Configured;
use host::{HOSTS, Host, Program, address, signal_all};

/// Of the nodes' role.
const PASSWORD: &str = "for-the-nodes";

/// For a failover, or for a former primary to rejoin. Each takes many of Patroni's cycles.
const PATIENCE: Duration = Duration::from_secs(300);

/// What befalls the primary, but for the last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    /// Postgres is killed, and its Patroni sees that.
    KillPostgres,
    /// Postgres goes on as a primary that nobody manages.
    KillPatroni,
    KillHost,
    FreezeHost,
    CutOffHost,
    /// The nodes still reach it, and the other hosts do not.
    CutOffFromPeers,
    /// The primary stays, and the other standby becomes the synchronous one.
    FreezeStandby,
}

impl Outage {
    pub const ALL: [Self; 7] = [
        Self::KillPostgres,
        Self::KillPatroni,
        Self::KillHost,
        Self::FreezeHost,
        Self::CutOffHost,
        Self::CutOffFromPeers,
        Self::FreezeStandby,
    ];
}

pub struct Patroni {
    hosts: Vec<Host>,
    configured: Configured,
    http: reqwest::Client,
    /// One outage at a time: after two, Patroni rightly waits for a host to come back.
    turn: Mutex<()>,
}

impl Patroni {
    pub async fn start() -> Self {
        let configured = Configured::new();
        let http = configured.client().identity(configured.identity());
        let cluster = Self {
            hosts: join_all((0..HOSTS).map(|index| Host::new(&configured, index))).await,
            http: http.build().unwrap(),
            configured,
            turn: Mutex::default(),
        };
        cluster.start_programs().await;
        let (primary, _) = cluster.await_whole().await;
        // Here, since a cluster for this alone would take long to start.
        cluster.assert_closed_to_strangers(primary).await;
        let mut connection = PgConnection::connect(&cluster.superuser_url(primary, "postgres"))
            .await
            .unwrap();
        run(
            &mut connection,
            &format!("create role {ROLE} login password '{PASSWORD}'"),
        )
        .await;
        run(
            &mut connection,
            &format!("create database fencepost owner {ROLE}"),
        )
        .await;
        cluster
    }

    /// Lists every host.
    pub fn node_url(&self) -> String {
        let links: Vec<_> = self
            .hosts
            .iter()
            .map(|host| address(&host.node_link))
            .collect();
        format!(
            "postgres://{ROLE}:{PASSWORD}@{}/fencepost?sslmode=verify-full&sslrootcert={}",
            links.join(","),
            self.configured.authority().display()
        )
    }

    fn superuser_url(&self, host: &Host, database: &str) -> String {
        let password = self.configured.superuser_password();
        format!("postgres://postgres:{password}@{}/{database}", host.ip)
    }

    pub fn superuser_urls(&self) -> impl Iterator<Item = String> {
        (self.hosts.iter()).map(|host| self.superuser_url(host, "fencepost"))
    }

    pub async fn primary_url(&self) -> String {
        self.superuser_url(self.await_whole().await.0, "fencepost")
    }

    /// The lines of the nodes' sessions. Patroni's own statements fail as a matter of course.
    pub fn log(&self) -> String {
        let (logs, session): (String, _) = (
            self.hosts.iter().map(Host::log).collect(),
            format!("] {ROLE}@"),
        );
        let is_relevant = |line: &&str| line.contains(&session);
        logs.split_inclusive('\n').filter(is_relevant).collect()
    }

    /// Asks until there is an answer.
    async fn await_some<T, Answer: Future<Output = Option<T>>>(
        &self,
        what: &str,
        ask: impl Fn() -> Answer,
    ) -> T {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            if let Some(answer) = ask().await {
                return answer;
            }
            sleep(Duration::from_millis(500)).await;
        }
        for host in &self.hosts {
            let path = format!("{}/patroni-{}.log", env!("CARGO_TARGET_TMPDIR"), host.ip);
            fs::write(&path, host.log()).unwrap();
            eprintln!("{}: its log is in {path}", host.name);
        }
        panic!("timed out waiting until {what}");
    }

    async fn get(&self, url: String) -> Option<Value> {
        self.http.get(url).send().await.ok()?.json().await.ok()
    }

    /// Starts those that are not running. Patroni exits if it meets an etcd that has no cluster yet.
    async fn start_programs(&self) {
        self.hosts.iter().for_each(|host| host.run(Program::Etcd));
        for host in &self.hosts {
            self.await_some("etcd has a cluster", || async {
                let versions = self
                    .get(format!("https://{}:2379/version", host.ip))
                    .await?;
                // A new cluster says 3.0.0 until it has heard from every member.
                let version = versions["etcdcluster"].as_str()?;
                (!["not_decided", "3.0.0"].contains(&version)).then_some(())
            })
            .await;
        }
        self.hosts
            .iter()
            .for_each(|host| host.run(Program::Patroni));
    }

    /// The host in a role, as one of them has it from etcd.
    async fn find(&self, asked: &Host, role: &str) -> Option<&Host> {
        let cluster = self
            .get(format!("https://{}:8008/cluster", asked.ip))
            .await?;
        let member =
            (cluster["members"].as_array()?.iter()).find(|member| member["role"] == role)?;
        self.hosts.iter().find(|host| member["name"] == host.name)
    }

    /// Waits until two standbys stream from the primary. Returns it and the synchronous one.
    async fn await_whole(&self) -> (&Host, &Host) {
        self.await_some("the cluster is whole", || async {
            let primary = self.find(&self.hosts[0], "leader").await?;
            let standby = self.find(primary, "sync_standby").await?;
            let url = self.superuser_url(primary, "postgres");
            let mut connection = PgConnection::connect(&url).await.ok()?;
            let streaming = "select count(*) from pg_stat_replication where state = 'streaming' and application_name like 'db_'";
            let streaming = sqlx::query_scalar(streaming).fetch_one(&mut connection);
            let streaming: i64 = streaming.await.ok()?;
            let _ = connection.close().await;
            (streaming == 2).then_some((primary, standby))
        })
        .await
    }

    /// Heals `lasting` after another host has taken over, and returns when the cluster is whole
    /// again. Returns the moment at which it struck.
    pub async fn suffer(&self, outage: Outage, lasting: Duration) -> Micros {
        let _turn = self.turn.lock().await;
        let (primary, standby) = self.await_whole().await;
        let (victim, witness, role) = match outage {
            Outage::FreezeStandby => (standby, primary, "sync_standby"),
            _ => (primary, standby, "leader"),
        };
        let began = now();
        let frozen = strike(victim, outage);
        self.await_some("another host takes over", || async {
            let successor = self.find(witness, role).await;
            successor.filter(|successor| successor.name != victim.name)
        })
        .await;
        sleep(lasting).await;

        signal_all(&frozen, SIGCONT);
        victim.set_peer_links(Link::Open);
        victim.node_link.set(Link::Open);
        self.start_programs().await;
        self.await_whole().await;
        began
    }
}

/// Returns the processes that it left frozen.
fn strike(host: &Host, outage: Outage) -> Vec<Pid> {
    match outage {
        Outage::KillPostgres => signal_all(&host.freeze_postgres(), SIGKILL),
        Outage::KillPatroni => host.kill(Program::Patroni),
        Outage::KillHost => {
            host.kill_database();
            host.kill(Program::Etcd);
        }
        Outage::FreezeHost | Outage::FreezeStandby => {
            let programs = [Program::Patroni, Program::Etcd].map(|program| host.freeze(program));
            return [programs.concat(), host.freeze_postgres()].concat();
        }
        Outage::CutOffHost | Outage::CutOffFromPeers => {
            host.set_peer_links(Link::Silent);
            if outage == Outage::CutOffHost {
                host.node_link.set(Link::Silent);
            }
            // To its peers, an etcd that is frozen is one that is cut off.
            return host.freeze(Program::Etcd);
        }
    }
    Vec::new()
}
