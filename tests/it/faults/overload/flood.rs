//! Ten times the acquires that a node can serve, with a long queue, slow connections and wrong keys.

use std::time::Duration;

use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::clients::Client;
use super::quiet::{HOLDERS, Quiet, TTL};
use super::tally::Tally;
use super::{allow_sockets, crowd, serve};
use crate::support::{Database, Node, PATIENCE, eventually};

const OVERLOAD_FACTOR: f64 = 10.0;
const CAPACITY_CLIENTS: usize = 32;
const CAPACITY_SECONDS: u32 = 3;
const TICKETS: &str = "tickets where resource = 'busy' and kept_until > now()";
const NEW_KEYS: u32 = 10;
const WAITERS_PER_STEP: usize = 100;
const WRONG_KEY_PERIOD: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
struct Scale {
    holders: usize,
    ttl: Duration,
    waiters: usize,
    dawdlers: usize,
    flooders: usize,
    /// Each sends ten a second.
    wrong_key_senders: usize,
    /// Batches let a load generator on the same machine outrun the database tenfold.
    resources_per_call: usize,
    seconds: u32,
    max_memory_mib: u64,
    /// Whether the run has the machine to itself, so that its speed can be judged.
    timed: bool,
}

const FULL: Scale = Scale {
    holders: HOLDERS,
    ttl: TTL,
    waiters: 10_000,
    dawdlers: 3_000,
    flooders: 4_000,
    wrong_key_senders: 200,
    resources_per_call: 16,
    // Longer than a wait, so that every waiter repeats its request in the flood.
    seconds: 70,
    // Three projects and strangers have 18,000 connections open, and each takes about 30 kB.
    max_memory_mib: 640,
    timed: true,
};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/overload-run"]
async fn full_flood_of_batches() {
    overload(FULL).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/overload-run"]
async fn full_flood_of_single_acquires() {
    overload(Scale {
        resources_per_call: 1,
        ..FULL
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/overload"]
async fn small() {
    overload(Scale {
        holders: 100,
        ttl: 2 * TTL,
        waiters: 500,
        dawdlers: 150,
        flooders: 1_000,
        wrong_key_senders: 20,
        resources_per_call: 32,
        seconds: 13,
        max_memory_mib: 256,
        timed: false,
    })
    .await;
}

/// Flood calls a second that the node serves when it has nothing else to do.
async fn capacity(node: &Node, key: &str, scale: Scale) -> f64 {
    let (served, at_once) = (Tally::default(), Duration::from_micros(1));
    let _clients = crowd(CAPACITY_CLIENTS, |_, phase| {
        Client::new(&node.url, key, &served).flood(scale.resources_per_call, at_once, phase)
    });
    sleep(Duration::from_secs(1)).await;
    let warm_up = served.count(200);
    sleep(Duration::from_secs(CAPACITY_SECONDS.into())).await;
    (served.count(200) - warm_up) as f64 / f64::from(CAPACITY_SECONDS)
}

async fn overload(scale: Scale) {
    allow_sockets(
        scale.holders + scale.waiters + scale.dawdlers + scale.flooders + scale.wrong_key_senders,
    );
    let db = Database::new().await;
    let node = Node::run(&mut serve(&db.url));
    let [newcomer, queueing, flooding] =
        ["newcomer", "queueing", "flooding"].map(|name| db.project(name, "unlimited"));
    let mut unused_keys = Vec::new();
    for _ in 0..=NEW_KEYS {
        unused_keys.push(node.api(&newcomer).with_new_key(json!({})).await.key);
    }
    let guessed_id = unused_keys.pop().unwrap()[3..35].to_owned();
    let client = |key: &str, tally: &Tally| Client::new(&node.url, key, tally);
    let [waits, closings, flood, wrong_keys, new_keys] = std::array::from_fn(|_| Tally::default());
    let capacity = capacity(&node, &flooding, scale).await;

    node.api(&queueing).hold("busy", 600).await;
    let quiet = Quiet::start(&db, &node, scale.holders, scale.ttl).await;
    // The queue grows as fast as the node takes it, so that the overload starts with the flood.
    let mut waiters = JoinSet::new();
    while waiters.len() < scale.waiters {
        for _ in 0..WAITERS_PER_STEP {
            waiters.spawn(client(&queueing, &waits).wait_for("busy"));
        }
        db.await_count(TICKETS, waiters.len() as i64).await;
    }
    let places = format!(
        "(select distinct place from {TICKETS} and place <= {}) kept",
        scale.waiters
    );

    let began = Instant::now();
    let period = Duration::from_secs_f64(scale.flooders as f64 / (capacity * OVERLOAD_FACTOR));
    let mut load = [
        crowd(scale.flooders, |_, phase| {
            client(&flooding, &flood).flood(scale.resources_per_call, period, phase)
        }),
        crowd(scale.dawdlers, |index, phase| {
            client(&flooding, &closings).dawdle(index, phase)
        }),
        crowd(scale.wrong_key_senders, |index, phase| {
            let key_id = (index % 2 == 0).then(|| guessed_id.clone());
            client("", &wrong_keys).use_wrong_keys(key_id, WRONG_KEY_PERIOD, phase)
        }),
    ];
    let flood_lasts = Duration::from_secs(scale.seconds.into());
    let newcomers = crowd(unused_keys.len(), |index, phase| {
        client(&unused_keys[index], &new_keys).arrive(flood_lasts.mul_f64(phase))
    });
    sleep(flood_lasts).await;
    let served = timeout(PATIENCE, newcomers.join_all()).await;
    served.expect("right keys are served during the flood");
    eventually("dawdlers are cut off", async || closings.total() > 0).await;
    let (flood_time, answered) = (began.elapsed().as_secs_f64(), flood.total());
    let offered = answered as f64 / flood_time;
    let ended_early = load
        .iter_mut()
        .chain([&mut waiters])
        .find_map(JoinSet::try_join_next);
    let queued = db.count(&places).await;

    println!(
        "capacity: {capacity:.0} calls/s of {} resources",
        scale.resources_per_call
    );
    println!(
        "answered in the flood: {offered:.0} calls/s, {:.1} times that, for {flood_time:.0} s",
        offered / capacity
    );
    println!("places kept: {queued} of {}", scale.waiters);
    println!("flood:{flood}\nwrong keys:{wrong_keys}\nfirst calls of right keys:{new_keys}");
    println!("waiters answered:{waits}\nidle and slow connections closed:{closings}");

    quiet
        .assert_undisturbed(&node, scale.max_memory_mib, scale.timed)
        .await;
    drop(load);
    assert_eq!(queued, scale.waiters as i64);
    assert!(ended_early.is_none(), "a client ended: {ended_early:?}");
    assert_eq!(flood.codes(), [200, 503]);
    assert!(node.log().contains("calls come faster than"));
    assert!(matches!(wrong_keys.codes()[..], [401] | [401, 503]));
    if scale.timed {
        // A call that queues until its deadline is refused after 4 s.
        assert!(flood.percentile(503, 50) < Duration::from_secs(3));
    }
    let api = node.api(&flooding);
    eventually("the node recovers", async || {
        api.acquire(json!({"resource": "after"})).await.code == 200
    })
    .await;
}
