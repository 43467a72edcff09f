//! Detects lost commits and clock steps. A node outlives a failover or a restore, so it can tell what the database
//! has forgotten. It remembers the marks of its last commits, follows the database's clock, and reports what it
//! finds when it checks in. See "Lost commits and clock steps" in `docs/architecture.md`.

mod check_in;
mod clock;
mod marks;
mod rises;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use time::OffsetDateTime;
use uuid::Uuid;

pub use check_in::Findings;

use super::errors::database_error;
use crate::domain::wire::clock::now;
use crate::domain::{Error, Result};
use clock::{DatabaseClock, Micros};
use marks::{Marks, NewMark};
use rises::Rises;

pub const FORMER_SERVER: &str = "another server became the primary";

/// What a node may assume about its database.
#[derive(Clone, Copy, Default)]
pub struct Topology {
    /// The database has no other node. That is so for the embedded Postgres.
    pub is_only_node: bool,
    /// Only a standby that has every acknowledged commit is promoted.
    pub failover_is_synchronous: bool,
}

pub struct Witness {
    pub node_id: Uuid,
    topology: Topology,
    memory: Mutex<Memory>,
    /// Lets only one check-in run at a time.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Memory {
    /// These three are `None` until the first check-in.
    epoch: Option<Uuid>,
    timeline: Option<String>,
    clock: Option<DatabaseClock>,
    marks: Marks,
    rises: Rises,
    acknowledged_at: Option<Duration>,
    /// Set from when the node meets a new server until it has checked in there.
    arrival: Option<Arrival>,
    check_ins: u64,
    alive_for: Duration,
}

#[derive(Clone, Copy)]
struct Arrival {
    last_acknowledged_at: Duration,
    is_new_timeline: bool,
}

/// What the node knew as it sent a statement, and the mark that the statement may write.
pub struct Guard<'a> {
    witness: &'a Witness,
    pub mark: NewMark,
    pub epoch: Option<Uuid>,
    pub stepped: Option<Micros>,
    pub expected_time: Option<OffsetDateTime>,
    pub earliest_time: Option<OffsetDateTime>,
    check_ins: u64,
}

impl Witness {
    pub fn new(node_id: Uuid, topology: Topology) -> Self {
        Self {
            node_id,
            topology,
            memory: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
        }
    }

    /// Whether a connection that last served this epoch leads to the server that the node now uses.
    pub fn is_current(&self, epoch: Option<Uuid>) -> bool {
        epoch.is_none() || epoch == self.memory().epoch
    }

    pub fn guard(&self) -> Guard<'_> {
        let (memory, now) = (&mut *self.memory(), now());
        let time =
            |micros: Micros| OffsetDateTime::UNIX_EPOCH + time::Duration::microseconds(micros);
        let clock = memory.clock.as_ref();
        Guard {
            witness: self,
            mark: memory.marks.begin(now),
            epoch: memory.epoch,
            stepped: clock.map(|clock| clock.stepped),
            expected_time: clock.map(|clock| time(clock.expected_time(now))),
            earliest_time: clock.map(|clock| time(clock.earliest_time(now))),
            check_ins: memory.check_ins,
        }
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Guard<'_> {
    pub fn node_id(&self) -> Uuid {
        self.witness.node_id
    }

    /// Records a group's reply. The reply may be passed on to callers only if this succeeds. It fails for a late
    /// reply from a former server, since the node has already told the new server which commits it knows of.
    pub fn acknowledge(&self, is_marked: bool, rises: Option<&str>) -> Result<()> {
        let (memory, now) = (&mut *self.witness.memory(), now());
        if memory.epoch != self.epoch {
            return Err(database_error(FORMER_SERVER));
        }
        if is_marked {
            memory.marks.acknowledge(&self.mark, false, now);
            memory.acknowledged_at = Some(now);
        }
        let reported = rises.unwrap_or_default();
        (memory.rises.add(reported, self.mark.number, now)).map_err(Error::internal)
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.witness.memory().marks.end(&self.mark);
    }
}
