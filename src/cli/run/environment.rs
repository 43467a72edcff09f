//! What the command is told about its lease.

use std::ffi::OsString;
use std::path;
use std::process::Command;

use fencepost_client::wire::Grant;

use crate::cli::client::Resolved;

pub fn command(words: &[OsString], server: &Resolved, grant: &Grant) -> Command {
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .env("FENCEPOST_RESOURCE", &grant.resource)
        .env("FENCEPOST_TOKEN", grant.fencing_token.to_string())
        .env("FENCEPOST_LEASE_ID", grant.lease_id.to_string())
        .env("FENCEPOST_SLOT", grant.slot.to_string())
        // So that `fencepost checkpoint` in the command reaches the same server.
        .env("FENCEPOST_URL", &server.url)
        .env("FENCEPOST_API_KEY", &server.api_key);
    if let Some(Ok(file)) = server.ca_cert.as_ref().map(path::absolute) {
        command.env("FENCEPOST_CA_CERT", file);
    }
    match &grant.checkpoint {
        Some(checkpoint) => command.env("FENCEPOST_CHECKPOINT", checkpoint.data.as_str()),
        // An outer `run` may have set it.
        None => command.env_remove("FENCEPOST_CHECKPOINT"),
    };
    command
}
