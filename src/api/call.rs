//! Turns an HTTP request into a call of an operation.

use axum::extract::{FromRequestParts, RawPathParams, Request, State};
use axum::http::Method;
use axum::http::request::Parts;
use axum::response::Response;
use percent_encoding::percent_decode_str;

use crate::domain::caller::Caller;
use crate::domain::fields::common::SESSION_ID;
use crate::domain::fields::{Field, Fields};
use crate::domain::wire::Role;
use crate::domain::{Error, Result};
use crate::engine::Engine;
use crate::http::{authenticate, encoded, read_body};
use crate::ops::Operation;

/// Takes the place of the resource in a path when the query names the resource. Gateways may rewrite
/// paths, but leave queries alone.
const NAME_IN_QUERY: &str = "-";
const SESSION_FIELD: Field = SESSION_ID.named("process_session_id");

pub async fn handle<Op: Operation>(
    State(engine): State<Engine>,
    request: Request,
) -> Result<Response> {
    // Boxed, to keep the future of a waiting call small.
    let (caller, input) = Box::pin(read_request::<Op>(&engine, request)).await?;
    let reply = engine.execute_encoded(&caller, input).await?;
    Ok(encoded(reply.body, reply.units_remaining))
}

pub async fn read_request<Op: Operation>(
    engine: &Engine,
    request: Request,
) -> Result<(Caller, Result<Op>)> {
    let is_change = request.method() != Method::GET && Op::ROLE != Role::Reader;
    let (caller, fields) = read_call(engine, request, Op::FIELDS).await?;
    let input = fields.and_then(|mut fields| {
        // Clients may send `process_session_id` with any change, though only a lease stores it.
        if is_change
            && Op::FIELDS
                .iter()
                .all(|field| field.name != SESSION_FIELD.name)
        {
            fields.check_and_remove(&SESSION_FIELD)?;
        }
        fields.parse::<Op>()
    });
    Ok((caller, input))
}

async fn read_call(
    engine: &Engine,
    request: Request,
    known: &[Field],
) -> Result<(Caller, Result<Fields>)> {
    let (mut parts, body) = request.into_parts();
    // Read first, so that a slow upload does not eat into the call's deadline.
    let body = read_body(&parts, body).await;
    let caller = authenticate(engine, &parts).await?;
    let fields = async { read_fields(&mut parts, &body?, known).await };
    Ok((caller, fields.await))
}

/// The body, the path and the query are one set of fields, so none of them is silently ignored.
pub async fn read_fields(parts: &mut Parts, body: &[u8], known: &[Field]) -> Result<Fields> {
    let mut fields = Fields::from_json(body)?;
    let path = RawPathParams::from_request_parts(parts, &())
        .await
        .map_err(|_| {
            // An input's first field is the one in the path.
            let field = known.first().map_or("path", |field| field.name);
            Error::invalid(
                field,
                format!("{field} in the path must be percent-encoded UTF-8"),
            )
        })?;
    let query = parts.uri.query().unwrap_or_default();
    let pairs = || url::form_urlencoded::parse(query.as_bytes());
    let is_named_in_query = path.iter().any(|pair| pair == ("resource", NAME_IN_QUERY))
        && pairs().any(|(name, _)| name == "resource");
    if !is_named_in_query {
        for (name, value) in &path {
            fields.push_text(name, value);
        }
    } else if percent_decode_str(query).decode_utf8().is_err() {
        // Decoding would replace the bad bytes, and the call would be about another name.
        let message = "resource in the query must be percent-encoded UTF-8";
        return Err(Error::invalid("resource", message));
    }
    for (name, value) in pairs() {
        // An empty name is refused as blank, not taken for the resource that is called "-".
        if !value.is_empty() || (is_named_in_query && name == "resource") {
            fields.push_text(&name, &value);
        }
    }
    if known.iter().any(|field| field.name == "request_id") {
        for header in parts.headers.get_all("idempotency-key") {
            let key = str::from_utf8(header.as_bytes()).map_err(|_| {
                Error::invalid("request_id", "the Idempotency-Key header must be UTF-8")
            })?;
            fields.add_idempotency_key(key)?;
        }
    }
    Ok(fields)
}
