//! The terms of a lease, which `acquire` and `run` share.

use std::{env, process};

use clap::Args;
use fencepost_client::Error;
use fencepost_client::wire::{AcquireRequest, BatchRequest, JsonText, Mode};

use super::values::{json, seconds_or_forever, trimmed};
use super::{Failure, enclosing, job_name, work_tree};
use crate::domain::duration::whole_seconds;

#[derive(Args)]
pub struct Terms {
    /// How long the lease lasts without a renewal
    #[arg(long, env = "FENCEPOST_TTL", value_name = "SECONDS", default_value = "60", value_parser = whole_seconds)]
    pub ttl: u32,
    /// How long to wait in the resource's queue, or for a server that is down; it may be hours, as in 2h, or forever
    #[arg(long, env = "FENCEPOST_WAIT", value_name = "SECONDS", default_value = "0", value_parser = seconds_or_forever)]
    pub wait: u32,
    /// Above 1, take one of this many slots
    #[arg(long, env = "FENCEPOST_CAPACITY", value_name = "N")]
    pub capacity: Option<u32>,
    /// Take a slot of a semaphore, at the capacity that is pinned or in use
    #[arg(long, env = "FENCEPOST_SEMAPHORE")]
    semaphore: bool,
    /// Hold beside other shared leases, to read; exclusive ones wait
    #[arg(long, env = "FENCEPOST_SHARED")]
    shared: bool,
    /// Hold only this path, from the root of the tree, and what lies below it; repeat it for more
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<String>,
    /// The run of a recurring job, which has its own checkpoint and completion
    /// [env: FENCEPOST_RUN_ID, except inside a `run`]
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    /// With --once, --once-per or --unless-completed: exit 1 if the work has been tried this often and is not completed
    #[arg(long, env = "FENCEPOST_MAX_ATTEMPTS", value_name = "N")]
    pub max_attempts: Option<u32>,
    /// In the queue, higher goes first: -100 to 100 [default: 0]
    #[arg(long, env = "FENCEPOST_PRIORITY", value_name = "N", allow_negative_numbers = true, value_parser = trimmed::<i32>)]
    priority: Option<i32>,
    /// A number such as a build's: exit 73 if a higher one waits for the resource or has been granted it
    #[arg(long, env = "FENCEPOST_SUPERSEDE", value_name = "N", allow_negative_numbers = true, value_parser = trimmed::<u64>)]
    supersede: Option<u64>,
    /// Take only one of the resources, or --count of them: those that have been free longest
    #[arg(long, env = "FENCEPOST_ANY")]
    any: bool,
    /// With --any: how many to take, up to 32 [default: 1]
    #[arg(long, env = "FENCEPOST_COUNT", value_name = "N", value_parser = trimmed::<u32>)]
    count: Option<u32>,
    /// A label that others see beside the lease [default: the host name; `run` adds its process id]
    #[arg(long, env = "FENCEPOST_AGENT_ID", value_name = "NAME")]
    pub agent_id: Option<String>,
    /// A JSON object that others see beside the lease
    #[arg(long, env = "FENCEPOST_METADATA", value_name = "JSON", value_parser = json)]
    pub metadata: Option<JsonText>,
}

impl Terms {
    fn mode(&self) -> Result<Option<Mode>, Failure> {
        match (self.shared, self.semaphore) {
            (true, true) => {
                let message = "give --shared or --semaphore, but not both";
                Err(Failure::usage(message))
            }
            (true, false) => Ok(Some(Mode::Shared)),
            (false, true) => Ok(Some(Mode::Semaphore)),
            (false, false) => Ok(None),
        }
    }

    pub fn request(&self, resource: &str) -> Result<AcquireRequest, Failure> {
        let mut request = AcquireRequest::new(resource)
            .ttl_seconds(self.ttl)
            .wait_seconds(self.wait);
        request.mode = self.mode()?;
        request.capacity = self.capacity;
        request.max_attempts = self.max_attempts;
        request.paths = work_tree::typed_paths(&self.paths)?;
        request.run_id = self.run_id();
        request.metadata = self.metadata.clone();
        (request.priority, request.supersede) = (self.priority, self.supersede);
        Ok(request)
    }

