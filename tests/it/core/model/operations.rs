//! What a sequence is made of.

use super::paths::Path;

pub type Name = &'static str;
pub type RunId = Option<&'static str>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Policy {
    pub capacity: Option<usize>,
    pub max_hold: Option<i64>,
    pub lock_delay: Option<i64>,
    pub expect_every: Option<i64>,
}

pub const POLICY_FIELDS: [&str; 4] = [
    "capacity",
    "max_hold_seconds",
    "lock_delay_seconds",
    "expect_every_seconds",
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    Exclusive,
    Semaphore,
    Shared,
}

impl Mode {
    pub fn word(self) -> &'static str {
        match self {
            Self::Exclusive => "exclusive",
            Self::Semaphore => "semaphore",
            Self::Shared => "shared",
        }
    }
}

/// What a lease covers, and who may hold beside it. The default is a plain exclusive lease's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    pub mode: Mode,
    pub paths: Option<Vec<Path>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    pub scope: Scope,
    pub capacity: Option<usize>,
    pub ttl: i64,
    pub once: bool,
    pub max_attempts: Option<u32>,
    pub run: RunId,
    pub agent: Option<&'static str>,
    pub metadata: Option<u8>,
    pub priority: i32,
    pub supersede: Option<u8>,
}

/// `lease` counts back from the newest grant until [`Operation::aimed_at`] makes it an index.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Acquire {
        resource: Name,
        terms: Terms,
        request_id: Option<u8>,
        /// With this number, it waits.
        waiter: Option<usize>,
    },
    /// This and the next stand for an `Acquire` that waits.
    Enqueue {
        resource: Name,
        terms: Terms,
        has_request_id: bool,
    },
    /// Counts back through those whose calls have ended.
    Repeat {
        waiter: usize,
        priority: Option<i32>,
    },
    /// Counts back through those who wait, until the model resolves it to a number.
    HangUp {
        waiter: usize,
    },
    /// Counts back through either of those.
    Cancel {
        waiter: usize,
        has_left: bool,
    },
    Freeze(Name, Option<&'static str>),
    Unfreeze(Name),
    Batch {
        resources: Vec<Name>,
        count: Option<usize>,
        terms: Terms,
        request_id: Option<u8>,
    },
    Renew {
        lease: usize,
        ttl: Option<i64>,
        metadata: Option<u8>,
        request_id: Option<u8>,
    },
    /// `None` stands for an id that names no lease.
    RenewMany {
        leases: Vec<Option<usize>>,
        ttl: Option<i64>,
    },
    ReleaseMany {
        leases: Vec<Option<usize>>,
    },
    Release {
        lease: usize,
        outcome: Option<&'static str>,
        min_hold: Option<i64>,
        request_id: Option<u8>,
    },
    Checkpoint {
        lease: usize,
        /// `None` drops the checkpoint.
        data: Option<u8>,
        sequence: Option<u8>,
        request_id: Option<u8>,
    },
    Revoke {
        lease: usize,
        immediate: bool,
    },
    Get {
        lease: usize,
    },
    Verify {
        lease: usize,
        paths: Option<Vec<Path>>,
    },
    Conflicts {
        resource: Name,
        scope: Scope,
        except_agent: Option<&'static str>,
    },
    Status(Name, RunId),
    /// This and the next stand for a `Status` and an `Acquire`, with what a lease was granted.
    StatusAs {
        lease: usize,
    },
    AcquireAs {
        lease: usize,
        once: bool,
    },
    Progress(Name, RunId),
    History(Name),
    Incidents,
    List,
    ListOverdue,
    Clear(Name, RunId),
    SetPolicy(Name, Policy),
    /// Changes only the fields that it names.
    UpdatePolicy(Name, Policy, Vec<&'static str>),
    StepClock(i64),
    Sweep,
    Recover(i64),
}

impl Operation {
    /// `by_age` has the leases' indexes, oldest first. `None` if it needs a lease and none has been granted.
    pub fn aimed_at(&self, by_age: &[usize]) -> Option<Self> {
        let (mut operation, grants) = (self.clone(), by_age.len());
        if let Self::Renew { lease, .. }
        | Self::Release { lease, .. }
        | Self::Checkpoint { lease, .. }
        | Self::Revoke { lease, .. }
        | Self::Get { lease }
        | Self::StatusAs { lease }
        | Self::AcquireAs { lease, .. }
        | Self::Verify { lease, .. } = &mut operation
        {
            *lease = by_age[grants.checked_sub(1)?.saturating_sub(*lease)];
        }
        if let Self::RenewMany { leases, .. } | Self::ReleaseMany { leases } = &mut operation {
            leases.retain(|lease| lease.is_none_or(|back| back < grants));
            for lease in leases.iter_mut().flatten() {
                *lease = by_age[grants - 1 - *lease];
            }
            leases.first()?;
        }
        Some(operation)
    }
}
