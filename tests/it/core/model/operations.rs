//! What a sequence is made of. Names, ids and times come from small sets, so that they collide.

use proptest::option;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::paths::{self, Path};

pub type Name = &'static str;
const NAMES: [Name; 3] = ["a", "b", "c"];
const AGENTS: [&str; 2] = ["x", "y"];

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
}

/// `lease` counts back from the newest grant until [`Operation::aimed_at`] makes it an index.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Acquire {
        resource: Name,
        terms: Terms,
        request_id: Option<u8>,
    },
    Batch {
        resources: Vec<Name>,
        ttl: i64,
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
    /// `None` if it needs a lease and none has been granted.
    pub fn aimed_at(&self, grants: usize) -> Option<Self> {
        let mut operation = self.clone();
        if let Self::Renew { lease, .. }
        | Self::Release { lease, .. }
        | Self::Checkpoint { lease, .. }
        | Self::Revoke { lease, .. }
        | Self::Get { lease }
        | Self::StatusAs { lease }
        | Self::AcquireAs { lease, .. }
        | Self::Verify { lease, .. } = &mut operation
        {
            *lease = grants.checked_sub(1)?.saturating_sub(*lease);
        }
        if let Self::RenewMany { leases, .. } | Self::ReleaseMany { leases } = &mut operation {
            leases.retain(|lease| lease.is_none_or(|back| back < grants));
            for lease in leases.iter_mut().flatten() {
                *lease = grants - 1 - *lease;
            }
            leases.first()?;
        }
        Some(operation)
    }
}

fn ttl() -> impl Strategy<Value = i64> {
    select(&[2_i64, 10][..])
}

fn run_id() -> impl Strategy<Value = RunId> {
    option::weighted(0.5, select(&["monday", "tuesday"][..]))
}

fn agent() -> impl Strategy<Value = Option<&'static str>> {
    option::weighted(0.7, select(&AGENTS[..]))
}

fn some_paths() -> impl Strategy<Value = Vec<Path>> {
    subsequence(&paths::ALL[..], 1..=2).prop_shuffle()
}

fn part_of_a_tree() -> impl Strategy<Value = Scope> {
    let modes = [Mode::Exclusive, Mode::Exclusive, Mode::Shared];
    (select(modes.to_vec()), option::weighted(0.8, some_paths()))
        .prop_map(|(mode, paths)| Scope { mode, paths })
}

fn terms(
    kind: impl Strategy<Value = (Scope, Option<usize>, RunId)>,
) -> impl Strategy<Value = Terms> {
    let max_attempts = option::weighted(0.6, 1..3_u32);
    (
        kind,
        ttl(),
        prop::bool::weighted(0.25),
        max_attempts,
        agent(),
    )
        .prop_map(
            |((scope, capacity, run), ttl, once, max_attempts, agent)| Terms {
                max_attempts: max_attempts.filter(|_| once && scope.is_whole_and_exclusive()),
                scope,
                capacity,
                ttl,
                once,
                run,
                agent,
            },
        )
}

fn acquire() -> impl Strategy<Value = Operation> {
    let semaphore = |paths| Scope {
        mode: Mode::Semaphore,
        paths,
    };
    let exclusive = run_id().prop_map(|run| (Scope::default(), None, run));
    let slot = select(&[None, Some(1), Some(3), Some(3)][..])
        .prop_map(move |capacity| (semaphore(None), capacity, None));
    let part = (part_of_a_tree(), run_id()).prop_map(|(scope, run)| {
        let run = run.filter(|_| scope.is_whole_and_exclusive());
        (scope, None, run)
    });
    let shared = Scope {
        mode: Mode::Shared,
        paths: None,
    };
    let folder = Scope {
        mode: Mode::Exclusive,
        paths: Some(vec!["src"]),
    };
    let invalid = select(vec![
        (semaphore(Some(vec!["src"])), Some(1), None),
        (semaphore(None), Some(1), Some("monday")),
        (shared.clone(), Some(3), None),
        (shared, None, Some("monday")),
        (folder, None, Some("monday")),
    ]);
    // Each kind favours one name, so that it meets its own kind as well as the others.
    let mostly = |name: Name| prop_oneof![Just(name), select(&NAMES[..])];
    let request = prop_oneof![
        12 => (mostly("a"), terms(exclusive)),
        10 => (mostly("b"), terms(slot)),
        16 => (mostly("c"), terms(part)),
        1 => (mostly("c"), terms(invalid)),
    ];
    (request, request_id()).prop_map(|((resource, terms), request_id)| Operation::Acquire {
        resource,
        terms,
        request_id,
    })
}

fn request_id() -> impl Strategy<Value = Option<u8>> {
    option::weighted(0.5, 0..60_u8)
}

