//! One Postgres cluster for the whole run, and a database in it for each test.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex};

use fencepost::embedded::{self, Embedded, Options};
use nix::sys::signal::{Signal, kill};
use nix::sys::statvfs::{Statvfs, statvfs};
use nix::unistd::Pid;
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use tempfile::TempDir;

use super::{eventually, fencepost, stdout_json};

pub const NO_SWEEPS: &[&str] = &["--sweep-interval", "1d"];

/// The other sessions of a test's database that are in a statement, for [`Database::count`].
pub const RUNNING: &str = "pg_stat_activity where datname = current_database() and state = 'active' and pid <> pg_backend_pid()";

/// The sessions that wait for a lock, and for longer than a call in a group would.
pub const BLOCKED: &str = "pg_locks join pg_stat_activity using (pid)
    where datname = current_database() and waitstart < clock_timestamp() - interval '60 milliseconds'";

/// Adds the table `clock_shift` to the server's clock, as each installed build reads it.
pub const SHIFTABLE_CLOCK: &str = "
    do $do$ declare functions text; begin
        if to_regclass('public.clock_shift') is not null then return; end if;
        create table public.clock_shift as select 0::bigint as micros;
        grant select on public.clock_shift to public;
        for functions in select name from fencepost.function_schemas loop
            execute format($create$
                create or replace function %I.server_clock() returns timestamptz language plpgsql volatile as $$
                begin
                    return clock_timestamp() + (select micros from public.clock_shift) * interval '1 microsecond';
                end $$
            $create$, functions);
        end loop;
    end $do$";

pub struct Cluster {
    pub sockets: PathBuf,
    /// The folder of `pg_dump` and the other Postgres programs.
    pub binaries: PathBuf,
}

static SERVER: Mutex<Option<(Embedded, TempDir)>> = Mutex::new(None);

/// Set FENCEPOST_POSTGRES_BIN to test against another Postgres than the first one found.
pub static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let folder = scratch_folder();
    let options = Options {
        binaries: std::env::var_os("FENCEPOST_POSTGRES_BIN").map(PathBuf::from),
        settings: vec![
            "max_connections=800".to_owned(),
            "max_wal_size=256MB".to_owned(),
        ],
    };
    let start = || {
        // If Postgres has to be downloaded, that needs TLS, and a log for its progress.
        super::api::set_up_tls();
        let log = tracing_subscriber::fmt().with_writer(std::io::stderr);
        let _log = tracing::subscriber::set_default(log.finish());
        Embedded::start(folder.path(), &options).unwrap()
    };
    let server = std::thread::scope(|scope| scope.spawn(start).join().unwrap());
    let cluster = Cluster {
        sockets: server.socket_folder().into(),
        binaries: server.binaries().into(),
    };
    *SERVER.lock().unwrap() = Some((server, folder));
    // SAFETY: registers a function that takes no arguments and does not unwind.
    unsafe { nix::libc::atexit(stop_cluster) };

    let mut createdb = super::without_settings(Command::new(cluster.binaries.join("createdb")));
    createdb
        .arg("--host")
        .arg(&cluster.sockets)
        .args(["--username", embedded::USER, "template"]);
    assert!(createdb.status().unwrap().success());
    admin(&cluster.url("template"), &["plan", "list"]);
    cluster
});

/// Hundreds of databases are made and deleted far faster in memory, where there is room for them.
pub fn scratch_folder() -> TempDir {
    let free_bytes =
        |disk: Statvfs| u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
    let parent = match statvfs("/dev/shm").map(free_bytes) {
        Ok(bytes) if bytes > 6 << 30 => "/dev/shm".into(),
        _ => std::env::temp_dir(),
    };
    TempDir::with_prefix_in("fencepost-test-", parent).unwrap()
}

/// Statics are never dropped. The data is thrown away, so the server need not write it out first.
extern "C" fn stop_cluster() {
    if let Some((server, folder)) = SERVER.lock().ok().and_then(|mut running| running.take()) {
        let pid_file = std::fs::read_to_string(folder.path().join("postgres/data/postmaster.pid"));
        if let Some(pid) = pid_file
            .ok()
            .and_then(|text| text.lines().next()?.parse().ok())
        {
            let _ = kill(Pid::from_raw(pid), Signal::SIGQUIT);
        }
        drop(server);
    }
}

impl Cluster {
    pub fn url(&self, database: &str) -> String {
        format!(
            "postgres://{}@/{database}?host={}",
            embedded::USER,
            self.sockets.display()
        )
    }

    pub fn socket(&self) -> PathBuf {
        self.sockets.join(format!(".s.PGSQL.{}", embedded::PORT))
    }
}

pub fn admin_command(database_url: &str, args: &[&str]) -> Command {
    let mut command = fencepost();
    command.env("DATABASE_URL", database_url);
    command.arg("admin").args(args);
    command
}

