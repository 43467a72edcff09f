//! This build opens what the releases stored. For each released schema `tests/fixtures` has a dump,
//! notes on what its clients had been told and, from 0.1.1 on, a backup of the same moment. The
//! release's own binary made them, and they are named after its last migration.

mod embedded_folder;
mod migrating;
mod opening;
mod receipts;
mod restoring;
mod saving;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use fencepost::hosting::secret::Secret;
use reqwest::Response;
use reqwest::redirect::Policy;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::faults::own_postgres::{program, succeed};
use crate::support::api::http_client;
use crate::support::{Api, Database};

const OWNER: &str = "owner@example.com";

#[derive(Deserialize, Serialize)]
struct Notes {
    saved_at: String,
    admin_key: String,
    revoked_key: String,
    session_cookie: String,
    unused_link_token: String,
    /// The replies that granted the leases of `held` and `resumable`.
    held: Value,
    resumable: Value,
    /// Replies that only the passing of time may change, by path.
    readings: BTreeMap<String, Value>,
    receipts: Vec<receipts::Exchange>,
}

impl Notes {
    fn beside(fixture: &Path) -> Self {
        serde_json::from_slice(&fs::read(fixture.with_extension("json")).unwrap()).unwrap()
    }
}

fn held_request() -> Value {
    json!({
        "resource": "held", "request_id": "hold", "ttl_seconds": 600, "agent_id": "first",
        "metadata": {"café": [1, null]},
    })
}

/// Presses the button of a sign-in link, which must lead to the console.
async fn open_link(api: &Api, token: &str) -> Response {
    let visitor = Secret::generate().unwrap();
    let browser = http_client().redirect(Policy::none()).build().unwrap();
    let request = (browser.post(format!("{}/confirm", api.url)))
        .header("cookie", format!("fencepost_visitor={}", visitor.reveal()))
        .form(&[("token", token), ("form_token", &visitor.form_token())]);
    let response = request.send().await.unwrap();
    assert_eq!(response.status(), 303);
    response
}

fn fixtures_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

/// Oldest first.
fn fixtures(extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(fixtures_folder()).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    assert!(!files.is_empty());
    files
}

fn load_dump(db: &Database, dump: &Path) {
    println!("opening {}", dump.display());
    let options = ["--dbname", &db.url, "--single-transaction"];
    succeed(program("pg_restore").args(options).arg(dump));
}

async fn from_dump(dump: &Path) -> Database {
    let db = Database::empty().await;
    load_dump(&db, dump);
    db
}

async fn tables(db: &Database) -> Vec<String> {
    let names = "select json_agg(tablename) from pg_tables where schemaname = 'fencepost'";
    serde_json::from_value(db.value(names).await).unwrap()
}
