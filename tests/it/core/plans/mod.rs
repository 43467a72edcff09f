//! A statement costs the same whatever Postgres's statistics say, and however much else is stored.
//!
//! `steps.sql` calls every function that reads a table. Costs are in buffers, which do not move with
//! the machine.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use sqlx::postgres::types::Oid;
use sqlx::{AssertSqlSafe, PgConnection};

use crate::support::Database;
use crate::support::database::run;

const ONE_ROW_IN_EACH_TABLE: &str =
    "select add_tenants('{project}'), add_names('{project}', '{1}');";
const EMPTY_THE_TABLES: &str = "
    delete from projects; delete from accounts; delete from stripe_customers; delete from links; delete from throttles;
    delete from sent_forms; delete from usage; delete from project_ttls; delete from resources; delete from leases;
    delete from receipts; delete from progress; delete from failures; delete from tickets; delete from remembered_ttls; delete from marks;
    delete from incidents; delete from incident_counts; delete from usage_breakdown;";
const A_FEW_MORE: &str = "select add_history(1, 2), add_names('{project}', '{2}');";
const GROW_THE_PROJECT: &str = "
    select add_history(3, 1500), add_names(array_agg('project'::text), array_agg(number)) from generate_series(3, 1500) number;";
/// A third of the names belong to one of them.
const ADD_NEIGHBOURS: &str = "
    select add_tenants(array_agg('tenant ' || number)) from generate_series(1, 2000) number;
    select add_names(array_agg('tenant ' || greatest(number - 500, 1)), array_agg(number)) from generate_series(1, 1500) number;";
const ANALYZE: &str = "analyze;";

/// What each database goes through before its plans are first made, and after.
const HISTORIES: [(&str, &[&str], &[&str]); 5] = [
    (
        "no statistics",
        &[ONE_ROW_IN_EACH_TABLE, A_FEW_MORE],
        &[GROW_THE_PROJECT, ADD_NEIGHBOURS],
    ),
    (
        "statistics of one row",
        &[ONE_ROW_IN_EACH_TABLE, ANALYZE, A_FEW_MORE],
        &[GROW_THE_PROJECT, ADD_NEIGHBOURS],
    ),
    (
        "statistics of emptied tables",
        &[
            ONE_ROW_IN_EACH_TABLE,
            EMPTY_THE_TABLES,
            ANALYZE,
            ONE_ROW_IN_EACH_TABLE,
            A_FEW_MORE,
        ],
        &[GROW_THE_PROJECT, ADD_NEIGHBOURS],
    ),
    (
        "statistics of one tenant",
        &[ONE_ROW_IN_EACH_TABLE, A_FEW_MORE, GROW_THE_PROJECT, ANALYZE],
        &[ADD_NEIGHBOURS],
    ),
    (
        "fresh statistics of thousands of tenants",
        &[ONE_ROW_IN_EACH_TABLE, A_FEW_MORE],
        &[GROW_THE_PROJECT, ADD_NEIGHBOURS, ANALYZE],
    ),
];

/// The entry points, and every other function that names a table. Postgres inlines those SQL functions
/// that return a set, and counts only their callers. `run_group` commits, and itself only adds a mark.
const FUNCTIONS_TO_COVER: &str = r"
    select proname::text, proconfig is not null or (proargtypes[0] = 'call'::regtype and prorettype = 'reply'::regtype
                                                    and (pronargs = 1 or to_regtype(proname || '_request') is not null)),
           prosrc ~ (select '(from|join|update|into) (' || string_agg(relname, '|') || ')\M' from pg_class
                     where relnamespace = 'fencepost'::regnamespace and relkind = 'r')
               and not (proretset and prolang = (select oid from pg_language where lanname = 'sql'))
               and proname not in ('run_group', 'add_tenants', 'add_names', 'add_history')
               and pg_stat_get_xact_function_calls(oid) is null
    from pg_proc where pronamespace = current_schema()::regnamespace";

struct Step {
    sql: &'static str,
    may_grow: bool,
}

fn steps() -> Vec<Step> {
    let lines = include_str!("steps.sql").lines();
    let steps = lines.filter(|line| !line.is_empty() && !line.starts_with("--"));
    let step = |line: &'static str| Step {
        sql: line.split(" -- ").next().unwrap(),
        may_grow: line.contains(" -- "),
    };
    steps.map(step).collect()
}

/// A session with the settings of a call.
async fn session(db: &Database) -> PgConnection {
    let (use_settings, settings) = (
        db.function("use_call_settings").await,
        db.function("call_settings").await,
    );
    let mut session = db.connect().await;
    let set_up = format!("select {use_settings}({settings}()); set track_functions = 'all'");
    run(&mut session, &set_up).await;
    session
}

/// Catalogs are left out, since what a session reads of them depends on other sessions.
const BUFFERS_AND_ANSWER: &str = "
    select sum(pg_stat_get_xact_blocks_fetched(oid))::bigint, coalesce(current_setting('test.answer', true), '')
    from unnest($1::oid[]) oid";

