//! The worker for the scenarios that all SDKs share; see `sdk/scenarios/README.md`.
//! It cancels by dropping the future that holds the lease.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fencepost_client::wire::JsonText;
use fencepost_client::{Client, Error, LeaseGuard, LeaseState};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, stdin};
use tokio::sync::mpsc::{Receiver, channel};
use tokio::time::sleep;

const POLL: Duration = Duration::from_millis(20);
const TIME_TO_STOP: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    resource: String,
    ttl_seconds: u32,
    wait_seconds: u32,
    capacity: Option<u32>,
    once: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let options = std::env::args().nth(1).ok_or("give the options, as JSON")?;
    let options = serde_json::from_str(&options)?;
    let client = Client::from_env()?;
    let (tell, commands) = channel(16);
    report("ready", json!({}));

    let holding = tokio::spawn(hold(client, options, commands));
    let cancel = holding.abort_handle();
    let reporting = tokio::spawn(async move {
        let outcome = match holding.await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(error)) => outcome_of(&error),
            Err(stopped) if stopped.is_cancelled() => "cancelled",
            Err(_) => "panicked",
        };
        report("outcome", json!({ "outcome": outcome }));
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

async fn hold(
    client: Client,
    options: Options,
    commands: Receiver<String>,
) -> Result<&'static str, Error> {
    let mut terms = client
        .hold(options.resource)
        .ttl_seconds(options.ttl_seconds)
        .wait_seconds(options.wait_seconds);
    if let Some(capacity) = options.capacity {
        terms = terms.capacity(capacity);
    }
    if options.once {
        terms = terms.unless_completed();
    }
    let lease = terms.acquire().await?;

    let mut work = Work::start(&lease);
    let ending = lease.while_held(work.run(&lease, commands)).await;
    if ending.is_err() {
        report("lost", json!({}));
        sleep(TIME_TO_STOP).await;
    }
    drop(work);

    // After a loss it claims success, which the SDK must refuse to record.
    let ending = ending.unwrap_or("done");
    match (options.once, ending) {
        (true, "done") => lease.complete(JsonText::of(&"ok").ok()).await?,
        (true, _) => lease.fail(None).await?,
        (false, _) => lease.release().await?,
    }
    Ok(ending)
}

struct Work {
    last_safe_at: f64,
}

impl Work {
    fn start(lease: &LeaseGuard) -> Self {
        let grant = lease.grant();
        let fields = json!({
            "lease_id": grant.lease_id,
            "fencing_token": lease.fencing_token(),
            "slot": grant.slot,
            "checkpoint": grant.checkpoint.as_ref().map(|saved| &saved.data),
        });
        report("started", fields);
        Self { last_safe_at: 0.0 }
    }

    async fn run(&mut self, lease: &LeaseGuard, mut commands: Receiver<String>) -> &'static str {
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
                Ok("finish") => return "done",
                Ok("fail") => return "failed",
                _ => sleep(POLL).await,
            }
        }
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        report("stopped", json!({ "last_safe_at": self.last_safe_at }));
    }
}

fn outcome_of(error: &Error) -> &'static str {
    eprintln!("{error}");
    match error {
        Error::Denied(_) => "denied",
        Error::Completed(_) => "completed",
        Error::Lost(_) => "lost",
        Error::QuotaExceeded(_) => "over_quota",
        Error::OutcomeUnknown { .. } => "unknown",
        Error::Unreachable(_) => "unreachable",
        Error::Unauthorized(_) => "unauthorized",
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
