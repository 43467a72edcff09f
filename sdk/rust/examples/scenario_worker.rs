//! The worker for the scenarios that all SDKs share; see `sdk/scenarios/README.md`.
//! It cancels by dropping the future that holds the lease.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fencepost_client::wire::{AcquireRequest, JsonText, Mode};
use fencepost_client::{Client, Error, Hold, LeaseGuard, LeaseState, Loss, Several};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, stdin};
use tokio::sync::mpsc::{Receiver, channel};
use tokio::task::JoinSet;
use tokio::time::sleep;

const POLL: Duration = Duration::from_millis(20);
const TIME_TO_STOP: Duration = Duration::from_millis(200);
const CALLS_AT_ONCE: usize = 16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    resource: String,
    ttl_seconds: u32,
    wait_seconds: u32,
    capacity: Option<u32>,
    once: bool,
    once_per: Option<String>,
    max_attempts: Option<u32>,
    call: Option<PlainCall>,
    step_seconds: Option<f64>,
    run_id: Option<String>,
    mode: Option<Mode>,
    paths: Option<Vec<String>>,
    priority: Option<i32>,
    supersede: Option<u64>,
    min_hold_seconds: Option<u32>,
    any_of: Option<Vec<String>>,
    all_of: Option<Vec<String>>,
    count: Option<u32>,
    holds: Option<usize>,
    #[serde(default)]
    forever: bool,
    #[serde(default)]
    observe: bool,
    #[serde(default)]
    campaign: bool,
    #[serde(default)]
    lingers: bool,
}

/// The error of work that is told to fail.
struct WorkFailed;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum PlainCall {
    Acquire,
    Status,
    ClearCheckpoint,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let options = std::env::args().nth(1).ok_or("give the options, as JSON")?;
    let options = serde_json::from_str(&options)?;
    let (tell, commands) = channel(16);
    report("ready", json!({}));

    // Kept to the end, as a program keeps its client.
    let client = Client::from_env();
    let holding = tokio::spawn(run(client.clone(), options, commands));
    let cancel = holding.abort_handle();
    let reporting = tokio::spawn(async move {
        let (mut fields, message) = match holding.await {
            Ok(Ok(fields)) => (fields, String::new()),
            Ok(Err(error)) => (ended_by(&error), error.to_string()),
            Err(stopped) if stopped.is_cancelled() => (ended("cancelled"), String::new()),
            Err(panic) => (ended("panicked"), panic.to_string()),
        };
        fields["message"] = message.into();
        report("outcome", fields);
    });

    let mut lines = BufReader::new(stdin()).lines();
    while let Some(command) = lines.next_line().await? {
        if command == "cancel" {
            cancel.abort();
        } else {
            tell.send(command).await.ok();
        }
    }
    Ok(reporting.await?)
}

async fn run(
    client: Result<Client, Error>,
    options: Options,
    commands: Receiver<String>,
) -> Result<Value, Error> {
    let client = client?;
    let Some(call) = options.call else {
        return match options.holds {
            Some(count) => hold_many(client, options, count, commands).await,
            None if options.observe => observe(client, options).await,
            None if options.campaign => campaign(client, options, commands).await,
            None => hold(client, options, commands).await,
        };
    };
    let reply = match call {
        PlainCall::Acquire => {
            let request = AcquireRequest::new(options.resource)
                .ttl_seconds(options.ttl_seconds)
                .wait_seconds(options.wait_seconds);
            let grant = client.acquire(request).await?;
            json!({ "seconds_left": grant.time_left().as_secs_f64(), "waited_ms": grant.waited_ms })
        }
        PlainCall::Status => json!(client.status(&options.resource).await?),
        PlainCall::ClearCheckpoint => json!(client.clear_checkpoint(&options.resource).await?),
    };
    report("replied", reply);
    Ok(ended("done"))
}

fn terms(client: &Client, options: &Options) -> Result<Hold, Error> {
    let mut terms = client
        .hold(options.resource.as_str())
        .ttl_seconds(options.ttl_seconds)
        .wait_seconds(options.wait_seconds);
    if let Some(capacity) = options.capacity {
        terms = terms.capacity(capacity);
    }
    if let Some(run_id) = &options.run_id {
        terms = terms.run_id(run_id);
    }
    if let Some(mode) = options.mode {
        terms = terms.mode(mode);
    }
    if let Some(paths) = &options.paths {
        terms = terms.paths(paths);
    }
    if let Some(period) = &options.once_per {
        terms = terms.once_per(period.parse()?);
    }
    if let Some(attempts) = options.max_attempts {
        terms = terms.max_attempts(attempts);
    }
    if options.once {
        terms = terms.unless_completed();
    }
    if let Some(priority) = options.priority {
        terms = terms.priority(priority);
    }
    if let Some(number) = options.supersede {
        terms = terms.supersede(number);
    }
    if let Some(seconds) = options.min_hold_seconds {
        terms = terms.min_hold_seconds(seconds);
    }
    if options.forever {
        terms = terms.wait_forever();
    }
    Ok(terms)
}

