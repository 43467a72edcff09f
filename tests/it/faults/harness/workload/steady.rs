//! Clients that behave well.

use std::sync::Arc;
use std::time::Instant;

use fastrand::Rng;
use fencepost_client::wire::Status;
use futures_util::future::join_all;

use super::client::Client;
use super::errands::CONTESTED;
use crate::faults::harness::history::History;
use crate::faults::harness::request::{Kind, Lease, MAX_CAPACITY, Op, Resource};
use crate::faults::harness::scope::Scope;
use crate::faults::harness::system::{CAPPED_PROJECT, NODES, System};
use crate::support::PATIENCE;

/// In seconds.
const BATCH_TTL: u32 = 20;

fn acquire(resource: Resource, capacity: u32, ttl: u32) -> Op {
    Op::acquire(resource, capacity, ttl, Scope::default())
}

async fn take(client: &mut Client, kind: Kind, number: u64, ttl: u32) -> Option<Lease> {
    let resource = Resource {
        project: client.project,
        kind,
        number,
    };
    let op = acquire(resource, 1, ttl);
    let reply = client.ask(op.clone()).await?;
    reply.grants(&op).next().map(|grant| grant.0)
}

/// Is never denied, so each unit that it spends shows as a lease, whichever replies get lost.
pub async fn take_new_names(mut client: Client) {
    while !client.stopping.is_cancelled() {
        let number = client.history.next_id();
        if let Some(lease) = take(&mut client, Kind::Solo, number, 1).await {
            client.ask(Op::release(lease)).await;
        }
        client.nap(20).await;
    }
}

/// The same with several names at once. Each lease is in one renewal at most, so its row shows
/// whether an unanswered one took place.
pub async fn take_new_names_together(mut client: Client) {
    while !client.stopping.is_cancelled() {
        let count = client.chance(50).then_some(2);
        let new_name = |_| Resource {
            project: client.project,
            kind: Kind::Solo,
            number: client.history.next_id(),
        };
        let batch = Op::Batch {
            resources: (0..3).map(new_name).collect(),
            count,
            ttl: BATCH_TTL,
        };
        let reply = client.ask(batch.clone()).await.unwrap_or_default();
        let leases: Vec<_> = reply.grants(&batch).map(|grant| grant.0).collect();
        if !leases.is_empty() {
            let renewal = Op::RenewMany {
                leases: leases.clone(),
                ttl: None,
            };
            client.ask(renewal).await;
            client.release_together(&leases).await;
        }
        client.nap(20).await;
    }
}

/// Takes all slots of every contested resource, through all nodes. Returns where that failed.
pub async fn take_every_slot(
    mut rng: Rng,
    system: &Arc<System>,
    history: &Arc<History>,
) -> impl Iterator<Item = Resource> + use<> {
    let mut takers = Vec::new();
    for project in 0..CAPPED_PROJECT {
        for (kind, names) in CONTESTED {
            takers.extend((0..names).map(|number| {
                let resource = Resource {
                    project,
                    kind,
                    number,
                };
                let client = Client::new(rng.fork(), project, system, history);
                async move { (!take_slots(client, resource).await).then_some(resource) }
            }));
        }
    }
    join_all(takers).await.into_iter().flatten()
}

async fn take_slots(mut client: Client, resource: Resource) -> bool {
    let capacity = match resource.kind {
        Kind::Semaphore | Kind::Pinned => MAX_CAPACITY,
        _ => 1,
    };
    // On a slow machine, a client that hangs up early may never be served.
    client.timeout = PATIENCE;
    let began = Instant::now();
    for slot in 0..capacity {
        let node = (resource.number + u64::from(slot)) as usize % NODES;
        // These outlast the attempt, so that no slot is counted twice.
        let request = client.request(acquire(resource, capacity, 3_600));
        loop {
            // Each time, since a policy that was sent long ago may still arrive.
            if resource.kind == Kind::Pinned {
                client.ask(Op::DeletePolicy(resource)).await;
            }
            let reply = client.send(&request, node).await.unwrap_or_default();
            if reply.is(Status::Granted) {
                break;
            } else if began.elapsed() > PATIENCE {
                return false;
            }
            client.nap(200).await;
        }
    }
    true
}
