//! An admin who freezes names under the contenders, and cancels their waits.

use super::client::Client;
use super::errands::pick_of_kind;
use crate::faults::harness::request::{Kind, Op, Resource};
use crate::faults::harness::scope::Scope;
use crate::faults::harness::system::NODES;

pub async fn freeze_in_turn(mut client: Client) {
    while !client.stopping.is_cancelled() {
        let resource = pick_of_kind(&mut client, Kind::Gated);
        client.ask(Op::Freeze(resource)).await;
        let op = match client.rng.u32(..3) {
            0 => Op::acquire(resource, 1, 1, Scope::default()),
            kind => Op::Batch {
                resources: vec![resource],
                count: (kind == 1).then_some(1),
                ttl: 1,
            },
        };
        client.ask(op).await;
        if client.chance(50) {
            wait_and_cancel(&mut client, resource).await;
        }
        client.ask(Op::Unfreeze(resource)).await;
        let pause = client.rng.u64(..200);
        client.nap(pause).await;
    }
}

/// Cancels whoever is last in the queue, which is often its own request.
async fn wait_and_cancel(client: &mut Client, resource: Resource) {
    let mut op = Op::acquire(resource, 1, 1, Scope::default());
    if let Op::Acquire { wait, .. } = &mut op {
        *wait = 1;
    }
    let [first, second] = [0, 1].map(|_| client.rng.usize(..NODES));
    let (request, client) = (client.request(op), &*client);
    let cancel = async {
        client.nap(50).await;
        let status = client
            .send(&client.request(Op::Status(resource)), second)
            .await?;
        let op = Op::Cancel(resource, status.waiters.last()?.waiter_id);
        client.send(&client.request(op), second).await
    };
    tokio::join!(client.send(&request, first), cancel);
}
