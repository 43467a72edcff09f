//! A retry that crosses an upgrade is still the same request.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::{Answer, Api};

/// A call that left a receipt.
#[derive(Deserialize, Serialize)]
pub struct Exchange {
    method: String,
    path: String,
    request: Value,
    reply: Value,
}

/// Makes each kind of call that leaves a receipt.
pub async fn leave_receipts(api: &Api) -> Vec<Exchange> {
    let mut exchanges = Vec::new();
    let mut send = async |method: &str, path: &str, mut request: Value| -> Answer {
        request["request_id"] = json!(Uuid::new_v4());
        let answer = api
            .call(method.parse().unwrap(), path, request.clone())
            .await;
        assert_eq!(answer.code, 200, "{request} gave {}", answer.body);
        exchanges.push(Exchange {
            method: method.to_owned(),
            path: path.to_owned(),
            request,
            reply: answer.body.clone(),
        });
        answer
    };
    let metadata = json!({"café": [1.5, null], "a": "\n"});

    let plain = send("POST", "/v1/leases", json!({"resource": "receipts/plain"})).await;
    let (renew, checkpoint) = (plain.path("/renew"), plain.path("/checkpoint"));
    send("POST", &renew, json!({})).await;
    send("POST", &renew, json!({"ttl_seconds": 900})).await;
    send("PUT", &checkpoint, json!({"data": "first"})).await;
    send("PUT", &checkpoint, json!({"data": metadata, "sequence": 2})).await;
    let full = json!({
        "resource": "receipts/full", "capacity": 3, "ttl_seconds": 600, "agent_id": "worker",
        "metadata": metadata, "unless_completed": true, "wait_seconds": 5,
        "process_session_id": Uuid::new_v4(),
    });
    send("POST", "/v1/leases", full).await;
    let batch = json!({
        "resources": ["receipts/b", "receipts/a"], "ttl_seconds": 600, "agent_id": "worker",
        "metadata": metadata,
    });
    send("POST", "/v1/leases/batch", batch).await;
    for ending in [json!({}), json!({"outcome": "failed", "result": metadata})] {
        let lease = api.hold("receipts/released", 600).await;
        send("DELETE", &lease.path(""), ending).await;
    }

    send("POST", &renew, json!({"metadata": metadata})).await;
    send("DELETE", &checkpoint, json!({"sequence": 3})).await;
    for terms in [
        json!({"resource": "receipts/run", "run_id": "monday", "ttl_seconds": 600}),
        json!({"resource": "receipts/tree", "mode": "shared", "paths": ["src"], "ttl_seconds": 600}),
    ] {
        send("POST", "/v1/leases", terms).await;
    }
    exchanges
}

pub async fn assert_replayed(api: &Api, exchanges: &[Exchange]) {
    assert!(!exchanges.is_empty());
    let units = api.units_used().await;
    for exchange in exchanges {
        let Exchange {
            method,
            path,
            request,
            reply,
        } = exchange;
        let again = api
            .call(method.parse().unwrap(), path, request.clone())
            .await;
        let again = again
            .is(200, reply["status"].as_str().unwrap())
            .has(json!({"replayed": true}));
        for field in ["lease_id", "fencing_token"] {
            // A later release may have added the field to a reply.
            if let Some(first) = reply.get(field) {
                assert_eq!(&again[field], first, "{field} of {request}");
            }
        }
        let other_input = json!({"resource": "other", "request_id": request["request_id"]});
        api.acquire(other_input)
            .await
            .is(409, "REQUEST_ID_CONFLICT");
    }
    assert_eq!(api.units_used().await, units);
}
