//! The nodes' Postgres. It is the harness's own, to crash and to tamper with.

use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tempfile::TempDir;
use tokio::sync::Mutex;
use tokio::task::{block_in_place, spawn_blocking};
use tokio::time::sleep;

use super::backends::BackendWatch;
use super::patroni::Patroni;
use crate::faults::faketime::Faketime;
use crate::faults::harness::clock::{MILLISECOND, Micros, now};
use crate::faults::own_postgres::{self, as_role, copy_folder};
use crate::support::database::{SHIFTABLE_CLOCK, scratch_folder};
use crate::support::{PATIENCE, Proxy};

/// The nodes' role. The harness itself is the superuser, so no limit applies to it.
pub const ROLE: &str = "node";

/// Keeps a copy of each lease that sweeps delete. It is JSON, so that it outlasts a migration.
const SWEPT_LEASES: &str = "
    create table public.swept_leases (lease jsonb);
    grant insert on public.swept_leases to public;
    create function public.keep_swept_lease() returns trigger language plpgsql as $$
    begin
        insert into public.swept_leases values (to_jsonb(old));
        return null;
    end $$;
    create trigger keep_swept_lease after delete on fencepost.leases
    for each row execute function public.keep_swept_lease()";

pub struct Postgres {
    servers: Servers,
    real_clock: Option<Faketime>,
    pub backends: BackendWatch,
}

enum Servers {
    Single {
        /// Locked while a fault has it.
        server: Arc<Mutex<own_postgres::Postgres>>,
        url: String,
        standby: Option<Box<(Mutex<own_postgres::Postgres>, Proxy)>>,
    },
    Patroni(Patroni),
}

impl Postgres {
    pub async fn start(real_clock: bool, with_standby: bool) -> Self {
        let launch = move || {
            let clock = real_clock.then(Faketime::new);
            let server = match &clock {
                Some(clock) => own_postgres::Postgres::on_clock(clock),
                None => own_postgres::Postgres::new(),
            };
            (server, clock)
        };
        let (server, real_clock) = spawn_blocking(launch).await.unwrap();
        server.add_owner(ROLE).await;
        let mut standby = None;
        if with_standby {
            // The checkpoint of a copy would otherwise remove what a stalled standby still needs.
            server
                .db
                .run("alter system set wal_keep_size = '256MB'")
                .await;
            let (copy, link) = server.standby().await;
            standby = Some(Box::new((Mutex::new(copy), link)));
            server.require_standby().await;
        }
        Self {
            backends: BackendWatch::start([server.db.url.clone()]),
            servers: Servers::Single {
                url: server.db.url.clone(),
                server: Arc::new(Mutex::new(server)),
                standby,
            },
            real_clock,
        }
    }

    pub async fn under_patroni() -> Self {
        let patroni = Patroni::start().await;
        Self {
            backends: BackendWatch::start(patroni.superuser_urls()),
            servers: Servers::Patroni(patroni),
            real_clock: None,
        }
    }

    fn server(&self) -> &Arc<Mutex<own_postgres::Postgres>> {
        match &self.servers {
            Servers::Single { server, .. } => server,
            Servers::Patroni(_) => panic!("this fault needs a single server"),
        }
    }

    pub fn patroni(&self) -> &Patroni {
        match &self.servers {
            Servers::Patroni(patroni) => patroni,
            Servers::Single { .. } => panic!("this fault needs Patroni"),
        }
    }

    pub fn node_url(&self) -> String {
        match &self.servers {
            Servers::Single { url, .. } => as_role(url, ROLE),
            Servers::Patroni(patroni) => patroni.node_url(),
        }
    }

    fn standby(&self) -> Option<&(Mutex<own_postgres::Postgres>, Proxy)> {
        match &self.servers {
            Servers::Single { standby, .. } => standby.as_deref(),
            Servers::Patroni(_) => None,
        }
    }

    /// From the synchronous standby to the primary.
    pub fn standby_link(&self) -> &Proxy {
        &self.standby().expect("this fault needs a standby").1
    }

    /// A link for one node alone. Under Patroni, each host has one for all of them.
    pub async fn link(&self) -> Option<Proxy> {
        match &self.servers {
            Servers::Single { server, .. } => Some(server.lock().await.link().await),
            Servers::Patroni(_) => None,
        }
    }

