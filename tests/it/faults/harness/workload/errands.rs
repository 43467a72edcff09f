//! The shared resources, and the calls that need no lease: reads, policies and keys.

use super::client::Client;
use crate::faults::harness::clock::{SECOND, now};
use crate::faults::harness::request::{Kind, MAX_CAPACITY, Op, Policy, Resource};
use crate::faults::harness::scope::Scope;

/// How many names of each kind a project's clients keep fighting for.
pub const CONTESTED: [(Kind, u64); 5] = [
    (Kind::Lock, 20),
    (Kind::Semaphore, 3),
    (Kind::Pinned, 3),
    (Kind::Tree, 3),
    (Kind::Recurring, 3),
];
const COLD_NAMES: u64 = 16;
/// In use at one time.
const GATED_NAMES: u64 = 4;
/// Not a time, or on a slow machine no client would meet a job that is already completed.
const CALLS_PER_JOB: u64 = 1_500;

const READS: [&str; 6] = [
    "/v1/leases?limit=2",
    "/v1/resources?limit=2",
    "/v1/keys?limit=2",
    "/v1/usage",
    "/v1/usage/breakdown?limit=2",
    "/v1/incidents?limit=2",
];

pub fn pick_resource(client: &mut Client) -> Resource {
    let kind = match client.rng.u32(..100) {
        0..32 => Kind::Lock,
        32..42 => Kind::Gated,
        42..54 => Kind::Semaphore,
        54..65 => Kind::Pinned,
        65..81 => Kind::Tree,
        81..90 => Kind::Recurring,
        90..95 => Kind::Job,
        _ => Kind::Cold,
    };
    pick_of_kind(client, kind)
}

pub fn pick_of_kind(client: &mut Client, kind: Kind) -> Resource {
    let half_seconds = (now() / (SECOND / 2)).cast_unsigned();
    let number = match CONTESTED.iter().find(|contested| contested.0 == kind) {
        // Low numbers are the hot ones.
        Some((_, names)) => client.rng.u64(..names).min(client.rng.u64(..names)),
        None if kind == Kind::Cold => half_seconds % COLD_NAMES,
        None if kind == Kind::Gated => {
            client.history.answered() / CALLS_PER_JOB * GATED_NAMES + client.rng.u64(..GATED_NAMES)
        }
        None => client.history.answered() / CALLS_PER_JOB,
    };
    Resource {
        project: client.project,
        kind,
        number,
    }
}

/// The latest run, one that it overlaps, or the run with no id.
pub fn pick_run(client: &mut Client, resource: Resource) -> Option<u64> {
    let has_id = resource.kind == Kind::Recurring && client.chance(80);
    has_id.then(|| client.history.answered() / CALLS_PER_JOB + client.rng.u64(..2))
}

/// Numbers rise with time, and many come late.
pub fn pick_supersede(client: &mut Client, resource: Resource) -> Option<u64> {
    let has_number = resource.kind == Kind::Gated && client.chance(70);
    has_number.then(|| 1 + client.history.answered() / 100 + client.rng.u64(..8))
}

pub async fn run_one(client: &mut Client) {
    let (any, pinned) = (pick_resource(client), pick_of_kind(client, Kind::Pinned));
    let op = match client.rng.u32(..100) {
        0..28 => Op::Status(any),
        28..35 => Op::Conflicts(
            pick_of_kind(client, Kind::Tree),
            Scope::pick(&mut client.rng),
        ),
        35..45 => Op::Wait(any),
        45..55 => Op::History(any),
        55..72 => Op::Read(client.rng.choice(READS).unwrap()),
        72..77 => Op::GetPolicy(pinned),
        77..90 => Op::SetPolicy(pinned, pick_policy(client)),
        90..94 => Op::DeletePolicy(pinned),
        94..97 => Op::ClearProgress(pick_of_kind(client, Kind::Job)),
        _ => return outlive_a_key(client).await,
    };
    client.ask(op).await;
}

fn pick_policy(client: &mut Client) -> Policy {
    Policy {
        capacity: Some(client.rng.u32(1..=MAX_CAPACITY)),
        max_hold_seconds: client.chance(30).then_some(1),
        lock_delay_seconds: client.chance(30).then_some(1),
    }
}

/// Uses a key before and after its end, so that nodes which have it cached are asked again.
async fn outlive_a_key(client: &mut Client) {
    let made = client.ask(Op::CreateKey).await.unwrap_or_default();
    let Some((id, secret)) = made.key_id.zip(made.api_key.map(String::from)) else {
        return;
    };
    let use_key = Op::UseKey { id, secret };
    for _ in 0..2 {
        client.ask(use_key.clone()).await;
    }
    let last_key = if client.chance(50) {
        let rotated = client.ask(Op::RotateKey(id)).await;
        rotated.and_then(|reply| reply.key_id).unwrap_or(id)
    } else {
        id
    };
    client.ask(Op::RevokeKey(last_key)).await;
    for _ in 0..2 {
        client.ask(use_key.clone()).await;
    }
}
