//! Holders whose leases outlast a restore, and rivals who keep asking for those names. The contenders'
//! leases are so short that most run out while the database is down.

use std::collections::VecDeque;

use super::client::Client;
use crate::faults::harness::request::{Kind, Op, Resource};
use crate::faults::harness::scope::Scope;

/// In seconds.
const TTL: u32 = 12;
/// A name is first used with a short TTL, and with the long one this many steps later.
const STEPS_UNTIL_RISE: usize = 6;
/// How many of the names that were taken last the rival asks for.
const CONTESTED: usize = 12;

/// Takes new names, and never releases them.
pub async fn keep_new_names(mut client: Client) {
    let (mut prepared, mut kept) = (VecDeque::new(), VecDeque::new());
    while !client.stopping.is_cancelled() {
        let resource = Resource {
            project: client.project,
            kind: Kind::Kept,
            number: client.history.next_id(),
        };
        // A rise that only a dead node knew of is not promised to be waited for.
        let is_rise_safe = client.system.nodes_will_die.try_read().is_ok();
        let first_ttl = if is_rise_safe && client.chance(50) {
            1
        } else {
            TTL
        };
        if take(&mut client, resource, first_ttl).await {
            match first_ttl {
                TTL => kept.push_front(resource),
                _ => prepared.push_front(resource),
            }
        }
        if prepared.len() > STEPS_UNTIL_RISE {
            let (resource, system) = (prepared.pop_back().unwrap(), client.system.clone());
            if let Ok(_nodes_live) = system.nodes_will_die.try_read()
                && take(&mut client, resource, TTL).await
            {
                kept.push_front(resource);
            }
        }

        kept.truncate(CONTESTED);
        for &resource in &kept {
            let rival = client.request(Op::acquire(resource, 1, 1, Scope::default()));
            client.try_once(&rival).await;
        }
        client.nap(100).await;
    }
}

async fn take(client: &mut Client, resource: Resource, ttl: u32) -> bool {
    let op = Op::acquire(resource, 1, ttl, Scope::default());
    let reply = client.ask(op.clone()).await.unwrap_or_default();
    reply.grants(&op).next().is_some()
}
