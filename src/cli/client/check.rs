//! `check`.

use std::env;
use std::ffi::OsString;

use clap::{Args, ValueHint};
use fencepost_client::wire::{BlockedSlot, Conflicts, ConflictsRequest, FencingToken, Holder};
use fencepost_client::{Client, Error};
use serde::Serialize;
use uuid::Uuid;

use super::output::Output;
use super::{Action, Exit, Failure, enclosing, file_names, scope, status};
use crate::cli::text::Text;

const MAX_PATHS_PER_CALL: usize = 100;
/// The server accepts 16 KiB of paths. The margin allows for paths that grow when they are normalised.
const MAX_BYTES_PER_CALL: usize = 12 * 1024;
const HOLDERS_NAMED: usize = 10;

#[derive(Args)]
#[command(
    after_help = "Example: git diff --cached --name-only --no-renames -z | fencepost check repo -"
)]
pub struct Check {
    resource: String,
    /// Any number of paths from the root of the tree, or - for file names on stdin, ended by line breaks or NULs
    #[arg(value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<OsString>,
    /// Leave out this agent's leases. The one in FENCEPOST_LEASE_ID, and those of a `run` that this
    /// command is inside, are always left out
    #[arg(long, env = "FENCEPOST_AGENT_ID", value_name = "NAME")]
    agent_id: Option<String>,
}

/// The replies of several `conflicts` calls, merged into the shape of a single reply.
#[derive(Serialize)]
struct Findings {
    resource: String,
    holders: Vec<Holder>,
    blocked: Vec<BlockedSlot>,
}

impl Action for Check {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let mut findings = Findings {
            resource: self.resource.clone(),
            holders: Vec::new(),
            blocked: Vec::new(),
        };
        for paths in split_into_calls(file_names::paths(self.paths)?) {
            let mut request = ConflictsRequest::new(&self.resource).paths(paths);
            request.except_agent_id = self.agent_id.clone();
            findings.add(client.conflicts(request).await?);
        }
        findings
            .holders
            .retain(|holder| !enclosing::includes(holder));
        if !findings.holders.is_empty()
            && let Some(own) = own_token(client, &self.resource).await?
        {
            (findings.holders).retain(|holder| holder.fencing_token != own);
        }
        output.show(&findings, |found| {
            status::with_holders(Text::default(), &found.holders)
        })?;
        if findings.holders.is_empty() {
            return Ok(());
        }
        let named = findings.holders.iter().take(HOLDERS_NAMED);
        let mut names: Vec<_> = named.map(scope::holder_with_paths).collect();
        if findings.holders.len() > HOLDERS_NAMED {
            names.push("others".to_owned());
        }
        let message = format!(
            "these paths of {} are held by {}; leave them alone, or wait until they are released",
            self.resource,
            names.join(" and "),
        );
        Err(Failure::new(Exit::Denied, message))
    }
}

/// The token of the lease in `FENCEPOST_LEASE_ID`, if that lease is on this resource.
async fn own_token(client: &Client, resource: &str) -> Result<Option<FencingToken>, Error> {
    let variable = env::var("FENCEPOST_LEASE_ID").unwrap_or_default();
    let Ok(lease_id) = variable.trim().parse::<Uuid>() else {
        return Ok(None);
    };
    match client.get_lease(lease_id).await {
        Ok(lease) => Ok((lease.resource == resource).then_some(lease.fencing_token)),
        Err(Error::NotFound(_) | Error::Forbidden(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

impl Findings {
    fn add(&mut self, conflicts: Conflicts) {
        for holder in conflicts.holders {
            let mut known = self.holders.iter_mut();
            match known.find(|known| known.fencing_token == holder.fencing_token) {
                Some(known) => add_paths(&mut known.paths, holder.paths),
                None => self.holders.push(holder),
            }
        }
        for slot in conflicts.blocked {
            let is_same = |known: &BlockedSlot| {
                (&known.agent_id, known.available_at, &known.paths)
                    == (&slot.agent_id, slot.available_at, &slot.paths)
            };
            if !self.blocked.iter().any(is_same) {
                self.blocked.push(slot);
            }
        }
    }
}

fn add_paths(known: &mut Option<Vec<String>>, more: Option<Vec<String>>) {
    if let (Some(known), Some(mut more)) = (known, more) {
        more.retain(|path| !known.contains(path));
        known.append(&mut more);
    }
}

fn split_into_calls(paths: Vec<String>) -> Vec<Vec<String>> {
    let (mut calls, mut bytes) = (Vec::<Vec<String>>::new(), 0);
    for path in paths {
        bytes += path.len();
        match calls.last_mut() {
            Some(call) if call.len() < MAX_PATHS_PER_CALL && bytes <= MAX_BYTES_PER_CALL => {
                call.push(path)
            }
            _ => {
                bytes = path.len();
                calls.push(vec![path]);
            }
        }
    }
    calls
}