/// Runs `fencepost admin`, which must succeed.
#[track_caller]
pub fn admin(database_url: &str, args: &[&str]) -> Value {
    let output = admin_command(database_url, args).arg("--json").output();
    stdout_json(&output.unwrap())
}

/// Makes a project, and returns its admin key.
pub fn project(database_url: &str, name: &str, plan: &str) -> String {
    let made = admin(database_url, &["project", "create", name, "--plan", plan]);
    made["api_key"].as_str().unwrap().to_owned()
}

pub struct Database {
    pub name: String,
    pub url: String,
}

impl Database {
    /// Migrated already.
    pub async fn new() -> Self {
        Self::create("template template").await
    }

    pub async fn empty() -> Self {
        Self::create("").await
    }

    pub async fn create(options: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed));
        Self::named(embedded::DATABASE)
            .run(&format!("create database {name} {options}"))
            .await;
        Self::named(&name)
    }

    fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            url: CLUSTER.url(name),
        }
    }

    #[track_caller]
    pub fn admin(&self, args: &[&str]) -> Value {
        admin(&self.url, args)
    }

    /// Makes a project, and returns its admin key.
    pub fn project(&self, name: &str, plan: &str) -> String {
        project(&self.url, name, plan)
    }

    /// A session in which the tables need no schema name.
    pub async fn connect(&self) -> PgConnection {
        let url = self.url.replace("@/", "@localhost/");
        let mut connection = PgConnection::connect(&url).await.unwrap();
        run(&mut connection, "set search_path = fencepost, public").await;
        connection
    }

    pub async fn run(&self, sql: &str) {
        let mut connection = self.connect().await;
        run(&mut connection, sql).await;
        connection.close().await.unwrap();
    }

    /// The first column of the first row, as JSON.
    pub async fn value(&self, query: &str) -> Value {
        let mut connection = self.connect().await;
        let found = value(&mut connection, query).await;
        connection.close().await.unwrap();
        found
    }

    /// Leases that have expired and wait for the sweep, on names that start with `expired/`.
    pub async fn add_expired_leases(&self, project: &str, count: u32) {
        self.run(&format!(
            "insert into leases (project_id, id, resource, token, slot, capacity, mode, ttl_seconds, granted_at, expires_at)
             select id, gen_random_uuid(), 'expired/' || n, 1, 0, 1, 'exclusive', 1, now() - interval '1 s', now()
             from projects, generate_series(1, {count}) n where name = '{project}'"
        ))
        .await;
    }

    /// `rows` is a table, with a `where` if need be.
    pub async fn count(&self, rows: &str) -> i64 {
        self.value(&format!("select count(*) from {rows}"))
            .await
            .as_i64()
            .unwrap()
    }

    pub async fn await_count(&self, rows: &str, count: i64) {
        self.await_true(&format!("select count(*) = {count} from {rows}"))
            .await;
    }

    /// Polls on one connection, since a new one costs far more than the query.
    pub async fn await_true(&self, query: &str) {
        let mut connection = self.connect().await;
        eventually(query, async || value(&mut connection, query).await == true).await;
        connection.close().await.unwrap();
    }

    /// Holds a resource's row lock until the connection is closed or commits.
    pub async fn lock_resource(&self, name: &str) -> PgConnection {
        let mut connection = self.connect().await;
        run(&mut connection, "begin").await;
        let lock = sqlx::query("select from resources where name = $1 for update").bind(name);
        assert!(
            !lock.fetch_all(&mut connection).await.unwrap().is_empty(),
            "{name} has no row"
        );
        connection
    }

    /// No check-in succeeds until the connection is closed.
    pub async fn hold_up_check_ins(&self) -> PgConnection {
        let mut connection = self.connect().await;
        run(&mut connection, "begin; select from nodes for update").await;
        connection
    }

    /// Stands in for lost commits. Without the lock, a check-in under way would leave a mark that stands for the others.
    pub async fn delete_marks(&self) {
        self.run("begin; lock table marks; delete from marks; commit")
            .await;
    }

    /// Waits until at least this many statements wait for a lock.
    pub async fn await_blocked(&self, count: i64) {
        self.await_true(&format!("select count(*) >= {count} from {BLOCKED}"))
            .await;
    }

    /// The name of one of the installed functions, as SQL.
    pub async fn function(&self, name: &str) -> String {
        let schema = self.value("select name from function_schemas").await;
        format!("{}.{name}", schema.as_str().unwrap())
    }

    /// Runs calls as a node's group would, and returns their replies. Each call is one object, with the
    /// members of the SQL type `call` and those of its request.
    pub async fn run_group(
        &self,
        session: &mut PgConnection,
        calls: &Value,
        owns_session: bool,
    ) -> Value {
        let schema = value(session, "select name from function_schemas").await;
        let schema = schema.as_str().unwrap();
        let parts = [
            "call",
            "acquire_request",
            "renew_request",
            "release_request",
        ];
        let parts = parts.map(|part| format!("jsonb_populate_record(null::{schema}.{part}, sent)"));
        let members = format!(
            "select quote_literal(array(select ({}, sent::text)::{schema}.group_member from jsonb_array_elements($1) sent))",
            parts.join(", ")
        );
        let members = sqlx::query_scalar(AssertSqlSafe(members)).bind(calls);
        let members: String = members.fetch_one(&mut *session).await.unwrap();
        let call = format!("call {schema}.run_group({members}, '15ms', {owns_session}, null)");
        let rows = sqlx::raw_sql(AssertSqlSafe(call))
            .fetch_all(&mut *session)
            .await;
        let replies: String = rows.unwrap()[0].get_unchecked(0);
        let to_json = sqlx::query_scalar(AssertSqlSafe(format!(
            "select to_json($1::{schema}.reply[])"
        )));
        to_json.bind(replies).fetch_one(session).await.unwrap()
    }

    /// Runs every sweep to its end, with the default retention. Start the nodes with
    /// [`NO_SWEEPS`], or one of theirs may take the turn.
    pub async fn sweep(&self) {
        let (sweep, mut connection) = (self.function("sweep").await, self.connect().await);
        for (kind, days) in [
            ("expiries", 0),
            ("receipts", 1),
            ("history", 30),
            ("progress", 400),
            ("queues", 0),
            ("recovery", 0),
            ("projects", 0),
        ] {
            let batch = format!("select {sweep}('{kind}', {days} * 86400)");
            while value(&mut connection, &batch).await != 0 {}
        }
        connection.close().await.unwrap();
    }

    /// A digest of every row that a call could change. Nodes write a key's last use at any time, and a refused
    /// acquire may have counted a semaphore's slots, so those are left out.
    pub async fn contents(&self) -> Value {
        let tables =
            "projects api_keys usage resources leases receipts progress tickets expectations";
        let digests = tables.split(' ').map(|table| {
            format!(
                "'{table}', (select md5(string_agg(r, '' order by r))
                             from (select (to_jsonb(t) - '{{last_used_at, taken_slots, slots_counted_until}}'::text[])::text as r
                                   from {table} t) rows)"
            )
        });
        self.value(&format!(
            "select json_build_object({})",
            digests.collect::<Vec<_>>().join(",")
        ))
        .await
    }

    /// Stops the lease clock at a time, given as SQL.
    pub async fn set_clock(&self, time: &str) {
        self.change_clock(&format!("frozen_at = {time}, shift = '0'"))
            .await;
    }

    pub async fn freeze_clock(&self) {
        self.set_clock("date_trunc('second', clock_timestamp())")
            .await;
    }

    /// Steps the lease clock either way, whether it runs or stands.
    pub async fn step_clock(&self, seconds: i64) {
        self.change_clock(&format!("shift = shift + {seconds} * interval '1 second'"))
            .await;
    }

    /// Sets how many seconds the server's clock is ahead. Unlike a step of the lease clock, nodes notice this.
    pub async fn shift_server_clock(&self, seconds: i64) {
        self.run(SHIFTABLE_CLOCK).await;
        self.run(&format!(
            "update clock_shift set micros = {seconds}::bigint * 1000000"
        ))
        .await;
    }

    async fn change_clock(&self, assignments: &str) {
        self.run(&format!(
            "do $$ declare target text; begin
                if to_regclass('public.test_clock') is not null then return; end if;
                create table public.test_clock as select null::timestamptz as frozen_at, interval '0' as shift;
                for target in select name from function_schemas loop
                    execute format('create or replace function %I.clock() returns timestamptz language sql volatile as %L',
                        target, format('select coalesce(frozen_at, %I.server_clock()) + shift from public.test_clock', target));
                    -- A slow call must not keep a slot taken on a clock that stands still.
                    execute format('create or replace function %I.clock_lead(p_now timestamptz, p_expected timestamptz) returns interval
                                    language sql as %L', target, 'select make_interval()');
                end loop;
            end $$;
            update test_clock set {assignments}"
        ))
        .await;
    }
}

async fn value(connection: &mut PgConnection, query: &str) -> Value {
    let query = AssertSqlSafe(format!("select coalesce(to_json(({query})), 'null')"));
    sqlx::query(query)
        .fetch_one(connection)
        .await
        .unwrap()
        .get(0)
}

pub async fn run(connection: &mut PgConnection, sql: &str) {
    sqlx::Executor::execute(connection, sqlx::raw_sql(AssertSqlSafe(sql.to_owned())))
        .await
        .unwrap();
}
