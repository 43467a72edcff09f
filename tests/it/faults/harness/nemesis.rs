//! The faults, and when they strike. They overlap, and each heals after a while.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::{FutureExt, join, join_all};
use futures_util::stream::{self, StreamExt};
use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use tokio::sync::{Mutex, RwLock};
use tokio::time::sleep;

use super::clock::{MILLISECOND, Micros, SECOND, Step, now};
use super::history::{History, Strike};
use super::system::{NODES, Outage, System};
use super::workload::{KEPT_TTL, Strings};
use crate::support::Proxy;
use crate::support::proxy::Link;

const MOST_AT_ONCE: usize = 4;
/// Past the deadline of a call, at which its node gives up on the backend.
const STALL: Duration = Duration::from_secs(6);
/// Two check-ins, and well within a roll call.
const TIME_TO_REPORT: Duration = Duration::from_millis(1_500);
/// Their TTLs rise at any time, and a rise is not waited for if it is lost with its node.
const CONTENDERS_RUN_OUT: Duration = Duration::from_secs(4);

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
    /// While the synchronous standby hears nothing, the commits that wait for it are cancelled.
    CancelCommits,
    /// A standby that lacks the last seconds is promoted. This many nodes die with the primary.
    PromoteLaggingStandby(usize),
    /// A copy from some seconds ago is put back. This many nodes die, and start before the others can report.
    PutBackSnapshot(usize),
    Patroni(Outage),
}

impl Fault {
    pub const LOSSES: [Self; 4] = [
        Self::PromoteLaggingStandby(0),
        Self::PromoteLaggingStandby(NODES),
        Self::PutBackSnapshot(0),
        Self::PutBackSnapshot(1),
    ];

    /// Of a single server, but for the losses.
    #[rustfmt::skip]
    pub fn lossless() -> Vec<Self> {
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
            Self::StallStandby("on"), Self::StallStandby("local"), Self::CancelCommits,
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
    /// A loss strikes alone. With other faults it could fall among the cases that are not promised.
    others: RwLock<()>,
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
                others: RwLock::default(),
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
        let _turn = match fault {
            Fault::PromoteLaggingStandby(_) | Fault::PutBackSnapshot(_) => {
                (Some(self.others.write().await), None)
            }
            _ => (None, Some(self.others.read().await)),
        };
        let (node, mut began) = (rng.usize(..NODES), now());
        let member = &self.system.members[node];
        match fault {
            Fault::KillNode => member.restart(SIGKILL, sleep(length)).await,
            Fault::StopNode => member.restart(SIGTERM, sleep(length)).await,
            Fault::PauseNode => member.pause(length).await,
            Fault::KillClients => clients.iter().for_each(|client| client.kill()),
            Fault::PauseClients => {
                let length = length + Duration::from_secs(1);
                join_all(clients.iter().map(|client| client.pause(length))).await;
            }
            Fault::CrashPostgres => self.system.postgres.crash(length / 4).await,
            Fault::KillBackend => self.system.postgres.kill_backend().await,
            Fault::ClockAhead | Fault::ClockBack | Fault::ClockBounce => {
                // A step is seen only by a node that is there throughout.
                let _witness = member.keep_running().await;
                let _link = self.database_links[node].lock().await;
                self.disturb_clock(fault, length, rng).await;
                sleep(TIME_TO_REPORT).await;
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
                self.with_commit_default(default, self.stall_standby(sleep(STALL)))
                    .await;
            }
            Fault::CancelCommits => {
                let cancel = async {
                    for _ in 0..10 {
                        sleep(length / 10).await;
                        self.system.postgres.cancel_waiting_commits().await;
                    }
                };
                let _turn = self.role.lock().await;
                self.stall_standby(cancel).await;
            }
            Fault::PromoteLaggingStandby(dying) => self.lose_commits(true, dying, length).await,
            Fault::PutBackSnapshot(dying) => self.lose_commits(false, dying, length).await,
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

    async fn stall_standby(&self, meanwhile: impl Future<Output = ()>) {
        let link = self.system.postgres.standby_link();
        link.set(Link::Silent);
        let began = now();
        meanwhile.await;
        self.history.events().standby_stalls.push(began..now());
        link.set(Link::Open);
    }

    async fn lose_commits(&self, is_promoted: bool, dying: usize, length: Duration) {
        let (system, postgres) = (&self.system, &self.system.postgres);
        let _no_rises = match dying {
            0 => None,
            _ => Some(system.nodes_will_die.write().await),
        };
        // There must be grants to lose, and so no pause.
        let last_loss = self
            .history
            .events()
            .losses
            .last()
            .map_or(0, |loss| loss.end);
        let pause_left = (last_loss + i64::from(KEPT_TTL) * SECOND - now()).max(0);
        sleep(Duration::from_micros(pause_left.cast_unsigned()) + 2 * TIME_TO_REPORT).await;
        // A busy node gets no new connection until it has checked in. One that was idle sends calls at once.
        let idle = &system.members[NODES - 1];
        idle.client_link.set(Link::Cut);
        idle.restart(SIGTERM, async {}).await;
        let began = now();
        let copy = postgres.copy().await;
        // By then each node has checked in, which is how one notices that another's commits are gone.
        sleep(length + TIME_TO_REPORT).await;

        let (dead, living) = system.members.split_at(dying);
        let late = living.iter().filter(|_| dying > 0);
        let late: Vec<_> = late.flat_map(|member| &member.database_link).collect();
        late.iter().for_each(|link| link.set(Link::Cut));
        let replaced = async {
            let wake_idle_node = || idle.client_link.set(Link::Open);
            postgres.put_back(copy, is_promoted, wake_idle_node).await;
            self.history.events().losses.push(began..now());
        };
        let replaced = replaced.shared();
        let downtime = || join(replaced.clone(), sleep(CONTENDERS_RUN_OUT)).map(drop);
        let restarts = dead
            .iter()
            .map(|member| member.restart(SIGKILL, downtime()));
        let reconnect = async {
            match late.is_empty() {
                true => replaced.clone().await,
                false => downtime().then(|()| sleep(TIME_TO_REPORT)).await,
            }
            late.iter().for_each(|link| link.set(Link::Open));
        };
        join(join_all(restarts), reconnect).await;
        // The round must not end before the clients have met the new server.
        sleep(2 * TIME_TO_REPORT).await;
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
