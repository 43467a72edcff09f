//! How sequences are drawn. Names, ids and times come from small sets, so that they collide.

use proptest::option;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::operations::{Mode, Name, Operation, POLICY_FIELDS, Policy, RunId, Scope, Terms};
use super::paths::{self, Path};
use super::scenes::scenes;

const NAMES: [Name; 3] = ["a", "b", "c"];
/// Batches ask for two more, which are seldom used otherwise.
const POOL: [Name; 5] = ["a", "b", "c", "d", "e"];
const AGENTS: [&str; 2] = ["x", "y"];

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
    let order = (priority(), option::weighted(0.35, 0..4_u8));
    (
        kind,
        ttl(),
        prop::bool::weighted(0.25),
        max_attempts,
        agent(),
        order,
    )
        .prop_map(
            |((scope, capacity, run), ttl, once, max_attempts, agent, (priority, supersede))| {
                Terms {
                    max_attempts: max_attempts.filter(|_| once && scope.is_whole_and_exclusive()),
                    supersede: supersede.filter(|_| scope.is_whole_and_exclusive()),
                    scope,
                    capacity,
                    ttl,
                    once,
                    run,
                    agent,
                    metadata: None,
                    priority,
                }
            },
        )
}

fn priority() -> impl Strategy<Value = i32> {
    select(&[0, 0, 0, 0, 1, -1, 100, -100][..])
}

fn claim() -> impl Strategy<Value = (Name, Terms)> {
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
    let numbered = |terms| Terms {
        supersede: Some(1),
        ..terms
    };
    prop_oneof![
        24 => (mostly("a"), terms(exclusive)),
        20 => (mostly("b"), terms(slot)),
        32 => (mostly("c"), terms(part)),
        2 => (mostly("c"), terms(invalid)),
        1 => (mostly("c"), terms(part_of_a_tree().prop_map(|scope| (scope, None, None))).prop_map(numbered)),
    ]
}

fn batch() -> impl Strategy<Value = Operation> {
    let resources = subsequence(&POOL[..], 1..=4).prop_shuffle();
    let work = (run_id(), any::<bool>(), option::weighted(0.6, 1..3_u32));
    let count = option::weighted(0.7, select(&[1_usize, 1, 2, 3][..]));
    (resources, count, ttl(), work, request_id()).prop_map(
        |(resources, count, ttl, (run, once, max_attempts), request_id)| {
            let once = once && count.is_some();
            let terms = Terms {
                ttl,
                once,
                run: run.filter(|_| count.is_some()),
                max_attempts: max_attempts.filter(|_| once),
                ..Terms::default()
            };
            Operation::Batch {
                count: count.map(|count| count.min(resources.len())),
                resources,
                terms,
                request_id,
            }
        },
    )
}

/// Waiters take the ids from here on.
pub const FIRST_WAITERS_ID: u8 = 60;

