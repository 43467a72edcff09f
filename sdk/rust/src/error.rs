//! Every outcome other than success. None of them carries a lease.

use std::fmt;
use std::time::Duration;

use uuid::Uuid;

use crate::wire::{EndReason, Refusal, Status};

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call did not succeed. Each displays as the cause and what to do about it.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Others hold the resource or it is frozen, and any wait has run out.
    #[error("{}", .0.message)]
    Denied(Box<Refusal>),
    /// The work has already been completed. See the refusal's `receipt`, or for a pool its
    /// `exhausted`.
    #[error("{}", .0.message)]
    Completed(Box<Refusal>),
    /// The work has used all its `max_attempts`, and is not completed. See the refusal's `attempts`.
    #[error("{}", .0.message)]
    Exhausted(Box<Refusal>),
    /// A higher `supersede` number waits for the resource or has been granted it. See the refusal's `superseded_by`.
    #[error("{}", .0.message)]
    Superseded(Box<Refusal>),
    /// An admin ended the wait. See the refusal's `cancel_reason`.
    #[error("{}", .0.message)]
    Cancelled(Box<Refusal>),
    /// The lease has ended, or can no longer be trusted. Stop the work.
    #[error(transparent)]
    Lost(#[from] Loss),
    /// The token's lease is not live, or a checkpoint's sequence is below one already saved.
    #[error("{}", .0.message)]
    Stale(Box<Refusal>),
    /// The project has spent its units for the month.
    #[error("{}", .0.message)]
    QuotaExceeded(Box<Refusal>),
    /// Too many calls, and waiting for `Retry-After` would exceed this call's timeout.
    #[error("{}", .0.message)]
    RateLimited(Box<Refusal>),
    /// No answer came in time. The call may have taken effect: repeat it with this `request_id`.
    #[error("{message}")]
    #[non_exhaustive]
    OutcomeUnknown {
        message: String,
        request_id: Option<String>,
    },
    /// No connection could be made, so nothing was sent.
    #[error("{0}")]
    Unreachable(String),
    /// The resource's holders or its policy have set a different capacity.
    #[error("{}", .0.message)]
    CapacityConflict(Box<Refusal>),
    /// The `request_id` has been used for a different request.
    #[error("{}", .0.message)]
    RequestIdConflict(Box<Refusal>),
    /// A value is out of range or too large.
    #[error("{}", .0.message)]
    InvalidRequest(Box<Refusal>),
    /// The API key is wrong, expired or revoked.
    #[error("{} (see FENCEPOST_API_KEY)", .0.message)]
    Unauthorized(Box<Refusal>),
    /// The call is outside the key's role or prefix.
    #[error("{}", .0.message)]
    Forbidden(Box<Refusal>),
    /// This project has no such lease, key or waiter.
    #[error("{}", .0.message)]
    NotFound(Box<Refusal>),
    /// A refusal that this version has no variant for.
    #[error("{message}")]
    #[non_exhaustive]
    Other { status: String, message: String },
    /// Something other than Fencepost answered, or a gateway changed the call on its way.
    #[error("{0}")]
    UnexpectedReply(String),
    /// The SDK cannot be used this way. Every SDK has this outcome, but no call of this crate gives it.
    #[error("{0}")]
    Unsupported(String),
    /// The URL, key or certificate is missing or wrong. Nothing was sent.
    #[error("{0}")]
    Configuration(String),
}

impl Error {
    /// The body of the refusal, with its details: holders, receipt, the field at fault.
    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Denied(refusal)
            | Self::Completed(refusal)
            | Self::Exhausted(refusal)
            | Self::Superseded(refusal)
            | Self::Cancelled(refusal)
            | Self::Stale(refusal)
            | Self::QuotaExceeded(refusal)
            | Self::RateLimited(refusal)
            | Self::CapacityConflict(refusal)
            | Self::RequestIdConflict(refusal)
            | Self::InvalidRequest(refusal)
            | Self::Unauthorized(refusal)
            | Self::Forbidden(refusal)
            | Self::NotFound(refusal) => Some(refusal),
            _ => None,
        }
    }

    /// How long the server asked the caller to wait before it tries again.
    pub fn retry_after(&self) -> Option<Duration> {
        self.refusal()?.retry_after_seconds.map(Duration::from_secs)
    }

    /// Whether the same call may well succeed later, with nothing changed by the caller.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::OutcomeUnknown { .. }
                | Self::Unreachable(_)
                | Self::RateLimited(_)
                | Self::UnexpectedReply(_)
        )
    }

    pub(crate) fn invalid(field: &str, message: impl Into<String>) -> Self {
        let mut refusal = Refusal::new(Status::InvalidRequest, message);
        refusal.field = Some(field.to_owned());
        Self::InvalidRequest(Box::new(refusal))
    }
}

/// Says which lease was lost, and why.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the lease is lost: {detail}")]
#[non_exhaustive]
pub struct Loss {
    pub lease_id: Uuid,
    pub reason: LossReason,
    /// The cause, in words.
    pub detail: String,
}

impl Loss {
    /// The server said that the lease has ended.
    pub(crate) fn ended(lease_id: Uuid, how: Option<EndReason>) -> Self {
        let (reason, detail) = match how {
            Some(EndReason::Released) => (LossReason::Released, "it was released"),
            Some(EndReason::Revoked) => (LossReason::Revoked, "an operator revoked it"),
            _ => (LossReason::Expired, "it expired"),
        };
        Self {
            lease_id,
            reason,
            detail: detail.to_owned(),
        }
    }
}

/// Why a lease is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LossReason {
    /// The server says that it expired.
    Expired,
    /// The server says that it was released.
    Released,
    /// The server says that it was revoked.
    Revoked,
    /// No renewal succeeded before the margin began.
    Deadline,
    /// The lease is about to reach its policy's `max_hold_seconds`.
    MaxHold,
    /// The API key no longer works.
    Unauthorized,
    /// The server does not know the lease.
    NotFound,
    /// The holder stopped renewing it, with [`abandon`](crate::LeaseGuard::abandon).
    Abandoned,
}

impl LossReason {
    /// The word that every Fencepost SDK uses for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Expired => "expired",
            Self::Released => "released",
            Self::Revoked => "revoked",
            Self::Deadline => "deadline",
            Self::MaxHold => "max_hold",
            Self::Unauthorized => "unauthorized",
            Self::NotFound => "not_found",
            Self::Abandoned => "abandoned",
        }
    }
}

impl fmt::Display for LossReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
