//! The nodes' Postgres. It is the harness's own, to crash and to tamper with.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use fencepost::embedded::{DATABASE, Embedded, Options, PORT, USER};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;
use tokio::sync::Mutex;
use tokio::time::sleep;

use crate::faults::harness::clock::Micros;
use crate::support::database::run;
use crate::support::{PATIENCE, Proxy};

/// Gives the lease clock a shift, and keeps a copy of each lease that sweeps delete.
const INSTRUMENTS: &str = "
    create table public.clock_shift as select 0::bigint as micros;
    do $do$ begin
        execute format($create$
            create or replace function %I.clock() returns timestamptz language plpgsql volatile as $$
            begin
                return clock_timestamp() + (select micros from public.clock_shift) * interval '1 microsecond';
            end $$
        $create$, (select name from fencepost.function_schemas));
    end $do$;

    create table public.swept_leases (like fencepost.leases);
    create function public.keep_swept_lease() returns trigger language plpgsql as $$
    begin
        insert into public.swept_leases select old.*;
        return null;
    end $$;
    create trigger keep_swept_lease after delete on fencepost.leases
    for each row execute function public.keep_swept_lease()";

pub struct Postgres {
    /// Locked while a fault has it.
    server: Mutex<Server>,
    sockets: PathBuf,
    folder: TempDir,
}

struct Server {
    running: Option<Embedded>,
    /// Each start begins a new log.
    earlier_logs: String,
}

impl Postgres {
    pub async fn start() -> Self {
        let folder = TempDir::with_prefix("fencepost-faults-").unwrap();
        let running = launch(&folder).await;
        Self {
            sockets: running.socket_folder().into(),
            server: Mutex::new(Server {
                running: Some(running),
                earlier_logs: String::new(),
            }),
            folder,
        }
    }

    pub fn url(&self) -> String {
        let sockets = self.sockets.display();
        format!("postgres://{USER}@localhost/{DATABASE}?host={sockets}")
    }

    pub async fn link(&self) -> Proxy {
        Proxy::to_socket(&self.sockets.join(format!(".s.PGSQL.{PORT}")), DATABASE).await
    }

    /// Waits out a crash.
    pub async fn connect(&self) -> PgConnection {
        let began = Instant::now();
        loop {
            match PgConnection::connect(&self.url()).await {
                Ok(connection) => return connection,
                Err(error) => assert!(began.elapsed() < PATIENCE, "Postgres is down: {error}"),
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    pub async fn instrument(&self) {
        run(&mut self.connect().await, INSTRUMENTS).await;
    }

    /// Sets how far the lease clock is ahead of the machine's.
    pub async fn shift_clock(&self, shift: Micros) {
        let update = || sqlx::query("update public.clock_shift set micros = $1").bind(shift);
        let began = Instant::now();
        while let Err(error) = update().execute(&mut self.connect().await).await {
            assert!(began.elapsed() < PATIENCE, "no clock step: {error}");
        }
    }

    /// Every process quits at once, and WAL that was not yet written is lost.
    pub async fn crash(&self, downtime: Duration) {
        let mut server = self.server.lock().await;
        let running = server.running.take().unwrap();
        self.quit().unwrap();
        running.died().await;
        drop(running);
        server.earlier_logs += &self.current_log();
        sleep(downtime).await;
        server.running = Some(launch(&self.folder).await);
    }

    /// Postgres then aborts its other processes, and recovers as from any crash.
    pub async fn kill_backend(&self) {
        let _server = self.server.lock().await;
        let (mut victim, mut witness) = (self.connect().await, self.connect().await);
        let pid = sqlx::query_scalar("select pg_backend_pid()").fetch_one(&mut victim);
        kill(Pid::from_raw(pid.await.unwrap()), Signal::SIGKILL).unwrap();
        let aborted = sqlx::query("select pg_sleep(60)").execute(&mut witness);
        aborted.await.expect_err("Postgres restarts");
        self.connect().await;
    }

    pub async fn log(&self) -> String {
        self.server.lock().await.earlier_logs.clone() + &self.current_log()
    }

    fn current_log(&self) -> String {
        fs::read_to_string(self.folder.path().join("postgres.log")).unwrap()
    }

    fn quit(&self) -> Option<()> {
        let pid_file = self.folder.path().join("postgres/data/postmaster.pid");
        let text = fs::read_to_string(pid_file).ok()?;
        let pid = text.lines().next()?.parse().ok()?;
        kill(Pid::from_raw(pid), Signal::SIGQUIT).ok()
    }
}

/// The data is thrown away, so the server need not write it out first.
impl Drop for Postgres {
    fn drop(&mut self) {
        if self.server.get_mut().running.is_some() {
            self.quit();
        }
    }
}

async fn launch(folder: &TempDir) -> Embedded {
    let options = Options {
        binaries: std::env::var_os("FENCEPOST_POSTGRES_BIN").map(PathBuf::from),
        // Backends of connections that a fault has stranded count too.
        settings: vec!["max_connections=300".to_owned()],
    };
    let path = folder.path().to_owned();
    let start = move || Embedded::start(&path, &options).unwrap();
    tokio::task::spawn_blocking(start).await.unwrap()
}
