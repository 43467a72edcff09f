//! Who is calling, and what they may do.

use std::num::NonZeroU32;
use std::sync::Arc;

use tokio::time::Instant;
use uuid::Uuid;

use super::wire::{Role, Status};
use super::{Error, Result};

/// One authenticated call.
#[derive(Clone, Debug)]
pub struct Caller {
    pub project_id: Uuid,
    /// `None` for the operator or an account, who need no key.
    pub key_id: Option<Uuid>,
    /// The same for a key and all its rotations, which share receipts and places in queues.
    pub key_family: Option<Uuid>,
    /// The signed-in account, for a call from the console. The audit trail records it.
    pub account_id: Option<Uuid>,
    pub role: Role,
    pub prefix: Arc<str>,
    /// `valid_for_ms` and the call's deadline count from here.
    pub received_at: Instant,
    /// Whether the node is too busy to serve the call. The engine refuses it, but keeps a waiter's
    /// place in the queue.
    pub is_shed: bool,
}

const ROLES_BY_RANK: [Role; 3] = [Role::Reader, Role::Worker, Role::Admin];

/// A plan's rate cap, which each node applies by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub per_minute: NonZeroU32,
    pub burst: NonZeroU32,
}

impl Rate {
    pub fn from_plan(per_minute: Option<i32>, burst: Option<i32>) -> Option<Self> {
        let positive = |count: Option<i32>| NonZeroU32::new(count?.try_into().ok()?);
        Some(Self {
            per_minute: positive(per_minute)?,
            burst: positive(burst)?,
        })
    }
}

impl Caller {
    /// A caller with full authority over the project. Check the user's right to the project before you call this.
    pub fn owner_of(project_id: Uuid) -> Self {
        Self {
            project_id,
            key_id: None,
            key_family: None,
            account_id: None,
            role: Role::Admin,
            prefix: Arc::default(),
            received_at: Instant::now(),
            is_shed: false,
        }
    }

    pub fn must_have(&self, role: Role) -> Result<()> {
        let rank = |role| ROLES_BY_RANK.iter().position(|other| *other == role);
        if rank(self.role) >= rank(role) {
            return Ok(());
        }
        let message = format!(
            "this key's role is {}; use a key with the role {role}",
            self.role
        );
        Err(Error::refused(Status::Forbidden, message))
    }

    pub fn must_reach(&self, resource: &str) -> Result<()> {
        if resource.starts_with(&*self.prefix) {
            Ok(())
        } else {
            Err(self.outside_prefix())
        }
    }

    /// Checks that a list's prefix overlaps the key's. The list then shows only the names that the key reaches.
    pub fn must_reach_part_of(&self, prefix: &str) -> Result<()> {
        if prefix.starts_with(&*self.prefix) || self.prefix.starts_with(prefix) {
            Ok(())
        } else {
            Err(self.outside_prefix())
        }
    }

    fn outside_prefix(&self) -> Error {
        let prefix = &self.prefix;
        let message = format!("this key reaches only resources that start with {prefix:?}");
        Error::refused(Status::Forbidden, message)
    }
}
