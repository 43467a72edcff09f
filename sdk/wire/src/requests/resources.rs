//! Requests that name a resource, or list by the start of a name.

use uuid::Uuid;

use crate::fields::common::*;
use crate::fields::{Field, Kind};
use crate::{FencingToken, Mode, request};

const LISTED_PREFIX: Field = PREFIX.advice("Only resources whose names start with this.");
const SLOT_CURSOR: Field = cursor(|position| {
    let (slot, resource) = position.split_once(':')?;
    Some(format!("{}:{resource}", slot.parse::<i32>().ok()?))
});
const INCIDENT_CURSOR: Field = cursor(|position| {
    let is_hex = position.bytes().all(|digit| digit.is_ascii_hexdigit());
    (is_hex && position.len() == 36).then(|| position.to_owned())
});
const MAX_HOLD_SECONDS: Field = Field::integer(1, 365 * 86_400);
const LOCK_DELAY_SECONDS: Field = Field::integer(0, MAX_TTL_SECONDS);
const EXPECT_EVERY_SECONDS: Field = Field::integer(1, 400 * 86_400);

request! {
    /// Reads a resource's status.
    pub struct StatusRequest {
        resource: String = RESOURCE,
    } optional {
        /// Show this run's `checkpoint` and `completed_at`
        run_id: String = RUN_ID.advice("For a recurring job, the run whose checkpoint and completion to show."),
    }
}

request! {
    /// Waits until a resource is available, or changes.
    pub struct WaitRequest {
        resource: String = RESOURCE,
    } optional {
        timeout_seconds: u32 = Field::integer(1, MAX_WAIT_SECONDS)
            .default(DEFAULT_TIMEOUT_SECONDS)
            .advice("How long to wait. Default 10. Use 4, since some clients give up after 5 seconds."),
        /// The `version` of an earlier status. The call then waits for the version to change, instead of for the
        /// resource to be available.
        changed_since: String = Field::text(1, 128)
            .advice("The version of an earlier status, to wait for any change of holders instead of for the resource."),
    }
}

request! {
    /// Asks whether a token's lease is live.
    pub struct VerifyRequest {
        resource: String = RESOURCE,
        fencing_token: FencingToken = Field::new(Kind::Token).advice("From a GRANTED result: a decimal string."),
    } optional {
        /// With paths, the token is `CURRENT` only if its lease is exclusive and covers every path.
        paths: Vec<String> = PATHS
            .advice("The files that you are about to write. It then checks that your lease covers them."),
        /// What the caller is about to do. History shows it if the token is stale.
        operation: String = Field::text(1, 128)
            .advice("What you are about to do. History shows it if the token is stale."),
    }
}

request! {
    /// Asks who holds these paths.
    pub struct ConflictsRequest {
        resource: String = RESOURCE,
    } optional {
        /// Relative paths. Without them, the whole tree.
        paths: Vec<String> = PATHS,
        /// `exclusive`, the default, or `shared`.
        mode: Mode = Field::word("Mode", &["exclusive", "shared"])
            .advice("exclusive (the default) if you would write, shared if you would only read."),
        /// Leaves out the leases with this label.
        except_agent_id: String = AGENT_ID.advice("Your own agent_id, to leave out your own leases."),
        /// The `next_cursor` of the answer before.
        cursor: String = NUMBER_CURSOR,
    }
}

request! {
    /// Lists a resource's leases, newest first.
    pub struct HistoryRequest {
        resource: String = RESOURCE,
    } optional {
        limit: u32 = LIMIT,
        /// The `next_cursor` of the page before.
        cursor: String = NUMBER_CURSOR,
    }
}

request! {
    /// Lists the leases that expired, were revoked, failed or had a stale attempt.
    pub struct IncidentsRequest {} optional {
        /// Only resources whose names start with this
        prefix: String = LISTED_PREFIX,
        limit: u32 = LIMIT,
        /// The `next_cursor` of the page before.
        cursor: String = INCIDENT_CURSOR,
    }
}

request! {
    /// Reads a run's attempts, checkpoint and completion.
    pub struct ProgressRequest {
        resource: String = RESOURCE,
    } optional {
        /// The run to read. Without it, the run that has no id
        run_id: String = RUN_ID.advice("For a recurring job, the run to read."),
    }
}

request! {
    /// Lists live leases.
    pub struct ListLeasesRequest {} optional {
        /// Only resources whose names start with this
        prefix: String = LISTED_PREFIX,
        /// Only leases with this label
        agent_id: String = AGENT_ID.advice("Only this agent's leases."),
        limit: u32 = LIMIT,
        /// The `next_cursor` of the page before.
        cursor: String = SLOT_CURSOR,
    }
}

request! {
    /// Lists resources.
    pub struct ListResourcesRequest {} optional {
        /// Only resources whose names start with this
        prefix: String = LISTED_PREFIX,
        /// If true, only resources that are overdue
        overdue: bool = Field::new(Kind::Flag),
        limit: u32 = LIMIT,
        /// The `next_cursor` of the page before.
        cursor: String = NAME_CURSOR,
    }
}

request! {
    /// Forgets the checkpoint, the completion and the attempts of a run. With no `run_id`, also the `supersede` number.
    pub struct ClearRequest {
        resource: String = RESOURCE,
    } optional {
        /// The run to clear. Without it, the run that has no id
        run_id: String = RUN_ID,
    }
}

request! {
    /// Stops all grants of a resource until it is unfrozen.
    pub struct FreezeRequest {
        resource: String = RESOURCE,
    } optional {
        /// Shown in the status, and to each caller that is denied.
        reason: String = REASON,
    }
}

request! {
    /// Lifts a freeze.
    pub struct UnfreezeRequest {
        resource: String = RESOURCE,
    }
}

request! {
    /// Ends a wait in a resource's queue.
    pub struct CancelRequest {
        resource: String = RESOURCE,
        /// From the resource's status.
        waiter_id: Uuid = Field::new(Kind::Uuid),
    } optional {
        /// Told to the waiter.
        reason: String = REASON,
    }
}

request! {
    /// Reads a resource's policy.
    pub struct GetPolicyRequest {
        resource: String = RESOURCE,
    }
}

request! {
    /// Replaces a resource's policy. An absent field means no rule.
    pub struct PolicyRequest {
        resource: String = RESOURCE,
    } optional {
        /// Overrides the capacity of semaphore requests.
        capacity: u32 = CAPACITY,
        /// Caps a lease's whole life.
        max_hold_seconds: u32 = MAX_HOLD_SECONDS,
        /// Keeps a slot empty for this long after an expiry.
        lock_delay_seconds: u32 = LOCK_DELAY_SECONDS,
        /// The resource is `overdue` when this long has passed with no completion.
        expect_every_seconds: u32 = EXPECT_EVERY_SECONDS,
    }
}

request! {
    /// Changes the fields that it names. `null` removes a rule.
    pub struct PolicyUpdate {
        resource: String = RESOURCE,
    } optional {
        /// Overrides the capacity of semaphore requests.
        capacity: Option<u32> = CAPACITY,
        /// Caps a lease's whole life.
        max_hold_seconds: Option<u32> = MAX_HOLD_SECONDS,
        /// Keeps a slot empty for this long after an expiry.
        lock_delay_seconds: Option<u32> = LOCK_DELAY_SECONDS,
        /// The resource is `overdue` when this long has passed with no completion.
        expect_every_seconds: Option<u32> = EXPECT_EVERY_SECONDS,
    }
}

request! {
    /// Removes a resource's policy.
    pub struct DeletePolicyRequest {
        resource: String = RESOURCE,
    }
}
