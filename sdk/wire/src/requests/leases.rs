//! Requests that make a lease, or name one by its id.

use uuid::Uuid;

use crate::fields::common::*;
use crate::fields::{Field, Kind, MAX_SAFE_INTEGER};
use crate::{JsonText, Mode, Outcome, request};

const LEASE_IDS: Field = Field::new(Kind::LeaseIds { max: 1_000 });
const MAX_ATTEMPTS: Field = Field::integer(1, 1_000_000);
const SEQUENCE: Field = Field::integer(0, MAX_SAFE_INTEGER)
    .advice("Count up with each save or drop, so that a late one cannot undo a newer one.");

request! {
    /// Asks for a lease.
    pub struct AcquireRequest {
        /// An opaque name: not blank, no control characters, not `.` or `..`.
        resource: String = RESOURCE.example("nightly-report"),
    } optional {
        /// A label for people. Leases are not re-entrant.
        agent_id: String = AGENT_ID,
        ttl_seconds: u32 = TTL_SECONDS.default(DEFAULT_TTL_SECONDS),
        mode: Mode = Field::word("Mode", &["exclusive", "semaphore", "shared"]).advice(
            "exclusive (the default) has one holder; semaphore has up to capacity; \
             shared is for readers, who keep out only exclusive holders and must not write.",
        ),
        /// Above 1 implies `semaphore`.
        capacity: u32 = CAPACITY.advice("How many may hold the resource at once. Above 1 implies semaphore."),
        /// Covers only these relative paths, and all below them. 16 KiB in all. Not for a semaphore.
        paths: Vec<String> = PATHS,
        /// Which run of a recurring job this is. Each run has its own checkpoint and completion.
        run_id: String = RUN_ID.advice(
            "For a recurring job, which run this is, such as today's date. \
             Each run has its own checkpoint and completion.",
        ),
        /// Wait in the resource's queue for up to this long.
        wait_seconds: u32 = Field::integer(0, MAX_WAIT_SECONDS).default(0).advice(
            "Queue for up to this long, first come, first served. Default 0. \
             Use 4, since some clients give up after 5 seconds. To wait longer, give a request_id \
             and repeat the call, which keeps your place.",
        ),
        /// Answer `COMPLETED` if a holder has released this run of the resource as `completed`.
        unless_completed: bool = Field::new(Kind::Flag)
            .advice("Set for work that must be done only once: gives COMPLETED if it has been."),
        /// An object of up to 1 KiB, shown beside the holder.
        metadata: JsonText = METADATA,
        /// Unique to this logical request. Send the same one when retrying.
        request_id: String = REQUEST_ID,
        process_session_id: Uuid = SESSION_ID,
        /// With `unless_completed`: answer `EXHAUSTED` once this many attempts have been made and the last has ended.
        max_attempts: u32 = MAX_ATTEMPTS
            .advice("With unless_completed: gives EXHAUSTED once the work has been tried this often."),
        /// In the queue, higher goes first. The default is 0. It never disturbs a holder.
        priority: i32 = Field::integer(-100, 100).advice("In the queue, higher goes first. Default 0."),
        /// An increasing number, such as a build number. Answer `SUPERSEDED` if a request with a higher number waits
        /// for the resource or has been granted it.
        supersede: u64 = Field::integer(0, MAX_SAFE_INTEGER)
            .advice("A number such as a build's. Gives SUPERSEDED if a higher one waits or has been granted."),
    }
}

request! {
    /// Asks for several exclusive leases: all or none, or with `count` that many of them.
    pub struct BatchRequest {
        /// Up to 32, or with `count` up to 1,000.
        resources: Vec<String> = Field::new(Kind::Resources { max: 1_000 })
            .advice("The names to choose from, in order of preference. Up to 1,000."),
    } optional {
        agent_id: String = AGENT_ID,
        ttl_seconds: u32 = TTL_SECONDS.default(DEFAULT_TTL_SECONDS),
        metadata: JsonText = METADATA,
        request_id: String = REQUEST_ID,
        process_session_id: Uuid = SESSION_ID,
        /// Take this many resources. The ones that have been free longest go first, and new names go in the order
        /// given.
        count: u32 = Field::integer(1, MAX_BATCH as i64),
        /// With `count`: which run of each resource this is.
        run_id: String = RUN_ID.advice("For a recurring job, which run this is, such as today's date."),
        /// With `count`: skip completed resources, and answer `COMPLETED` if no other is left.
        unless_completed: bool = Field::new(Kind::Flag)
            .advice("Set for tasks that must be done only once: passes over those that have been."),
        /// With `unless_completed`: also skip resources that have had this many attempts.
        max_attempts: u32 = MAX_ATTEMPTS
            .advice("With unless_completed: also passes over tasks that have been tried this often."),
    }
}

