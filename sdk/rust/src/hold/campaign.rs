//! Leader election: a campaign queues for a resource again after each term.

use std::time::Duration;

use super::{Hold, LeaseGuard};
use crate::wire::JsonText;
use crate::{Client, Result};

/// A candidate for leader. Made by [`Client::campaign`], or from a [`Hold`] to use its other
/// options.
#[derive(Clone, Debug)]
#[must_use = "nothing is sent until `next` is awaited"]
pub struct Campaign(Hold);

impl Client {
    /// Starts a campaign for a resource. Whoever holds the resource is the leader.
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

    /// Queues without limit, through outages, and returns the lease of the next term. First end or
    /// drop the previous term's guard, even after a loss: leases are not re-entrant.
    pub async fn next(&mut self) -> Result<LeaseGuard> {
        self.0.clone().acquire().await
    }
}
