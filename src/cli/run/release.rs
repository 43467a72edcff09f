//! Releases the leases once the command's processes have ended, records the outcome, and chooses
//! the exit code.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::time::Duration;

use fencepost_client::wire::JsonText;
use fencepost_client::{Client, Error, LeaseGroup};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::getpgrp;
use serde_json::{Value, json};

use super::signals::{self, Signals};
use super::supervisor::Ending;
use super::terminal::Holder;
use crate::cli::client::{Exit, Failure, enclosing, warn};

/// How long a release may still take once the user has asked to quit.
pub const RELEASE_TIMEOUT_AFTER_QUIT: Duration = Duration::from_secs(2);

/// `resource` names the leases in messages.
pub async fn release(
    lease: LeaseGroup,
    resource: &str,
    ending: &Ending,
    once: bool,
    signals: &mut Signals,
) -> Result<ExitCode, Failure> {
    let is_job = once || lease.leases()[0].grant().run_id.is_some();
    let cause = cause_of_failure(ending, once, is_job);
    let completes = once && cause.is_none();
    let release = async {
        match &cause {
            Some(cause) => lease.fail(JsonText::of(cause).ok()).await,
            None if completes => lease.complete(None).await,
            None => lease.release().await,
        }
    };
    let released = unless_interrupted(release, signals).await;
    if ending.is_lost {
        return Ok(ExitCode::from(Exit::Ended as u8));
    }
    if ending.status.success() {
        explain_unfinished(ending, resource, once);
    }
    if let Err(Failure { exit, message, .. }) = released {
        if exit == Exit::Ended {
            let message = format!("{resource}: {message}, before the command ended");
            return Err(Failure::new(exit, message));
        } else if completes {
            let doubt =
                format!("the command succeeded, but {resource} may not be marked completed");
            return Err(Failure::new(exit, format!("{doubt}: {message}")));
        }
        warn(format!(
            "the lease on {resource} is left to expire: {message}"
        ));
    }
    Ok(exit_code(ending, once))
}

/// For `--lease`: renews the lease, so that the next step has its whole TTL. The lease is released
/// only if it is lost.
pub async fn leave_held(
    lease: LeaseGroup,
    client: &Client,
    ending: &Ending,
    signals: &mut Signals,
) -> Result<ExitCode, Failure> {
    let grant = lease.leases()[0].grant().clone();
    let resource = &grant.resource;
    if !ending.is_lost {
        match unless_interrupted(client.renew(grant.lease_id), signals).await {
            Err(Failure {
                exit: Exit::Ended,
                message,
                ..
            }) => warn(format!("{resource}: {message}, before the command ended")),
            renewed => {
                lease.abandon();
                if let Err(failure) = renewed {
                    warn(format!(
                        "the lease on {resource} was not renewed for the next step: {}",
                        failure.message
                    ));
                }
                if ending.status.success() {
                    explain_unfinished(ending, resource, false);
                }
                return Ok(exit_code(ending, false));
            }
        }
    }
    // An enclosing `run` may still be working under this lease.
    if enclosing::has_token(grant.fencing_token) {
        lease.abandon();
    } else {
        let cause =
            cause_of_failure(ending, false, false).and_then(|cause| JsonText::of(&cause).ok());
        unless_interrupted(lease.fail(cause), signals).await.ok();
    }
    Ok(ExitCode::from(Exit::Ended as u8))
}

async fn unless_interrupted<T>(
    call: impl Future<Output = Result<T, Error>>,
    signals: &mut Signals,
) -> Result<T, Failure> {
    let interrupted = async {
        signals.request_to_quit().await;
        tokio::time::sleep(RELEASE_TIMEOUT_AFTER_QUIT).await;
    };
    tokio::select! {
        answered = call => answered.map_err(Failure::from),
        () = interrupted => Err(Failure::new(Exit::Unavailable, "interrupted")),
    }
}

/// For a command that never started.
pub async fn release_unused(lease: LeaseGroup, failure: &Failure) {
    let error = match failure.exit {
        Exit::NoSuchCommand => "command not found",
        Exit::CannotExecute => "command not executable",
        _ => "command not started",
    };
    let cause = json!({ "error": error });
    lease.fail(JsonText::of(&cause).ok()).await.ok();
}

/// `is_job` means that the command has work to finish. Any other command may be a service, for
/// which being stopped is not a failure.
fn cause_of_failure(ending: &Ending, once: bool, is_job: bool) -> Option<Value> {
    let signal = ending_signal(ending, once);
    let was_stopped = ending.stop_request.is_some() || signal == Some(Signal::SIGINT as i32);
    if ending.is_lost {
        // If the lease guard knows of the loss, it records its own reason instead.
        Some(json!({ "error": "lease lost: deadline" }))
    } else if was_stopped && !is_job {
        None
    } else if let Some(number) = signal {
        let name = Signal::try_from(number).map(|signal| signal.to_string());
        Some(json!({ "signal": name.unwrap_or_else(|_| format!("signal {number}")) }))
    } else if !ending.status.success() {
        Some(json!({ "exit_code": ending.status.code() }))
    } else {
        let leftover = ending.leftover.as_ref().filter(|_| is_job)?;
        Some(json!({ "error": format!("left running: {leftover}") }))
    }
}

/// For a command that exited 0.
fn explain_unfinished(ending: &Ending, resource: &str, once: bool) {
    let verdict = match once {
        true => format!("{resource} is not marked completed: "),
        false => String::new(),
    };
    if let Some(signal) = ending.stop_request {
        warn(format!(
            "{verdict}the command exited 0, but {signal} had told it to stop; \
             run it again to finish the job"
        ));
    } else if let Some(leftover) = &ending.leftover {
        warn(format!(
            "{verdict}the command exited 0 but left processes running, such as {leftover}, which \
             were stopped; have it wait for them or stop them, or start a daemon with setsid"
        ));
    }
}

fn ending_signal(ending: &Ending, once: bool) -> Option<i32> {
    // With `--once`, exit 0 means completed. A job that was stopped ends as if the signal killed it.
    let stopped_by = (ending.stop_request).filter(|_| once && ending.status.success());
    (stopped_by.map(|signal| signal as i32)).or(ending.status.signal())
}

fn exit_code(ending: &Ending, once: bool) -> ExitCode {
    let signal = ending_signal(ending, once);
    // A shell aborts a loop or a script only if it received the SIGINT too, and its child died of
    // that signal.
    if signal == Some(Signal::SIGINT as i32) && ending.terminal != Holder::Neither {
        if ending.terminal == Holder::Command {
            killpg(getpgrp(), Signal::SIGINT).ok();
        }
        return signals::die_of(Signal::SIGINT);
    }
    match signal.map(|signal| 128 + signal).or(ending.status.code()) {
        Some(0) if once && ending.leftover.is_some() => ExitCode::FAILURE,
        Some(code) => ExitCode::from(code as u8),
        None => ExitCode::FAILURE,
    }
}
