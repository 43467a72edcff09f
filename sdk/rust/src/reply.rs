//! Reads an HTTP reply as a value, or as the error that it stands for.

use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::echo::Subject;
use crate::wire::{Refusal, Status};
use crate::{Error, Loss, Result};

/// Several times the largest page of a list.
const MAX_BODY_BYTES: usize = 32 << 20;

pub(crate) struct Reply {
    code: StatusCode,
    retry_after_seconds: Option<u32>,
    body: Vec<u8>,
}

/// The two fields that a refusal has in every version of the server.
#[derive(Deserialize)]
struct BasicRefusal {
    status: String,
    message: String,
}

impl Reply {
    pub(crate) async fn read(mut response: Response) -> reqwest::Result<Self> {
        let retry_after = response.headers().get(RETRY_AFTER);
        let mut reply = Self {
            code: response.status(),
            retry_after_seconds: retry_after.and_then(|value| value.to_str().ok()?.parse().ok()),
            body: Vec::new(),
        };
        while reply.body.len() < MAX_BODY_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            reply.body.extend_from_slice(&chunk);
        }
        Ok(reply)
    }

    pub(crate) fn retry_after(&self) -> Duration {
        Duration::from_secs(self.retry_after_seconds.unwrap_or(0).into())
    }

    pub(crate) fn code(&self) -> StatusCode {
        self.code
    }

    /// Checks that the reply is about `subject`. Refusals are checked too, since a `COMPLETED` for
    /// another name would make the caller skip its work.
    pub(crate) fn ensure_about(&self, subject: &Subject, url: &str) -> Result<()> {
        match subject.mismatch(&self.body) {
            None => Ok(()),
            Some(other) => Err(Error::UnexpectedReply(format!(
                "{url} answered about {other}: a gateway on the way alters calls or mixes up replies"
            ))),
        }
    }

    pub(crate) fn decode<T: DeserializeOwned>(
        &self,
        url: &str,
        request_id: Option<&str>,
    ) -> Result<T> {
        let foreign = || {
            Error::UnexpectedReply(format!(
                "{url} answered HTTP {}, but not as Fencepost does: check FENCEPOST_URL",
                self.code.as_u16()
            ))
        };
        if self.code.is_success() {
            return serde_json::from_slice(&self.body).map_err(|_| foreign());
        }
        Err(self.refusal(url, request_id).unwrap_or_else(foreign))
    }

    fn refusal(&self, url: &str, request_id: Option<&str>) -> Option<Error> {
        // A gateway's own errors may also have `status` and `message`, with a status such as
        // "error" or "404".
        let is_word = |status: &str| status.bytes().all(|it| matches!(it, b'A'..=b'Z' | b'_'));
        let basic = serde_json::from_slice::<BasicRefusal>(&self.body).ok();
        let basic = basic.filter(|basic| is_word(&basic.status));
        // A 5xx, 408 or 429 may come from a proxy, and then has no message from Fencepost.
        let message = || match &basic {
            Some(basic) => basic.message.clone(),
            None => format!(
                "{url} answered HTTP {}: try again later",
                self.code.as_u16()
            ),
        };
        if self.code.is_server_error() || self.code == StatusCode::REQUEST_TIMEOUT {
            return Some(Error::OutcomeUnknown {
                message: message(),
                request_id: request_id.map(str::to_owned),
            });
        }
        let known = serde_json::from_slice(&self.body).ok().and_then(typed);
        if known.is_none() && self.code == StatusCode::TOO_MANY_REQUESTS {
            let mut refusal = Refusal::new(Status::RateLimited, message());
            refusal.retry_after_seconds = self.retry_after_seconds.map(u64::from);
            return typed(refusal);
        }
        known.or(basic.map(|BasicRefusal { status, message }| Error::Other { status, message }))
    }
}

fn typed(refusal: Refusal) -> Option<Error> {
    let variant = match refusal.status {
        Status::Expired => return Some(Loss::ended(refusal.lease_id?, refusal.reason).into()),
        Status::Denied => Error::Denied,
        Status::Completed => Error::Completed,
        Status::Exhausted => Error::Exhausted,
        Status::Superseded => Error::Superseded,
        Status::Cancelled => Error::Cancelled,
        Status::Stale => Error::Stale,
        Status::QuotaExceeded => Error::QuotaExceeded,
        Status::RateLimited => Error::RateLimited,
        Status::CapacityConflict => Error::CapacityConflict,
        Status::RequestIdConflict => Error::RequestIdConflict,
        Status::InvalidRequest | Status::TooLarge => Error::InvalidRequest,
        Status::Unauthorized => Error::Unauthorized,
        Status::Forbidden => Error::Forbidden,
        Status::NotFound => Error::NotFound,
        _ => return None,
    };
    Some(variant(Box::new(refusal)))
}

/// Refuses a 2xx with any other status, such as one that a later server adds, so that it cannot
/// pass for a success.
pub(crate) fn expect_status(got: Status, wanted: Status) -> Result<()> {
    if got == wanted {
        return Ok(());
    }
    Err(Error::Other {
        status: got.to_string(),
        message: format!("the server answered {got} in place of {wanted}: upgrade this client"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Grant;

    fn error_of(code: u16, body: &str) -> Error {
        let reply = Reply {
            code: StatusCode::from_u16(code).unwrap(),
            retry_after_seconds: Some(7),
            body: body.into(),
        };
        reply.decode::<Grant>("http://x", Some("r1")).unwrap_err()
    }

    #[test]
    fn a_status_from_a_later_server_keeps_its_word_and_message() {
        let error = error_of(409, r#"{"status":"DRAINED","message":"fill it","new":1}"#);
        assert!(matches!(&error, Error::Other { status, .. } if status == "DRAINED"));
        assert_eq!(error.to_string(), "fill it");
    }

    #[test]
    fn passing_faults_are_known_by_their_code_whoever_words_them() {
        for body in ["<html>", r#"{"status":"DRAINING","message":"m"}"#] {
            assert!(matches!(
                error_of(502, body),
                Error::OutcomeUnknown { request_id: Some(id), .. } if id == "r1"
            ));
            let limited = error_of(429, body);
            assert!(matches!(limited, Error::RateLimited(_)));
            assert_eq!(limited.retry_after(), Some(Duration::from_secs(7)));
        }
    }

    #[test]
    fn another_service_is_never_taken_for_a_grant_or_a_loss() {
        for (code, body) in [(200, "ok"), (200, "{}"), (302, ""), (404, "<html>")] {
            assert!(matches!(error_of(code, body), Error::UnexpectedReply(_)));
        }
    }
}
