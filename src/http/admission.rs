//! Admission control: decides which requests start first when the node is short of processor time.
//!
//! The runtime runs tasks in order of arrival, so a flood would delay every step of a renewal. Instead, requests
//! start a few at a time, and holders' calls queue apart from the rest. Each project has a lane, so its flood
//! delays and sheds only its own calls. All callers without a verified key together get the share of one project.

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method};
use axum::middleware;
use quick_cache::sync::Cache;
use tokio::sync::Semaphore;
use tokio::task::yield_now;
use tokio::time::{Instant, timeout};
use uuid::Uuid;

use super::observe::observe;
use crate::domain::caller::Caller;
use crate::domain::{Error, Result};
use crate::engine::Engine;

const MAX_LANES: usize = 10_000;
const UNVERIFIED_LANES: u64 = 1_024;
/// A class's width: how many calls of one lane may start each time the runtime polls for other work.
/// Twice as many may start across all its lanes.
const HOLDERS_WIDTH: usize = 32;
const OTHERS_WIDTH: usize = 8;
/// This many calls in a lane get the longer of the two waits below. A call that waits too long is refused.
const SHORT_LANE: usize = 128;
const LONGEST_WAIT_IN_SHORT_LANE: Duration = Duration::from_secs(4);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// How long a request waited for its turn, and whether it was shed.
#[derive(Clone)]
struct Waited {
    time: Duration,
    is_shed: bool,
    /// Set if the node had already verified the request's key.
    caller: Option<Caller>,
}

/// The time from which a call's deadline counts. Call this once the body is read: the wait for a turn
/// then counts against the deadline, and the client's upload does not.
pub fn received_at(parts: &Parts) -> Instant {
    let waited = parts.extensions.get::<Waited>();
    Instant::now() - waited.map_or(Duration::ZERO, |waited| waited.time)
}

/// Call this once the body is read, as with [`received_at`].
pub async fn authenticate(engine: &Engine, parts: &Parts) -> Result<Caller> {
    let (waited, received_at) = (parts.extensions.get::<Waited>(), received_at(parts));
    let caller = match waited.and_then(|waited| waited.caller.clone()) {
        Some(known) => known,
        None => Box::pin(engine.authenticate(authorization(&parts.headers), received_at)).await?,
    };
    Ok(Caller {
        is_shed: waited.is_some_and(|waited| waited.is_shed),
        received_at,
        ..caller
    })
}

fn authorization(headers: &HeaderMap) -> Option<&str> {
    headers.get(AUTHORIZATION)?.to_str().ok()
}

pub struct Admission {
    /// Without an engine, every caller is unverified.
    engine: Option<Engine>,
    holders: Class,
    others: Class,
    hasher: RandomState,
    /// Answers a refused call, and logs and counts it like any other.
    refusal: Router,
}

struct Class {
    width: usize,
    arrivals: AtomicUsize,
    turns: Semaphore,
    unverified_turns: Semaphore,
    lanes: Cache<Sender, Arc<Lane>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Sender {
    Project(Uuid),
    /// By the hash of a cookie, or of a key that the node has not verified.
    Unverified(u64),
}

struct Lane {
    turns: Semaphore,
    long_waits: Semaphore,
}

impl Admission {
    pub fn new(engine: Option<Engine>) -> Self {
        Self {
            engine,
            holders: Class::new(HOLDERS_WIDTH),
            others: Class::new(OTHERS_WIDTH),
            hasher: RandomState::new(),
            refusal: Router::new()
                .fallback(async || Error::shed())
                .layer(middleware::from_fn(observe))
                .with_state(()),
        }
    }

    /// Waits for the request's turn. If the request is shed, the error is the router that sends its refusal.
    pub async fn await_turn(&self, request: &mut Request) -> std::result::Result<(), Router> {
        let Some(class) = self.class(request.method(), request.uri().path()) else {
            return Ok(());
        };
        let (arrived, headers) = (Instant::now(), request.headers());
        let caller =
            (self.engine.as_ref()).and_then(|engine| engine.known_caller(authorization(headers)));
        let sender = self.sender(caller.as_ref(), headers);
        // Boxed, so that a waiting call does not carry its size.
        let is_shed = !class.admits_at_once() && !Box::pin(class.admits(sender)).await;
        if is_shed && !may_have_place(request.method(), request.uri().path()) {
            return Err(self.refusal.clone());
        }
        let time = arrived.elapsed();
        request.extensions_mut().insert(Waited {
            time,
            is_shed,
            caller,
        });
        Ok(())
    }

    /// `None` for a probe, which waits for nothing.
    fn class(&self, method: &Method, path: &str) -> Option<&Class> {
        let path = path.trim_end_matches('/');
        match path.strip_prefix("/v1/leases/") {
            Some(rest) if rest != "batch" && !method.is_safe() => Some(&self.holders),
            _ => (!matches!(path, "/healthz" | "/readyz")).then_some(&self.others),
        }
    }

