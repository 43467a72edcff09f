//! Decides what goes first when the node itself is short of processor time.
//!
//! Tasks run in order of arrival, so a whole flood would stand ahead of every step of a renewal.
//! Instead, all requests but a holder's start a few at a time. They wait in a lane picked by their
//! key or cookie, unchecked as yet, so that one client's flood delays and sheds only its own calls.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;
use tokio::task::yield_now;
use tokio::time::{Instant, timeout};
use tower::ServiceExt;

use super::observe::observe;
use crate::domain::caller::Caller;
use crate::domain::{Error, Result};
use crate::engine::Engine;

const LANES: usize = 1_024;
/// So many calls start each time that the runtime has looked for other work.
const NODE_WIDTH: usize = 16;
const LANE_WIDTH: usize = 8;
/// So many calls in a lane may wait for the longer time. A call that waits too long is refused.
const SHORT_LANE: usize = 128;
const LONGEST_WAIT_IN_SHORT_LANE: Duration = Duration::from_secs(4);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// How long a request waited for its turn, and whether it got none.
#[derive(Clone, Copy, Default)]
struct Waited {
    time: Duration,
    is_shed: bool,
}

fn waited(parts: &Parts) -> Waited {
    parts.extensions.get().copied().unwrap_or_default()
}

/// Where a call's deadline counts from. Ask once its body is read: the wait for its turn counts, and
/// the time that the client took to send it does not.
pub fn received_at(parts: &Parts) -> Instant {
    Instant::now() - waited(parts).time
}

/// Call it once the body is read.
pub async fn authenticate(engine: &Engine, parts: &Parts) -> Result<Caller> {
    let key = parts
        .headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    Ok(Caller {
        is_shed: waited(parts).is_shed,
        ..engine.authenticate(key, received_at(parts)).await?
    })
}

pub struct Precedence {
    turns: Semaphore,
    lanes: Vec<Lane>,
    hasher: RandomState,
    /// Answers a refused call, and logs and counts it like any other.
    refusal: Router,
}

struct Lane {
    turns: Semaphore,
    safe_places: Semaphore,
}

impl Precedence {
    pub fn new() -> Arc<Self> {
        let lane = |_| Lane {
            turns: Semaphore::new(LANE_WIDTH),
            safe_places: Semaphore::new(SHORT_LANE),
        };
        let refuse = async || Error::shed();
        Arc::new(Self {
            turns: Semaphore::new(NODE_WIDTH),
            lanes: (0..LANES).map(lane).collect(),
            hasher: RandomState::new(),
            refusal: Router::new()
                .fallback(refuse)
                .layer(middleware::from_fn(observe))
                .with_state(()),
        })
    }

    fn lane(&self, key: Option<&HeaderValue>) -> &Lane {
        &self.lanes[self.hasher.hash_one(key) as usize % LANES]
    }

    /// Waits for a call's turn, and returns whether it is to be served.
    async fn admits(&self, lane: &Lane) -> bool {
        let (arrived, safe_place) = (Instant::now(), lane.safe_places.try_acquire());
        let limit = match safe_place {
            Ok(_) => LONGEST_WAIT_IN_SHORT_LANE,
            Err(_) => LONGEST_WAIT,
        };
        let turn = async {
            let _turns = (lane.turns.acquire().await, self.turns.acquire().await);
            yield_now().await;
        };
        timeout(limit, turn).await.is_ok() && arrived.elapsed() < limit
    }
}

pub async fn take_turns(
    State(precedence): State<Arc<Precedence>>,
    mut request: Request,
    next: Next,
) -> Response {
    if gives_way(request.method(), request.uri().path()) {
        let (arrived, headers) = (Instant::now(), request.headers());
        let lane = precedence.lane(headers.get(AUTHORIZATION).or(headers.get(COOKIE)));
        let is_shed = !precedence.admits(lane).await;
        if is_shed && !may_have_place(request.method(), request.uri().path()) {
            let refusal = precedence.refusal.clone().oneshot(request);
            return refusal.await.into_response();
        }
        let time = arrived.elapsed();
        request.extensions_mut().insert(Waited { time, is_shed });
    }
    next.run(request).await
}

/// A waiter's repeat is refused by the engine, which keeps its place.
fn may_have_place(method: &Method, path: &str) -> bool {
    method == Method::POST && matches!(path.trim_end_matches('/'), "/v1/leases" | "/mcp")
}

/// All but the probes, and the calls that change a lease.
fn gives_way(method: &Method, path: &str) -> bool {
    let path = path.trim_end_matches('/');
    match path.strip_prefix("/v1/leases/") {
        Some(rest) => rest == "batch" || method.is_safe(),
        None => !matches!(path, "/healthz" | "/readyz"),
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_long_wait_sheds_the_excess_of_a_flooded_lane_only() {
        let precedence = Precedence::new();
        let calls = |lane: usize, count: usize| {
            let lane = &precedence.lanes[lane];
            join_all((0..count).map(|_| precedence.admits(lane)))
        };
        let busy = precedence.turns.try_acquire_many(NODE_WIDTH as u32);
        let stall = async {
            // Lets every call arrive first.
            for _ in 0..100 {
                yield_now().await;
            }
            tokio::time::sleep(2 * LONGEST_WAIT).await;
            drop(busy);
        };
        let (flood, others, ()) = tokio::join!(calls(0, 200), calls(1, 10), stall);
        assert_eq!(flood.iter().filter(|served| **served).count(), SHORT_LANE);
        assert_eq!(others, [true; 10]);
    }

    #[tokio::test(start_paused = true)]
    async fn no_call_waits_past_its_deadline() {
        let precedence = Precedence::new();
        let _busy = precedence.turns.try_acquire_many(NODE_WIDTH as u32);
        let began = Instant::now();
        assert!(!precedence.admits(&precedence.lanes[0]).await);
        assert!(began.elapsed() < Duration::from_secs(5));
    }

    #[test]
    fn only_holders_and_probes_go_first() {
        for path in ["/v1/leases/any/renew", "/v1/leases/any/", "/readyz"] {
            assert!(!gives_way(&Method::POST, path), "{path}");
        }
        for path in ["/v1/leases", "/v1/leases/batch/", "/mcp", "/login", "/"] {
            assert!(gives_way(&Method::POST, path), "{path}");
        }
        assert!(gives_way(&Method::GET, "/v1/leases/any"));
    }
}
