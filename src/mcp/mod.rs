//! The MCP front end: Streamable HTTP at `/mcp`, with no sessions, so any node can take any call.

mod arguments;
mod calls;
mod server;
mod tools;

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use axum::response::Response;
use axum::routing::post;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};

use crate::api::read_body;
use crate::domain::caller::Caller;
use crate::domain::wire::Status;
use crate::domain::{Error, Result};
use crate::service::Service;
use server::Server;

type Transport = StreamableHttpService<Server, NeverSessionManager>;

/// What a tool call needs from its HTTP request.
#[derive(Clone)]
struct Envelope {
    caller: Caller,
    body: Bytes,
}

pub fn router(service: Service) -> Router {
    // The list of hosts protects servers that trust whoever reaches them. Here each request needs a
    // key, which a browser never adds by itself, so any host name will do.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let server = Server(service.clone());
    let transport = Transport::new(move || Ok(server.clone()), Arc::default(), config);
    let only_post = async || {
        let message = "send MCP messages with POST; this server has no sessions or event stream";
        Error::refused(Status::MethodNotAllowed, message)
    };
    Router::new()
        .route("/mcp", post(handle).fallback(only_post))
        .with_state((service, transport))
}

async fn handle(
    State((service, transport)): State<(Service, Transport)>,
    request: Request,
) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let body = read_body(&parts, body).await;
    refuse_other_sites(&parts.headers)?;
    let authorization = header(&parts.headers, AUTHORIZATION);
    let caller = service.authenticate(authorization).await?;
    let body = body?;

    // As on the other routes, a body is JSON whatever it is called, and so is every reply.
    let accept = HeaderValue::from_static("application/json, text/event-stream");
    parts.headers.insert(ACCEPT, accept);
    let json = HeaderValue::from_static("application/json");
    parts.headers.insert(CONTENT_TYPE, json);
    parts.extensions.insert(Envelope {
        caller,
        body: body.clone(),
    });
    let request = Request::from_parts(parts, Body::from(body));
    let mut response = transport.handle(request).await.map(Body::new);
    let no_store = HeaderValue::from_static("no-store");
    response.headers_mut().insert(CACHE_CONTROL, no_store);
    Ok(response)
}

/// MCP requires this of every server.
fn refuse_other_sites(headers: &HeaderMap) -> Result<()> {
    if !headers.contains_key(ORIGIN) {
        return Ok(());
    }
    let origin = header(headers, ORIGIN).and_then(|origin| origin.split_once("://"));
    match origin.zip(header(headers, HOST)) {
        Some(((_, site), host)) if site.eq_ignore_ascii_case(host) => Ok(()),
        _ => Err(Error::refused(
            Status::Forbidden,
            "a page of another site may not call /mcp; send no Origin header, or this server's own",
        )),
    }
}

fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
