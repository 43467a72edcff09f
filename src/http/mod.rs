//! What the front ends share: the listener, reading bodies, errors as JSON, logs and metrics.

mod body;
mod buffers;
mod connections;
mod listener;
mod observe;
mod paths;
mod precedence;
mod reply;
mod socket;
mod tls;

use std::time::Duration;

use axum::extract::Request;
use axum::http::header::ACCEPT;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router, middleware};
use tower_http::catch_panic::CatchPanicLayer;

pub use body::{read_body, refuse};
pub use listener::Listener;
pub use observe::metrics_router;
pub use precedence::{authenticate, received_at};
pub use reply::{ReplyStatus, encoded, json};
pub use tls::Tls;

use crate::domain::Error;
use crate::domain::wire::Status;

/// The whole site, from the routes of its front ends. A browser that strays gets `no_such_page`.
pub fn site(
    front_ends: Router,
    no_such_page: impl Fn() -> Response + Clone + Send + Sync + 'static,
    body_timeout: Duration,
) -> Router {
    let routes = front_ends
        .fallback(async move |request: Request| {
            if wants_page(&request) {
                return no_such_page();
            }
            let message = "there is no such route; /docs lists them";
            refuse(request, Status::NotFound, message)
                .await
                .into_response()
        })
        .layer(Extension(body::BodyTimeout(body_timeout)))
        .layer(CatchPanicLayer::custom(|_| {
            Error::internal("a handler panicked").into_response()
        }))
        .layer(middleware::from_fn(observe::observe));
    // Layers run after routing, so rewriting the path takes a router around the router.
    Router::new()
        .fallback_service(routes)
        .layer(middleware::map_request(paths::normalize))
}

/// The API answers in JSON whatever is asked for.
fn wants_page(request: &Request) -> bool {
    let accept = request
        .headers()
        .get(ACCEPT)
        .and_then(|value| value.to_str().ok());
    request.method().is_safe()
        && !request.uri().path().starts_with("/v1")
        && accept.is_some_and(|accept| accept.starts_with("text/html"))
}