    /// How many of the resources to take. `None` for all.
    pub fn count(&self) -> Result<Option<u32>, Failure> {
        match (self.any, self.count) {
            (true, count) => Ok(Some(count.unwrap_or(1))),
            (false, None) => Ok(None),
            (false, Some(_)) => Err(Failure::usage("--count needs --any")),
        }
    }

    /// Inside a `run`, `FENCEPOST_RUN_ID` describes the enclosing lease, so it is ignored here.
    pub(super) fn run_id(&self) -> Option<String> {
        let variable = env::var("FENCEPOST_RUN_ID").ok();
        let variable = variable.filter(|id| !id.is_empty() && !enclosing::exists());
        self.run_id.clone().or(variable)
    }

    fn is_exclusive(&self) -> bool {
        !self.semaphore && !self.shared && self.capacity.is_none_or(|slots| slots == 1)
    }

    /// Why an acquire on these terms failed, with advice that fits them.
    pub fn explain(&self, error: Error, run_id: Option<&str>) -> Failure {
        let message = match &error {
            // Taking a slot would not give this caller the resource to itself.
            Error::CapacityConflict(refusal) if self.is_exclusive() => refusal
                .resource
                .as_ref()
                .zip(refusal.capacity)
                .map(|(resource, slots)| {
                    format!(
                        "{resource} is a semaphore with capacity {slots}; to hold it exclusively, \
                         wait until it is idle and no policy pins that capacity, then try again \
                         (--wait does not queue for this)"
                    )
                }),
            Error::Exhausted(refusal) => refusal.resource.as_ref().zip(refusal.attempts).map(|(resource, attempts)| {
                format!(
                    "{} has used all its attempts ({attempts}) and is not completed; to try it again, \
                     use `fencepost clear` or raise --max-attempts",
                    job_name(resource, run_id)
                )
            }),
            Error::Superseded(refusal) => refusal.resource.as_ref().zip(refusal.superseded_by).map(|(resource, higher)| {
                format!(
                    "{resource}: {} is superseded by {higher}; to go back to it, leave out --supersede",
                    self.supersede.unwrap_or_default()
                )
            }),
            _ => None,
        };
        let mut failure = Failure::from(error);
        failure.message = message.unwrap_or(failure.message);
        failure
    }

    /// The label for a lease that this process holds itself.
    pub fn process_agent_id(&self) -> String {
        self.agent_id.clone().unwrap_or_else(process_label)
    }

    /// The label for `acquire`. It has no process id, because a retry from a new process must send
    /// the same label.
    pub(super) fn host_agent_id(&self) -> String {
        self.agent_id.clone().unwrap_or_else(host_name)
    }
}

/// Converts the request to a batch. A batch takes only exclusive leases on whole resources, and has no queue.
pub fn batch(
    request: &AcquireRequest,
    resources: &[String],
    count: Option<u32>,
) -> Result<BatchRequest, Failure> {
    request.for_batch(resources, count).map_err(|field| {
        let flag = match field {
            "mode" => "--shared or --semaphore".to_owned(),
            "paths" => "--path".to_owned(),
            _ => format!("--{}", field.replace('_', "-")),
        };
        let message = match (count, field) {
            (Some(_), _) => format!(
                "{flag} does not go with --any, which takes exclusive leases and has no queue"
            ),
            (None, "run_id" | "unless_completed" | "max_attempts") => {
                format!("{flag} needs a single resource, or --any")
            }
            (None, _) => format!("{flag} needs a single resource"),
        };
        Failure::usage(message)
    })
}

/// `host:pid`.
pub fn process_label() -> String {
    format!("{}:{}", host_name(), process::id())
}

fn host_name() -> String {
    let name = nix::unistd::gethostname().unwrap_or_default();
    match name.to_string_lossy().chars().take(100).collect::<String>() {
        name if name.is_empty() => "localhost".to_owned(),
        name => name,
    }
}
