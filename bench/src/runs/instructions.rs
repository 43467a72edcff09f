//! The instructions that Postgres spends on a cycle. Unlike a rate, the count hardly depends on what else
//! the machine does.
//!
//! A backend runs under Valgrind and is sent prepared groups, as a node sends them. The difference between
//! a long run and a short one leaves out its start and its plans.

use std::error::Error;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bytes::BytesMut;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, NoTls};

use crate::process::Server;
use crate::systems::TTL_SECONDS;
use crate::systems::fencepost::Fencepost;

const GROUP_SIZE: i64 = 16;
const NAMES: i64 = 256;
const SHORT_RUN: i64 = NAMES;
const LONG_RUN: i64 = 5 * NAMES;

/// Under Valgrind every group would run long, and end early.
const LIFT_CUT_OFF: &str = "do $$ begin
    execute replace(pg_get_functiondef('run_group'::regproc), '50 milliseconds', '1 hour');
end $$";

/// For each 16 cycles, a group for each of the operations, in binary. Postgres fills in the types
/// by name, so a field that is added later is null.
const PREPARE_GROUPS: &str = "
    with cycles as materialized (select number, gen_random_uuid() as lease_id from generate_series(0, $1::bigint - 1) number),
    calls as materialized (
        select number / $2 as batch, operation, step, jsonb_build_object(
            'operation', operation, 'project_id', project_id, 'key_id', api_keys.id, 'key_family', api_keys.id,
            'node_id', lease_id,
            'request_id', gen_random_uuid(), 'fingerprint', uuid_send(lease_id), 'lease_id', lease_id,
            'new_lease_ids', case when operation = 'acquire' then array[lease_id] end,
            'resource', 'name-' || number % $3, 'agent_id', 'bench', 'ttl_seconds', $4::integer,
            'mode', 'exclusive', 'capacity', 1, 'wait_seconds', 0, 'unless_completed', false) as fields
        from cycles, unnest($5::text[]) with ordinality steps (operation, step), api_keys)
    select array_send(array_agg(
        jsonb_populate_record(null::group_member, jsonb_build_object('call', fields, operation, fields))))
    from calls group by batch, step order by batch, step";

/// Stands for a node's check-in. Returns a guard that passes, in binary, for each of so many groups.
const PREPARE_GUARDS: &str = "
    with node as materialized (select gen_random_uuid() as id, epoch from lock_recovery(null)),
    marked as (insert into marks select id, number, now() from node, generate_series(-3, -1) number)
    select record_send((id, mark, epoch, '{-3, -2, -1}', 0, 'epoch')::group_guard)
    from node, generate_series(1, $1::bigint) mark";

pub async fn run(program: &Path, renews: bool) -> Result<()> {
    let operations: &[&str] = match renews {
        true => &["acquire", "renew", "release"],
        false => &["acquire", "release"],
    };
    let mut fencepost = Fencepost::start(program, &[]).await?;
    println!("{}", fencepost.versions()?);
    let folder = fencepost.postgres_folder();
    let setup = connect(&folder).await?;
    let schema = setup
        .query_one("select name from fencepost.function_schemas", &[])
        .await?;
    let schema: &str = schema.get(0);
    setup
        .batch_execute(&format!(
            "set search_path = {schema}, fencepost; {LIFT_CUT_OFF}"
        ))
        .await?;
    let mut runs = Vec::new();
    // The first run is not counted, since the first use of a name costs more.
    for cycles in [NAMES, SHORT_RUN, LONG_RUN] {
        let ttl = TTL_SECONDS.cast_signed();
        runs.push(
            setup
                .query(
                    PREPARE_GROUPS,
                    &[&cycles, &GROUP_SIZE, &NAMES, &ttl, &operations],
                )
                .await?,
        );
    }
    fencepost.server.stop();

    let postgres = start_under_valgrind(&folder)?;
    let mut counts = Vec::new();
    for groups in runs {
        let backend = postgres
            .await_ready(async || connect(&folder).await)
            .await?;
        let pid: i32 = backend
            .query_one("select pg_backend_pid()", &[])
            .await?
            .get(0);
        let path = format!("set search_path = {schema}, fencepost");
        backend.batch_execute(&path).await?;
        let guards = backend
            .query(PREPARE_GUARDS, &[&(groups.len() as i64)])
            .await?;
        let call = format!("call {schema}.run_group($1, '15ms', true, null, $2, false, null)");
        let call = backend.prepare(&call).await?;
        for (group, guard) in groups.iter().zip(guards) {
            backend
                .execute(&call, &[&Binary(group.get(0)), &Binary(guard.get(0))])
                .await?;
        }
        drop(backend);
        counts.push(
            postgres
                .await_ready(async || read_count(&folder, pid))
                .await?,
        );
    }

    let released =
        "select count(*) from fencepost.leases where end_reason = 'released' and renewals = $1";
    let released: i64 = connect(&folder)
        .await?
        .query_one(released, &[&i64::from(renews)])
        .await?
        .get(0);
    ensure!(
        released == NAMES + SHORT_RUN + LONG_RUN,
        "only {released} cycles succeeded"
    );
    let thousands = (counts[2] - counts[1]) as f64 / (LONG_RUN - SHORT_RUN) as f64 / 1000.0;
    println!(
        "{thousands:.0} thousand instructions in Postgres for a cycle: {}",
        operations.join(", ")
    );
    Ok(())
}

/// The program and the user are those with which Fencepost ran it.
fn start_under_valgrind(folder: &Path) -> Result<Server> {
    let data = folder.join("data");
    let last_start = fs::read_to_string(data.join("postmaster.opts"))?;
    let program = last_start.split(" \"").next().unwrap_or_default();
    let owner = fs::metadata(&data)?;
    Server::start(|_| {
        let mut valgrind = Command::new("valgrind");
        valgrind
            .uid(owner.uid())
            .gid(owner.gid())
            .current_dir(folder);
        valgrind.args(["--tool=callgrind", "--vgdb=no"]);
        valgrind.arg(format!(
            "--callgrind-out-file={}/callgrind.%p",
            folder.display()
        ));
        valgrind
            .args([program, "--listen_addresses=", "--autovacuum=off", "-D"])
            .arg(&data)
            .arg("-k")
            .arg(folder);
        valgrind
    })
}

async fn connect(folder: &Path) -> Result<Client> {
    let mut config = tokio_postgres::Config::new();
    let (client, connection) = config
        .host_path(folder)
        .user("fencepost")
        .dbname("postgres")
        .connect(NoTls)
        .await?;
    tokio::spawn(connection);
    Ok(client)
}

/// Valgrind writes it when the backend has ended.
fn read_count(folder: &Path, pid: i32) -> Result<u64> {
    let profile = fs::read_to_string(folder.join(format!("callgrind.{pid}")))?;
    let total = profile
        .lines()
        .find_map(|line| line.strip_prefix("totals: "));
    Ok(total.context("the profile is not complete")?.parse()?)
}

/// A value of any type, which is in its binary form already.
#[derive(Debug)]
struct Binary<'a>(&'a [u8]);

impl ToSql for Binary<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        out.extend_from_slice(self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
