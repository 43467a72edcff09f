//! What the databases hold after a run. It shows which of the unanswered calls took place.

use fencepost_client::wire::EndReason;
use sqlx::Row;
use sqlx::postgres::PgRow;
use uuid::Uuid;

use super::backends::MostBackends;
use super::{Postgres, Store};
use crate::faults::harness::clock::Micros;
use crate::support::database::run;

/// The projects whose calls are recorded have numbers for names.
const LEASES: &str = "
    select l.id, p.name::integer, resource, (metadata ->> 'request')::bigint, token, slot, renewals,
           to_json(end_reason),
           (extract(epoch from granted_at) * 1e6)::bigint,
           (extract(epoch from last_renewed_at) * 1e6)::bigint,
           (extract(epoch from expires_at) * 1e6)::bigint
    from (table fencepost.leases
          union all
          select swept.* from public.swept_leases, jsonb_populate_record(null::fencepost.leases, lease) swept) l
    join fencepost.projects p on p.id = l.project_id
    where p.name ~ '^[0-9]+$'";

const UNITS: &str = "
    select coalesce(sum(units + reserve_units), 0)::bigint
    from fencepost.projects p left join fencepost.usage u on u.project_id = p.id
    where p.name ~ '^[0-9]+$' group by p.name order by p.name";

const ATTRIBUTED_UNITS: &str = "
    select coalesce(sum(units), 0)::bigint
    from fencepost.projects p left join fencepost.usage_breakdown u on u.project_id = p.id
    where p.name ~ '^[0-9]+$' group by p.name order by p.name";

pub struct Ledger {
    /// Every lease ever granted, swept ones included.
    pub leases: Vec<LeaseRow>,
    /// By project, over all months.
    pub units: Vec<i64>,
    /// Those of them that nodes have reported for a key.
    pub attributed_units: Vec<i64>,
    /// The writes that the store accepted, in its order.
    pub accepted_writes: Vec<usize>,
    pub postgres_log: String,
    pub most_backends: MostBackends,
}

/// Its times are readings of the database's clock.
#[derive(Debug)]
pub struct LeaseRow {
    pub id: Uuid,
    pub project: usize,
    pub resource: String,
    pub request: u64,
    pub token: i64,
    pub slot: u32,
    pub renewals: i64,
    pub end_reason: Option<EndReason>,
    pub granted_at: Micros,
    pub last_renewed_at: Option<Micros>,
    pub expires_at: Micros,
}

impl Ledger {
    pub async fn read(postgres: &Postgres, store: &Store) -> Self {
        let mut connection = postgres.connect().await;
        // One snapshot: calls that nobody waits for any more may still be running.
        run(&mut connection, "begin isolation level repeatable read").await;
        let leases = sqlx::query(LEASES).map(lease_row);
        let units = sqlx::query_scalar(UNITS);
        let attributed_units = sqlx::query_scalar(ATTRIBUTED_UNITS);
        Self {
            attributed_units: attributed_units.fetch_all(&mut connection).await.unwrap(),
            leases: leases.fetch_all(&mut connection).await.unwrap(),
            units: units.fetch_all(&mut connection).await.unwrap(),
            accepted_writes: store.accepted().await,
            postgres_log: postgres.log().await,
            most_backends: postgres.backends.most(),
        }
    }
}

fn lease_row(row: PgRow) -> LeaseRow {
    let end_reason: Option<sqlx::types::Json<EndReason>> = row.get(7);
    LeaseRow {
        id: row.get(0),
        project: row.get::<i32, _>(1).try_into().unwrap(),
        resource: row.get(2),
        request: row.get::<i64, _>(3).cast_unsigned(),
        token: row.get(4),
        slot: row.get::<i32, _>(5).cast_unsigned(),
        renewals: row.get(6),
        end_reason: end_reason.map(|reason| reason.0),
        granted_at: row.get(8),
        last_renewed_at: row.get(9),
        expires_at: row.get(10),
    }
}