fn policy() -> impl Strategy<Value = Policy> {
    let fields = (
        option::weighted(0.25, 1..4_usize),
        option::weighted(0.3, 1..15_i64),
        option::weighted(0.4, 0..5_i64),
        option::weighted(0.6, select(&[3_i64, 12][..])),
    );
    fields.prop_map(|(capacity, max_hold, lock_delay, expect_every)| Policy {
        capacity,
        max_hold,
        lock_delay,
        expect_every,
    })
}

fn operation() -> impl Strategy<Value = Operation> {
    use Operation::*;
    let name = || select(&NAMES[..]);
    let lease = || 0..4_usize;
    let leases =
        || subsequence((0..6).map(Some).chain([None]).collect::<Vec<_>>(), 1..=4).prop_shuffle();
    let id = request_id;
    prop_oneof![
        38 => acquire(),
        4 => (subsequence(&NAMES[..], 1..=3).prop_shuffle(), ttl(), id()).prop_map(|(resources, ttl, request_id)| Batch { resources, ttl, request_id }),
        10 => (lease(), option::of(ttl()), option::of(0..2_u8), id()).prop_map(|(lease, ttl, metadata, request_id)| Renew { lease, ttl, metadata, request_id }),
        5 => (leases(), option::of(ttl())).prop_map(|(leases, ttl)| RenewMany { leases, ttl }),
        12 => (lease(), option::weighted(0.7, select(&["completed", "failed"][..])), id()).prop_map(|(lease, outcome, request_id)| Release { lease, outcome, request_id }),
        3 => leases().prop_map(|leases| ReleaseMany { leases }),
        14 => (lease(), option::weighted(0.7, any::<u8>()), option::of(0..3_u8), id()).prop_map(|(lease, data, sequence, request_id)| Checkpoint { lease, data, sequence, request_id }),
        5 => (lease(), any::<bool>()).prop_map(|(lease, immediate)| Revoke { lease, immediate }),
        3 => lease().prop_map(|lease| Get { lease }),
        6 => (lease(), option::weighted(0.7, some_paths())).prop_map(|(lease, paths)| Verify { lease, paths }),
        5 => (prop_oneof![Just("c"), name()], part_of_a_tree(), agent()).prop_map(|(resource, scope, except_agent)| Conflicts { resource, scope, except_agent }),
        8 => (name(), run_id()).prop_map(|(name, run)| Status(name, run)),
        3 => (name(), run_id()).prop_map(|(name, run)| Progress(name, run)),
        2 => name().prop_map(History),
        3 => Just(Incidents),
        2 => Just(List),
        2 => Just(ListOverdue),
        2 => (name(), run_id()).prop_map(|(name, run)| Clear(name, run)),
        3 => (name(), policy()).prop_map(|(name, policy)| SetPolicy(name, policy)),
        3 => (name(), policy(), subsequence(&POLICY_FIELDS[..], 1..=3)).prop_map(|(name, policy, named)| UpdatePolicy(name, policy, named)),
        14 => select(&[1, 1, 2, 2, 3, 8, 10, -1, -9][..]).prop_map(StepClock),
        1 => Just(Sweep),
        1 => (0..3_i64).prop_map(Recover),
    ]
}

/// Some steps repeat an earlier operation, as a retry does. Some get their sequel.
pub fn sequence() -> impl Strategy<Value = Vec<Operation>> {
    use Operation::*;
    let step = (
        operation(),
        option::weighted(0.15, 1..6_usize),
        option::of(any::<bool>()),
    );
    let lock_delay = option::weighted(0.4, Just(4));
    (lock_delay, prop::collection::vec(step, 1..140)).prop_map(|(lock_delay, steps)| {
        // Left to chance, few leases would expire under a lock delay.
        let policy = Policy {
            lock_delay,
            ..Policy::default()
        };
        let mut operations = vec![SetPolicy("c", policy)];
        for (fresh, back, follow_up) in steps {
            let earlier = back.and_then(|back| operations.get(operations.len().checked_sub(back)?));
            let operation = earlier.cloned().unwrap_or(fresh);
            let sequel = follow_up.map_or_else(Vec::new, |once| sequel(&operation, once));
            operations.push(operation);
            operations.extend(sequel);
        }
        operations
    })
}

/// What would seldom follow by chance: a look at what an ended lease left behind, and a run that
/// saves its progress and is taken up again.
#[rustfmt::skip]
fn sequel(operation: &Operation, once: bool) -> Vec<Operation> {
    use Operation::*;
    let look = |lease| vec![StatusAs { lease }, AcquireAs { lease, once }];
    match *operation {
        Release { lease, .. } | Revoke { lease, .. } => look(lease),
        StepClock(1..) => look(0),
        Acquire { ref terms, .. } if terms.run.is_some() => vec![
            Checkpoint { lease: 0, data: Some(once.into()), sequence: None, request_id: None },
            Release { lease: 0, outcome: None, request_id: None },
            AcquireAs { lease: 0, once },
        ],
        _ => Vec::new(),
    }
}