    fn sender(&self, caller: Option<&Caller>, headers: &HeaderMap) -> Sender {
        match caller {
            Some(caller) => Sender::Project(caller.project_id),
            None => {
                let credential = headers.get(AUTHORIZATION).or(headers.get(COOKIE));
                Sender::Unverified(self.hasher.hash_one(credential) % UNVERIFIED_LANES)
            }
        }
    }
}

impl Class {
    fn new(width: usize) -> Self {
        Self {
            width,
            arrivals: AtomicUsize::new(0),
            turns: Semaphore::new(2 * width),
            unverified_turns: Semaphore::new(width),
            lanes: Cache::new(MAX_LANES),
        }
    }

    /// Taking a turn wakes another thread, which is slow. So while no turn is taken, only one call in
    /// `width` takes a turn. In a flood, that call keeps its turn until the runtime has polled for
    /// other work, so the calls behind it queue.
    fn admits_at_once(&self) -> bool {
        self.turns.available_permits() == 2 * self.width
            && !self
                .arrivals
                .fetch_add(1, Ordering::Relaxed)
                .is_multiple_of(self.width)
    }

    /// Waits for a call's turn, and returns whether it is to be served.
    async fn admits(&self, sender: Sender) -> bool {
        let Ok(lane) = self.lanes.get_or_insert_with(&sender, || {
            Ok::<_, Infallible>(Arc::new(Lane {
                turns: Semaphore::new(self.width),
                long_waits: Semaphore::new(SHORT_LANE),
            }))
        });
        let (arrived, long_wait) = (Instant::now(), lane.long_waits.try_acquire());
        let limit = match long_wait {
            Ok(_) => LONGEST_WAIT_IN_SHORT_LANE,
            Err(_) => LONGEST_WAIT,
        };
        let turn = async {
            let _in_lane = lane.turns.acquire().await;
            let _among_unverified = match sender {
                Sender::Unverified(_) => Some(self.unverified_turns.acquire().await),
                Sender::Project(_) => None,
            };
            let _in_class = self.turns.acquire().await;
            yield_now().await;
        };
        timeout(limit, turn).await.is_ok() && arrived.elapsed() < limit
    }
}

/// Whether the request may be a waiter's repeat. If such a request is shed, it still goes to the
/// engine, which refuses it but keeps the waiter's place.
fn may_have_place(method: &Method, path: &str) -> bool {
    method == Method::POST && matches!(path.trim_end_matches('/'), "/v1/leases" | "/mcp")
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use futures_util::future::join_all;

    use super::*;

    fn project(number: u128) -> Sender {
        Sender::Project(Uuid::from_u128(number))
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_wait_sheds_the_excess_of_a_flooded_lane_only() {
        let class = &Class::new(OTHERS_WIDTH);
        let calls = |sender, count| join_all((0..count).map(move |_| class.admits(sender)));
        let busy = class.turns.try_acquire_many(2 * OTHERS_WIDTH as u32);
        let stall = async {
            // Lets every call arrive first.
            for _ in 0..100 {
                yield_now().await;
            }
            tokio::time::sleep(2 * LONGEST_WAIT).await;
            drop(busy);
        };
        let (flood, others, ()) =
            tokio::join!(calls(project(0), 200), calls(project(1), 10), stall);
        assert_eq!(flood.iter().filter(|served| **served).count(), SHORT_LANE);
        assert_eq!(others, [true; 10]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_project_passes_a_flood_of_unverified_callers() {
        let (class, served) = (Class::new(OTHERS_WIDTH), RefCell::new(Vec::new()));
        let call = async |sender| {
            assert!(class.admits(sender).await);
            served.borrow_mut().push(sender);
        };
        tokio::join!(
            join_all((0..500).map(Sender::Unverified).map(call)),
            call(project(1))
        );
        assert!(served.borrow()[..100].contains(&project(1)));
    }

    #[tokio::test(start_paused = true)]
    async fn no_call_waits_past_its_deadline() {
        let class = Class::new(1);
        let _busy = class.turns.try_acquire_many(2);
        let began = Instant::now();
        assert!(!class.admits(project(1)).await);
        assert!(began.elapsed() < Duration::from_secs(5));
    }

    #[test]
    fn holders_wait_apart_and_probes_not_at_all() {
        let admission = Admission::new(None);
        let width = |method, path| admission.class(&method, path).map(|class| class.width);
        for path in ["/v1/leases/any/renew", "/v1/leases/any/"] {
            assert_eq!(width(Method::POST, path), Some(HOLDERS_WIDTH), "{path}");
        }
        for path in ["/v1/leases", "/v1/leases/batch/", "/mcp", "/login", "/"] {
            assert_eq!(width(Method::POST, path), Some(OTHERS_WIDTH), "{path}");
        }
        assert_eq!(width(Method::GET, "/v1/leases/any"), Some(OTHERS_WIDTH));
        assert_eq!(width(Method::GET, "/readyz"), None);
    }
}
