//! A first-come queue that lets a few calls through at a time, and knows when it cannot keep up.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use crate::domain::{Error, Result};

/// A queue that clears within this time was a burst, and a burst is served whole.
const BURST_TIME: Duration = Duration::from_secs(2);
/// The wait that a lasting queue is cut down to.
const TARGET_WAIT: Duration = Duration::from_millis(500);
/// So few may always wait, so that one slow statement turns nobody away.
const SHORT_QUEUE: u32 = 128;
/// The mean length of a turn follows about this many of the latest.
const SMOOTHING: u32 = 32;

pub struct Gate {
    width: u32,
    permits: Arc<Semaphore>,
    load: Mutex<Load>,
}

#[derive(Default)]
struct Load {
    waiting: u32,
    /// When the queue grew long, if it has not been empty since.
    long_since: Option<Instant>,
    mean_turn: Duration,
}

/// One call's way through a gate.
pub struct Turn {
    gate: Arc<Gate>,
    began: Instant,
    _permit: OwnedSemaphorePermit,
}

/// Counts one call as waiting until it is dropped.
struct Waiting<'a>(&'a Gate);

impl Gate {
    pub fn new(width: usize) -> Arc<Self> {
        Arc::new(Self {
            width: width.try_into().unwrap_or(u32::MAX),
            permits: Arc::new(Semaphore::new(width)),
            load: Mutex::default(),
        })
    }

    /// Whether a newcomer is better refused now than after a long wait.
    pub fn is_swamped(&self) -> bool {
        let load = self.load();
        load.waiting >= SHORT_QUEUE
            && load
                .long_since
                .is_some_and(|since| since.elapsed() > BURST_TIME)
            && load.mean_turn * load.waiting / self.width > TARGET_WAIT
    }

    pub async fn pass(self: &Arc<Self>, give_up_at: Instant) -> Result<Turn> {
        let permit = match self.permits.clone().try_acquire_owned() {
            Ok(permit) => permit,
            Err(_) => {
                let _waiting = Waiting::at(self);
                timeout_at(give_up_at, self.permits.clone().acquire_owned())
                    .await
                    .map_err(|_| Error::overloaded("no connection came free in time"))?
                    .map_err(Error::internal)?
            }
        };
        Ok(Turn {
            gate: self.clone(),
            began: Instant::now(),
            _permit: permit,
        })
    }

    fn load(&self) -> MutexGuard<'_, Load> {
        self.load.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<'a> Waiting<'a> {
    fn at(gate: &'a Gate) -> Self {
        let mut load = gate.load();
        load.waiting += 1;
        if load.waiting >= SHORT_QUEUE {
            load.long_since.get_or_insert_with(Instant::now);
        }
        Self(gate)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut load = self.0.load();
        load.waiting -= 1;
        if load.waiting == 0 {
            load.long_since = None;
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut load = self.gate.load();
        load.mean_turn = (load.mean_turn * (SMOOTHING - 1) + self.began.elapsed()) / SMOOTHING;
    }
}
