//! Everything that clients sent and were told, and the faults that struck meanwhile.

use std::fs::File;
use std::io::{self, BufWriter, Write as _};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use uuid::Uuid;

use super::clock::{Micros, NEVER, Step, now};
use super::nemesis::Fault;
use super::reply::Reply;
use super::request::{Lease, Request};
use crate::support::eventually;

/// One sending of a request.
#[derive(Clone, Debug)]
pub struct Call {
    pub request: Request,
    #[expect(dead_code, reason = "for the reader of a saved history")]
    pub node: usize,
    pub sent: Micros,
    /// `NEVER` without a reply: the call may have happened, or may yet.
    pub finished: Micros,
    /// A 503 counts as none.
    pub reply: Option<Reply>,
}

impl Call {
    /// What the reply says of one of the leases that the call names.
    pub fn reply_about(&self, lease: Uuid) -> Option<&Reply> {
        Some(self.reply.as_ref()?.about(&self.request.op, lease))
    }
}

/// One write to the guarded store. Its place in the history is its id.
#[derive(Debug)]
pub struct Write {
    pub lease: Lease,
    /// In a tree, each file has a fence of its own.
    pub file: Option<usize>,
    pub sent: Micros,
    /// `None` if its client was killed first.
    pub accepted: Option<bool>,
}

#[derive(Debug)]
pub struct Strike {
    pub fault: Fault,
    pub node: usize,
    pub began: Micros,
    pub healed: Micros,
}

#[derive(Default)]
pub struct Events {
    /// In the order sent.
    pub calls: Vec<Call>,
    pub writes: Vec<Write>,
    pub steps: Vec<Step>,
    pub strikes: Vec<Strike>,
    /// Times in which nothing reached the synchronous standby.
    pub standby_stalls: Vec<Range<Micros>>,
    /// Times of which the database may have lost any commit.
    pub losses: Vec<Range<Micros>>,
    /// The body of each 503.
    pub outages: Vec<String>,
}

impl Events {
    /// A call whose commit may have been lost is like one with no reply: it took place, or it did not.
    pub fn without_lost_replies(&self) -> Self {
        let doubt = |call: &Call| {
            let mut losses = self.losses.iter();
            match losses.any(|loss| loss.start <= call.finished && call.sent <= loss.end) {
                true => Call {
                    request: call.request.clone(),
                    finished: NEVER,
                    reply: None,
                    ..*call
                },
                false => call.clone(),
            }
        };
        Self {
            calls: self.calls.iter().map(doubt).collect(),
            steps: self.steps.clone(),
            losses: self.losses.clone(),
            ..Self::default()
        }
    }
}

#[derive(Default)]
pub struct History {
    events: Mutex<Events>,
    answered: AtomicU64,
    last_id: AtomicU64,
}

impl History {
    pub fn events(&self) -> MutexGuard<'_, Events> {
        self.events.lock().unwrap()
    }

    /// A number above all earlier ones.
    pub fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Recorded before it is sent, so that a client that is killed leaves an unanswered call.
    pub fn begin_call(&self, request: &Request, node: usize) -> usize {
        let calls = &mut self.events().calls;
        calls.push(Call {
            request: request.clone(),
            node,
            sent: now(),
            finished: NEVER,
            reply: None,
        });
        calls.len() - 1
    }

    pub fn finish_call(&self, index: usize, reply: Reply) {
        let call = &mut self.events().calls[index];
        (call.finished, call.reply) = (now(), Some(reply));
        self.answered.fetch_add(1, Ordering::Relaxed);
    }

    pub fn begin_write(&self, lease: Lease, file: Option<usize>) -> usize {
        let writes = &mut self.events().writes;
        writes.push(Write {
            lease,
            file,
            sent: now(),
            accepted: None,
        });
        writes.len() - 1
    }

    /// How many calls have been answered. These are a run's operations.
    pub fn answered(&self) -> u64 {
        self.answered.load(Ordering::Relaxed)
    }

    /// Waits for as long as calls keep being answered.
    pub async fn await_answered(&self, count: u64) {
        loop {
            let before = self.answered();
            if before >= count {
                return;
            }
            eventually("a call is answered", async || self.answered() > before).await;
        }
    }

    pub fn save(&self, path: &str) -> io::Result<()> {
        let events = self.events();
        let mut file = BufWriter::new(File::create(path)?);
        for strike in &events.strikes {
            let (fault, node) = (strike.fault, strike.node);
            writeln!(
                file,
                "{}..{} {fault:?} node {node}",
                strike.began, strike.healed
            )?;
        }
        for loss in &events.losses {
            writeln!(file, "{loss:?} lost")?;
        }
        for step in &events.steps {
            writeln!(file, "{} {step:?}", step.began)?;
        }
        for call in &events.calls {
            writeln!(file, "{} {call:?}", call.sent)?;
        }
        for write in &events.writes {
            writeln!(file, "{} {write:?}", write.sent)?;
        }
        file.flush()
    }
}
