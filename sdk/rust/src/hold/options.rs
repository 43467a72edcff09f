//! The options of a hold.

use std::time::Duration;

use uuid::Uuid;

use crate::queue::FOREVER_SECONDS;
use crate::wire::{AcquireRequest, JsonText, Mode};
use crate::{Client, Period};

/// A builder for holding one lease, or [`Several`](super::Several). Made by [`Client::hold`],
/// [`Client::hold_all`] and [`Client::hold_any`].
#[derive(Clone, Debug)]
#[must_use = "nothing is sent until `acquire` is awaited"]
pub struct Hold<Names = One> {
    pub(super) client: Client,
    /// For several names, its `resource` is empty.
    pub(super) request: AcquireRequest,
    pub(super) names: Names,
    pub(super) period: Option<Period>,
    pub(super) margin: Option<Duration>,
    pub(super) min_hold_seconds: Option<u32>,
    pub(super) must_complete: bool,
}

/// Marks a [`Hold`] of one resource.
#[derive(Clone, Debug)]
pub struct One;

impl Client {
    /// Prepares to hold a lease that is renewed until it is released. Takes the resource's name, or
    /// a whole request.
    pub fn hold(&self, request: impl Into<AcquireRequest>) -> Hold {
        Hold::new(self, request.into(), One)
    }
}

impl<Names> Hold<Names> {
    pub(super) fn new(client: &Client, request: AcquireRequest, names: Names) -> Self {
        Self {
            client: client.clone(),
            request,
            names,
            period: None,
            margin: None,
            min_hold_seconds: None,
            must_complete: false,
        }
    }

    /// How long the lease outlives a holder that stops renewing. Default 60.
    pub fn ttl_seconds(mut self, seconds: u32) -> Self {
        self.request.ttl_seconds = Some(seconds);
        self
    }

    /// How long to wait in the queue; it may be hours. During the wait, the client also keeps
    /// trying if the server is down. Default 0.
    pub fn wait_seconds(mut self, seconds: u32) -> Self {
        self.request.wait_seconds = Some(seconds);
        self
    }

    /// Waits in the queue without limit, through any outage and while the quota is spent.
    pub fn wait_forever(self) -> Self {
        self.wait_seconds(FOREVER_SECONDS)
    }

    /// How long before the deadline a lease that could not be renewed counts as lost: the time
    /// that the work has to stop. Default a fifth of the TTL; at most half.
    pub fn margin(mut self, margin: Duration) -> Self {
        self.margin = Some(margin);
        self
    }

    /// Above 1, asks for a slot of a semaphore.
    pub fn capacity(mut self, capacity: u32) -> Self {
        self.request.capacity = Some(capacity);
        self
    }

    /// Sets the mode. `Semaphore` with no capacity uses the policy's capacity, or that of the
    /// current holders.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.request.mode = Some(mode);
        self
    }

    /// Asks for a shared lease, which allows other shared leases and keeps exclusive ones out. A
    /// shared holder must not write.
    pub fn shared(self) -> Self {
        self.mode(Mode::Shared)
    }

    /// Covers only these relative paths of the resource, and what lies below them.
    pub fn paths(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.request = self.request.paths(paths);
        self
    }

    /// The run of a recurring job to which the checkpoint and the completion belong.
    pub fn run_id(mut self, run_id: impl Into<String>) -> Self {
        self.request = self.request.run_id(run_id);
        self
    }

    /// [`unless_completed`](Self::unless_completed), with the run id of the period in which
    /// `acquire` starts.
    pub fn once_per(mut self, period: Period) -> Self {
        self.period = Some(period);
        self.unless_completed()
    }

    /// Sets the acquire's `request_id`. Repeating it gives a second guard of the same lease, and
    /// ending either guard releases the lease. The default is a new id for each acquire.
    pub fn request_id(mut self, request_id: impl Into<String>) -> Self {
        self.request.request_id = Some(request_id.into());
        self
    }

    /// A label that others see beside the lease.
    pub fn agent_id(mut self, agent_id: impl Into<String>) -> Self {
        self.request.agent_id = Some(agent_id.into());
        self
    }

    /// An object of up to 1 KiB that others see beside the lease.
    pub fn metadata(mut self, metadata: JsonText) -> Self {
        self.request.metadata = Some(metadata);
        self
    }

    /// Kept with the lease, to tell one run of a process from the next.
    pub fn process_session_id(mut self, id: Uuid) -> Self {
        self.request.process_session_id = Some(id);
        self
    }

    /// Gives [`Error::Completed`](crate::Error::Completed) if a holder has completed the resource.
    /// It cannot be combined with [`shared`](Self::shared) or [`paths`](Self::paths), since such a
    /// lease cannot complete a resource.
    pub fn unless_completed(mut self) -> Self {
        self.must_complete = true;
        self.request.unless_completed = Some(true);
        self
    }

    /// With [`unless_completed`](Self::unless_completed) or [`once_per`](Self::once_per): gives
    /// [`Error::Exhausted`](crate::Error::Exhausted) once this many attempts have been made and the last has ended.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.request.max_attempts = Some(attempts);
        self
    }

    /// In the queue, higher goes first: -100 to 100. Default 0.
    pub fn priority(mut self, priority: i32) -> Self {
        self.request.priority = Some(priority);
        self
    }

    /// An increasing number, such as a build number. Gives
    /// [`Error::Superseded`](crate::Error::Superseded) if a request with a higher number waits for
    /// the resource or has been granted it.
    pub fn supersede(mut self, number: u64) -> Self {
        self.request.supersede = Some(number);
        self
    }

    /// See [`LeaseGuard::set_min_hold_seconds`](crate::LeaseGuard::set_min_hold_seconds).
    pub fn min_hold_seconds(mut self, seconds: u32) -> Self {
        self.min_hold_seconds = Some(seconds);
        self
    }

    /// Adapts the options to a campaign: each term needs a new `request_id`, and waits without
    /// limit.
    pub(super) fn for_campaign(mut self) -> Self {
        self.request.request_id = None;
        self.wait_forever()
    }
}
