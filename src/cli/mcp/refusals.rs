//! Gives each way in which a call can fail the form that it has at `/mcp`.

use fencepost_client::Error;
use fencepost_client::wire::{Refusal, Status};
use serde_json::{Value, json};
use uuid::Uuid;

use super::session::Session;
use crate::domain;
use crate::mcp::results::ToolReply;

pub enum Failed {
    /// By this process. Nothing was sent, or the answer was not awaited.
    Refused(domain::Error),
    Client(Error),
}

impl From<domain::Error> for Failed {
    fn from(error: domain::Error) -> Self {
        Self::Refused(error)
    }
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self::Client(error)
    }
}

impl Failed {
    pub fn refused(status: Status, message: impl Into<String>) -> Self {
        domain::Error::refused(status, message).into()
    }

    pub fn into_reply(self, session: &Session) -> ToolReply {
        let error = match self {
            Self::Refused(error) => return ToolReply::error(&error.into_refusal()),
            Self::Client(error) => error,
        };
        if let Some(refusal) = error.refusal() {
            return ToolReply::error(&session.with_own_ids(refusal.clone()));
        }
        let message = error.to_string();
        match error {
            Error::Lost(loss) => {
                ToolReply::error(&expired(loss.lease_id, loss.reason.as_str(), &loss.detail))
            }
            Error::Other { status, .. } => {
                ToolReply::error(&json!({"status": status, "message": message}))
            }
            _ => {
                let mut refusal = Refusal::new(Status::Unavailable, message);
                refusal.retry_after_seconds = Some(1);
                ToolReply::error(&refusal)
            }
        }
    }
}

/// The answer about a lease that is lost.
pub fn expired(lease_id: Uuid, reason: &str, message: &str) -> Value {
    json!({
        "status": Status::Expired,
        "lease_id": lease_id,
        "reason": reason,
        "message": message,
        "expires_at": null,
        "valid_for_ms": 0,
        "renewable": false,
    })
}
