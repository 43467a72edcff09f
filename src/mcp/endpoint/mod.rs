//! Streamable HTTP at `/mcp`, with no stored sessions, so any node can take any call.

mod backend;
mod cancellations;
mod server;
mod undelivered_grant;

use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use axum::response::Response;
use axum::routing::post;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use crate::domain::wire::Status;
use crate::domain::{Error, Result};
use crate::engine::Engine;
use crate::http::{ReplyStatus, authenticate, read_body};
use backend::Exchange;
use cancellations::{CallId, Cancellations};
use server::Server;

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");

type Transport = StreamableHttpService<Server, NeverSessionManager>;

/// The parts of a message that concern cancellation. rmcp validates the rest.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    method: String,
    id: Value,
    params: Option<HeadParams>,
}

#[derive(Deserialize)]
struct HeadParams {
    #[serde(default, rename = "requestId")]
    request_id: Value,
}

pub fn router(engine: Engine) -> Router {
    // rmcp's list of allowed hosts protects servers that have no authentication. Here each request
    // needs a key, which a browser never adds by itself, so any host name is safe.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let transport = Transport::new(|| Ok(Server), Arc::default(), config);
    let only_post = async || {
        let message =
            "send MCP messages with POST; this server has no event stream, and no session to end";
        Error::refused(Status::MethodNotAllowed, message)
    };
    Router::new()
        .route("/mcp", post(handle).fallback(only_post))
        .with_state((engine, transport, Cancellations::new()))
}

async fn handle(
    State((engine, transport, cancellations)): State<(Engine, Transport, Cancellations)>,
    request: Request,
) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let body = read_body(&parts, body).await;
    refuse_other_sites(&parts.headers)?;
    let caller = authenticate(&engine, &parts).await?;
    let body = engine.for_current_key(&caller, body).await?;

    let head: Head = serde_json::from_slice(&body).unwrap_or_default();
    let call_id = |id| CallId::new(&caller, header(&parts.headers, SESSION_ID), id);
    if let ("notifications/cancelled", Some(params)) = (head.method.as_str(), &head.params) {
        cancellations.cancel(call_id(&params.request_id));
    }
    // Check the key first, so that a message over the rate limit costs nothing more. A tool call is
    // exempt, because its operation checks the key.
    let key_check = match head.method.as_str() {
        "tools/call" => OnceLock::new(),
        _ => Ok(engine.confirm_key(&caller).await?).into(),
    };
    let exchange = Arc::new(Exchange {
        engine: engine.clone(),
        call: cancellations.open(call_id(&head.id)),
        caller,
        body: body.clone(),
        key_check,
        status: OnceLock::new(),
    });

    // As on the other routes, treat the body as JSON and reply with JSON, whatever the request's headers say.
    let accept = HeaderValue::from_static("application/json, text/event-stream");
    parts.headers.insert(ACCEPT, accept);
    let json = HeaderValue::from_static("application/json");
    parts.headers.insert(CONTENT_TYPE, json);
    parts.extensions.insert(exchange.clone());
    let request = Request::from_parts(parts, Body::from(body));
    let mut response = transport.handle(request).await.map(Body::new);
    match exchange.key_check.get() {
        Some(checked) => checked.clone()?,
        None => engine.confirm_key(&exchange.caller).await?,
    }
    if let Some(&Some(status)) = exchange.status.get() {
        response.extensions_mut().insert(ReplyStatus(status));
    }
    if head.method == "initialize" {
        // The session id is never stored or checked. Clients send it back, which tells their
        // cancellations apart.
        let session_id = HeaderValue::try_from(Uuid::new_v4().to_string());
        response
            .headers_mut()
            .insert(SESSION_ID, session_id.map_err(Error::internal)?);
    }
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
