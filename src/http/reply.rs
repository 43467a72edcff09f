//! Answers and errors as HTTP.

use axum::Json;
use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONNECTION, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::domain::Error;
use crate::domain::answer::Encoded;
use crate::domain::wire::Status;

/// The `status` in a reply's body, for the log and the metrics.
#[derive(Clone, Copy)]
pub struct ReplyStatus(pub Status);

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let units_remaining = match self {
            Self::Refused {
                units_remaining, ..
            } => units_remaining,
            Self::Unavailable { .. } => None,
        };
        // Close the connection if part of the body may be unread. Also close it if the project is over
        // its share, since its extra connections would evict other projects' idle ones.
        let closes = matches!(self.status(), Status::TooLarge | Status::RequestTimeout)
            || self.is_over_share();
        let refusal = self.into_refusal();
        let mut response = json(&refusal, units_remaining);
        *response.status_mut() = http_status(refusal.status);
        response.extensions_mut().insert(refusal.status);
        if let Some(seconds) = refusal.retry_after_seconds {
            response.headers_mut().insert(RETRY_AFTER, seconds.into());
        }
        if closes {
            response
                .headers_mut()
                .insert(CONNECTION, HeaderValue::from_static("close"));
        }
        if refusal.status == Status::Unauthorized {
            response
                .headers_mut()
                .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

pub fn json(body: &impl Serialize, units_remaining: Option<i64>) -> Response {
    with_headers(Json(body).into_response(), units_remaining)
}

pub fn encoded(reply: Encoded, units_remaining: Option<i64>) -> Response {
    let content_type = [(CONTENT_TYPE, HeaderValue::from_static("application/json"))];
    let mut response = (content_type, Body::from(reply.json)).into_response();
    if let Some(status) = reply.status {
        response.extensions_mut().insert(ReplyStatus(status));
    }
    with_headers(response, units_remaining)
}

fn with_headers(mut response: Response, units_remaining: Option<i64>) -> Response {
    response
        .headers_mut()
        .insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    if let Some(units) = units_remaining {
        response
            .headers_mut()
            .insert("x-units-remaining", units.into());
    }
    response
}

fn http_status(refusal: Status) -> StatusCode {
    match refusal {
        Status::InvalidRequest => StatusCode::BAD_REQUEST,
        Status::Unauthorized => StatusCode::UNAUTHORIZED,
        Status::Forbidden => StatusCode::FORBIDDEN,
        Status::NotFound => StatusCode::NOT_FOUND,
        Status::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Status::RequestTimeout => StatusCode::REQUEST_TIMEOUT,
        Status::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Status::RateLimited | Status::QuotaExceeded => StatusCode::TOO_MANY_REQUESTS,
        Status::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::CONFLICT,
    }
}
