//! A worker process. It reads its assignment and its instructions from stdin, and reports on stdout.

use std::io::{self, Write as _};
use std::time::Instant;
use std::{process, thread};

use fencepost_client::wire::{AcquireRequest, FencingToken, Renewal, Status, VerifyRequest};
use fencepost_client::{Client, Error, LeaseState, LeaseWatch};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::bank::{Account, Write};
use super::{Fault, Result};

#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    pub name: String,
    pub url: String,
    pub api_key: String,
    pub bank_url: String,
    pub resource: String,
    pub ttl_seconds: u32,
    pub deposit: i64,
    pub guarded: bool,
    pub fault: Option<Fault>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub event: String,
    pub message: String,
}

struct Worker {
    assignment: Assignment,
    client: Client,
    account: Account,
    lines: mpsc::Receiver<String>,
}

pub fn main() -> Result<()> {
    let (sender, mut lines) = mpsc::channel(1);
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(io::Result::ok) {
            sender.blocking_send(line).ok();
        }
        // Stdin has closed, so the demo process has ended.
        process::exit(1);
    });
    tokio::runtime::Runtime::new()?.block_on(async {
        let assignment: Assignment = serde_json::from_str(&lines.recv().await.unwrap_or_default())?;
        let worker = Worker {
            client: Client::new(&assignment.url, &assignment.api_key)?,
            account: Account::connect(&assignment.bank_url, &assignment.resource).await?,
            assignment,
            lines,
        };
        match worker.assignment.fault {
            Some(Fault::DelayedRenew) => worker.renew_by_hand().await,
            _ => worker.hold_with_sdk().await,
        }
    })
}

impl Worker {
    async fn hold_with_sdk(mut self) -> Result<()> {
        let hold = self.client.hold(&self.assignment.resource);
        let hold = hold.agent_id(&self.assignment.name).wait_seconds(600);
        let lease = hold
            .ttl_seconds(self.assignment.ttl_seconds)
            .acquire()
            .await?;
        let token = lease.fencing_token();
        if let Some(previous) = &lease.grant().previous {
            let message = format!("finds that the lease before it has {}", previous.reason);
            report("takeover", message);
        }
        let balance = self.begin(token).await?;
        lease.until_safe().await?;
        match self.assignment.fault {
            Some(Fault::Partition) => {
                report(
                    "ready",
                    "checks its lease, and begins a slow step that ends in a write",
                );
                report_loss(lease.watch()).await;
                self.lines.recv().await;
            }
            Some(_) => {
                report("ready", "checks its lease: it is safe to write");
                self.lines.recv().await;
            }
            None => {}
        }
        self.write(balance, token).await?;
        if lease.release().await.is_ok() {
            report("released", "releases the lease");
        }
        Ok(())
    }

    /// Makes the usual mistake: it assumes that a RENEWED reply means that it still holds the lease.
    async fn renew_by_hand(mut self) -> Result<()> {
        let request = AcquireRequest::new(&self.assignment.resource)
            .agent_id(&self.assignment.name)
            .ttl_seconds(self.assignment.ttl_seconds);
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let http = http.build()?;
        let grant = self.client.acquire(request).await?;
        let balance = self.begin(grant.fencing_token).await?;
        report(
            "ready",
            "will renew by hand, and write if the reply says RENEWED",
        );
        self.lines.recv().await;

        let sent = Instant::now();
        let renew = http.post(format!(
            "{}/v1/leases/{}/renew",
            self.assignment.url, grant.lease_id
        ));
        let reply = renew.bearer_auth(&self.assignment.api_key).send().await?;
        let renewal: Renewal = reply.json().await?;
        if renewal.status != Status::Renewed {
            return Err("the lease expired before it was renewed: try a larger --ttl".into());
        }
        let (valid_ms, late_ms) = (renewal.valid_for_ms, sent.elapsed().as_millis());
        let message = format!(
            "reads RENEWED, valid for {valid_ms} ms from sending, and overlooks that {late_ms} ms \
             have passed"
        );
        report("renewed", message);
        self.write(balance, grant.fencing_token).await
    }

    async fn begin(&mut self, token: FencingToken) -> Result<i64> {
        report(
            "granted",
            format!("is granted the lease, with token {token}"),
        );
        let fence = self.assignment.guarded.then_some(token);
        let balance = self.account.read(fence).await?;
        report("read", format!("reads the balance: {balance}"));
        Ok(balance)
    }

    async fn write(&mut self, balance: i64, token: FencingToken) -> Result<()> {
        let sum = balance + self.assignment.deposit;
        let fence = self.assignment.guarded.then_some(token);
        let Write::Rejected(why) = self.account.write(sum, fence).await? else {
            report("accepted", format!("writes {sum}: accepted"));
            return Ok(());
        };
        report("rejected", format!("writes {sum}: REJECTED, {why}"));
        let request =
            VerifyRequest::new(&self.assignment.resource, token).operation(format!("write {sum}"));
        if let Err(Error::Stale(_)) = self.client.verify(request).await {
            report(
                "stale",
                "reports the attempt; the server answers STALE and records it",
            );
        }
        Ok(())
    }
}

async fn report_loss(lease: &LeaseWatch) {
    while lease.state() == LeaseState::Held {
        lease.changed_from(LeaseState::Held, lease.deadline()).await;
    }
    if lease.state() == LeaseState::Uncertain {
        report(
            "uncertain",
            "gets no reply to a renewal, and starts nothing new",
        );
    }
    lease.lost().await;
    report(
        "lost",
        "gives the lease up before it expires, but cannot recall the step",
    );
}

fn report(event: &str, message: impl Into<String>) {
    let report = Report {
        event: event.to_owned(),
        message: message.into(),
    };
    let line = serde_json::to_string(&report).expect("strings are JSON");
    writeln!(io::stdout(), "{line}").ok();
}
