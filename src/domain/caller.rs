//! Who is calling, and what they may do.

use std::num::NonZeroU32;
use std::ops::Deref;
use std::sync::Arc;

use tokio::time::Instant;
use uuid::Uuid;

use super::names::Resource;
use super::wire::{Role, Status};
use super::{Error, Result};

/// One authenticated call.
#[derive(Clone, Debug)]
pub struct Caller {
    pub project_id: Uuid,
    /// `None` for the operator or the project's owner, who need no key.
    pub key_id: Option<Uuid>,
    pub role: Role,
    pub prefix: Arc<str>,
    /// `valid_for_ms` and the call's deadline count from here.
    pub received_at: Instant,
}

/// A caller whose role is at least `RANK`. The service's methods take one, so a front end cannot
/// forget the check.
#[derive(Clone, Debug)]
pub struct Permit<const RANK: u8>(Caller);

pub type Reader = Permit<0>;
pub type Worker = Permit<1>;
pub type Admin = Permit<2>;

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
    /// Full authority over a project. Whoever calls this has checked the right to it.
    pub fn owner_of(project_id: Uuid) -> Self {
        Self {
            project_id,
            key_id: None,
            role: Role::Admin,
            prefix: Arc::default(),
            received_at: Instant::now(),
        }
    }

    pub fn permit<const RANK: u8>(self) -> Result<Permit<RANK>> {
        let allowed = &ROLES_BY_RANK[usize::from(RANK)..];
        if allowed.contains(&self.role) {
            return Ok(Permit(self));
        }
        let (has, needs) = (self.role, allowed[0]);
        let message = format!("this key's role is {has}; use a key with the role {needs}");
        Err(Error::refused(Status::Forbidden, message))
    }

    pub fn must_reach(&self, resource: &Resource) -> Result<()> {
        if resource.as_str().starts_with(&*self.prefix) {
            Ok(())
        } else {
            Err(self.outside_prefix())
        }
    }

    /// The part of a listed prefix that this caller may see.
    pub fn narrow<'a>(&'a self, prefix: &'a str) -> Result<&'a str> {
        if prefix.starts_with(&*self.prefix) {
            Ok(prefix)
        } else if self.prefix.starts_with(prefix) {
            Ok(&self.prefix)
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

impl<const RANK: u8> Deref for Permit<RANK> {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.0
    }
}
