//! The quiet project: its holders renew, and its waiters take over from holders that have died.

use std::time::Duration;

use fencepost_client::wire::Timestamp;
use serde_json::{Value, json};
use time::OffsetDateTime;
use tokio::task::JoinSet;
use tokio::time::sleep;
use uuid::Uuid;

use super::clients::Client;
use super::tally::Tally;
use super::{Machine, crowd};
use crate::faults::raw_http::peak_memory_mib;
use crate::support::{Database, Node, eventually};

pub const HOLDERS: usize = 1_000;
pub const TTL: Duration = Duration::from_secs(5);
const LONGEST_TAKEOVER: Duration = Duration::from_secs(1);

pub struct Quiet {
    pub key: String,
    url: String,
    holders: Holders,
    takeovers: Tally,
    waiters: JoinSet<()>,
    machine: Machine,
}

/// Each ends when it loses its lease.
pub struct Holders {
    pub clients: JoinSet<()>,
    pub renewals: Tally,
}

impl Holders {
    pub fn assert_none_lost(&mut self, whose: &str) {
        let count = self.clients.len();
        let lost = std::iter::from_fn(|| self.clients.try_join_next()).count();
        println!(
            "{whose}: {lost} of {count} leases lost; renewals:{}",
            self.renewals
        );
        assert_eq!(lost, 0);
    }

    /// A holder learns of a loss from its next renewal. Each renews once in a third of its TTL.
    pub async fn await_renewals(&self) {
        let target = self.renewals.count(200) + self.clients.len();
        eventually("leases are renewed", async || {
            self.renewals.count(200) >= target
        })
        .await;
    }
}

impl Quiet {
    pub async fn start(db: &Database, node: &Node, count: usize, ttl: Duration) -> Self {
        let (key, machine) = (db.project("quiet", "unlimited"), Machine::start());
        let [acquires, renewals, takeovers] = std::array::from_fn(|_| Tally::default());
        let clients = {
            let _there = machine.handle.enter();
            crowd(count, |_, phase| {
                let (client, lease) = (Client::new(&node.url, &key, &acquires), json!({}));
                client.hold(lease, ttl, ttl.mul_f64(phase / 3.0), renewals.clone())
            })
        };
        eventually("all hold", async || acquires.count(200) == count).await;
        let mut quiet = Self {
            key,
            url: node.url.clone(),
            holders: Holders { clients, renewals },
            takeovers,
            waiters: JoinSet::new(),
            machine,
        };
        quiet.start_takeovers();
        quiet
    }

    pub fn stop_takeovers(&mut self) {
        self.waiters = JoinSet::new();
    }

    pub fn start_takeovers(&mut self) {
        let _there = self.machine.handle.enter();
        self.waiters = crowd(4, |index, _| {
            let client = || Client::new(&self.url, &self.key, &Tally::default());
            take_over([client(), client()], index % 2 == 0, self.takeovers.clone())
        });
    }

    /// Prints what the project saw. Its takeovers are judged only if the run has the machine to itself.
    pub async fn assert_undisturbed(mut self, node: &Node, max_memory_mib: u64, is_timed: bool) {
        self.holders.await_renewals().await;
        let taken_over = self.takeovers.total();
        eventually("waiters take over", async || {
            self.takeovers.total() >= taken_over + 4
        })
        .await;
        let memory = peak_memory_mib(node);
        println!("peak memory: {memory} MiB\ntakeovers:{}", self.takeovers);
        self.holders.assert_none_lost("the quiet project");
        assert!(self.waiters.try_join_next().is_none(), "a waiter failed");
        assert!(memory < max_memory_mib);
        assert!(!is_timed || self.takeovers.percentile(200, 100) < LONGEST_TAKEOVER);
    }
}

/// Again and again, lets a lease expire with a waiter behind it, and counts from then until the waiter hears.
/// On a tree, another waiter is behind a long lease on other paths, so the room's timer is set for that.
async fn take_over([mut client, mut bystander]: [Client; 2], is_tree: bool, takeovers: Tally) {
    loop {
        let name = Uuid::new_v4();
        let acquire = |path: &str, ttl: u32, wait: u32| {
            json!({"resource": name, "paths": is_tree.then_some([path]), "ttl_seconds": ttl,
                   "wait_seconds": wait, "request_id": Uuid::new_v4()})
            .to_string()
        };
        if is_tree {
            client.insist("/v1/leases", &acquire("long", 600, 0)).await;
        }
        let standing_by = async {
            if is_tree {
                bystander
                    .insist("/v1/leases", &acquire("long", 1, 60))
                    .await;
            }
            std::future::pending().await
        };
        let takeover = async {
            sleep(Duration::from_millis(100)).await;
            let dying = client.insist("/v1/leases", &acquire("short", 2, 0)).await;
            client.insist("/v1/leases", &acquire("short", 1, 60)).await;
            OffsetDateTime::now_utc() - expiry(&dying.json())
        };
        let late = tokio::select! {
            late = takeover => late,
            never = standing_by => never,
        };
        takeovers.add(
            200,
            late.try_into().expect("it was granted after the expiry"),
        );
        bystander.hang_up();
    }
}

fn expiry(grant: &Value) -> OffsetDateTime {
    let expires_at: Timestamp = serde_json::from_value(grant["expires_at"].clone()).unwrap();
    expires_at.0
}