async fn hold(
    client: Client,
    options: Options,
    mut commands: Receiver<String>,
) -> Result<Value, Error> {
    let terms = terms(&client, &options)?;
    if let Some(names) = &options.any_of {
        let terms = terms.any_of(names, options.count.unwrap_or(1));
        return hold_group(terms, &options, commands).await;
    }
    if let Some(names) = &options.all_of {
        return hold_group(terms.all_of(names), &options, commands).await;
    }
    let lease = terms.acquire().await?;

    let mut work = Work::start(std::slice::from_ref(&lease), &options);
    let ending = lease.while_held(work.run(&lease, &mut commands)).await;
    let ending = work.stop(ending, &mut commands).await;
    match (options.once, ending) {
        (true, "done") => lease.complete(JsonText::of(&"ok").ok()).await?,
        (false, "done") => lease.release().await?,
        _ => lease.fail_with(&WorkFailed).await?,
    }
    Ok(ended(ending))
}

async fn hold_group(
    terms: Hold<Several>,
    options: &Options,
    mut commands: Receiver<String>,
) -> Result<Value, Error> {
    let group = terms.acquire().await?;

    let mut work = Work::start(group.leases(), options);
    let ending = group
        .while_held(work.run(&group.leases()[0], &mut commands))
        .await;
    let ending = work.stop(ending, &mut commands).await;
    match (options.once, ending) {
        (true, "done") => group.complete(JsonText::of(&"ok").ok()).await?,
        (false, "done") => group.release().await?,
        _ => group.fail(None).await?,
    }
    Ok(ended(ending))
}

async fn hold_many(
    client: Client,
    options: Options,
    count: usize,
    mut commands: Receiver<String>,
) -> Result<Value, Error> {
    let holds = stream::iter(0..count).map(|index| {
        let hold = client.hold(format!("{}/{index}", options.resource));
        hold.ttl_seconds(options.ttl_seconds).acquire()
    });
    let leases: Vec<LeaseGuard> = holds.buffered(CALLS_AT_ONCE).try_collect().await?;
    report("holding", json!({ "count": count }));
    let mut listeners = JoinSet::new();
    for (index, lease) in leases.iter().enumerate() {
        let watch = lease.watch().clone();
        listeners.spawn(async move {
            let reason = watch.lost().await.reason.as_str();
            report("hold_lost", json!({ "index": index, "reason": reason }));
        });
    }
    while commands
        .recv()
        .await
        .is_some_and(|command| command != "finish")
    {}

    let releases = stream::iter(leases).map(LeaseGuard::release);
    let releases: Vec<_> = releases.buffered(CALLS_AT_ONCE).collect().await;
    let mut lost = Vec::new();
    for (index, release) in releases.into_iter().enumerate() {
        match release {
            Err(Error::Lost(_)) => lost.push(index),
            release => release?,
        }
    }
    Ok(json!({ "outcome": "done", "lost": lost }))
}

async fn observe(client: Client, options: Options) -> Result<Value, Error> {
    let mut changes = client.observe(options.resource);
    loop {
        let holders = changes.next().await?.holders;
        let agents: Vec<_> = holders.iter().map(|holder| &holder.agent_id).collect();
        let metadata = holders.first().map(|holder| &holder.metadata);
        report(
            "observed",
            json!({ "agents": agents, "metadata": metadata }),
        );
    }
}

async fn campaign(
    client: Client,
    options: Options,
    mut commands: Receiver<String>,
) -> Result<Value, Error> {
    let mut terms = client
        .campaign(options.resource)
        .ttl_seconds(options.ttl_seconds);
    loop {
        let lease = terms.next().await?;
        let fields =
            json!({ "lease_id": lease.grant().lease_id, "fencing_token": lease.fencing_token() });
        report("elected", fields);
        let led = lease.while_held(lead(&lease, &mut commands)).await;
        if led.is_err() {
            report("deposed", json!({}));
        }
        lease.release().await.ok();
        if led.is_ok_and(|command| command == "finish") {
            return Ok(ended("done"));
        }
    }
}