    /// Waits out a crash.
    pub async fn connect(&self) -> PgConnection {
        let url = match &self.servers {
            Servers::Single { url, .. } => url.clone(),
            Servers::Patroni(patroni) => patroni.primary_url().await,
        };
        let began = Instant::now();
        loop {
            match PgConnection::connect(&url).await {
                Ok(connection) => return connection,
                Err(error) => assert!(began.elapsed() < PATIENCE, "Postgres is down: {error}"),
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// Repeats a statement through crashes. It does not wait for the standby.
    async fn insist(&self, sql: &str) {
        let began = Instant::now();
        loop {
            let script = AssertSqlSafe(format!("set synchronous_commit = local; {sql}"));
            match self.connect().await.execute(script).await {
                Ok(_) => return,
                Err(error) => assert!(began.elapsed() < PATIENCE, "{sql}: {error}"),
            }
        }
    }

    pub async fn instrument(&self) {
        self.insist(SWEPT_LEASES).await;
        if self.real_clock.is_none() {
            self.insist(SHIFTABLE_CLOCK).await;
        }
    }

    /// Sets how far the server's clock is ahead of the machine's.
    pub async fn shift_clock(&self, shift: Micros) {
        let Some(clock) = &self.real_clock else {
            let update = format!("update public.clock_shift set micros = {shift}");
            return self.insist(&update).await;
        };
        clock.shift(shift).await;
        self.assert_real_shift(shift).await;
    }

    /// Without libfaketime, Postgres would start all the same.
    async fn assert_real_shift(&self, shift: Micros) {
        let _no_crash = self.server().lock().await;
        let mut connection = self.connect().await;
        let read =
            sqlx::query_scalar("select (extract(epoch from clock_timestamp()) * 1e6)::bigint");
        let earliest = now() + shift - MILLISECOND;
        let reading: Micros = read.fetch_one(&mut connection).await.unwrap();
        assert!(
            (earliest..now() + shift + MILLISECOND).contains(&reading),
            "Postgres's clock did not step; is libfaketime installed?"
        );
    }

    /// Takes the rest of an `alter role`, which holds for the nodes' new sessions.
    pub async fn alter_role(&self, change: &str) {
        self.insist(&format!("alter role {ROLE} {change}")).await;
    }

    pub async fn end_sessions(&self) {
        let all = format!("from pg_stat_activity where usename = '{ROLE}'");
        self.insist(&format!("select pg_terminate_backend(pid) {all}"))
            .await;
    }

    pub async fn crash(&self, downtime: Duration) {
        let mut server = self.server().clone().lock_owned().await;
        let outage = spawn_blocking(move || {
            server.crash();
            std::thread::sleep(downtime);
            server.start();
        });
        outage.await.unwrap();
    }

    /// A copy of the database as it is now, for [`Self::put_back`].
    pub async fn copy(&self) -> TempDir {
        let (server, folder) = (self.server().clone().lock_owned().await, scratch_folder());
        let copy = move || {
            server.base_backup(&server.db.url, &folder.path().join("data"), &[]);
            folder
        };
        spawn_blocking(copy).await.unwrap()
    }

    /// Crashes the server, and starts the copy at its address: as it is, or as a standby that is then promoted.
    pub async fn put_back(&self, copy: TempDir, is_promoted: bool, while_down: impl FnOnce()) {
        let mut server = self.server().clone().lock_owned().await;
        block_in_place(|| server.wipe());
        // The synchronous standby has what is lost, and so cannot follow.
        if let Some((standby, _)) = self.standby() {
            let mut standby = standby.lock().await;
            block_in_place(|| standby.crash());
        }
        while_down();
        let replace = move || {
            copy_folder(&copy.path().join("data"), &server.data());
            if is_promoted {
                fs::write(server.data().join("standby.signal"), "").unwrap();
            }
            server.start();
            server
        };
        let server = spawn_blocking(replace).await.unwrap();
        if is_promoted {
            server.promote().await;
        } else {
            // Slow check-ins give the calls time to get there first.
            self.insist("select from fencepost.recovery for update; select pg_sleep(1)")
                .await;
        }
        if let Some((standby, link)) = self.standby() {
            standby.lock().await.rejoin(&server, link).await;
        }
    }

    /// Makes Postgres report success for the commits that wait for the standby.
    pub async fn cancel_waiting_commits(&self) {
        self.insist(
            "select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'SyncRep'",
        )
        .await;
    }

    /// Postgres then aborts its other processes, and recovers as from any crash.
    pub async fn kill_backend(&self) {
        let _server = self.server().lock().await;
        let (mut victim, mut witness) = (self.connect().await, self.connect().await);
        let pid = sqlx::query_scalar("select pg_backend_pid()").fetch_one(&mut victim);
        kill(Pid::from_raw(pid.await.unwrap()), Signal::SIGKILL).unwrap();
        let aborted = sqlx::query("select pg_sleep(60)").execute(&mut witness);
        aborted.await.expect_err("Postgres restarts");
        self.connect().await;
    }

    pub async fn log(&self) -> String {
        match &self.servers {
            Servers::Single { server, .. } => server.lock().await.log(),
            Servers::Patroni(patroni) => patroni.log(),
        }
    }
}
