//! Gives the lease back once the command's group has gone, and settles the exit code.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::time::Duration;

use fencepost_client::LeaseGuard;
use fencepost_client::wire::JsonText;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::getpgrp;
use serde_json::json;

use super::signals::{self, Signals};
use super::supervisor::Ending;
use super::terminal::Holder;
use crate::cli::client::{Exit, Failure, warn};

/// How long a release may still take once the user has asked to quit.
const LAST_RELEASE_TIME: Duration = Duration::from_secs(2);

pub async fn give_back(
    lease: LeaseGuard,
    ending: &Ending,
    once: bool,
    signals: &mut Signals,
) -> Result<ExitCode, Failure> {
    let resource = lease.grant().resource.clone();
    let completes = once && ending.status.success() && ending.stopped_by.is_none();
    let release = async {
        match (once, completes) {
            (false, _) => lease.release().await,
            (true, true) => lease.complete(None).await,
            (true, false) => lease.fail(cause_of_failure(ending)).await,
        }
    };
    let interrupted = async {
        signals.request_to_quit().await;
        tokio::time::sleep(LAST_RELEASE_TIME).await;
    };
    let released = tokio::select! {
        released = release => released.map_err(Failure::from),
        () = interrupted => Err(Failure::new(Exit::Unavailable, "interrupted")),
    };
    if ending.loss_reported {
        return Ok(ExitCode::from(Exit::Ended as u8));
    }
    if let Some(signal) = ending.stopped_by {
        warn(format!(
            "{resource} is not marked completed: the command exited 0, but {signal} had told it \
             to stop; run it again to finish the job"
        ));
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
    Ok(pass_on(ending))
}

fn cause_of_failure(ending: &Ending) -> Option<JsonText> {
    let cause = match ending_signal(ending) {
        Some(number) => {
            let name = Signal::try_from(number).map(|signal| signal.to_string());
            json!({ "signal": name.unwrap_or_else(|_| format!("signal {number}")) })
        }
        None => json!({ "exit_code": ending.status.code() }),
    };
    JsonText::of(&cause).ok()
}

fn ending_signal(ending: &Ending) -> Option<i32> {
    // With `--once`, exit 0 means completed. A job that was stopped ends as if the signal killed it.
    let stopped_by = ending.stopped_by.map(|signal| signal as i32);
    stopped_by.or(ending.status.signal())
}

fn pass_on(ending: &Ending) -> ExitCode {
    let signal = ending_signal(ending);
    // A shell gives up a loop or a script only if Ctrl-C reached it and killed its child.
    if signal == Some(Signal::SIGINT as i32) && ending.terminal != Holder::Neither {
        if ending.terminal == Holder::Command {
            killpg(getpgrp(), Signal::SIGINT).ok();
        }
        return signals::die_of(Signal::SIGINT);
    }
    let code = signal.map(|signal| 128 + signal).or(ending.status.code());
    code.map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}
