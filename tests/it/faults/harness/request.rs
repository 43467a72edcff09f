//! What a client can ask, and how that is sent.

use reqwest::Method;
use serde_json::{Value, json};
use uuid::Uuid;

use super::scope::Scope;
use crate::support::api::resource_path;

/// The highest capacity that any request or policy asks for.
pub const MAX_CAPACITY: u32 = 4;
/// In seconds.
pub const MIN_HOLD: u32 = 1;

/// How the workload uses a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Exclusive, alone or in batches.
    Lock,
    Semaphore,
    /// Its policy keeps changing.
    Pinned,
    /// Acquired with `unless_completed`, and completed.
    Job,
    /// The same, but for one run at a time. The run with no id is never completed.
    Recurring,
    /// Held whole or by paths, shared or not.
    Tree,
    /// Exclusive. It is frozen now and then, and meets supersede numbers, cancels and minimum holds.
    /// Its names change, since an unfreeze with no reply may lift any later freeze.
    Gated,
    /// Mostly idle, so that sweeps forget it between uses.
    Cold,
    /// Acquired once, by one client.
    Solo,
    /// Held for long, and never released.
    Kept,
}

/// Projects use the same names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub project: usize,
    pub kind: Kind,
    pub number: u64,
}

impl Resource {
    pub fn name(self) -> String {
        format!("{:?}/{}", self.kind, self.number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lease {
    pub id: Uuid,
    pub resource: Resource,
    pub token: i64,
    pub slot: u32,
    /// Nobody else holds any of the resource.
    pub exclusive: bool,
    pub scope: Scope,
    pub run: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Policy {
    pub capacity: Option<u32>,
    pub max_hold_seconds: Option<u32>,
    pub lock_delay_seconds: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
#[rustfmt::skip]
pub enum Op {
    /// A capacity of 1 is exclusive. With `once` false, no `request_id` is sent.
    Acquire {
        resource: Resource, capacity: u32, ttl: u32, wait: u32, once: bool, scope: Scope, run: Option<u64>,
        priority: i32, supersede: Option<u64>,
    },
    Batch { resources: Vec<Resource>, count: Option<usize>, ttl: u32 },
    Renew { lease: Lease, ttl: Option<u32> },
    RenewMany { leases: Vec<Lease>, ttl: Option<u32> },
    Checkpoint { lease: Lease, sequence: u64 },
    Release { lease: Lease, completed: bool, min_hold: bool },
    ReleaseMany(Vec<Lease>),
    Revoke { lease: Lease, immediate: bool },
    Verify(Lease),
    Inspect(Lease),
    /// Asks another project for this lease.
    Trespass(Lease),
    Status(Resource),
    Conflicts(Resource, Scope),
    Wait(Resource),
    History(Resource),
    GetPolicy(Resource),
    SetPolicy(Resource, Policy),
    DeletePolicy(Resource),
    ClearProgress(Resource),
    Freeze(Resource),
    Unfreeze(Resource),
    /// Names a waiter.
    Cancel(Resource, Uuid),
    /// A list, or the usage.
    Read(&'static str),
    CreateKey,
    RevokeKey(Uuid),
    RotateKey(Uuid),
    UseKey { id: Uuid, secret: String },
}

#[derive(Clone, Debug)]
pub struct Request {
    /// Every sending of one request has the same id. A grant carries it as metadata.
    pub id: u64,
    pub project: usize,
    pub op: Op,
}

impl Op {
    /// A request that does not wait, and has a `request_id`.
    pub fn acquire(resource: Resource, capacity: u32, ttl: u32, scope: Scope) -> Self {
        Self::Acquire {
            resource,
            capacity,
            ttl,
            wait: 0,
            once: true,
            scope,
            run: None,
            priority: 0,
            supersede: None,
        }
    }

    /// With no outcome and no minimum hold.
    pub fn release(lease: Lease) -> Self {
        Self::Release {
            lease,
            completed: false,
            min_hold: false,
        }
    }

    /// The leases that the call names, in its own project.
    pub fn leases(&self) -> &[Lease] {
        match self {
            Self::Renew { lease, .. }
            | Self::Checkpoint { lease, .. }
            | Self::Release { lease, .. }
            | Self::Revoke { lease, .. }
            | Self::Verify(lease)
            | Self::Inspect(lease) => std::slice::from_ref(lease),
            Self::RenewMany { leases, .. } | Self::ReleaseMany(leases) => leases,
            _ => &[],
        }
    }

    pub fn renews(&self) -> bool {
        matches!(self, Self::Renew { .. } | Self::RenewMany { .. })
    }

    pub fn releases(&self) -> bool {
        matches!(self, Self::Release { .. } | Self::ReleaseMany(_))
    }

    /// Whether its reply has an entry for each lease.
    pub fn has_entries(&self) -> bool {
        matches!(self, Self::RenewMany { .. } | Self::ReleaseMany(_))
    }

    /// The resources that the call asks to be granted.
    pub fn wanted(&self) -> &[Resource] {
        match self {
            Self::Acquire { resource, .. } => std::slice::from_ref(resource),
            Self::Batch { resources, .. } => resources,
            _ => &[],
        }
    }

    /// How many of them a grant has.
    pub fn count(&self) -> usize {
        match *self {
            Self::Batch {
                count: Some(count), ..
            } => count,
            _ => self.wanted().len(),
        }
    }

    pub fn supersede(&self) -> Option<u64> {
        match *self {
            Self::Acquire { supersede, .. } => supersede,
            _ => None,
        }
    }

    pub fn has_request_id(&self) -> bool {
        matches!(
            self,
            Self::Acquire { once: true, .. }
                | Self::Batch { .. }
                | Self::Renew { .. }
                | Self::Checkpoint { .. }
                | Self::Release { .. }
        )
    }

    pub fn wait_seconds(&self) -> u32 {
        match *self {
            Self::Acquire { wait, .. } => wait,
            Self::Wait(_) => 1,
            _ => 0,
        }
    }
}

impl Request {
    /// Method, path and body. A `null` body is none.
    #[rustfmt::skip]
    pub fn to_http(&self) -> (Method, String, Value) {
        let of = |lease: &Lease, word| format!("/v1/leases/{}{word}", lease.id);
        let at = |resource: &Resource, word| resource_path(&resource.name(), word);
        let get = |path| (Method::GET, path, Value::Null);
        let delete = |path| (Method::DELETE, path, Value::Null);
        let post = |path, body| (Method::POST, path, body);
        let ids = |leases: &[Lease]| leases.iter().map(|lease| lease.id).collect::<Vec<_>>();
        let (method, path, mut body) = match &self.op {
            Op::Acquire { resource, capacity, ttl, wait, scope, run, priority, supersede, .. } => post("/v1/leases".into(), json!({
                "resource": resource.name(), "capacity": capacity, "ttl_seconds": ttl,
                "wait_seconds": wait, "unless_completed": matches!(resource.kind, Kind::Job | Kind::Recurring),
                "metadata": {"request": self.id}, "priority": priority, "supersede": supersede,
                "mode": scope.mode(), "paths": scope.paths(), "run_id": run.map(|run| run.to_string()),
            })),
            Op::Batch { resources, count, ttl } => post("/v1/leases/batch".into(), json!({
                "resources": resources.iter().map(|resource| resource.name()).collect::<Vec<_>>(),
                "count": count, "ttl_seconds": ttl, "metadata": {"request": self.id},
            })),
            Op::Renew { lease, ttl } => post(of(lease, "/renew"), json!({"ttl_seconds": ttl})),
            Op::RenewMany { leases, ttl } =>
                post("/v1/leases/renew".into(), json!({"lease_ids": ids(leases), "ttl_seconds": ttl})),
            Op::ReleaseMany(leases) => post("/v1/leases/release".into(), json!({"lease_ids": ids(leases)})),
            Op::Checkpoint { lease, sequence } =>
                (Method::PUT, of(lease, "/checkpoint"), json!({"data": sequence, "sequence": sequence})),
            Op::Release { lease, completed, min_hold } => (Method::DELETE, of(lease, ""), json!({
                "outcome": completed.then_some("completed"), "min_hold_seconds": min_hold.then_some(MIN_HOLD),
            })),
            Op::Revoke { lease, immediate } => post(of(lease, "/revoke"), json!({"immediate": immediate})),
            Op::Verify(lease) =>
                post(at(&lease.resource, "verify"), json!({"fencing_token": lease.token.to_string()})),
            Op::Inspect(lease) | Op::Trespass(lease) => get(of(lease, "")),
            Op::Status(resource) => get(at(resource, "status")),
            Op::Conflicts(resource, scope) =>
                post(at(resource, "conflicts"), json!({"mode": scope.mode(), "paths": scope.paths()})),
            Op::Wait(resource) => post(at(resource, "wait"), json!({"timeout_seconds": 1})),
            Op::History(resource) => get(at(resource, "history") + "?limit=2"),
            Op::GetPolicy(resource) => get(at(resource, "policy")),
            Op::SetPolicy(resource, policy) => (Method::PUT, at(resource, "policy"), json!({
                "capacity": policy.capacity, "max_hold_seconds": policy.max_hold_seconds,
                "lock_delay_seconds": policy.lock_delay_seconds,
            })),
            Op::DeletePolicy(resource) => delete(at(resource, "policy")),
            Op::ClearProgress(resource) => delete(at(resource, "checkpoint")),
            Op::Freeze(resource) => post(at(resource, "freeze"), json!({"reason": "an incident"})),
            Op::Unfreeze(resource) => post(at(resource, "unfreeze"), Value::Null),
            Op::Cancel(resource, waiter) => post(at(resource, "cancel"), json!({"waiter_id": waiter})),
            Op::Read(path) => get((*path).into()),
            Op::CreateKey => post("/v1/keys".into(), json!({"name": "passing", "role": "reader"})),
            Op::RevokeKey(id) => delete(format!("/v1/keys/{id}")),
            Op::RotateKey(id) => post(format!("/v1/keys/{id}/rotate"), Value::Null),
            Op::UseKey { .. } => get("/v1/leases?limit=1".into()),
        };
        if self.op.has_request_id() {
            body["request_id"] = self.id.to_string().into();
        }
        (method, path, body)
    }
}
