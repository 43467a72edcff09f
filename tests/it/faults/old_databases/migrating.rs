//! The breaking migration that follows release 0.1.1 keeps every row, in another shape.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::opening::{assert_kept, rows};
use super::{Notes, fixtures_folder, from_dump};
use crate::faults::recovery::assert_paused;
use crate::support::api::column;
use crate::support::database::{NO_SWEEPS, admin_command};
use crate::support::{Database, Node};

/// What must become of the rows, by table, of a release before that migration.
pub fn in_todays_tables(saved_rows: &Value) -> Value {
    let mut tables = saved_rows.as_object().unwrap().clone();
    if tables.contains_key("progress") {
        return tables.into();
    }
    let mut progress = Vec::new();
    for (table, token) in [
        ("checkpoints", "checkpoint_token"),
        ("completions", "completed_token"),
        ("runs", ""),
    ] {
        for mut row in tables
            .remove(table)
            .iter()
            .flat_map(|rows| rows.as_array().unwrap().clone())
        {
            if table != "runs" {
                (row[token], row["run_id"]) = (remove(&mut row, "token"), json!(""));
            }
            for column in ["has_no_run", "last_token", "kept_from"] {
                remove(&mut row, column);
            }
            progress.push(row);
        }
    }
    tables.insert("progress".to_owned(), progress.into());
    for (table, rows) in &mut tables {
        for row in rows.as_array_mut().unwrap() {
            if table == "plans" {
                row["burst_calls"] = remove(row, "burst");
            }
            if table == "projects" {
                // No fixture was saved in a pause, and another test has one.
                assert_eq!(remove(row, "paused_until"), Value::Null);
            }
            if table == "tickets" {
                let [project, resource, claim] =
                    ["project_id", "resource", "claim"].map(|column| row[column].as_str().unwrap());
                let hash = Sha256::digest(format!("{project}{resource}\n{claim}"));
                row["request_id"] = remove(row, "claim");
                row["claim"] = json!(format!("\\x{}", hex::encode(hash)));
                row["seat_id"] = remove(row, "waiter_id");
            }
            if remove(row, "shared") == true {
                row["mode"] = json!("shared");
            }
            let token = remove(row, "unpinned_token");
            if !token.is_null() {
                row["capacity_is_open"] = json!(token == row["last_token"]);
            }
        }
    }
    tables.into()
}

fn remove(row: &mut Value, column: &str) -> Value {
    row.as_object_mut()
        .unwrap()
        .remove(column)
        .unwrap_or_default()
}

/// A database of 0.1.1 on which one of that release's nodes seems to be running.
async fn in_use() -> Database {
    let db = from_dump(&fixtures_folder().join("schema-0007.dump")).await;
    db.run("insert into nodes values (gen_random_uuid(), now() + '1 hour')")
        .await;
    db
}

#[tokio::test]
async fn keys_that_were_rotated_before_the_upgrade_are_one_family() {
    let db = from_dump(&fixtures_folder().join("schema-0007.dump")).await;
    db.run(
        "insert into api_keys select id, md5(n::text)::uuid, 'rotated', 'worker', '', '', now()
         from (select id from projects limit 1) project, generate_series(1, 3) n;
         insert into audit_entries select id, 1000 + n, now(), '{}', 'key.rotate', null,
             jsonb_build_object('key_id', md5(n::text)::uuid, 'previous_key_id', md5((n - 1)::text)::uuid)
         from (select id from projects limit 1) project, generate_series(2, 3) n",
    )
    .await;
    db.admin(&["migrate"]);
    let relatives = "api_keys where coalesce(family, id) = md5('1')::uuid";
    assert_eq!(db.count(relatives).await, 3);
}

