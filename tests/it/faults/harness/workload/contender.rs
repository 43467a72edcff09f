//! A client that fights for shared resources, and behaves badly: it overstays, walks away, repeats
//! old requests and goes on using leases that it knows have ended.

use std::collections::VecDeque;

use fencepost_client::wire::Status;

use super::client::Client;
use super::errands::{self, pick_resource};
use crate::faults::harness::reply::Reply;
use crate::faults::harness::request::{Kind, Lease, MAX_CAPACITY, Op, Request};
use crate::faults::harness::scope::Scope;

/// How many past leases and requests it remembers.
const MEMORY: usize = 8;
/// No first sending uses this TTL.
const OTHER_TTL: u32 = 4;

pub struct Contender {
    client: Client,
    past_leases: VecDeque<Lease>,
    past_effects: VecDeque<Request>,
}

impl Contender {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            past_leases: VecDeque::new(),
            past_effects: VecDeque::new(),
        }
    }

    pub async fn run(mut self) {
        let strings = self.client.strings.clone();
        while !self.client.stopping.is_cancelled() {
            tokio::select! {
                biased;
                () = strings.killed.notified() => {}
                () = self.act() => {}
            }
        }
    }

    async fn act(&mut self) {
        match self.client.rng.u32(..100) {
            0..62 => self.acquire_one().await,
            62..70 => self.acquire_batch().await,
            70..80 => {
                if let Some(lease) = self.client.rng.choice(&self.past_leases).copied() {
                    self.use_lease(lease).await;
                }
            }
            80..86 => self.repeat_old_request().await,
            _ => errands::run_one(&mut self.client).await,
        }
    }

    async fn acquire_one(&mut self) {
        let resource = pick_resource(&mut self.client);
        let run = errands::pick_run(&mut self.client, resource);
        let supersede = errands::pick_supersede(&mut self.client, resource);
        let rng = &mut self.client.rng;
        let (scope, percent_waiting) = match resource.kind {
            Kind::Tree => (Scope::pick(rng), 30),
            Kind::Gated => (Scope::default(), 30),
            _ => (Scope::default(), 12),
        };
        let capacity = match resource.kind {
            Kind::Semaphore | Kind::Pinned => rng.choice([1, 2, 3, 3, 3, 3, 3, 3]).unwrap(),
            _ => 1,
        };
        let op = Op::Acquire {
            resource,
            capacity,
            ttl: rng.choice([1, 1, 1, 2]).unwrap(),
            wait: u32::from(rng.u32(..100) < percent_waiting),
            once: rng.u32(..100) < 90,
            scope,
            run,
            priority: rng.choice([0, 0, 0, 0, 0, 0, 1, -1]).unwrap(),
            supersede,
        };
        let was_granted = self.hold(op).await;
        if let Some(granted) = supersede.filter(|_| was_granted) {
            // As an older build would that was slower.
            let mut op = Op::acquire(resource, 1, 1, Scope::default());
            if let Op::Acquire { supersede, .. } = &mut op {
                *supersede = Some(granted - 1);
            }
            self.hold(op).await;
        }
    }

    async fn acquire_batch(&mut self) {
        let mut resources = Vec::new();
        for _ in 0..self.client.rng.u32(2..=3) {
            let kind = if self.client.chance(20) {
                Kind::Gated
            } else {
                Kind::Lock
            };
            let lock = errands::pick_of_kind(&mut self.client, kind);
            if !resources.contains(&lock) {
                resources.push(lock);
            }
        }
        let count = self.client.rng.usize(1..=resources.len());
        let count = self.client.chance(40).then_some(count);
        self.hold(Op::Batch {
            resources,
            count,
            ttl: 1,
        })
        .await;
    }

    /// Returns whether it was granted.
    async fn hold(&mut self, op: Op) -> bool {
        let request = self.client.request(op);
        let mut reply = self.send(&request).await;
        if reply.queue_position.is_some() && request.op.has_request_id() && self.client.chance(30) {
            reply = self.send(&request).await;
        }
        let leases: Vec<_> = reply.grants(&request.op).map(|grant| grant.0).collect();
        if leases.len() > 1 && self.client.chance(50) {
            self.work_with_all(&leases).await;
        } else {
            for &lease in &leases {
                self.work(lease).await;
            }
        }
        for lease in leases {
            remember(&mut self.past_leases, lease);
        }
        reply.is(Status::Granted)
    }

    async fn work_with_all(&mut self, leases: &[Lease]) {
        for &lease in leases {
            self.client.write(lease).await;
        }
        self.renew_together(leases).await;
        self.client.release_together(leases).await;
    }

    async fn renew_together(&mut self, leases: &[Lease]) {
        let leases = self.with_past_leases(leases);
        let ttl = self.pick_ttl();
        self.ask(Op::RenewMany { leases, ttl }).await;
    }

    /// Mixes in a few leases that have most likely ended.
    fn with_past_leases(&mut self, leases: &[Lease]) -> Vec<Lease> {
        let others = (self.past_leases.iter().copied()).filter(|past| !leases.contains(past));
        let count = self.client.rng.usize(..3);
        let mut all = self.client.rng.choose_multiple(others, count);
        all.extend(leases);
        self.client.rng.shuffle(&mut all);
        all
    }

    fn pick_ttl(&mut self) -> Option<u32> {
        self.client.rng.choice([None, Some(1), Some(2)]).unwrap()
    }

    async fn work(&mut self, lease: Lease) {
        self.client.write(lease).await;
        if lease.resource.kind == Kind::Recurring {
            let sequence = self.client.history.next_id();
            self.ask(Op::Checkpoint { lease, sequence }).await;
        }
        for _ in 0..self.client.rng.u32(..5) {
            self.use_lease(lease).await;
        }
        match self.client.rng.u32(..100) {
            0 => return,
            1..4 => self.overstay(lease).await,
            4..7 => self.get_revoked(lease).await,
            _ => {}
        }
        let can_complete = lease.resource.kind == Kind::Job || lease.run.is_some();
        let completed = can_complete && self.client.chance(30);
        if !completed && self.client.chance(10) {
            let leases = self.with_past_leases(&[lease]);
            self.client.release_together(&leases).await;
        } else {
            let min_hold = lease.resource.kind == Kind::Gated && self.client.chance(25);
            self.ask(Op::Release {
                lease,
                completed,
                min_hold,
            })
            .await;
        }
        if completed {
            self.come_late(lease).await;
        }
    }

    /// As a host would that starts the same run a moment later.
    async fn come_late(&mut self, finished: Lease) {
        let mut op = Op::acquire(finished.resource, 1, 1, Scope::default());
        if let Op::Acquire { run, .. } = &mut op {
            *run = finished.run;
        }
        self.ask(op).await;
    }

    /// Sleeps until about the deadline, to race rivals and sweeps, and then carries on regardless.
    async fn overstay(&mut self, lease: Lease) {
        let reply = self.ask(Op::Renew { lease, ttl: None }).await;
        let left = reply.valid_for_ms.unwrap_or(0).min(2_000);
        let miss = self.client.rng.i64(-60..140);
        self.client.nap((left + miss).max(0).cast_unsigned()).await;
        for _ in 0..3 {
            self.use_lease(lease).await;
            let pause = self.client.rng.u64(..150);
            self.client.nap(pause).await;
        }
    }

    /// With time left and work to do, so that a rival who is let in too early finds it there.
    async fn get_revoked(&mut self, lease: Lease) {
        self.ask(Op::Renew {
            lease,
            ttl: Some(3),
        })
        .await;
        let immediate = self.client.chance(30);
        self.ask(Op::Revoke { lease, immediate }).await;
        self.send_in_a_successor(lease).await;
        for _ in 0..3 {
            let unaware_for = self.client.rng.u64(..100);
            self.client.nap(unaware_for).await;
            self.use_lease(lease).await;
        }
    }

    /// As whoever revoked the lease would.
    async fn send_in_a_successor(&mut self, revoked: Lease) {
        let is_semaphore = !revoked.exclusive && revoked.scope.is_plain();
        let capacity = if is_semaphore { MAX_CAPACITY } else { 1 };
        let op = Op::acquire(revoked.resource, capacity, 1, revoked.scope.unshared());
        let reply = self.ask(op.clone()).await;
        if let Some((successor, _)) = reply.grants(&op).next() {
            self.client.write(successor).await;
        }
    }

    async fn use_lease(&mut self, lease: Lease) {
        let op = match self.client.rng.u32(..100) {
            0..20 => return self.client.write(lease).await,
            20..40 if lease.exclusive => Op::Checkpoint {
                lease,
                sequence: self.client.history.next_id(),
            },
            40..52 => Op::Verify(lease),
            52..60 => Op::Inspect(lease),
            60..62 => Op::Trespass(lease),
            62..70 => return self.repeat_old_request().await,
            70..77 => return self.renew_together(&[lease]).await,
            _ => Op::Renew {
                lease,
                ttl: self.pick_ttl(),
            },
        };
        self.ask(op).await;
    }

    /// Sends a `request_id` that has had its effect, now and then with other input.
    async fn repeat_old_request(&mut self) {
        let Some(mut request) = self.client.rng.choice(&self.past_effects).cloned() else {
            return;
        };
        match (&mut request.op, self.client.chance(15)) {
            (Op::Acquire { ttl, .. } | Op::Batch { ttl, .. }, true) => *ttl = OTHER_TTL,
            (Op::Renew { ttl, .. }, true) => *ttl = Some(OTHER_TTL),
            _ => {}
        }
        self.client.insist(&request).await;
    }

    async fn ask(&mut self, op: Op) -> Reply {
        self.send(&self.client.request(op)).await
    }

    /// An empty reply stands for none.
    async fn send(&mut self, request: &Request) -> Reply {
        let reply = self.client.insist(request).await.unwrap_or_default();
        if request.op.has_request_id() && reply.shows_effect() {
            remember(&mut self.past_effects, request.clone());
        } else if reply.is(Status::Denied) {
            let backoff = self.client.rng.u64(..10);
            self.client.nap(backoff).await;
        }
        reply
    }
}

fn remember<T>(memory: &mut VecDeque<T>, item: T) {
    memory.truncate(MEMORY - 1);
    memory.push_front(item);
}
