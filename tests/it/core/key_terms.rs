//! Each key's row has a copy of its project's and its plan's terms, which must never be stale.

use serde_json::json;

use crate::support::Database;
use crate::support::database::{admin, run};

const STALE_KEYS: &str = "api_keys join projects project on project.id = project_id join plans plan on plan.name = project.plan
    where (project_exists, project_is_suspended, api_keys.token_floor,
           api_keys.monthly_units, api_keys.free_renewals, api_keys.calls_per_minute, api_keys.burst_calls)
          is distinct from
          (deleted_at is null, suspended_at is not null, project.token_floor,
           plan.monthly_units, plan.free_renewals, plan.calls_per_minute, plan.burst_calls)";

#[tokio::test]
async fn it_follows_each_change() {
    let db = Database::new().await;
    db.project("other", "free");
    for command in [
        "project create main --plan free",
        "key create main",
        "plan set free --units 7 --per-minute 8 --burst 9 --free-renewals",
        "project set-plan main pro",
        "project suspend main",
        "project resume main",
        "recover --pause 1.5h",
        "project delete main --yes",
    ] {
        db.admin(&command.split(' ').collect::<Vec<_>>());
        assert_eq!(db.count(STALE_KEYS).await, 0, "{command}");
    }
    assert_eq!(db.count("api_keys").await, 3);
}

#[tokio::test]
async fn a_project_that_joins_a_plan_while_that_changes_gets_the_new_terms() {
    let db = Database::new().await;
    db.project("main", "free");
    let mut joining = db.connect().await;
    run(&mut joining, "begin; update projects set plan = 'pro'").await;
    let url = db.url.clone();
    let change =
        tokio::task::spawn_blocking(move || admin(&url, &["plan", "set", "pro", "--units", "7"]));
    db.await_blocked(1).await;
    run(&mut joining, "commit").await;
    change.await.unwrap();
    assert_eq!(
        db.value("select monthly_units from api_keys").await,
        json!(7)
    );
}
