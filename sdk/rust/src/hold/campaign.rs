//! Standing for leader, term after term.

use std::time::Duration;

use super::{Hold, LeaseGuard};
use crate::wire::JsonText;
use crate::{Client, Result};

/// A candidate for a resource. Made by [`Client::campaign`], or from a [`Hold`] for its other terms.
#[derive(Clone, Debug)]
#[must_use = "nothing is sent until `next` is awaited"]
pub struct Campaign(Hold);

impl Client {
    /// Starts to stand for a resource, of which the holder is the leader.
    pub fn campaign(&self, resource: impl Into<String>) -> Campaign {
        self.hold(resource.into()).into()
    }
}

impl From<Hold> for Campaign {
    fn from(hold: Hold) -> Self {
        Self(hold.for_campaign())
    }
}

impl Campaign {
    /// How long a dead leader keeps its place. Default 60.
    pub fn ttl_seconds(self, seconds: u32) -> Self {
        Self(self.0.ttl_seconds(seconds))
    }

    /// See [`Hold::margin`].
    pub fn margin(self, margin: Duration) -> Self {
        Self(self.0.margin(margin))
    }

    /// A label that followers see.
    pub fn agent_id(self, agent_id: impl Into<String>) -> Self {
        Self(self.0.agent_id(agent_id))
    }

    /// What followers see at the start of each term. [`LeaseGuard::publish`] changes it for one term.
    pub fn metadata(self, metadata: JsonText) -> Self {
        Self(self.0.metadata(metadata))
    }

    /// Queues without limit, through outages, and gives the lease of the next term. End or drop the
    /// guard of the term before first, after a loss too: leases are not re-entrant.
    pub async fn next(&mut self) -> Result<LeaseGuard> {
        self.0.clone().acquire().await
    }
}
