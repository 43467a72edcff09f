//! A holder whose leases outlast a restore, and a rival who keeps asking for those names. The contenders'
//! leases are so short that most run out while the database is down.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::client::Client;
use crate::faults::harness::request::{Kind, Op, Resource};
use crate::faults::harness::scope::Scope;
use crate::faults::harness::system::NODES;

/// In seconds.
pub const KEPT_TTL: u32 = 12;
/// Half of the names are first used with a short TTL, and get the long one when this many more have been.
const BEFORE_A_RISE: usize = 6;
/// How many of the names that were taken last the rival asks for.
const CONTESTED: usize = 12;

type Kept = Mutex<VecDeque<Resource>>;

pub async fn keep_new_names(keeper: Client, rival: Client) {
    let kept = Kept::default();
    tokio::join!(keep(keeper, &kept), contest(rival, &kept));
}

/// Never releases a lease.
async fn keep(mut client: Client, kept: &Kept) {
    let (system, mut used_briefly) = (client.system.clone(), VecDeque::new());
    let add = |resource| {
        let kept = &mut kept.lock().unwrap();
        kept.push_front(resource);
        kept.truncate(CONTESTED);
    };
    while !client.stopping.is_cancelled() {
        let [plain, rising] = [0, 1].map(|_| Resource {
            project: client.project,
            kind: Kind::Kept,
            number: client.history.next_id(),
        });
        if take(&mut client, plain, KEPT_TTL).await {
            add(plain);
        }
        // A rise that only a dead node knew of is not promised to be waited for.
        if let Ok(_nodes_live) = system.nodes_will_die.try_read() {
            if take(&mut client, rising, 1).await {
                used_briefly.push_front(rising);
            }
            if used_briefly.len() > BEFORE_A_RISE
                && let Some(rising) = used_briefly.pop_back()
                && take(&mut client, rising, KEPT_TTL).await
            {
                add(rising);
            }
        }
        client.nap(400).await;
    }
}

async fn take(client: &mut Client, resource: Resource, ttl: u32) -> bool {
    let op = Op::acquire(resource, 1, ttl, Scope::default());
    let reply = client.ask(op.clone()).await.unwrap_or_default();
    reply.grants(&op).next().is_some()
}

/// It does not back off, so as to be among the first whom a new server answers.
async fn contest(mut client: Client, kept: &Kept) {
    while !client.stopping.is_cancelled() {
        let wanted = client.rng.choice(kept.lock().unwrap().iter()).copied();
        if let Some(resource) = wanted {
            let request = client.request(Op::acquire(resource, 1, 1, Scope::default()));
            let node = client.rng.usize(..NODES);
            client.send(&request, node).await;
        }
        client.nap(20).await;
    }
}
