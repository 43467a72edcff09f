//! Reads a request's body, within bounds of size and time.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::request::Parts;
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::buffers::SMALL_BYTES;
use super::connections::Connection;
use crate::domain::fields::MAX_BODY_BYTES;
use crate::domain::wire::Status;
use crate::domain::{Error, Result};

/// Many clients see no reply until they have sent everything, so a body that is too large is still
/// read and thrown away, up to this size.
const MAX_DISCARDED_BYTES: u64 = 16 * 1024 * 1024;

/// The memory that a large body uses: its bytes, and the connection's read buffer.
const LARGE_BODY_MEMORY: usize = 2 * MAX_BODY_BYTES;

/// The limits on reading a request's body.
#[derive(Clone)]
pub struct Upload {
    pub timeout: Duration,
    pub connection: Arc<Connection>,
}

pub async fn read_body(parts: &Parts, body: Body) -> Result<Bytes> {
    let Some(upload) = parts.extensions.get::<Upload>() else {
        return Err(Error::internal("no body timeout is set"));
    };
    let too_slow = || {
        Error::refused(
            Status::RequestTimeout,
            "the body did not arrive in time; send it again",
        )
    };
    timeout(upload.timeout, collect(body, &upload.connection))
        .await
        .map_err(|_| too_slow())?
}

/// Refuses a request after reading its body. With the body unread, the connection would close just as
/// the client sends its next request.
pub async fn refuse(request: Request, status: Status, message: &'static str) -> Error {
    let (parts, body) = request.into_parts();
    let _ = read_body(&parts, body).await;
    Error::refused(status, message)
}

async fn collect(mut body: Body, connection: &Connection) -> Result<Bytes> {
    let too_large = || Error::refused(Status::TooLarge, "the body is over 64 KiB; send less");
    let (mut kept, mut length, mut buffer) = (Vec::new(), 0, None);
    while body.size_hint().lower().saturating_add(length) <= MAX_DISCARDED_BYTES {
        let Some(frame) = body.frame().await else {
            return if length > MAX_BODY_BYTES as u64 {
                Err(too_large())
            } else {
                Ok(kept.into())
            };
        };
        let frame = frame.map_err(|_| {
            Error::invalid(
                "body",
                "the body was cut short or badly framed; send it again",
            )
        })?;
        let data = frame.into_data().unwrap_or_default();
        length += data.len() as u64;
        if length <= MAX_BODY_BYTES as u64 {
            kept.extend_from_slice(&data);
        }
        if kept.len() > SMALL_BYTES && buffer.is_none() {
            buffer = Some(connection.buffer(LARGE_BODY_MEMORY));
        }
    }
    Err(too_large())
}
