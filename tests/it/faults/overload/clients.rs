//! The clients of an overload run. Each is one connection, and most go on until they are dropped.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, interval_at, sleep, sleep_until};
use uuid::Uuid;

use super::tally::{NO_REPLY, Tally};
use crate::faults::raw_http::{Reply, Socket, post, post_head};

const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub struct Client {
    url: String,
    key: String,
    tally: Tally,
    socket: Option<Socket>,
}

impl Client {
    pub fn new(url: &str, key: &str, tally: &Tally) -> Self {
        Self {
            url: url.to_owned(),
            key: key.to_owned(),
            tally: tally.clone(),
            socket: None,
        }
    }

    async fn post(&mut self, path: &str, body: &str) -> Option<Reply> {
        self.send(&post(path, &self.key, body)).await
    }

    pub fn hang_up(&mut self) {
        self.socket = None;
    }

    /// `None` if the connection ended first.
    pub async fn send(&mut self, request: &str) -> Option<Reply> {
        let began = Instant::now();
        if self.socket.is_none() {
            self.socket = Socket::connect(&self.url).await.ok();
        }
        let reply = match &mut self.socket {
            Some(socket) => socket.call(request).await.ok(),
            None => None,
        };
        self.tally.add(
            reply.as_ref().map_or(NO_REPLY, |reply| reply.code),
            began.elapsed(),
        );
        if reply.as_ref().is_none_or(|reply| reply.is_last) {
            self.socket = None;
        }
        reply
    }

    /// Repeats a call until the answer is a success.
    pub async fn insist(&mut self, path: &str, body: &str) -> Reply {
        loop {
            match self.post(path, body).await {
                Some(reply) if reply.code == 200 => return reply,
                _ => sleep(RETRY_PAUSE).await,
            }
        }
    }

    /// Takes a lease, by default on a name of its own, and renews it at each third of its TTL until it is lost.
    pub async fn hold(
        mut self,
        mut acquire: Value,
        ttl: Duration,
        after: Duration,
        renewals: Tally,
    ) {
        sleep(after).await;
        let id = json!(Uuid::new_v4());
        if acquire["resource"].is_null() {
            acquire["resource"] = id.clone();
        }
        (acquire["request_id"], acquire["ttl_seconds"]) = (id, ttl.as_secs().into());
        let mut sent_at = Instant::now();
        let lease = self.insist("/v1/leases", &acquire.to_string()).await.json();
        let path = format!("/v1/leases/{}/renew", lease["lease_id"].as_str().unwrap());
        self.tally = renewals;
        loop {
            sleep_until(sent_at + ttl / 3).await;
            sent_at = Instant::now();
            let renew = json!({"request_id": Uuid::new_v4()}).to_string();
            let renewal = self.insist(&path, &renew).await.json();
            if renewal["status"] != "RENEWED" {
                return;
            }
        }
    }

    pub async fn repeat(mut self, request: String) {
        loop {
            self.send(&request).await;
        }
    }

    /// Follows a resource's changes. `wait` gives the request for a version.
    pub async fn watch(mut self, path: String, wait: fn(&str) -> String, after: Duration) {
        sleep(after).await;
        let mut version = "0-0-0".to_owned();
        loop {
            // Parsing a large status would take the processor from the node.
            let reply = self.insist(&path, &wait(&version)).await;
            match reply.text().rsplit_once(r#""version":""#) {
                Some((_, rest)) => rest.split_once('"').unwrap().0.clone_into(&mut version),
                None => sleep(RETRY_PAUSE).await,
            }
        }
    }

    /// Takes one lease, and ends.
    pub async fn arrive(mut self, after: Duration) {
        sleep(after).await;
        let id = Uuid::new_v4();
        let acquire = json!({"resource": id, "request_id": id, "ttl_seconds": 600});
        let grant = self.insist("/v1/leases", &acquire.to_string()).await;
        assert_eq!(grant.json()["status"], "GRANTED");
    }

    /// Queues for a resource, and keeps its place.
    pub async fn wait_for(mut self, resource: &str) {
        let acquire =
            json!({"resource": resource, "request_id": Uuid::new_v4(), "wait_seconds": 60});
        self.insist("/v1/leases", &acquire.to_string()).await;
    }

    /// Asks for new resources, once a period or else as fast as it is answered.
    pub async fn flood(mut self, resources_per_call: usize, period: Duration, phase: f64) {
        let mut calls = interval_at(Instant::now() + period.mul_f64(phase), period);
        loop {
            calls.tick().await;
            let id = Uuid::new_v4();
            if resources_per_call == 1 {
                let acquire = json!({"resource": id, "request_id": id, "ttl_seconds": 600});
                self.post("/v1/leases", &acquire.to_string()).await;
            } else {
                let names: Vec<_> = (0..resources_per_call)
                    .map(|n| format!("{id}/{n}"))
                    .collect();
                let batch = json!({"resources": names, "request_id": id, "ttl_seconds": 600});
                self.post("/v1/leases/batch", &batch.to_string()).await;
            }
        }
    }

    /// Sends a new secret each time: for this real key id, or else for ids that do not exist.
    pub async fn use_wrong_keys(mut self, key_id: Option<String>, period: Duration, phase: f64) {
        let random = || Uuid::new_v4().simple().to_string();
        let mut calls = interval_at(Instant::now() + period.mul_f64(phase), period);
        loop {
            calls.tick().await;
            let key_id = key_id.clone().unwrap_or_else(random);
            self.key = format!("fp_{key_id}_{}{}", random(), random());
            self.post("/v1/leases", r#"{"resource": "any"}"#).await;
        }
    }

    /// Opens a connection, and another whenever the node closes it. It sends nothing, or drips a
    /// head, or drips a body.
    pub async fn dawdle(self, manner: usize, phase: f64) {
        let opening = match manner % 3 {
            0 => String::new(),
            1 => "POST /v1/leases HTTP/1.1\r\nx-slow: ".to_owned(),
            _ => post_head("/v1/leases", &self.key, 1_000),
        };
        sleep(Duration::from_secs_f64(phase)).await;
        loop {
            let began = Instant::now();
            let mut socket = Socket::connect(&self.url).await.unwrap();
            let mut next = opening.as_str();
            while !next.is_empty() && socket.send(next).await.is_ok() {
                next = " ";
                sleep(Duration::from_secs(1)).await;
            }
            socket.closed().await;
            self.tally.add(NO_REPLY, began.elapsed());
        }
    }
}
