//! The server's error type. `http::reply` turns it into a response.

use std::fmt::Display;
use std::time::Duration;

use super::wire::{Refusal, Status};

const OVER_SHARE: &str = "the project has reached its share of the node's open calls";

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The call had no effect, for a reason that the caller may see.
    #[error("{}", refusal.message)]
    Refused {
        refusal: Box<Refusal>,
        units_remaining: Option<i64>,
    },
    /// The outcome is unknown. `summary` is for the caller, `cause` only for the log.
    #[error("{summary}: {cause}")]
    Unavailable {
        fault: Fault,
        summary: &'static str,
        cause: String,
    },
}

/// Where to look for the cause of a 503.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The node turned the call away, and its statement was never sent.
    Overload,
    Database,
    /// Another service, such as Stripe.
    Upstream,
    /// A bug, or an installation that was tampered with.
    Internal,
}

impl Fault {
    fn label(self) -> &'static str {
        match self {
            Self::Overload => "overload",
            Self::Database => "database",
            Self::Upstream => "upstream",
            Self::Internal => "internal",
        }
    }
}

impl Error {
    pub fn refused(status: Status, message: impl Into<String>) -> Self {
        Refusal::new(status, message).into()
    }

    pub fn invalid(field: &str, message: impl Into<String>) -> Self {
        let mut refusal = Refusal::new(Status::InvalidRequest, message);
        refusal.field = Some(field.to_owned());
        refusal.into()
    }

    pub fn rate_limited(retry_after: Duration) -> Self {
        let message = "too many calls for this project's plan; wait for Retry-After and try again";
        let mut refusal = Refusal::new(Status::RateLimited, message);
        refusal.retry_after_seconds = Some(retry_after.as_secs() + 1);
        refusal.into()
    }

    pub fn fault(fault: Fault, summary: &'static str, cause: impl Display) -> Self {
        Self::Unavailable {
            fault,
            summary,
            cause: cause.to_string(),
        }
    }

    /// An error that is the database's fault.
    pub fn unavailable(summary: &'static str, cause: impl Display) -> Self {
        Self::fault(Fault::Database, summary, cause)
    }

    pub fn overloaded(cause: &str) -> Self {
        Self::fault(Fault::Overload, "the node is overloaded", cause)
    }

    pub fn over_share(cause: impl Display) -> Self {
        Self::fault(Fault::Overload, OVER_SHARE, cause)
    }

    pub fn is_over_share(&self) -> bool {
        matches!(
            self,
            Self::Unavailable {
                summary: OVER_SHARE,
                ..
            }
        )
    }

    /// For a call that waited too long for the processor.
    pub fn shed() -> Self {
        Self::overloaded("calls come faster than the node can read them")
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::fault(Fault::Internal, "the node had an internal error", cause)
    }

    /// Whether the node turned the call away, in which case its statement was never sent.
    pub fn is_overload(&self) -> bool {
        matches!(self, Self::Unavailable { fault, .. } if *fault == Fault::Overload)
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Refused { refusal, .. } => refusal.status,
            Self::Unavailable { .. } => Status::Unavailable,
        }
    }

    /// Makes the refusal that the caller sees, and logs any cause that the caller must not see.
    pub fn into_refusal(self) -> Refusal {
        match self {
            Self::Refused { refusal, .. } => *refusal,
            Self::Unavailable {
                fault,
                summary,
                cause,
            } => {
                let label = fault.label();
                match fault {
                    Fault::Internal => tracing::error!(fault = label, ?cause, "{summary}"),
                    _ => tracing::warn!(fault = label, ?cause, "{summary}"),
                }
                #[cfg(feature = "server")]
                metrics::counter!("fencepost_unavailable_total", "fault" => label).increment(1);
                let advice = "the outcome is unknown: retry with the same request_id";
                let mut refusal = Refusal::new(Status::Unavailable, format!("{summary}; {advice}"));
                refusal.retry_after_seconds = Some(1);
                refusal
            }
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused {
            refusal: Box::new(refusal),
            units_remaining: None,
        }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::internal(error)
    }
}
