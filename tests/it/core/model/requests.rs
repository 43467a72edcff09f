//! How an operation is sent.

use reqwest::Method;
use serde_json::{Value, json};
use uuid::Uuid;

use super::operations::{Operation, Policy, RunId};
use super::paths::{Path, spelling};
use super::rules::Model;
use super::waits::WAIT;
use crate::support::api::resource_path;

pub const UNKNOWN_LEASE: Uuid = Uuid::max();
pub const CANCEL_REASON: &str = "wrong branch";

pub fn metadata_json(metadata: Option<u8>) -> Value {
    json!(metadata.map(|port| json!({"port": port})))
}

pub fn policy_json(policy: &Policy) -> Value {
    json!({
        "capacity": policy.capacity, "max_hold_seconds": policy.max_hold,
        "lock_delay_seconds": policy.lock_delay, "expect_every_seconds": policy.expect_every,
    })
}

/// Method, path and body. Paths are spelled another way at each step, so at each retry too.
#[rustfmt::skip]
pub fn request(operation: &Operation, model: &Model, step: usize) -> (Method, String, Value) {
    use Operation::*;
    let grants = &model.grants;
    let of = |lease: &usize, suffix: &str| format!("/v1/leases/{}{suffix}", grants[*lease]["lease_id"].as_str().unwrap());
    let id = |id: &Option<u8>| id.map(|id| id.to_string());
    let ids = |leases: &[Option<usize>]| -> Value {
        leases.iter().map(|lease| lease.map_or(json!(UNKNOWN_LEASE), |lease| grants[lease]["lease_id"].clone())).collect()
    };
    let spelled = |paths: &Option<Vec<Path>>| -> Option<Vec<String>> {
        Some(paths.as_ref()?.iter().map(|path| spelling(path, step)).collect())
    };
    let query = |run: &RunId| run.map(|run| format!("?run_id={run}")).unwrap_or_default();
    let get = |path| (Method::GET, path, Value::Null);
    let post = |path, body| (Method::POST, path, body);
    match operation {
        Acquire { resource, terms, request_id, waiter } => post("/v1/leases".into(), json!({
            "resource": resource, "mode": terms.scope.mode.word(), "paths": spelled(&terms.scope.paths),
            "capacity": terms.capacity, "ttl_seconds": terms.ttl, "unless_completed": terms.once,
            "max_attempts": terms.max_attempts, "run_id": terms.run, "agent_id": terms.agent, "request_id": id(request_id),
            "priority": terms.priority, "supersede": terms.supersede, "metadata": metadata_json(terms.metadata),
            "wait_seconds": waiter.map(|_| WAIT.as_secs()),
        })),
        Cancel { waiter, .. } => {
            let waiter = &model.waiters[*waiter];
            post(resource_path(waiter.resource, "cancel"), json!({"waiter_id": waiter.id, "reason": CANCEL_REASON}))
        }
        Freeze(resource, reason) => post(resource_path(resource, "freeze"), json!({"reason": reason})),
        Unfreeze(resource) => post(resource_path(resource, "unfreeze"), Value::Null),
        Batch { resources, count, terms, request_id } => post("/v1/leases/batch".into(), json!({
            "resources": resources, "count": count, "ttl_seconds": terms.ttl, "run_id": terms.run,
            "unless_completed": terms.once.then_some(true), "max_attempts": terms.max_attempts, "request_id": id(request_id),
        })),
        Renew { lease, ttl, metadata, request_id } => post(of(lease, "/renew"), json!({
            "ttl_seconds": ttl, "metadata": metadata_json(*metadata), "request_id": id(request_id),
        })),
        RenewMany { leases, ttl } => post("/v1/leases/renew".into(), json!({"lease_ids": ids(leases), "ttl_seconds": ttl})),
        ReleaseMany { leases } => post("/v1/leases/release".into(), json!({"lease_ids": ids(leases)})),
        Release { lease, outcome, min_hold, request_id } =>
            (Method::DELETE, of(lease, ""), json!({"outcome": outcome, "min_hold_seconds": min_hold, "request_id": id(request_id)})),
        Checkpoint { lease, data: None, sequence, request_id } =>
            (Method::DELETE, of(lease, "/checkpoint"), json!({"sequence": sequence, "request_id": id(request_id)})),
        Checkpoint { lease, data, sequence, request_id } =>
            (Method::PUT, of(lease, "/checkpoint"), json!({"data": data, "sequence": sequence, "request_id": id(request_id)})),
        Revoke { lease, immediate } => post(of(lease, "/revoke"), json!({"immediate": immediate})),
        Get { lease } => get(of(lease, "")),
        Verify { lease, paths } => post(resource_path(grants[*lease]["resource"].as_str().unwrap(), "verify"), json!({
            "fencing_token": grants[*lease]["fencing_token"], "paths": spelled(paths),
        })),
        Conflicts { resource, scope, except_agent } => post(resource_path(resource, "conflicts"), json!({
            "mode": scope.mode.word(), "paths": spelled(&scope.paths), "except_agent_id": except_agent,
        })),
        Status(resource, run) => get(resource_path(resource, "status") + &query(run)),
        History(resource) => get(resource_path(resource, "history?limit=1000")),
        Progress(resource, run) => get(resource_path(resource, "progress") + &query(run)),
        Incidents => get("/v1/incidents?limit=1000".into()),
        List => get("/v1/leases".into()),
        ListOverdue => get("/v1/resources?overdue=true".into()),
        Clear(resource, run) => (Method::DELETE, resource_path(resource, "checkpoint") + &query(run), Value::Null),
        SetPolicy(resource, policy) => (Method::PUT, resource_path(resource, "policy"), policy_json(policy)),
        UpdatePolicy(resource, policy, named) => {
            let values = policy_json(policy);
            let body = named.iter().map(|field| (*field, values[field].clone())).collect();
            (Method::PATCH, resource_path(resource, "policy"), body)
        }
        StatusAs { .. } | AcquireAs { .. } | Enqueue { .. } | Repeat { .. } | HangUp { .. } | StepClock(_) | Sweep | Recover(_) =>
            unreachable!("not a call"),
    }
}