request! {
    /// Extends a live lease.
    pub struct RenewRequest {
        lease_id: Uuid = LEASE_ID,
    } optional {
        /// Counted from now. The default is the TTL that the lease was acquired with.
        ttl_seconds: u32 = TTL_SECONDS,
        /// An object of up to 1 KiB. It replaces the lease's metadata.
        metadata: JsonText = METADATA.advice("Up to 1 KiB. It replaces what others are shown of your lease."),
        request_id: String = REQUEST_ID,
        process_session_id: Uuid = SESSION_ID,
    }
}

request! {
    /// Extends each of these leases that is live.
    pub struct RenewManyRequest {
        lease_ids: Vec<Uuid> = LEASE_IDS,
    } optional {
        /// Counted from now. The default is each lease's own.
        ttl_seconds: u32 = TTL_SECONDS,
    }
}

request! {
    /// Ends a lease.
    pub struct ReleaseRequest {
        lease_id: Uuid = LEASE_ID,
    } optional {
        outcome: Outcome = Field::word("Outcome", &["completed", "failed"])
            .advice("completed marks the resource as done and clears its checkpoint."),
        /// Up to 32 KiB. Needs `outcome`.
        result: JsonText = PROGRESS
            .advice("Any JSON up to 32 KiB, kept with the outcome. Send an object itself, not its text."),
        request_id: String = REQUEST_ID,
        process_session_id: Uuid = SESSION_ID,
        /// Keep the slot empty until this long after the grant.
        min_hold_seconds: u32 = Field::integer(0, MAX_TTL_SECONDS)
            .advice("Keeps everyone out until this long after the grant, so that the work does not run again too soon."),
    }
}

request! {
    /// Ends these leases, with no outcome.
    pub struct ReleaseManyRequest {
        lease_ids: Vec<Uuid> = LEASE_IDS,
    }
}

request! {
    /// Saves progress for the next holder.
    pub struct CheckpointRequest {
        lease_id: Uuid = LEASE_ID,
        /// Up to 32 KiB.
        data: JsonText = PROGRESS
            .advice("Any JSON up to 32 KiB: all that a successor needs. Send an object itself, not its text."),
    } optional {
        /// Refuses this checkpoint if the lease has saved a higher sequence.
        sequence: u64 = SEQUENCE,
        request_id: String = REQUEST_ID,
        process_session_id: Uuid = SESSION_ID,
    }
}

request! {
    /// Drops a resource's checkpoint, so that the next holder starts afresh.
    pub struct DropCheckpointRequest {
        lease_id: Uuid = LEASE_ID,
    } optional {
        /// Shares one sequence with the lease's saves, so that a delayed save cannot bring the checkpoint back.
        sequence: u64 = SEQUENCE,
        request_id: String = REQUEST_ID,
        process_session_id: Uuid = SESSION_ID,
    }
}

request! {
    /// Ends someone else's lease.
    pub struct RevokeRequest {
        lease_id: Uuid = LEASE_ID,
    } optional {
        /// Shown in history.
        reason: String = REASON,
        /// Free the slot now, while the holder may still be working.
        immediate: bool = Field::new(Kind::Flag),
    }
}

request! {
    /// Reads a lease, live or ended.
    pub struct GetLeaseRequest {
        lease_id: Uuid = LEASE_ID,
    }
}

impl AcquireRequest {
    /// A batch request for these resources with the same options. The error names a field that a batch cannot have.
    #[doc(hidden)]
    pub fn for_batch(
        &self,
        resources: &[String],
        count: Option<u32>,
    ) -> Result<BatchRequest, &'static str> {
        let unless_completed = self.unless_completed.filter(|&is_set| is_set);
        let unfit = [
            (
                "mode",
                self.mode.is_some_and(|mode| mode != Mode::Exclusive),
            ),
            ("capacity", self.capacity.is_some_and(|slots| slots != 1)),
            ("paths", self.paths.is_some()),
            (
                "priority",
                self.priority.is_some_and(|priority| priority != 0),
            ),
            ("supersede", self.supersede.is_some()),
            ("run_id", count.is_none() && self.run_id.is_some()),
            (
                "unless_completed",
                count.is_none() && unless_completed.is_some(),
            ),
            (
                "max_attempts",
                count.is_none() && self.max_attempts.is_some(),
            ),
        ];
        if let Some((field, _)) = unfit.into_iter().find(|(_, is_given)| *is_given) {
            return Err(field);
        }
        Ok(BatchRequest {
            resources: resources.to_vec(),
            agent_id: self.agent_id.clone(),
            ttl_seconds: self.ttl_seconds,
            metadata: self.metadata.clone(),
            request_id: self.request_id.clone(),
            process_session_id: self.process_session_id,
            count,
            run_id: self.run_id.clone(),
            unless_completed,
            max_attempts: self.max_attempts,
        })
    }

    /// Whether it asks for a shared lease, or one on some paths. Such a lease cannot complete its name.
    pub fn covers_a_part(&self) -> bool {
        let lacks_root = |paths: &Vec<String>| !paths.iter().any(|path| path == ".");
        self.mode == Some(Mode::Shared) || self.paths.as_ref().is_some_and(lacks_root)
    }
}
