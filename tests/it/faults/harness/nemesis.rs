//! The faults, and when they strike. They overlap, and each heals after a while.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use futures_util::stream::{self, StreamExt};
use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::clock::{MILLISECOND, Micros, SECOND, Step, now};
use super::history::{History, Strike};
use super::system::{NODES, Outage, System};
use super::workload::Strings;
use crate::support::Proxy;
use crate::support::proxy::Link;

const MOST_AT_ONCE: usize = 4;
/// Past the deadline of a call, at which its node gives up on the backend.
const STALL: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    KillNode,
    StopNode,
    PauseNode,
    KillClients,
    PauseClients,
    CrashPostgres,
    KillBackend,
    ClockAhead,
    /// Back, and then ahead to where it was.
    ClockBack,
    /// Ahead for a moment, so that leases expire, then back, and then ahead again.
    ClockBounce,
    ClientLink(Link),
    DatabaseLink(Link),
    /// The default of `synchronous_commit` becomes `off`, and then Postgres crashes.
    LazyCrash,
    /// The nodes lose their connections, and can get back only this many between them.
    ConnectionLimit(u32),
    /// The synchronous standby hears nothing, while `synchronous_commit` has this default.
    StallStandby(&'static str),
    Patroni(Outage),
}

impl Fault {
    /// Of a single server.
    #[rustfmt::skip]
    pub fn all() -> Vec<Self> {
        let (late, prompt) = (Duration::from_millis(300), Duration::ZERO);
        let slow = |requests, replies| Link::Slow { requests, replies };
        let links = [
            Link::Cut, Link::Silent, Link::RequestsHeld, Link::RepliesHeld, Link::RepliesDropped,
            slow(late, late), slow(late, prompt), slow(prompt, late),
        ];
        let others = [
            Self::KillNode, Self::StopNode, Self::PauseNode, Self::KillClients, Self::PauseClients,
            Self::CrashPostgres, Self::KillBackend, Self::ClockAhead, Self::ClockBack, Self::ClockBounce,
            Self::LazyCrash, Self::ConnectionLimit(4), Self::ConnectionLimit(12),
            Self::StallStandby("on"), Self::StallStandby("local"),
        ];
        [&others[..], &links.map(Self::ClientLink), &links.map(Self::DatabaseLink)].concat()
    }
}

pub struct Nemesis {
    rng: Rng,
    kinds: Vec<Fault>,
    /// Dealt like cards, so that every kind strikes before any strikes again.
    deck: Vec<Fault>,
    targets: Targets,
}

/// Two faults with one target take turns.
struct Targets {
    system: Arc<System>,
    history: Arc<History>,
    client_links: [Mutex<()>; NODES],
    database_links: [Mutex<()>; NODES],
    clock_shift: Mutex<Micros>,
    role: Mutex<()>,
}

impl Nemesis {
    pub fn new(rng: Rng, kinds: &[Fault], system: &Arc<System>, history: &Arc<History>) -> Self {
        Self {
            rng,
            kinds: kinds.to_vec(),
            deck: Vec::new(),
            targets: Targets {
                system: system.clone(),
                history: history.clone(),
                client_links: Default::default(),
                database_links: Default::default(),
                clock_shift: Mutex::default(),
                role: Mutex::default(),
            },
        }
    }

    /// Spreads faults over the next `operations`, and returns when all have healed.
    pub async fn strike(&mut self, faults: u64, operations: u64, crowd: &[Arc<Strings>]) {
        let (targets, start) = (&self.targets, self.targets.history.answered());
        let mut due = start + operations / (faults + 1);
        let deal = |index| {
            if self.deck.is_empty() {
                self.deck.clone_from(&self.kinds);
                self.rng.shuffle(&mut self.deck);
            }
            // One in three comes on the heels of the one before.
            if self.rng.u32(..3) > 0 {
                due = start + operations * index / (faults + 1);
            }
            let victims = (self.rng).choose_multiple(crowd.iter().cloned(), crowd.len() / 3);
            let (fault, rng, due) = (self.deck.pop().unwrap(), self.rng.fork(), due);
            async move {
                targets.history.await_answered(due).await;
                targets.suffer(fault, victims, rng).await;
            }
        };
        let strikes = stream::iter((1..=faults).map(deal));
        strikes
            .for_each_concurrent(MOST_AT_ONCE, |strike| strike)
            .await;
    }
}

