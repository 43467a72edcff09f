//! What every request goes through before it is routed.
//!
//! These steps are plain calls. As layers of the router, each would cost a request several allocations.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::{ConnectInfo, Request};
use axum::http::Uri;
use axum::http::header::ACCEPT;
use axum::response::{IntoResponse, Response};
use axum::{BoxError, Router, middleware};
use futures_util::future::BoxFuture;
use tower::{Service, ServiceExt};
use tower_http::catch_panic::CatchPanicLayer;

use super::admission::Admission;
use super::body::{Upload, refuse};
use super::connections::Connection;
use super::observe::observe;
use crate::domain::Error;
use crate::domain::wire::Status;
use crate::engine::Engine;

const RESOURCES: &str = "/v1/resources/";

/// Builds the whole site from its front ends' routes. A browser gets `no_such_page` for an unknown path.
pub fn site(
    front_ends: Router,
    no_such_page: impl Fn() -> Response + Clone + Send + Sync + 'static,
) -> Router {
    let catch_panic =
        CatchPanicLayer::custom(|_| Error::internal("a handler panicked").into_response());
    front_ends
        .fallback(async move |request: Request| {
            if wants_page(&request) {
                return no_such_page();
            }
            let message = "there is no such route; /docs lists them";
            refuse(request, Status::NotFound, message)
                .await
                .into_response()
        })
        // A layer, since `observe` needs the matched route.
        .layer((middleware::from_fn(observe), catch_panic))
}

/// Whether a browser asks for a page. Paths under `/v1` always get JSON.
fn wants_page(request: &Request) -> bool {
    let accept = request
        .headers()
        .get(ACCEPT)
        .and_then(|value| value.to_str().ok());
    request.method().is_safe()
        && !request.uri().path().starts_with("/v1")
        && accept.is_some_and(|accept| accept.starts_with("text/html"))
}

/// How long a client may take.
#[derive(Clone, Copy)]
pub struct Timeouts {
    /// This timeout also closes a connection that stays idle, or whose client stops reading.
    pub header: Duration,
    pub body: Duration,
}

/// What a listener's connections share.
pub struct Gate {
    admission: Admission,
    pub timeouts: Timeouts,
}

impl Gate {
    pub fn new(engine: Option<Engine>, timeouts: Timeouts) -> Arc<Self> {
        let admission = Admission::new(engine);
        Arc::new(Self {
            admission,
            timeouts,
        })
    }
}

/// Answers the requests of one connection.
#[derive(Clone)]
pub struct ConnectionService {
    pub router: Router,
    pub gate: Arc<Gate>,
    pub connection: Arc<Connection>,
    pub peer: SocketAddr,
}

impl<B> Service<Request<B>> for ConnectionService
where
    B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let Self {
            router,
            gate,
            connection,
            peer,
        } = self.clone();
        let mut request = request.map(|body| connection.begin_request(body));
        request.extensions_mut().insert(ConnectInfo(peer));
        request.extensions_mut().insert(Upload {
            timeout: gate.timeouts.body,
            connection: connection.clone(),
        });
        Box::pin(async move {
            let refusal = gate.admission.await_turn(&mut request).await.err();
            normalize_path(&mut request);
            let response = refusal.unwrap_or(router).oneshot(request).await?;
            Ok(connection.end_request(response).await)
        })
    }
}

/// Accepts paths as people write them: with a trailing slash, or with plain slashes in a resource's name.
fn normalize_path(request: &mut Request) {
    if let Some(path) = normalized(request.uri().path()) {
        let target = match request.uri().query() {
            Some(query) => format!("{path}?{query}"),
            None => path,
        };
        if let Ok(uri) = Uri::try_from(target) {
            *request.uri_mut() = uri;
        }
    }
}

/// Drops a trailing slash, and encodes the slashes of a resource's name: the name is everything up
/// to the route's last word. `None` if nothing changes.
fn normalized(path: &str) -> Option<String> {
    if !path.starts_with("/v1/")
        && !matches!(path, "/healthz/" | "/readyz/" | "/openapi.json/" | "/mcp/")
    {
        return None;
    }
    let trimmed = path.trim_end_matches('/');
    match trimmed
        .strip_prefix(RESOURCES)
        .and_then(|rest| rest.rsplit_once('/'))
    {
        Some((name, word)) if name.contains('/') => {
            Some(format!("{RESOURCES}{}/{word}", name.replace('/', "%2F")))
        }
        _ => (trimmed != path).then(|| trimmed.to_owned()),
    }
}
