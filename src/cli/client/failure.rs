//! How a command fails: one line for a person, an exit code and a JSON body for a script.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use fencepost_client::Error;
use fencepost_client::wire::{JsonText, Refusal};
use serde_json::json;

use super::{blocked, enclosing, freezing, scope};
use crate::cli::text::{moment, printable};

/// The codes from 64 up are those of `sysexits.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Failed = 1,
    Usage = 2,
    Unavailable = 69,
    /// The work is completed or superseded.
    NotNeeded = 73,
    Denied = 75,
    Ended = 76,
    NotAllowed = 77,
    Misconfigured = 78,
    CannotExecute = 126,
    NoSuchCommand = 127,
}

#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
    /// The call may have taken effect, and can be repeated safely with this id.
    pub(super) request_id: Option<String>,
    /// What `--json` prints, unless the reply has been printed already.
    pub(super) body: Option<JsonText>,
}

impl Failure {
    pub fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self {
            exit,
            message: message.into(),
            request_id: None,
            body: None,
        }
    }

    /// A mistake in the command's arguments.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Exit::Usage, message)
    }

    pub fn report(self) -> ExitCode {
        warn(&self.message);
        ExitCode::from(self.exit as u8)
    }
}

/// Prints one line on stderr, and ignores a failure to write it.
pub fn warn(message: impl Display) {
    let line = format!("fencepost: {}\n", printable(&message.to_string()));
    io::stderr().write_all(line.as_bytes()).ok();
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new(Exit::Failed, error.to_string())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let exit = match error {
            Error::Denied(_) | Error::Cancelled(_) => Exit::Denied,
            Error::Completed(ref refusal) if !exhausted(refusal).is_empty() => Exit::Failed,
            Error::Completed(_) | Error::Superseded(_) => Exit::NotNeeded,
            Error::Lost(_) | Error::Stale(_) => Exit::Ended,
            Error::OutcomeUnknown { .. } | Error::Unreachable(_) | Error::UnexpectedReply(_) => {
                Exit::Unavailable
            }
            Error::Unauthorized(_) | Error::Forbidden(_) => Exit::NotAllowed,
            Error::InvalidRequest(_) => Exit::Usage,
            Error::Configuration(_) => Exit::Misconfigured,
            _ => Exit::Failed,
        };
        Self {
            exit,
            message: explanation(&error),
            body: body(&error).ok(),
            request_id: match error {
                Error::OutcomeUnknown { request_id, .. } => request_id,
                _ => None,
            },
        }
    }
}

fn explanation(error: &Error) -> String {
    match error {
        Error::Denied(refusal) => denial(refusal),
        Error::Completed(refusal) => completion(refusal),
        Error::Cancelled(refusal) => format!(
            "an admin cancelled the wait for {}{}",
            refusal.resource.as_deref().unwrap_or("the resource"),
            (refusal.cancel_reason.as_ref()).map_or(String::new(), |reason| format!(": {reason}")),
        ),
        // The server's advice is for API callers. It would mislead here, because each command makes a new id.
        Error::OutcomeUnknown { message, .. } => {
            message.replace(": retry with the same request_id", "")
        }
        _ => error.to_string(),
    }
}

fn denial(refusal: &Refusal) -> String {
    let resource = refusal.resource.as_deref().unwrap_or("the resource");
    if let Some(freeze) = &refusal.frozen {
        let others = refusal.busy.as_ref().filter(|busy| busy.len() > 1);
        let others = others.map_or(String::new(), |busy| {
            format!("; these are busy: {}", some_of(busy))
        });
        return format!(
            "denied: {resource} is {}{others}",
            freezing::explanation(freeze)
        );
    }
    if let Some(pause) = &refusal.pause {
        return format!("denied: {resource} is {}", blocked::paused(pause));
    }
    if let Some(busy) = &refusal.busy {
        return format!(
            "denied, since these are busy: {}; try again later",
            some_of(busy)
        );
    }
    if enclosing::caused(refusal) {
        return format!("denied: {}", enclosing::explanation(resource));
    }
    let blocked = refusal.blocked.as_deref().unwrap_or_default().first();
    let holder = match (refusal.holders.as_deref().unwrap_or_default(), blocked) {
        ([], None) => "is kept for a waiter".to_owned(),
        ([], Some(slot)) => format!("is {}", blocked::explanation(slot)),
        ([first, others @ ..], _) => format!(
            "is held by {} until {}{}",
            scope::holder_with_paths(first),
            moment(first.expires_at),
            if others.is_empty() {
                ""
            } else {
                ", and by others"
            },
        ),
    };
    let advice = match refusal.queue_position {
        Some(place) => format!("--wait ran out at place {place} in the queue"),
        None => "try again later, or queue with --wait".to_owned(),
    };
    let remedy = blocked.map(|slot| format!("; {}", blocked::remedy(slot)));
    format!(
        "denied: {resource} {holder}; {advice}{}",
        remedy.unwrap_or_default()
    )
}

/// Joins the first ten names, and says how many more there are.
pub fn some_of(names: &[String]) -> String {
    join_at_most(10, names)
}

pub fn join_at_most(limit: usize, names: &[String]) -> String {
    match names.split_at_checked(limit) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

fn exhausted(refusal: &Refusal) -> &[String] {
    refusal.exhausted.as_deref().unwrap_or_default()
}

fn completion(refusal: &Refusal) -> String {
    match refusal.exhausted.as_deref() {
        Some([]) => return "every task is completed".to_owned(),
        Some(names) => {
            return format!(
                "no task is left, but these have used all their attempts and are not completed: {}; \
                 to try one again, use `fencepost clear` or raise --max-attempts",
                some_of(names)
            );
        }
        None => {}
    }
    let (Some(resource), Some(receipt)) = (&refusal.resource, &refusal.receipt) else {
        return refusal.message.clone();
    };
    format!(
        "{} was already completed by {} at {}",
        job_name(resource, receipt.run_id.as_deref()),
        receipt.agent_id.as_deref().unwrap_or("another holder"),
        moment(receipt.completed_at),
    )
}

pub fn job_name(resource: &str, run_id: Option<&str>) -> String {
    match run_id {
        Some(run_id) => format!("{resource} (run {run_id})"),
        None => resource.to_owned(),
    }
}

fn body(error: &Error) -> serde_json::Result<JsonText> {
    if let Some(refusal) = error.refusal() {
        return JsonText::of(refusal);
    }
    let message = error.to_string();
    JsonText::of(&match error {
        Error::Lost(loss) => json!({
            "status": "EXPIRED", "message": message, "lease_id": loss.lease_id,
            "reason": loss.reason.as_str(), "expires_at": null,
        }),
        Error::OutcomeUnknown { request_id, .. } => {
            json!({ "status": "UNAVAILABLE", "message": message, "request_id": request_id })
        }
        Error::Other { status, .. } => json!({ "status": status, "message": message }),
        Error::Configuration(_) => json!({ "status": "MISCONFIGURED", "message": message }),
        _ => json!({ "status": "UNAVAILABLE", "message": message }),
    })
}