/// Returns the command that ends the term.
async fn lead(lease: &LeaseGuard, commands: &mut Receiver<String>) -> String {
    while let Some(command) = commands.recv().await {
        if command != "publish" {
            return command;
        }
        let address = JsonText::of(&json!({ "address": "b" })).unwrap_or_default();
        match lease.publish(address).await {
            Ok(()) => report("published", json!({})),
            Err(error) => eprintln!("{error}"),
        }
    }
    "finish".to_owned()
}

struct Work {
    last_safe_at: f64,
    blocking_step: Option<Duration>,
    lingers: bool,
}

impl Work {
    /// Reports the start. The work uses only the first lease.
    fn start(leases: &[LeaseGuard], options: &Options) -> Self {
        let (lease, grant) = (&leases[0], leases[0].grant());
        let resources: Vec<_> = leases.iter().map(|each| &each.grant().resource).collect();
        let fields = json!({
            "resources": resources,
            "lease_id": grant.lease_id,
            "fencing_token": lease.fencing_token(),
            "slot": grant.slot,
            "attempt": grant.attempt,
            "checkpoint": grant.checkpoint.as_ref().map(|saved| &saved.data),
        });
        report("started", fields);
        Self {
            last_safe_at: 0.0,
            blocking_step: options.step_seconds.map(Duration::from_secs_f64),
            lingers: options.lingers,
        }
    }

    /// After a loss the worker still claims success, to check that the SDK refuses to record it.
    async fn stop(
        self,
        ending: Result<&'static str, Loss>,
        commands: &mut Receiver<String>,
    ) -> &'static str {
        if ending.is_err() {
            report("lost", json!({}));
            if self.lingers {
                commands.recv().await;
            }
            sleep(TIME_TO_STOP).await;
        }
        ending.unwrap_or("done")
    }

    async fn run(&mut self, lease: &LeaseGuard, commands: &mut Receiver<String>) -> &'static str {
        let (mut reported, mut saves) = (LeaseState::Held, 0);
        loop {
            let (at, state, safe) = (unix_time(), lease.watch().state(), lease.is_safe());
            if safe {
                self.last_safe_at = at;
            }
            match state {
                _ if state == reported => {}
                LeaseState::Held => report("held", json!({ "safe": safe })),
                LeaseState::Uncertain => report("uncertain", json!({ "safe": safe })),
                LeaseState::Lost | LeaseState::Released => {}
            }
            reported = state;
            match commands.try_recv().as_deref() {
                Ok("checkpoint") => {
                    saves += 1;
                    let saved = lease.save_checkpoint(&json!({ "saves": saves })).await;
                    if saved.is_ok() {
                        report("saved", json!({}));
                    }
                }
                Ok("drop") => match lease.drop_checkpoint().await {
                    Ok(()) => report("dropped", json!({})),
                    Err(error) => eprintln!("{error}"),
                },
                Ok("finish") => return "done",
                Ok("fail") => return "failed",
                _ => match self.blocking_step {
                    Some(step) if lease.until_safe().await.is_ok() => std::thread::sleep(step),
                    _ => sleep(POLL).await,
                },
            }
        }
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        report("stopped", json!({ "last_safe_at": self.last_safe_at }));
    }
}

/// The fields of the last event.
fn ended(outcome: &str) -> Value {
    json!({ "outcome": outcome })
}

fn ended_by(error: &Error) -> Value {
    let attempts = error.refusal().and_then(|refusal| refusal.attempts);
    json!({ "outcome": outcome_of(error), "attempts": attempts })
}

fn outcome_of(error: &Error) -> &'static str {
    match error {
        Error::Denied(_) => "denied",
        Error::Completed(_) => "completed",
        Error::Exhausted(_) => "exhausted",
        Error::Superseded(_) => "superseded",
        Error::Cancelled(_) => "wait_cancelled",
        Error::Lost(_) => "lost",
        Error::QuotaExceeded(_) => "over_quota",
        Error::OutcomeUnknown { .. } => "unknown",
        Error::Unreachable(_) => "unreachable",
        Error::Unauthorized(_) => "unauthorized",
        Error::Configuration(_) => "misconfigured",
        _ => "error",
    }
}

fn report(event: &str, mut fields: Value) {
    fields["event"] = event.into();
    fields["at"] = unix_time().into();
    println!("{fields}");
}

fn unix_time() -> f64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
    since_epoch.unwrap_or_default().as_secs_f64()
}
