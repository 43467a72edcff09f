//! Makes a release's fixture, by using the service until every table has rows.

use std::collections::BTreeMap;
use std::fs;

use fencepost::hosting::secret::Secret;
use nix::sys::signal::Signal::SIGKILL;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::receipts::leave_receipts;
use super::{Notes, OWNER, fixtures_folder, held_request, open_link, tables};
use crate::faults::own_postgres::{program, succeed};
use crate::support::api::resource_path;
use crate::support::{Answer, Api, Database, Node, eventually};

const OLDEST_POSTGRES: i64 = 15;

#[tokio::test]
#[ignore = "writes tests/fixtures: use scripts/save-fixture"]
async fn save() {
    let db = Database::new().await;
    let version = "select current_setting('server_version_num')::integer / 10000";
    assert_eq!(
        db.value(version).await,
        OLDEST_POSTGRES,
        "a dump restores only into its own version of Postgres, or a later one"
    );
    let notes = fill(&db).await;
    let schema = db.value("select max(version) from migrations").await;
    let dump = fixtures_folder().join(format!("schema-{:04}.dump", schema.as_i64().unwrap()));
    // This comes first, since it refuses to replace a released fixture.
    db.admin(&["backup", dump.with_extension("backup").to_str().unwrap()]);
    succeed(
        program("pg_dump")
            .args(["--dbname", &db.url, "--format=custom", "--file"])
            .arg(&dump),
    );
    let notes = serde_json::to_string_pretty(&notes).unwrap() + "\n";
    fs::write(dump.with_extension("json"), notes).unwrap();
}

/// Uses a node, and kills it with a waiter in its queue and mail in its outbox.
pub async fn fill(db: &Database) -> Notes {
    // It never answers, so mail stays in the outbox.
    let mail_server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let smtp_url = format!("--smtp-url=smtp://{}", mail_server.local_addr().unwrap());
    let mut node = Node::run(Node::command(&db.url).args([
        &smtp_url,
        "--mail-from=leases@example.com",
        "--public-url=http://leases.example",
        "--sweep-interval=1s",
    ]));
    let api = node.api(&db.project("main", "free"));

    let held = hold_and_renew(&api).await;
    let resumable = abandon_with_a_checkpoint(&api).await;
    complete_after_a_revoke(&api).await;
    share_a_pool(&api).await;
    run_a_recurring_job(&api).await;
    share_a_tree(&api).await;
    deploy_and_freeze(&api).await;
    let receipts = leave_receipts(&api).await;
    let _waiter = AbortOnDropHandle::new(api.enqueue(json!({"resource": "held"}), 1).await);
    // So that there are keys with a number, and without.
    db.admin(&["cell", "7"]);
    let revoked_key = revoked_key(&api).await;
    sign_up_and_pay(db, &api).await;
    approach_a_quota(db, &api).await;

    let notes = Notes {
        session_cookie: sign_in(&api, &link_token(db)).await,
        unused_link_token: link_token(db),
        readings: readings(&api).await,
        saved_at: serde_json::from_value(db.value("select now()").await).unwrap(),
        admin_key: api.key.clone(),
        revoked_key,
        held: held.body,
        resumable: resumable.body,
        receipts,
    };
    add_a_team(db, &api, &notes.session_cookie).await;
    api.breakdown().await;
    node.stop(SIGKILL).await;
    let sessions =
        "pg_stat_activity where datname = current_database() and application_name ~ '^fencepost '";
    db.await_count(sessions, 0).await;
    for table in tables(db).await {
        // Nodes empty the first as they go, and only a loss or a migration fills the second.
        let is_filled = ["lease_ends", "remembered_ttls"].contains(&table.as_str())
            || db.count(&table).await > 0;
        assert!(is_filled, "{table} is empty: fill it here");
    }
    notes
}

async fn hold_and_renew(api: &Api) -> Answer {
    let lease = api.acquire(held_request()).await.is(200, "GRANTED");
    api.renew(&lease, Value::Null).await.is(200, "RENEWED");
    lease
}

async fn abandon_with_a_checkpoint(api: &Api) -> Answer {
    let progress = json!({"data": {"row": 500}});
    let mut saver = None;
    // On a slow machine the lease can expire first.
    eventually("a checkpoint is saved", async || {
        let lease = api.hold("resumable", 3).await;
        let saved = api.put(&lease.path("/checkpoint"), progress.clone()).await;
        saver = Some(lease);
        saved.status() == "SAVED"
    })
    .await;
    let lease = saver.unwrap();
    let wait = resource_path("resumable", "wait");
    let waited = api.post(&wait, json!({"timeout_seconds": 60})).await;
    waited.is(200, "AVAILABLE");
    api.put(&lease.path("/checkpoint"), progress)
        .await
        .is(409, "STALE");
    lease
}

async fn complete_after_a_revoke(api: &Api) {
    let revoke = api.hold("done", 600).await.path("/revoke");
    let order = json!({"immediate": true, "reason": "stuck"});
    api.post(&revoke, order).await.is(200, "REVOKED");
    let successor = api.hold("done", 600).await;
    let outcome = json!({"outcome": "completed", "result": {"rows": 1000}});
    api.release(&successor, outcome).await.is(200, "RELEASED");
}

