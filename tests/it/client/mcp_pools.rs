//! `claim_acquire_any`, on both transports.

use serde_json::{Value, json};

use super::mcp::tool_call;
use super::mcp_agent::Agent;
use super::site::Site;
use crate::support::Answer;
use crate::support::api::assert_fields;

#[tokio::test]
async fn a_local_agents_task_is_renewed_and_fails_when_the_agent_exits() {
    let site = Site::new().await;
    let mut agent = Agent::start(&site, "--agent-id ada").await;
    let next = json!({"resources": ["a", "b"], "unless_completed": true, "ttl_seconds": 6, "request_id": "1"});
    let first = agent.expect("acquire_any", &next, "GRANTED").await;
    let again = agent.expect("acquire_any", &next, "GRANTED").await;
    assert_eq!(
        (&first["resource"], &again["lease_id"]),
        (&json!("a"), &first["lease_id"])
    );
    site.db.await_count("leases where renewals > 0", 1).await;
    agent.leave().await.exits(0);
    assert_fields(
        &site.last_lease("a").await,
        json!({"agent_id": "ada", "outcome": "failed"}),
    );
}

#[tokio::test]
async fn over_http_it_takes_one_lease_and_wants_a_name_beside_a_request_id() {
    let site = Site::new().await;
    let call = async |arguments: Value| {
        Answer::to(tool_call(&site.api, "acquire_any", arguments)).await["result"]["structuredContent"].clone()
    };
    let unnamed = call(json!({"resources": ["a"], "request_id": "1"})).await;
    assert_eq!(unnamed["field"], "agent_id");
    assert_eq!(
        call(json!({"resources": ["a", "b"], "count": 2})).await["field"],
        "count"
    );
    assert_eq!(site.db.count("leases").await, 0);
}
