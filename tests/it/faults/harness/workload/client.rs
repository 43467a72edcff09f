//! Sends requests and writes, and records them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use fencepost_client::wire::Status;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Strings;
use crate::faults::harness::history::History;
use crate::faults::harness::reply::Reply;
use crate::faults::harness::request::{Kind, Lease, Op, Request};
use crate::faults::harness::system::{NODES, System};
use crate::support::Api;

/// Shorter than the longest faults, so that requests arrive after their sender has moved on.
const TIMEOUT: Duration = Duration::from_secs(2);
const TRIES: u32 = 8;
/// How long a node that did not answer is passed over.
const GRUDGE: Duration = Duration::from_secs(1);

pub struct Client {
    pub rng: Rng,
    pub project: usize,
    pub timeout: Duration,
    pub history: Arc<History>,
    pub strings: Arc<Strings>,
    pub stopping: CancellationToken,
    pub system: Arc<System>,
    apis: Vec<Api>,
    shunned_until: [Instant; NODES],
}

impl Client {
    pub fn new(rng: Rng, project: usize, system: &Arc<System>, history: &Arc<History>) -> Self {
        Self {
            rng,
            project,
            timeout: TIMEOUT,
            history: history.clone(),
            strings: Arc::default(),
            stopping: CancellationToken::new(),
            system: system.clone(),
            apis: (0..NODES).map(|node| system.api(node, project)).collect(),
            shunned_until: [Instant::now(); NODES],
        }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    pub fn request(&self, op: Op) -> Request {
        let project = match op {
            Op::Trespass(lease) => 1 - lease.resource.project,
            _ => self.project,
        };
        Request {
            id: self.history.next_id(),
            project,
            op,
        }
    }

    pub async fn ask(&mut self, op: Op) -> Option<Reply> {
        self.insist(&self.request(op)).await
    }

    /// Retries a request that is safe to retry. Some go to all nodes at once, and some are hung up on.
    pub async fn insist(&mut self, request: &Request) -> Option<Reply> {
        if !request.op.has_request_id() {
            return self.try_once(request).await;
        }
        if self.chance(3) {
            let twins = (0..NODES).map(|node| self.send(request, node));
            if let Some(reply) = join_all(twins).await.into_iter().flatten().next() {
                return Some(reply);
            }
        } else if self.chance(1) {
            let (node, after) = (self.pick_node(), self.rng.u64(..10));
            let _ = timeout(Duration::from_millis(after), self.send(request, node)).await;
        }
        for _ in 0..TRIES {
            let reply = self.try_once(request).await;
            if reply.is_some() {
                return reply;
            }
        }
        None
    }

    async fn try_once(&mut self, request: &Request) -> Option<Reply> {
        let node = self.pick_node();
        let reply = self.send(request, node).await;
        if reply.is_none() {
            self.shunned_until[node] = Instant::now() + GRUDGE;
            let all_failed = self.shunned_until.iter().all(|end| *end > Instant::now());
            let backoff = self.rng.u64(if all_failed { 200..600 } else { 0..20 });
            self.nap(backoff).await;
        }
        reply
    }

    /// Draws one number whatever the nodes' state, so that faults do not shift later choices.
    fn pick_node(&mut self) -> usize {
        let first = self.rng.usize(..NODES);
        (first..first + NODES)
            .map(|node| node % NODES)
            .find(|node| self.shunned_until[*node] <= Instant::now())
            .unwrap_or(first)
    }

    /// `None` if the outcome is unknown.
    pub async fn send(&self, request: &Request, node: usize) -> Option<Reply> {
        drop(self.strings.awake.read().await);
        let (api, (method, path, body)) = (&self.apis[node], request.to_http());
        let key = match &request.op {
            Op::UseKey { secret, .. } => secret,
            _ => &self.system.keys[request.project],
        };
        let mut http = (api.http.request(method, format!("{}{path}", api.url)))
            .bearer_auth(key)
            .timeout(self.timeout + Duration::from_secs(request.op.wait_seconds().into()));
        if !body.is_null() {
            http = http.json(&body);
        }

        let index = self.history.begin_call(request, node);
        let response = http.send().await.ok()?;
        let code = response.status().as_u16();
        let bytes = response.bytes().await.ok()?;
        if code == 503 {
            let body = String::from_utf8_lossy(&bytes).into_owned();
            self.history.events().outages.push(body);
            return None;
        }
        let parsed = serde_json::from_slice(&bytes);
        let mut reply: Reply = parsed.unwrap_or_else(|error| panic!("{error} in {bytes:?}"));
        reply.code = code;
        self.history.finish_call(index, reply.clone());
        Some(reply)
    }

    /// Writes without asking whether the lease still holds: that is the guard's business.
    pub async fn write(&mut self, lease: Lease) {
        if lease.scope.shared {
            return;
        }
        let files: Vec<_> = lease.scope.files().collect();
        let file = (self.rng.choice(files)).filter(|_| lease.resource.kind == Kind::Tree);
        drop(self.strings.awake.read().await);
        let id = self.history.begin_write(lease, file);
        let accepted = self.system.store.write(id, lease, file).await;
        self.history.events().writes[id].accepted = Some(accepted);
    }

    /// Releases leases in one call, and then singly those that the call did not deal with.
    pub async fn release_together(&mut self, leases: &[Lease]) {
        let op = Op::ReleaseMany(leases.to_vec());
        let reply = self.ask(op.clone()).await.unwrap_or_default();
        for &lease in leases {
            let entry = reply.about(&op, lease.id);
            if !entry.is(Status::Released) && !entry.is(Status::NotActive) {
                self.ask(Op::release(lease)).await;
            }
        }
    }

    pub async fn nap(&self, milliseconds: u64) {
        let nap = sleep(Duration::from_millis(milliseconds));
        self.stopping.run_until_cancelled(nap).await;
    }
}