impl Targets {
    async fn suffer(&self, fault: Fault, clients: Vec<Arc<Strings>>, mut rng: Rng) {
        // The long ones outlast a node's heartbeat and a call's deadline.
        let long = rng.u32(..8) == 0;
        let length = Duration::from_millis(rng.u64(if long { 4_000..6_000 } else { 200..2_500 }));
        let (node, mut began) = (rng.usize(..NODES), now());
        let member = &self.system.members[node];
        match fault {
            Fault::KillNode => member.restart(SIGKILL, length).await,
            Fault::StopNode => member.restart(SIGTERM, length).await,
            Fault::PauseNode => member.pause(length).await,
            Fault::KillClients => clients.iter().for_each(|client| client.kill()),
            Fault::PauseClients => {
                let length = length + Duration::from_secs(1);
                join_all(clients.iter().map(|client| client.pause(length))).await;
            }
            Fault::CrashPostgres => self.system.postgres.crash(length / 4).await,
            Fault::KillBackend => self.system.postgres.kill_backend().await,
            Fault::ClockAhead | Fault::ClockBack | Fault::ClockBounce => {
                self.disturb_clock(fault, length, rng).await;
            }
            Fault::ClientLink(link) => {
                let _turn = self.client_links[node].lock().await;
                disturb_link(&member.client_link, link, length, rng).await;
            }
            Fault::DatabaseLink(link) => {
                let _turn = self.database_links[node].lock().await;
                let proxy = member.database_link.as_ref().unwrap();
                disturb_link(proxy, link, length, rng).await;
            }
            Fault::LazyCrash => {
                let crash = async {
                    sleep(length + Duration::from_secs(1)).await;
                    self.system.postgres.crash(Duration::ZERO).await;
                };
                self.with_commit_default("off", crash).await;
            }
            Fault::ConnectionLimit(limit) => {
                let limited = format!("connection limit {limit}");
                self.with_role(&limited, "connection limit -1", sleep(length))
                    .await;
            }
            Fault::StallStandby(default) => {
                self.with_commit_default(default, self.stall_standby())
                    .await;
            }
            Fault::Patroni(outage) => {
                began = self
                    .system
                    .postgres
                    .patroni()
                    .suffer(outage, 3 * length)
                    .await;
            }
        }
        self.history.events().strikes.push(Strike {
            fault,
            node,
            began,
            healed: now(),
        });
    }

    /// The nodes' sessions are ended, so that the change reaches all of them.
    async fn with_role(&self, change: &str, undo: &str, meanwhile: impl Future<Output = ()>) {
        let (_turn, postgres) = (self.role.lock().await, &self.system.postgres);
        postgres.alter_role(change).await;
        postgres.end_sessions().await;
        meanwhile.await;
        postgres.alter_role(undo).await;
    }

    async fn with_commit_default(&self, default: &str, meanwhile: impl Future<Output = ()>) {
        let change = format!("set synchronous_commit = '{default}'");
        self.with_role(&change, "reset synchronous_commit", meanwhile)
            .await;
    }

    async fn stall_standby(&self) {
        let link = self.system.postgres.standby_link();
        link.set(Link::Silent);
        let began = now();
        sleep(STALL).await;
        self.history.events().standby_stalls.push(began..now());
        link.set(Link::Open);
    }

    /// Ends with the clock at its highest, or abandoned leases would block their slots for an hour.
    async fn disturb_clock(&self, fault: Fault, length: Duration, mut rng: Rng) {
        let mut shift = self.clock_shift.lock().await;
        let sizes = [700 * MILLISECOND, 3 * SECOND, 3_600 * SECOND];
        let size = rng.choice(sizes).unwrap();
        if fault != Fault::ClockBack {
            *shift += size;
            self.step_clock(*shift).await;
            sleep(Duration::from_millis(rng.u64(50..400))).await;
        }
        if fault != Fault::ClockAhead {
            self.step_clock(*shift - size).await;
            sleep(length).await;
            self.step_clock(*shift).await;
        }
    }

    async fn step_clock(&self, shift: Micros) {
        let began = now();
        self.system.postgres.shift_clock(shift).await;
        self.history.events().steps.push(Step {
            began,
            finished: now(),
            shift,
        });
    }
}

/// What a link held back either arrives late or is lost.
async fn disturb_link(proxy: &Proxy, link: Link, length: Duration, mut rng: Rng) {
    proxy.set(link);
    sleep(length).await;
    if rng.u32(..3) == 0 {
        proxy.set(Link::Cut);
        sleep(Duration::from_millis(50)).await;
    }
    proxy.set(Link::Open);
}