#[tokio::test]
async fn admin_commands_leave_it_to_the_first_new_node() {
    let db = in_use().await;
    let migrate = admin_command(&db.url, &["migrate"]).output().unwrap();
    let said = String::from_utf8(migrate.stdout).unwrap();
    assert!(
        migrate.status.success() && said.contains("The first new node will apply 0010_"),
        "{said}"
    );
    let list = admin_command(&db.url, &["project", "list"])
        .output()
        .unwrap();
    let said = String::from_utf8(list.stderr).unwrap();
    assert!(
        !list.status.success() && said.contains("would shut out the running nodes"),
        "{said}"
    );

    // Each call of 0.1.1 reads the first, and each heartbeat the second.
    let old_reads = ["select burst from plans", "select from uptime"];
    let can_be_read = async |sql: &'static str| {
        sqlx::query(sql)
            .execute(&mut db.connect().await)
            .await
            .is_ok()
    };
    for sql in old_reads {
        assert!(can_be_read(sql).await, "{sql}");
    }
    let _node = Node::start(&db.url, NO_SWEEPS);
    for sql in old_reads {
        assert!(!can_be_read(sql).await, "{sql}");
    }
    assert_eq!(
        db.count("pg_trigger where not tgisinternal and tgname <> 'copy_terms'")
            .await,
        0
    );
}

#[tokio::test]
async fn what_old_nodes_write_between_the_two_steps_is_kept() {
    let db = in_use().await;
    db.run(
        "insert into checkpoints select project_id, extra, 1, '\"\\u0000\"', now(), true
         from checkpoints, unnest('{dropped, both}'::text[]) extra where resource = 'resumable';
         update leases set shared = true where resource = 'done'",
    )
    .await;
    db.admin(&["migrate"]);
    let copied = db.count("progress").await;
    db.run(
        "delete from checkpoints where resource = 'dropped';
         update checkpoints set data = '{\"row\": 501}' where resource = 'resumable';
         insert into completions select project_id, added, 2, 'late', '2', now(), true
         from completions, unnest('{both, new}'::text[]) added where resource = 'done';
         delete from runs where run_id = 'monday';
         update runs set checkpoint_token = null, data = null, saved_at = null, completed_token = 3, completed_at = now();
         update leases set shared = true where resource = 'held';
         update tickets set shared = true;
         update resources set unpinned_token = last_token - (name = 'done')::integer where name in ('held', 'done')",
    )
    .await;
    let mut saved_rows = rows(&db).await;
    for table in ["progress", "changed_progress", "earlier_progress", "nodes"] {
        remove(&mut saved_rows, table);
    }

    let _node = Node::start(&db.url, NO_SWEEPS);
    assert_kept(
        &in_todays_tables(&saved_rows),
        &rows(&db).await,
        "the tables",
    );
    assert_eq!(
        db.count("progress where resource = 'dropped' or run_id = 'monday'")
            .await,
        0
    );
    assert_eq!(db.count("progress").await, copied - 1);
}

#[tokio::test]
async fn a_pause_goes_on_and_the_stored_leases_give_the_length_of_the_next() {
    let db = from_dump(&fixtures_folder().join("schema-0007.dump")).await;
    db.run(
        "update projects set paused_until = now() + '1 hour';
         update leases set granted_at = now(), last_renewed_at = null, ttl_seconds = 40, expires_at = now() + '40 seconds';
         update leases set last_renewed_at = now(), expires_at = now() + '900 seconds' where resource = 'held';
         update resources set lock_delay_seconds = case name when 'done' then 5 end",
    )
    .await;
    let node = Node::start(&db.url, NO_SWEEPS);
    let api = node.api(&Notes::beside(&fixtures_folder().join("schema-0007.dump")).admin_key);
    assert_paused(&api, "new", "operator").await;

    db.freeze_clock().await;
    db.admin(&["end-pause"]);
    db.step_clock(1).await;
    db.delete_marks().await;
    for (name, seconds) in [("done", 45), ("new", 900)] {
        let denial = assert_paused(&api, name, "lost_commits").await;
        denial.has(json!({"retry_after_seconds": seconds}));
    }
}

#[tokio::test]
async fn the_incidents_of_old_nodes_are_listed_from_before_and_between_the_two_steps() {
    let db = in_use().await;
    db.run("update leases set expires_at = now() + '1 day' where ended_at is null")
        .await;
    db.admin(&["migrate"]);
    db.run("update leases set end_reason = 'revoked', ended_at = now() + '1 day' where resource = 'pool'").await;
    let node = Node::start(&db.url, NO_SWEEPS);
    let api = node.api(&Notes::beside(&fixtures_folder().join("schema-0007.dump")).admin_key);
    let listed = column(&api.get("/v1/incidents").await["leases"], "resource");
    assert_eq!(
        listed,
        json!(["pool", "receipts/released", "nightly", "done", "resumable"])
    );
}
