//! No second holder after lost commits or a step of the clock, and no pause without a cause.

mod cancelled_commits;
mod clock_steps;
mod false_alarms;
mod losses;
mod nightly;
pub mod restores;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Answer, Api, Database};

/// The first answer that is not a 503.
pub async fn ask(api: &Api, request: Value) -> Answer {
    api.insist(Method::POST, "/v1/leases", request).await
}

/// A rival must be denied the name, for this cause.
pub async fn assert_paused(api: &Api, resource: &str, cause: &str) -> Answer {
    let denial = ask(api, json!({"resource": resource})).await;
    assert_eq!(denial["pause"]["cause"], cause, "{}", denial.body);
    denial.is(409, "DENIED")
}

/// Waits until each node that was serving has checked in on the new server.
pub async fn await_reports(db: &Database) {
    let answered =
        "recovery where started_at = pg_postmaster_start_time() and awaited_nodes = '{}'";
    db.await_count(answered, 1).await;
}

/// Waits until each node has had a whole check-in answered.
pub async fn await_check_ins(db: &Database, nodes: u32) {
    for _ in 0..2 {
        let now = db.value("select now()").await;
        let later = format!("nodes where vouched_at > '{}'", now.as_str().unwrap());
        db.await_count(&later, nodes.into()).await;
    }
}
