//! Restores each fixture, starts a node on it, and carries on where its clients stopped.

use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::migrating::in_todays_tables;
use super::receipts::assert_replayed;
use super::{Notes, OWNER, fixtures, from_dump, held_request, open_link, tables};
use crate::support::api::assert_fields;
use crate::support::database::NO_SWEEPS;
use crate::support::{Answer, Api, Database, Node};

#[tokio::test]
async fn the_database_of_each_release_opens_whole() {
    for dump in fixtures("dump") {
        let db = from_dump(&dump).await;
        let saved_rows = rows(&db).await;
        let node = Node::start(&db.url, NO_SWEEPS);
        assert_opened_whole(&db, &node, &saved_rows, &Notes::beside(&dump)).await;
    }
}

#[tokio::test]
async fn rows_that_the_first_release_left_incomplete_are_repaired() {
    let dump = fixtures("dump")
        .into_iter()
        .find(|dump| dump.ends_with("schema-0007.dump"));
    let db = from_dump(&dump.unwrap()).await;
    let repaired = "select json_build_array(
        array(select (name, last_stale_at, last_completed_at)::text from resources where name <> 'nightly' order by 1),
        array(select details from outbox where kind = 'quota'), array(select account_id from project_members))";
    let whole = db.value(repaired).await;
    assert_eq!(db.count("outbox where details ? 'units_used'").await, 1);
    db.run(
        "update resources set last_stale_at = null, last_completed_at = null;
         update outbox set details = details - 'units_used' - 'free_renewals';
         insert into project_members select project_id, account_id, 'admin', now() from project_owners",
    )
    .await;
    db.admin(&["migrate"]);
    assert_eq!(db.value(repaired).await, whole);
    let filled = "resources where last_stale_at is not null or last_completed_at is not null";
    assert_eq!(db.count(filled).await, 2);
}

/// `node` has just started on a database that had `saved_rows`.
pub async fn assert_opened_whole(db: &Database, node: &Node, saved_rows: &Value, notes: &Notes) {
    assert_kept(&in_todays_tables(saved_rows), &rows(db).await, "the tables");

    db.set_clock(&format!("'{}'", notes.saved_at)).await;
    let api = node.api(&notes.admin_key);
    for (path, reading) in &notes.readings {
        assert_kept(reading, &api.get(path).await.body, path);
    }
    assert_replayed(&api, &notes.receipts).await;
    // Since 0.2.0 a node can tell that its tables came from a dump. The operator ends that pause.
    if saved_rows.get("project_ttls").is_some() {
        assert!(api.status("held").await["pause"].is_object());
        db.admin(&["end-pause"]);
    }
    leases_carry_on(&api, notes).await;
    progress_is_handed_over(&api, notes).await;
    access_is_as_it_was(&api, notes).await;
    if saved_rows.get("runs").is_some() {
        the_console_knows_of_earlier_work(&api, notes).await;
        runs_and_paths_carry_on(&api).await;
    }
}

/// The nodes' own bookkeeping, which a start changes.
const NOT_KEPT: [&str; 7] = [
    "recovery",
    "marks",
    "function_schemas",
    "uptime",
    "uptime_periods",
    "expiry_sweep",
    "lease_ends",
];

/// By table.
pub async fn rows(db: &Database) -> Value {
    let mut tables = tables(db).await;
    tables.retain(|table| !NOT_KEPT.contains(&table.as_str()));
    let all = |table| format!("'{table}', (select coalesce(json_agg(t), '[]') from {table} t)");
    let all: Vec<_> = tables.iter().map(all).collect();
    db.value(&format!("select json_build_object({})", all.join(", ")))
        .await
}

/// A later build may add fields and rows, and change none.
#[track_caller]
pub fn assert_kept(old: &Value, new: &Value, what: &str) {
    for (name, part) in old.as_object().unwrap() {
        let now = &new[name];
        assert!(
            is_within(part, now),
            "{name} in {what}: {part} is now {now}"
        );
    }
}

fn is_within(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            (old.iter()).all(|(name, old)| new.get(name).is_some_and(|new| is_within(old, new)))
        }
        (Value::Array(old), Value::Array(new)) => {
            (old.iter()).all(|old| new.iter().any(|new| is_within(old, new)))
        }
        _ => old == new,
    }
}

