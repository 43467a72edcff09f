//! Lets holders go first when the node itself is short of processor time.
//!
//! Tasks run in order of arrival, and even a call that is refused must be read. Left alone, a whole
//! flood would stand ahead of every step of a renewal. So other calls start only a few at a time.

use axum::extract::Request;
use tokio::sync::Semaphore;
use tokio::task::yield_now;

/// So many calls start each time that the runtime has looked for other work.
static TURNS: Semaphore = Semaphore::const_new(8);

pub async fn give_way_to_holders(request: Request) -> Request {
    if !names_a_lease(request.uri().path()) {
        let _turn = TURNS.acquire().await;
        yield_now().await;
    }
    request
}

fn names_a_lease(path: &str) -> bool {
    let rest = path.trim_end_matches('/').strip_prefix("/v1/leases/");
    rest.is_some_and(|rest| rest != "batch")
}
