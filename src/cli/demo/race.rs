//! One round: A is granted and meets the fault, B takes over and writes, then A writes.

use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};

use super::bank::{Account, OPENING_BALANCE};
use super::link::Link;
use super::stage::Stage;
use super::timeline::Timeline;
use super::troupe::WorkerProcess;
use super::worker::Part;
use super::{Fault, Result};

pub const A_DEPOSIT: i64 = 10;
pub const B_DEPOSIT: i64 = 25;

pub struct Race<'a> {
    pub stage: &'a Stage,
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
        let mut account = Account::connect(&self.stage.bank_url, self.resource()).await?;
        account.open().await?;
        let link = Link::to(self.stage.address).await?;

        let part = self.part("A", &link.url, A_DEPOSIT, Some(self.fault));
        let mut a = WorkerProcess::start(part, self.timeline).await?;
        a.until("ready").await?;
        self.strike(&mut a, &link).await?;

        let url = format!("http://{}", self.stage.address);
        let part = self.part("B", &url, B_DEPOSIT, None);
        let mut b = WorkerProcess::start(part, self.timeline).await?;
        self.timeline
            .note("B", "queued", "asks for the lease, and waits");
        if self.fault == Fault::Partition {
            tokio::try_join!(a.until("lost"), b.until_exit())?;
        } else {
            b.until_exit().await?;
        }

        self.relent(&mut a, &link).await?;
        a.until_exit().await?;
        Ok(self.judge(account.read(None).await?))
    }

    async fn strike(&self, a: &mut WorkerProcess, link: &Link) -> Result<()> {
        let message = match self.fault {
            Fault::Pause => {
                a.signal(SIGSTOP)?;
                format!(
                    "SIGSTOP to A (process {}), as in a long garbage collection",
                    a.pid
                )
            }
            Fault::DelayedRenew => {
                link.hold_replies();
                a.cue("renew").await?;
                "A's renewal reaches the server, but the reply is held up".to_owned()
            }
            Fault::Partition => {
                link.hold_replies();
                "A's requests still reach the server, but no reply comes back".to_owned()
            }
        };
        self.timeline.note("fault", "began", message);
        Ok(())
    }

    async fn relent(&self, a: &mut WorkerProcess, link: &Link) -> Result<()> {
        let message = match self.fault {
            Fault::Pause => "SIGCONT to A, which goes on from where it was",
            Fault::DelayedRenew => "the reply reaches A",
            Fault::Partition => "the network heals, and A's slow step ends",
        };
        self.timeline.note("fault", "ended", message);
        if self.fault != Fault::DelayedRenew {
            a.cue("write").await?;
        }
        link.deliver_replies();
        a.signal(SIGCONT)
    }

    /// From the database itself, whatever the workers reported.
    fn judge(&self, balance: i64) -> Verdict {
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

    fn part(&self, name: &str, url: &str, deposit: i64, fault: Option<Fault>) -> Part {
        Part {
            name: name.to_owned(),
            url: url.to_owned(),
            api_key: self.stage.api_key.clone(),
            bank_url: self.stage.bank_url.clone(),
            resource: self.resource().to_owned(),
            ttl_seconds: self.ttl_seconds,
            deposit,
            guarded: self.guarded,
            fault,
        }
    }
}