fn grant(body: &Value) -> Answer {
    Answer {
        code: 200,
        body: body.clone(),
        headers: HeaderMap::new(),
    }
}

async fn leases_carry_on(api: &Api, notes: &Notes) {
    let held = grant(&notes.held);
    let replay = api.acquire(held_request()).await.is(200, "GRANTED");
    replay.has(json!({"replayed": true, "lease_id": held["lease_id"]}));
    let rival = json!({"resource": "held", "wait_seconds": 60});
    api.acquire(json!({"resource": "held"}))
        .await
        .is(409, "DENIED");
    api.renew(&held, Value::Null).await.is(200, "RENEWED");
    api.release(&held, Value::Null).await.is(200, "RELEASED");
    // In a new fixture, the saved waiter is passed over only when its node's heartbeat runs out.
    let successor = api.acquire(rival).await.is(200, "GRANTED");
    assert!(successor.token() > held.token());

    let slot = json!({"resource": "pool", "mode": "semaphore"});
    let last_slot = api.acquire(slot.clone()).await.is(200, "GRANTED");
    last_slot.has(json!({"slot": 1}));
    api.acquire(slot).await.is(409, "DENIED");
}

pub async fn progress_is_handed_over(api: &Api, notes: &Notes) {
    let abandoned = grant(&notes.resumable);
    api.renew(&abandoned, Value::Null).await.is(200, "EXPIRED");
    assert_fields(
        &api.hold("resumable", 60).await["checkpoint"],
        json!({"data": {"row": 500}, "fencing_token": abandoned["fencing_token"]}),
    );
    let again = json!({"resource": "done", "unless_completed": true});
    let told = api.acquire(again).await.is(409, "COMPLETED");
    assert_fields(&told["receipt"], json!({"result": {"rows": 1000}}));
    let completed_at = &told["receipt"]["completed_at"];
    (api.status("done").await).has(json!({"last_completed_at": completed_at}));
}

/// Migrations work out the failed runs, the trees and the makers of keys.
async fn the_console_knows_of_earlier_work(api: &Api, notes: &Notes) {
    let open = async |path: &str| {
        let request = api.http.get(format!("{}{path}", api.url));
        let page = request.header("cookie", &notes.session_cookie).send().await;
        page.unwrap().text().await.unwrap()
    };
    let projects = open("/console").await;
    let (before, _) = projects.split_once("<bdi>main</bdi>").unwrap();
    let project = before
        .rsplit_once("href=\"")
        .unwrap()
        .1
        .split('"')
        .next()
        .unwrap();
    let failed = open(&format!("{project}?view=failed")).await;
    assert!(
        failed.contains("tuesday") && !failed.contains("monday"),
        "{failed}"
    );
    assert!(
        open(&format!("{project}/paths?path=src/a.rs"))
            .await
            .contains("<bdi>tree</bdi>")
    );
    let keys = api.get("/v1/keys").await;
    assert_eq!(
        keys["keys"][1]["created_by"]["id"],
        keys["keys"][0]["key_id"]
    );
}

async fn runs_and_paths_carry_on(api: &Api) {
    let run = |id| json!({"resource": "nightly", "run_id": id, "unless_completed": true});
    api.acquire(run("monday")).await.is(409, "COMPLETED");
    let resumed = api.acquire(run("tuesday")).await.is(200, "GRANTED");
    assert_fields(&resumed["checkpoint"], json!({"data": "tuesday"}));

    let reader = |path| json!({"resource": "tree", "mode": "shared", "paths": [path]});
    api.acquire(reader("src/a.rs")).await.is(409, "DENIED");
    api.acquire(reader("docs/a.md")).await.is(200, "GRANTED");
}

pub async fn a_revoked_key_stays_revoked(api: &Api, notes: &Notes) {
    let retired = api.with_key(&notes.revoked_key);
    retired.status("jobs/a").await.is(401, "UNAUTHORIZED");
}

async fn access_is_as_it_was(api: &Api, notes: &Notes) {
    a_revoked_key_stays_revoked(api, notes).await;
    let account = api.http.get(format!("{}/console/account", api.url));
    let page = account.header("cookie", &notes.session_cookie).send().await;
    assert!(page.unwrap().text().await.unwrap().contains(OWNER));
    open_link(api, &notes.unused_link_token).await;
}
