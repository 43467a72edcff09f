use std::time::Duration;

use tokio::time::advance;
use uuid::Uuid;

use super::super::limits::SHORT_QUEUE;
use super::*;
use crate::domain::names::ResourceTag;
use Priority::{Holder, Ordinary, Waiter};

const CONNECTIONS: usize = 20;

fn lane(project: u128, priority: Priority, resources: &[u128]) -> Lane {
    let target = |number| Target::Resource(ResourceTag::of_lease(Uuid::from_u128(number)));
    Lane {
        tenant: Tenant::Project(Uuid::from_u128(project)),
        priority,
        targets: resources.iter().copied().map(target).collect(),
        is_grouped: false,
        takes_follower: false,
    }
}

fn push_many(queue: &mut Queue<usize>, lane: &Lane, count: usize) -> usize {
    (0..count)
        .filter(|index| queue.push(lane.clone(), *index).is_ok())
        .count()
}

fn start_next(queue: &mut Queue<usize>, connections: usize) -> Option<(Lane, usize)> {
    let id = queue.peek(connections)?;
    let (lane, items) = queue.start(id);
    Some((lane, items[0]))
}

#[test]
fn a_release_takes_along_the_first_follower_of_its_own_resource() {
    let mut queue = Queue::default();
    let mut follow = |project, resource, place, name| {
        let lane = grouped(project, Priority::Waiter, &[resource]);
        let target = lane.tenant_targets().next().unwrap();
        queue.followers.insert(target, place, name)
    };
    follow(1, 7, 30, "third");
    follow(1, 7, 20, "second");
    let gone = follow(1, 7, 5, "gone");
    follow(1, 7, 10, "first");
    follow(1, 8, 1, "of another resource");
    follow(2, 7, 1, "of another project");
    assert_eq!(queue.followers.remove(gone), Some("gone"));
    assert_eq!(queue.peek(CONNECTIONS), None);

    for (name, takes_follower) in [("release", true), ("renewal", false), ("release", true)] {
        let lane = Lane {
            takes_follower,
            ..grouped(1, Priority::Holder, &[7])
        };
        queue.push(lane, name).unwrap();
    }
    let id = queue.peek(CONNECTIONS).unwrap();
    assert_eq!(
        queue.start(id).1,
        ["release", "first", "renewal", "release", "second"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_second_group_waits_until_it_is_as_large_as_the_first() {
    let (mut queue, lane) = (Queue::default(), grouped(1, Priority::Holder, &[]));
    push_many(&mut queue, &lane, 5);
    start_next(&mut queue, CONNECTIONS).unwrap();
    push_many(&mut queue, &lane, 4);
    assert_eq!(queue.peek(CONNECTIONS), None);
    push_many(&mut queue, &lane, 1);
    assert!(queue.peek(CONNECTIONS).is_some());
}

fn grouped(project: u128, priority: Priority, resources: &[u128]) -> Lane {
    Lane {
        is_grouped: true,
        ..lane(project, priority, resources)
    }
}

fn start_groups(queue: &mut Queue<usize>) -> Vec<Vec<usize>> {
    std::iter::from_fn(|| queue.peek(CONNECTIONS).map(|id| queue.start(id).1)).collect()
}

fn start_all(queue: &mut Queue<usize>, connections: usize) -> Vec<(Lane, usize)> {
    std::iter::from_fn(|| start_next(queue, connections)).collect()
}

fn items(started: &[(Lane, usize)]) -> Vec<usize> {
    started.iter().map(|(_, item)| *item).collect()
}

#[test]
fn a_resource_a_project_and_a_class_each_get_only_their_share() {
    let mut queue = Queue::default();
    push_many(&mut queue, &lane(1, Ordinary, &[1]), 50);
    assert_eq!(start_all(&mut queue, CONNECTIONS).len(), 2);
    push_many(&mut queue, &lane(1, Ordinary, &[]), 50);
    push_many(&mut queue, &lane(1, Waiter, &[]), 50);
    assert_eq!(start_all(&mut queue, CONNECTIONS).len(), 8 - 2);
    push_many(&mut queue, &lane(2, Ordinary, &[]), 50);
    push_many(&mut queue, &lane(3, Ordinary, &[]), 50);
    assert_eq!(start_all(&mut queue, CONNECTIONS).len(), 14 - 8);
    push_many(&mut queue, &lane(1, Holder, &[1]), 1);
    assert_eq!(start_all(&mut queue, CONNECTIONS).len(), 1);
}

#[test]
fn holders_keep_a_connection_however_few_work() {
    for connections in 2..=CONNECTIONS {
        let mut queue = Queue::default();
        for project in 0..20 {
            push_many(&mut queue, &lane(project, Ordinary, &[]), 20);
        }
        assert!(start_all(&mut queue, connections).len() < connections);
    }
}

#[test]
fn holders_go_first_and_projects_take_turns() {
    let mut queue = Queue::default();
    for (item, project, priority) in [
        (0, 1, Ordinary),
        (1, 1, Ordinary),
        (2, 1, Ordinary),
        (3, 2, Ordinary),
        (4, 3, Holder),
    ] {
        queue.push(lane(project, priority, &[]), item).unwrap();
    }
    assert_eq!(items(&start_all(&mut queue, CONNECTIONS)), [4, 0, 3, 1, 2]);
}

#[test]
fn a_batch_waits_for_its_busy_resource_and_occupies_no_other_meanwhile() {
    let mut queue = Queue::default();
    for item in 0..6 {
        queue
            .push(lane(1, Ordinary, &[item as u128 + 10, 1]), item)
            .unwrap();
    }
    for item in 6..8 {
        queue.push(lane(1, Ordinary, &[15]), item).unwrap();
    }
    let started = start_all(&mut queue, CONNECTIONS);
    assert_eq!(items(&started), [0, 1, 6, 7]);
    queue.finish(&started[0].0);
    assert_eq!(items(&start_all(&mut queue, CONNECTIONS)), [2]);
}

#[test]
fn only_waiters_queue_past_the_bounds() {
    for (priority, resources, admitted) in [
        (Ordinary, &[1][..], QUEUED_PER_TARGET),
        (Holder, &[], QUEUED_PER_TENANT),
        (Waiter, &[1], 10_000),
    ] {
        let (mut queue, lane) = (Queue::default(), lane(1, priority, resources));
        push_many(&mut queue, &lane, 2);
        start_all(&mut queue, CONNECTIONS);
        let clock = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build();
        let pushed = clock
            .unwrap()
            .block_on(async { push_many(&mut queue, &lane, 10_000) });
        assert_eq!(pushed, admitted);
    }
}

#[tokio::test(start_paused = true)]
async fn a_burst_is_served_whole_and_a_lasting_queue_sheds_only_its_own() {
    let (mut queue, flooded) = (Queue::default(), lane(1, Ordinary, &[1]));
    push_many(&mut queue, &flooded, 2);
    start_all(&mut queue, CONNECTIONS);
    let serve_for = async |queue: &mut Queue<usize>, milliseconds| {
        for _ in 0..milliseconds / 10 {
            advance(Duration::from_millis(10)).await;
            queue.finish(&flooded);
            start_next(queue, CONNECTIONS).unwrap();
        }
    };
    assert_eq!(push_many(&mut queue, &flooded, 500), 500);
    serve_for(&mut queue, 1_900).await;
    assert_eq!(push_many(&mut queue, &flooded, 1), 1);
    serve_for(&mut queue, 200).await;
    assert!(queue.push(flooded.clone(), 0).unwrap_err().is_overload());
    for spared in [
        lane(1, Ordinary, &[2]),
        lane(1, Waiter, &[1]),
        lane(1, Holder, &[1]),
        lane(2, Ordinary, &[1]),
    ] {
        let id = queue.push(spared, 0).unwrap();
        queue.withdraw(id);
    }
    while queue.entries.len() >= SHORT_QUEUE {
        serve_for(&mut queue, 10).await;
    }
    assert_eq!(push_many(&mut queue, &flooded, 1), 1);
}

/// Whatever arrives, leaves and finishes, no statement is left behind that could run.
#[test]
fn no_statement_is_forgotten() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut queue, mut running) = (Queue::default(), Vec::<(Lane, usize)>::new());
        for step in 0..300 {
            match random.u8(..10) {
                0..5 if step < 150 => {
                    let resources: Vec<_> = (0..4).filter(|_| random.bool()).collect();
                    let priority = [Holder, Waiter, Ordinary][random.usize(..3)];
                    queue
                        .push(lane(random.u128(..2), priority, &resources), step)
                        .unwrap();
                }
                5 => drop(queue.withdraw(random.u64(..=queue.last_id))),
                _ if running.is_empty() => {}
                _ => queue.finish(&running.swap_remove(random.usize(..running.len())).0),
            }
            running.extend(start_all(&mut queue, CONNECTIONS));
            let is_full = |share| {
                let limit = match share {
                    Share::Class(_) => class_share(CONNECTIONS),
                    Share::Tenant(..) => tenant_share(CONNECTIONS),
                    Share::Target(..) => RUNNING_PER_TARGET,
                    Share::Groups(_) => unreachable!(),
                };
                assert!(queue.running.get(share) <= limit);
                queue.running.get(share) == limit
            };
            for entry in queue.entries.values() {
                assert!(entry.lane.shares().any(is_full), "seed {seed}, step {step}");
            }
        }
        assert!(queue.is_empty() && queue.parked.is_empty() && queue.queued.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_takes_what_is_in_line_and_waits_for_nothing() {
    let (mut queue, flooded) = (Queue::default(), grouped(1, Ordinary, &[1]));
    for item in 0..GROUPS_PER_CLASS {
        queue.push(flooded.clone(), item).unwrap();
        assert_eq!(start_groups(&mut queue), [[item]]);
    }
    push_many(&mut queue, &flooded, 3);
    queue.push(grouped(2, Ordinary, &[1]), 20).unwrap();
    queue.push(grouped(1, Holder, &[1]), 30).unwrap();
    assert_eq!(
        start_groups(&mut queue),
        [[30]],
        "holders have groups of their own"
    );
    queue.finish(&flooded);
    assert_eq!(
        start_groups(&mut queue),
        [[0, 20, 1, 2]],
        "projects take turns"
    );
}

#[tokio::test(start_paused = true)]
async fn more_groups_start_when_they_are_full_or_the_others_are_stuck() {
    let (mut queue, lane) = (Queue::default(), grouped(1, Ordinary, &[]));
    push_many(&mut queue, &lane, 3 * GROUP_SIZE + 1);
    let sizes = |groups: Vec<Vec<usize>>| groups.iter().map(Vec::len).collect::<Vec<_>>();
    assert_eq!(sizes(start_groups(&mut queue)), [GROUP_SIZE; 3]);
    advance(GROUP_STUCK_TIME).await;
    assert_eq!(sizes(start_groups(&mut queue)), [1]);
    push_many(&mut queue, &lane, 100 * GROUP_SIZE);
    assert_eq!(start_groups(&mut queue).len(), class_share(CONNECTIONS) - 4);
}

#[tokio::test(start_paused = true)]
async fn calls_on_a_blocked_resource_keep_out_of_groups() {
    let (mut queue, hot) = (Queue::default(), grouped(1, Ordinary, &[1]));
    queue.block(&hot);
    push_many(&mut queue, &hot, 10);
    assert_eq!(start_groups(&mut queue), [[0], [1]]);
    queue.unblock(&hot);
    push_many(&mut queue, &hot, 3);
    assert_eq!(start_groups(&mut queue), [[0, 1, 2]]);
}