/// The buffers of each step. It leaves the transaction open.
async fn run_steps(session: &mut PgConnection) -> Vec<i64> {
    run(session, "begin").await;
    let relations = "select oid from pg_class where relnamespace = 'fencepost'::regnamespace";
    let relations: Vec<Oid> = sqlx::query_scalar(relations)
        .fetch_all(&mut *session)
        .await
        .unwrap();
    let read = async |session: &mut PgConnection| -> (i64, String) {
        let query = sqlx::query_as(BUFFERS_AND_ANSWER).bind(&relations);
        query.fetch_one(session).await.unwrap()
    };
    let (mut costs, mut before) = (Vec::new(), read(session).await.0);
    for Step { sql, .. } in steps() {
        let step = format!("select set_config('test.answer', ({sql})::text, true)");
        let done = sqlx::raw_sql(AssertSqlSafe(step))
            .execute(&mut *session)
            .await;
        done.unwrap_or_else(|error| panic!("{sql}: {error}"));
        let (after, answer) = read(session).await;
        costs.push(after - std::mem::replace(&mut before, after));

        let mistakes = [
            "UNAUTHORIZED",
            "FORBIDDEN",
            "NOT_FOUND",
            "INVALID_REQUEST",
            "has changed",
        ];
        let is_refused = mistakes.iter().any(|status| answer.contains(status));
        assert!(!is_refused, "{sql} was not carried out: {answer}");
    }
    costs
}

async fn measure(session: &mut PgConnection) -> Vec<i64> {
    let costs = run_steps(session).await;
    run(session, "rollback").await;
    costs
}

async fn database(changes: &[&str]) -> Database {
    let db = Database::new().await;
    let no_autovacuum = "
        select string_agg(format('alter table %s set (autovacuum_enabled = off);', oid::regclass), '')
        from pg_class where relnamespace = 'fencepost'::regnamespace and relkind = 'r'";
    let no_autovacuum = db.value(no_autovacuum).await;
    let set_up = [no_autovacuum.as_str().unwrap(), include_str!("helpers.sql")];
    change(&db, &[&set_up, changes].concat()).await;
    db
}

async fn change(db: &Database, changes: &[&str]) {
    let mut session = session(db).await;
    for change in changes {
        run(&mut session, change).await;
    }
}

#[tokio::test]
async fn no_cost_depends_on_statistics_or_on_other_rows() {
    let measurements = HISTORIES.map(async |(name, before, after)| {
        let db = database(before).await;
        let mut early = session(&db).await;
        let cost_before = measure(&mut early).await;
        change(&db, after).await;
        // Rows that were rolled back cost buffers until they are pruned, and other sessions decide when that is.
        let unused = database(&[before, after].concat()).await;
        let mut late = session(&unused).await;
        let costs = [
            (format!("{name}, planned early"), measure(&mut early).await),
            (format!("{name}, planned late"), measure(&mut late).await),
        ];
        (cost_before, costs)
    });
    let (costs_before, costs): (Vec<_>, Vec<_>) = join_all(measurements).await.into_iter().unzip();

    assert!(costs_before[0][0] > 0, "no buffers were counted");
    let mut faults = Vec::new();
    for (index, step) in steps().iter().enumerate() {
        let costs = || costs.iter().flatten().map(|(name, all)| (all[index], name));
        let ((least, _), (most, worst)) = (costs().min().unwrap(), costs().max().unwrap());
        // Larger indexes have a level more, and a row that is added may split a page.
        let when_small = costs_before[0][index];
        println!("{when_small:6} {least:6} {most:6}  {}", step.sql);
        if most > least + least / 4 + 40 {
            faults.push(format!("{}: {most} with {worst}, or {least}", step.sql));
        } else if !step.may_grow && least > 2 * when_small + 40 {
            faults.push(format!("{}: grew from {when_small} to {least}", step.sql));
        }
    }
    assert!(faults.is_empty(), "buffers:\n{}", faults.join("\n"));
}

#[tokio::test]
async fn the_steps_cover_every_operation_and_every_function_that_reads_a_table() {
    let db = database(&[ONE_ROW_IN_EACH_TABLE, A_FEW_MORE]).await;
    let mut session = session(&db).await;
    run_steps(&mut session).await;
    let functions = sqlx::query_as(FUNCTIONS_TO_COVER).fetch_all(&mut session);
    let functions: Vec<(String, bool, bool)> = functions.await.unwrap();
    let called = |step: &Step| {
        let name = step.sql.trim_start_matches("op('").split(['(', '\'']);
        name.into_iter().next().unwrap()
    };
    let named: BTreeSet<_> = steps().iter().map(called).collect();
    let left_out: Vec<_> = (functions.iter())
        .filter(|(name, is_entry, was_missed)| {
            *was_missed || (*is_entry && !named.contains(name.as_str()))
        })
        .map(|(name, ..)| name)
        .collect();
    assert!(functions.iter().any(|(_, is_entry, _)| *is_entry));
    assert!(left_out.is_empty(), "add steps for {left_out:?}");
}
