//! The command's environment: what it is told about its lease, and what it must not inherit.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use fencepost_client::wire::{Checkpoint, Grant};
use serde_json::{Value, json};

use crate::cli::client::{Resolved, enclosing};

/// These variables apply to a single `run`, so the command does not inherit them. They could
/// silently make a nested `run` skip its command, or share its resource with other holders.
const NOT_INHERITED: [&str; 14] = [
    "FENCEPOST_ONCE",
    "FENCEPOST_ONCE_PER",
    "FENCEPOST_MAX_ATTEMPTS",
    "FENCEPOST_RESTART",
    "FENCEPOST_SHARED",
    "FENCEPOST_CAPACITY",
    "FENCEPOST_SEMAPHORE",
    "FENCEPOST_CONFLICT_EXIT_CODE",
    "FENCEPOST_PRIORITY",
    "FENCEPOST_SUPERSEDE",
    "FENCEPOST_MIN_HOLD",
    "FENCEPOST_ANY",
    "FENCEPOST_COUNT",
    "FENCEPOST_LEASE",
];

/// What a shell searches when there is no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// `grants` must not be empty. `agent_id` is the name that the user gave, if any.
pub fn command(
    words: &[OsString],
    server: &Resolved,
    grants: &[&Grant],
    checkpoint: Option<&Checkpoint>,
    agent_id: Option<&str>,
) -> Command {
    let grant = grants[0];
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .env("FENCEPOST_RESOURCE", &grant.resource)
        .env("FENCEPOST_TOKEN", grant.fencing_token.to_string())
        .env("FENCEPOST_LEASE_ID", grant.lease_id.to_string())
        .env("FENCEPOST_SLOT", grant.slot.to_string())
        .env("FENCEPOST_LEASES", leases_json(grants))
        .env(enclosing::VARIABLE, enclosing::with(grants))
        // So that `fencepost checkpoint` in the command reaches the same server.
        .env("FENCEPOST_URL", &server.url)
        .env("FENCEPOST_API_KEY", &server.api_key);
    if let Some(Ok(file)) = server.ca_cert.as_ref().map(path::absolute) {
        command.env("FENCEPOST_CA_CERT", file);
    }
    if let Some(path) = path_with_this_program() {
        command.env("PATH", path);
    }
    for name in NOT_INHERITED {
        command.env_remove(name);
    }
    let checkpoint = checkpoint.map(|saved| saved.data.as_str());
    let attempt = grant.attempt.map(|number| number.to_string());
    for (name, value) in [
        ("FENCEPOST_ATTEMPT", attempt.as_deref()),
        ("FENCEPOST_CHECKPOINT", checkpoint),
        ("FENCEPOST_RUN_ID", grant.run_id.as_deref()),
        ("FENCEPOST_AGENT_ID", agent_id),
    ] {
        match value {
            Some(value) => command.env(name, value),
            // An outer `run` may have set it.
            None => command.env_remove(name),
        };
    }
    command
}

/// It leaves out checkpoints, which together could be too large for a variable.
fn leases_json(grants: &[&Grant]) -> String {
    let lease = |grant: &&Grant| {
        json!({
            "resource": grant.resource, "lease_id": grant.lease_id, "fencing_token": grant.fencing_token,
            "slot": grant.slot, "run_id": grant.run_id, "attempt": grant.attempt,
        })
    };
    Value::from_iter(grants.iter().map(lease)).to_string()
}

/// Under cron and systemd, `PATH` is short and may not lead to `fencepost`. This program's folder
/// goes last, where it hides nothing. `None` leaves `PATH` as it is.
fn path_with_this_program() -> Option<OsString> {
    let has_program = |folder: &Path| folder.join("fencepost").is_file();
    let path = env::var_os("PATH").unwrap_or_else(|| DEFAULT_PATH.into());
    let mut folders: Vec<PathBuf> = env::split_paths(&path).collect();
    if folders.iter().any(|folder| has_program(folder)) {
        return None;
    }
    // It may have been started through a link to a file of another name.
    let as_started = env::args_os().next().map(path::absolute);
    let files = [Some(env::current_exe()), as_started];
    let mut files = files.into_iter().flatten().flatten();
    let file = files.find(|file| file.ends_with("fencepost") && file.is_file())?;
    folders.push(file.parent()?.to_owned());
    env::join_paths(folders).ok()
}