async fn deploy_and_freeze(api: &Api) {
    let lease = api
        .acquire(json!({"resource": "deploy", "supersede": 7}))
        .await;
    api.release(&lease, Value::Null).await.is(200, "RELEASED");
    let reason = json!({"reason": "holiday"});
    (api.post(&resource_path("deploy", "freeze"), reason).await).is(200, "FROZEN");
}

async fn share_a_pool(api: &Api) {
    let policy = json!({"capacity": 2, "max_hold_seconds": 900, "lock_delay_seconds": 5});
    api.set_policy("pool", policy).await;
    let slot = json!({"resource": "pool", "mode": "semaphore", "ttl_seconds": 600});
    api.acquire(slot).await.is(200, "GRANTED");
}

async fn run_a_recurring_job(api: &Api) {
    let policy = json!({"expect_every_seconds": 86_400});
    api.set_policy("nightly", policy).await;
    for (run_id, outcome) in [("monday", "completed"), ("tuesday", "failed")] {
        let run = json!({"resource": "nightly", "run_id": run_id});
        let lease = api.acquire(run).await.is(200, "GRANTED");
        api.put(&lease.path("/checkpoint"), json!({"data": run_id}))
            .await
            .is(200, "SAVED");
        let ending = json!({"outcome": outcome, "result": {"exit_code": 3}});
        api.release(&lease, ending).await.is(200, "RELEASED");
    }
}

async fn share_a_tree(api: &Api) {
    for (mode, path) in [("exclusive", "src"), ("shared", "docs")] {
        let part = json!({"resource": "tree", "mode": mode, "paths": [path], "ttl_seconds": 600});
        api.acquire(part).await.is(200, "GRANTED");
    }
}

async fn revoked_key(api: &Api) -> String {
    let fields = json!({"name": "retired", "role": "reader", "prefix": "jobs/"});
    let key = api.post("/v1/keys", fields).await.is(200, "ACTIVE");
    let path = format!("/v1/keys/{}", key.text("key_id"));
    api.delete(&path, Value::Null).await.is(200, "REVOKED");
    key.text("api_key").to_owned()
}

/// There is no Stripe here, so this calls the functions that record its answers.
async fn sign_up_and_pay(db: &Database, api: &Api) {
    let form = json!({"email": "newcomer@example.com", "project": "pending"});
    api.post("/v1/signups", form).await.is(202, "ACCEPTED");
    db.admin(&["project", "set-owner", "main", OWNER]);
    let add = db.function("add_customer").await;
    let apply = db.function("apply_reading").await;
    db.run(&format!(
        "select {add}(id, 'cus_fixture') from projects where name = 'main';
         select {apply}('cus_fixture', 1, true, 'active', now() + interval '30 days', null)"
    ))
    .await;
}

async fn approach_a_quota(db: &Database, api: &Api) {
    db.admin(&["plan", "set", "small", "--units", "5"]);
    let small = api.with_key(&db.project("small", "small"));
    db.admin(&["project", "set-owner", "small", OWNER]);
    for _ in 0..4 {
        small.status("job").await.is(200, "AVAILABLE");
    }
    db.await_count("quota_warnings", 1).await;
}

/// `session_cookie` is the owner's.
async fn add_a_team(db: &Database, api: &Api, session_cookie: &str) {
    db.admin(&["project", "add-member", "main", "member@example.com"]);
    let project = db
        .value("select id from projects where name = 'main'")
        .await;
    let members = format!(
        "{}/console/projects/{}/members",
        api.url,
        project.as_str().unwrap()
    );
    let session = Secret::parse(session_cookie.split_once('=').unwrap().1).unwrap();
    let form = [
        ("email", "invited@example.com"),
        ("role", "worker"),
        ("form_token", &session.form_token()),
    ];
    let invite = api.http.post(members).header("cookie", session_cookie);
    let response = invite.form(&form).send().await.unwrap();
    assert!(response.status().is_success());
}

fn link_token(db: &Database) -> String {
    let link = db.admin(&["login-link", OWNER]);
    let (_, token) = link["url"].as_str().unwrap().split_once("token=").unwrap();
    token.to_owned()
}

async fn sign_in(api: &Api, link_token: &str) -> String {
    let response = open_link(api, link_token).await;
    let cookies = response.headers().get_all("set-cookie").iter();
    let mut pairs = cookies.filter_map(|line| line.to_str().unwrap().split(';').next());
    let session = pairs.find(|pair| pair.starts_with("fencepost_session="));
    session.unwrap().to_owned()
}

async fn readings(api: &Api) -> BTreeMap<String, Value> {
    let paths = [
        "/v1/keys".to_owned(),
        "/v1/usage".to_owned(),
        resource_path("pool", "policy"),
        resource_path("resumable", "history"),
        resource_path("done", "history"),
        resource_path("nightly", "policy"),
        resource_path("nightly", "history"),
        resource_path("tree", "history"),
    ];
    let mut readings = BTreeMap::new();
    for path in paths {
        let answer = api.get(&path).await;
        assert_eq!(answer.code, 200, "{path}");
        readings.insert(path, answer.body);
    }
    readings
}
