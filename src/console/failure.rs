//! Why a request to the console cannot go on.

use axum::http::StatusCode;
use axum::response::Response;

use crate::domain::Error;
use crate::domain::wire::Status;

pub enum Failure {
    /// Holds the redirect to the sign-in form.
    SignedOut(Box<Response>),
    Error(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub fn http_status(refusal: Status) -> StatusCode {
    match refusal {
        Status::Unauthorized | Status::Forbidden => StatusCode::FORBIDDEN,
        Status::NotFound => StatusCode::NOT_FOUND,
        Status::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Status::RequestTimeout => StatusCode::REQUEST_TIMEOUT,
        Status::Stale => StatusCode::CONFLICT,
        Status::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Status::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Status::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::BAD_REQUEST,
    }
}