fn request_id() -> impl Strategy<Value = Option<u8>> {
    option::weighted(0.5, 0..FIRST_WAITERS_ID)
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
    let min_hold = option::weighted(0.3, select(&[1_i64, 4, 16][..]));
    prop_oneof![
        38 => (claim(), id()).prop_map(|((resource, terms), request_id)| Acquire { resource, terms, request_id, waiter: None }),
        24 => (claim(), prop::bool::weighted(0.8)).prop_map(|((resource, terms), has_request_id)| Enqueue { resource, terms, has_request_id }),
        4 => (0..3_usize, option::weighted(0.3, priority())).prop_map(|(waiter, priority)| Repeat { waiter, priority }),
        4 => (0..4_usize).prop_map(|waiter| HangUp { waiter }),
        4 => (0..3_usize, prop::bool::weighted(0.4)).prop_map(|(waiter, has_left)| Cancel { waiter, has_left }),
        3 => (name(), option::of(select(&["incident", "audit"][..]))).prop_map(|(name, reason)| Freeze(name, reason)),
        9 => name().prop_map(Unfreeze),
        10 => batch(),
        10 => (lease(), option::of(ttl()), option::of(0..2_u8), id()).prop_map(|(lease, ttl, metadata, request_id)| Renew { lease, ttl, metadata, request_id }),
        5 => (leases(), option::of(ttl())).prop_map(|(leases, ttl)| RenewMany { leases, ttl }),
        18 => (lease(), option::weighted(0.7, select(&["completed", "failed"][..])), min_hold, id()).prop_map(|(lease, outcome, min_hold, request_id)| Release { lease, outcome, min_hold, request_id }),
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

/// Some steps repeat an earlier operation, as a retry does. Some get their sequel, or a scene.
pub fn sequence() -> impl Strategy<Value = Vec<Operation>> {
    use Operation::*;
    let step = (
        operation(),
        option::weighted(0.15, 1..6_usize),
        option::of(any::<bool>()),
        option::weighted(0.025, select(scenes())),
    );
    let lock_delay = option::weighted(0.4, Just(4));
    let has_queue = prop::bool::weighted(0.75);
    let steps = prop::collection::vec(step, 1..140);
    (lock_delay, has_queue, steps).prop_map(|(lock_delay, has_queue, steps)| {
        // Left to chance, few leases would expire under a lock delay.
        let policy = Policy {
            lock_delay,
            ..Policy::default()
        };
        let mut operations = vec![SetPolicy("c", policy)];
        for (fresh, back, follow_up, scene) in steps {
            let earlier = back.and_then(|back| operations.get(operations.len().checked_sub(back)?));
            let operation = earlier.cloned().unwrap_or(fresh);
            let sequel = follow_up.map_or_else(Vec::new, |once| sequel(&operation, once));
            operations.push(operation);
            operations.extend(sequel);
            operations.extend(scene.into_iter().flatten());
        }
        // Some calls are left out while anyone waits.
        operations.retain(|operation| has_queue || !matches!(operation, Enqueue { .. }));
        operations
    })
}

/// What would seldom follow by chance: a look at what an ended lease left behind, a run that saves its
/// progress and is taken up again, a waiter that comes back, and a rival for the same work.
#[rustfmt::skip]
fn sequel(operation: &Operation, once: bool) -> Vec<Operation> {
    use Operation::*;
    let look = |lease| vec![StatusAs { lease }, AcquireAs { lease, once }];
    let save = Checkpoint { lease: 0, data: Some(once.into()), sequence: None, request_id: None };
    let end = |outcome| Release { lease: 0, outcome, min_hold: None, request_id: None };
    let finish = end(Some(if once { "completed" } else { "failed" }));
    let enqueue = |resource, terms| Enqueue { resource, terms, has_request_id: true };
    let cancel = Cancel { waiter: 0, has_left: true };
    let repeat = |priority| Repeat { waiter: 0, priority };
    match *operation {
        HangUp { .. } if once => vec![repeat(None)],
        HangUp { .. } => vec![StepClock(10), repeat(Some(1)), cancel],
        Cancel { .. } => vec![repeat(once.then_some(1))],
        Freeze(name, _) if once => vec![enqueue(name, Terms { ttl: 2, ..Terms::default() }), StepClock(10), Unfreeze(name)],
        Enqueue { resource, ref terms, .. } if terms.once => vec![enqueue(resource, terms.clone()), finish],
        Enqueue { resource, ref terms, .. } if terms.supersede.is_some() =>
            vec![enqueue(resource, Terms { supersede: terms.supersede.map(|number| number + u8::from(once)), ..terms.clone() })],
        Batch { ref resources, count: count @ Some(_), ref terms, .. } =>
            vec![save, finish, Batch { resources: resources.clone(), count, terms: terms.clone(), request_id: None }],
        Release { lease, .. } | Revoke { lease, .. } => look(lease),
        StepClock(1..) => look(0),
        Acquire { ref terms, .. } if terms.run.is_some() => vec![save, end(None), AcquireAs { lease: 0, once }],
        _ => Vec::new(),
    }
}
