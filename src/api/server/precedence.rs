//! Decides what goes first when the node itself is short of processor time.
//!
//! Tasks run in order of arrival, so a whole flood would stand ahead of every step of a renewal.
//! Instead, API calls that name no lease start a few at a time. They wait in a lane picked by their
//! key, unchecked as yet, so that one key's flood delays and sheds only that key's calls.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::http::header::AUTHORIZATION;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;
use tokio::task::yield_now;
use tower::ServiceExt;

use crate::api::observe::observe;
use crate::domain::Error;

const LANES: usize = 1_024;
/// So many calls start each time that the runtime has looked for other work.
const NODE_WIDTH: usize = 16;
const LANE_WIDTH: usize = 8;
/// So many calls in a lane are never refused. The others are, unread, if they waited too long.
const SHORT_LANE: usize = 128;
const LONGEST_WAIT: Duration = Duration::from_secs(1);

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
        let refuse = async || Error::overloaded("calls come faster than the node can read them");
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
        let _turns = (lane.turns.acquire().await, self.turns.acquire().await);
        yield_now().await;
        safe_place.is_ok() || arrived.elapsed() < LONGEST_WAIT
    }
}

pub async fn take_turns(
    State(precedence): State<Arc<Precedence>>,
    request: Request,
    next: Next,
) -> Response {
    if gives_way(request.uri().path()) {
        let lane = precedence.lane(request.headers().get(AUTHORIZATION));
        if !precedence.admits(lane).await {
            let refusal = precedence.refusal.clone().oneshot(request);
            return refusal.await.into_response();
        }
    }
    next.run(request).await
}

fn gives_way(path: &str) -> bool {
    match path.trim_end_matches('/').strip_prefix("/v1/leases/") {
        Some(rest) => rest == "batch",
        None => path.starts_with("/v1/"),
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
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
            tokio::time::sleep(LONGEST_WAIT).await;
            drop(busy);
        };
        let (flood, others, ()) = tokio::join!(calls(0, 200), calls(1, 10), stall);
        assert_eq!(flood.iter().filter(|served| **served).count(), SHORT_LANE);
        assert_eq!(others, [true; 10]);
    }
}
