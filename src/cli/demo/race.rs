//! One round: A is granted and meets the fault, B takes over and writes, then A writes.

use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};

use super::bank::{Account, OPENING_BALANCE};
use super::relay::Relay;
use super::server::Server;
use super::timeline::Timeline;
use super::worker::Assignment;
use super::worker_process::WorkerProcess;
use super::{Fault, Result};

pub const A_DEPOSIT: i64 = 10;
pub const B_DEPOSIT: i64 = 25;

pub struct Race<'a> {
    pub server: &'a Server,
    pub fault: Fault,
    pub ttl_seconds: u32,
    pub guarded: bool,
    pub timeline: Timeline,
}

pub struct Verdict {
    pub lost_update: bool,
}

impl Race<'_> {
    pub async fn play(&self) -> Result<Verdict> {
        let mut account = Account::connect(&self.server.bank_url, self.resource()).await?;
        account.open().await?;
        let relay = Relay::to(self.server.address).await?;

        let assignment = self.assignment("A", &relay.url, A_DEPOSIT, Some(self.fault));
        let mut worker_a = WorkerProcess::start(assignment, self.timeline).await?;
        worker_a.until("ready").await?;
        self.inject_fault(&mut worker_a, &relay).await?;

        let url = format!("http://{}", self.server.address);
        let assignment = self.assignment("B", &url, B_DEPOSIT, None);
        let mut worker_b = WorkerProcess::start(assignment, self.timeline).await?;
        self.timeline
            .note("B", "queued", "asks for the lease, and waits");
        if self.fault == Fault::Partition {
            tokio::try_join!(worker_a.until("lost"), worker_b.until_exit())?;
        } else {
            worker_b.until_exit().await?;
        }

        self.end_fault(&mut worker_a, &relay).await?;
        worker_a.until_exit().await?;
        Ok(self.verdict(account.read(None).await?))
    }

    async fn inject_fault(&self, worker_a: &mut WorkerProcess, relay: &Relay) -> Result<()> {
        let message = match self.fault {
            Fault::Pause => {
                worker_a.signal(SIGSTOP)?;
                format!(
                    "SIGSTOP to A (process {}), as in a long garbage collection",
                    worker_a.pid
                )
            }
            Fault::DelayedRenew => {
                relay.hold_replies();
                worker_a.send("renew").await?;
                "A's renewal reaches the server, but the reply is held up".to_owned()
            }
            Fault::Partition => {
                relay.hold_replies();
                "A's requests still reach the server, but no reply comes back".to_owned()
            }
        };
        self.timeline.note("fault", "began", message);
        Ok(())
    }

    async fn end_fault(&self, worker_a: &mut WorkerProcess, relay: &Relay) -> Result<()> {
        let message = match self.fault {
            Fault::Pause => "SIGCONT to A, which goes on from where it was",
            Fault::DelayedRenew => "the reply reaches A",
            Fault::Partition => "the network heals, and A's slow step ends",
        };
        self.timeline.note("fault", "ended", message);
        if self.fault != Fault::DelayedRenew {
            worker_a.send("write").await?;
        }
        relay.deliver_replies();
        worker_a.signal(SIGCONT)
    }

    /// Judges by the balance in the database, and not by the workers' reports.
    fn verdict(&self, balance: i64) -> Verdict {
        let lost_update = balance != OPENING_BALANCE + B_DEPOSIT;
        let (event, meaning) = match lost_update {
            true => ("lost_update", "B's deposit was accepted and is LOST"),
            false => (
                "safe",
                "B's deposit stands, and A knows that its own failed",
            ),
        };
        let message = format!("the balance is {balance}: {meaning}");
        self.timeline.note("result", event, message);
        Verdict { lost_update }
    }

    fn resource(&self) -> &'static str {
        if self.guarded { "guarded" } else { "unguarded" }
    }

    fn assignment(&self, name: &str, url: &str, deposit: i64, fault: Option<Fault>) -> Assignment {
        Assignment {
            name: name.to_owned(),
            url: url.to_owned(),
            api_key: self.server.api_key.clone(),
            bank_url: self.server.bank_url.clone(),
            resource: self.resource().to_owned(),
            ttl_seconds: self.ttl_seconds,
            deposit,
            guarded: self.guarded,
            fault,
        }
    }
}
