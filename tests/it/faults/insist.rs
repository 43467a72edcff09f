//! Calls that are repeated through an outage, as a client would repeat them.

use reqwest::Method;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::{Answer, Api};

/// An exclusive lease, which must be granted.
pub async fn hold(api: &Api, resource: &str) -> Answer {
    let request = json!({"resource": resource, "ttl_seconds": 600, "request_id": Uuid::new_v4()});
    let answer = api.insist(Method::POST, "/v1/leases", request).await;
    answer.is(200, "GRANTED")
}

pub async fn renew(api: &Api, lease: &Answer) -> Answer {
    api.insist(Method::POST, &lease.path("/renew"), Value::Null)
        .await
}

pub async fn release(api: &Api, lease: &Answer) -> Answer {
    let request = json!({"request_id": Uuid::new_v4()});
    api.insist(Method::DELETE, &lease.path(""), request).await
}
