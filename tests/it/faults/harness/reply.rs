//! As much of a reply as clients and the checker need.

use fencepost_client::wire::{EndReason, FencingToken, Pause, Status, Timestamp};
use serde::Deserialize;
use serde::de::IgnoredAny;
use uuid::Uuid;

use super::clock::Micros;
use super::request::{Lease, Op, Resource};
use super::scope::Scope;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reply {
    #[serde(skip)]
    pub code: u16,
    pub status: Option<Status>,
    pub replayed: bool,
    pub lease_id: Option<Uuid>,
    pub resource: Option<Box<str>>,
    pub fencing_token: FencingToken,
    pub slot: u32,
    pub capacity: Option<u32>,
    pub expires_at: Option<Timestamp>,
    pub valid_for_ms: Option<i64>,
    pub reason: Option<EndReason>,
    pub checkpoint: Option<Checkpoint>,
    pub attempt: Option<u32>,
    pub active: u32,
    pub pause: Option<Box<Pause>>,
    pub frozen: Option<IgnoredAny>,
    pub superseded_by: Option<u64>,
    pub waiters: Box<[Waiter]>,
    pub queue_position: Option<u32>,
    /// Of a batch, of a call for many leases, or of a list.
    pub leases: Box<[Reply]>,
    pub key_id: Option<Uuid>,
    pub api_key: Option<Box<str>>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Waiter {
    pub waiter_id: Uuid,
}

/// Ordered as they are saved: by lease, and then by sequence, which is also the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Checkpoint {
    pub fencing_token: FencingToken,
    /// A status leaves it out. No holder saves 0.
    #[serde(default)]
    pub data: u64,
}

impl Reply {
    pub fn is(&self, status: Status) -> bool {
        self.status == Some(status)
    }

    pub fn is_about(&self, resource: Resource) -> bool {
        self.resource.as_deref() == Some(&resource.name())
    }

    /// Whether the request has had its effect, in this call or an earlier one.
    pub fn shows_effect(&self) -> bool {
        use Status::{Granted, Released, Renewed, Saved};
        self.replayed || matches!(self.status, Some(Granted | Renewed | Released | Saved))
    }

    /// Whether this very call had the effect.
    pub fn had_effect(&self) -> bool {
        self.shows_effect() && !self.replayed
    }

    pub fn expiry(&self) -> Option<Micros> {
        let nanoseconds = self.expires_at?.0.unix_timestamp_nanos();
        Some((nanoseconds / 1_000).try_into().unwrap())
    }

    /// The part of this reply to `op` that is about one of the leases that `op` names.
    pub fn about(&self, op: &Op, lease: Uuid) -> &Self {
        let position = op.leases().iter().position(|named| named.id == lease);
        let entry = position.and_then(|position| self.leases.get(position));
        entry.unwrap_or(self)
    }

    /// The leases that this reply to `op` grants, each with its part of the reply.
    pub fn grants<'a>(&'a self, op: &Op) -> impl Iterator<Item = (Lease, &'a Self)> {
        let parts = match op {
            _ if !self.is(Status::Granted) => &[],
            Op::Acquire { .. } => std::slice::from_ref(self),
            _ => &self.leases[..],
        };
        let (capacity, scope, run) = match *op {
            Op::Acquire {
                capacity,
                scope,
                run,
                ..
            } => (capacity, scope, run),
            _ => (1, Scope::default(), None),
        };
        parts.iter().filter_map(move |part| {
            let resource = op.wanted().iter().find(|wanted| part.is_about(**wanted))?;
            let lease = Lease {
                id: part.lease_id.unwrap(),
                resource: *resource,
                token: part.fencing_token.0,
                slot: part.slot,
                exclusive: capacity == 1 && scope.is_plain(),
                scope,
                run,
            };
            Some((lease, part))
        })
    }
}
