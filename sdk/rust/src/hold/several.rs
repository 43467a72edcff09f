//! Asking for all of several resources, or for some of a pool.

use std::collections::BTreeSet;

use futures_util::future::join_all;

use super::timing::Timing;
use super::{Hold, LeaseGroup, LeaseGuard};
use crate::queue::{self, Wait};
use crate::wire::fields::common::MAX_BATCH;
use crate::wire::{AcquireRequest, BatchRequest};
use crate::{Client, Error, Result};

/// Marks a [`Hold`] of several resources.
#[derive(Clone, Debug)]
pub struct Several {
    resources: Vec<String>,
    /// `None` for all.
    count: Option<u32>,
}

impl Client {
    /// Prepares to hold a lease on each of up to 32 resources. With a wait, it queues for them one
    /// by one in name order, so that two such holds cannot deadlock.
    pub fn hold_all(
        &self,
        resources: impl IntoIterator<Item = impl Into<String>>,
    ) -> Hold<Several> {
        self.hold(String::new()).all_of(resources)
    }

    /// Prepares to hold exclusive leases on `count` of up to 1,000 resources, choosing the ones
    /// that have been free longest. With a wait, it repeats the request and has no place in any
    /// queue.
    ///
    /// With [`unless_completed`](Hold::unless_completed), each resource is a separate task. Fewer
    /// than `count` leases are granted if fewer tasks are unfinished.
    pub fn hold_any(
        &self,
        resources: impl IntoIterator<Item = impl Into<String>>,
        count: u32,
    ) -> Hold<Several> {
        self.hold(String::new()).any_of(resources, count)
    }
}

impl Hold {
    /// Like [`Client::hold_all`], with this hold's options. Its own resource is ignored.
    pub fn all_of(self, resources: impl IntoIterator<Item = impl Into<String>>) -> Hold<Several> {
        let resources = resources.into_iter().map(Into::into).collect();
        Hold {
            names: Several {
                resources,
                count: None,
            },
            client: self.client,
            request: self.request,
            period: self.period,
            margin: self.margin,
            min_hold_seconds: self.min_hold_seconds,
            must_complete: self.must_complete,
        }
    }

    /// Like [`Client::hold_any`], with this hold's options. Its own resource is ignored.
    pub fn any_of(
        self,
        resources: impl IntoIterator<Item = impl Into<String>>,
        count: u32,
    ) -> Hold<Several> {
        let mut hold = self.all_of(resources);
        hold.names.count = Some(count);
        hold
    }
}

impl Hold<Several> {
    /// Waits for the leases and starts to renew them. If it fails or is dropped part of the way, it releases what it has.
    pub async fn acquire(mut self) -> Result<LeaseGroup> {
        let (timing, wait) = self.begin()?;
        let Several { resources, count } = &self.names;
        let mut leases = match self.request.for_batch(resources, *count) {
            Ok(batch) if count.is_some() || !wait.has_time_left() => {
                self.keep_trying(wait, || self.take_batch(&batch, timing, wait))
                    .await?
            }
            Err(field) if count.is_some() => {
                let message = format!(
                    "{field} needs one resource; a pool gives plain exclusive leases, and has no queue"
                );
                return Err(Error::invalid(field, message));
            }
            _ => {
                self.check_one_by_one()?;
                self.keep_trying(wait, || self.take_one_by_one(timing, wait))
                    .await?
            }
        };
        for lease in &mut leases {
            lease.set_min_hold_seconds(self.min_hold_seconds);
        }
        Ok(LeaseGroup::new(leases))
    }

    fn check_one_by_one(&self) -> Result<()> {
        let (request, resources) = (&self.request, &self.names.resources);
        let different = BTreeSet::from_iter(resources).len();
        let (field, message) =
            if different != resources.len() || !(1..=MAX_BATCH).contains(&different) {
                ("resources", "resources must be 1 to 32 different names")
            } else if request.unless_completed == Some(true) {
                (
                    "unless_completed",
                    "unless_completed needs one resource, since progress belongs to one name",
                )
            } else if request.max_attempts.is_some() {
                (
                    "max_attempts",
                    "max_attempts needs one resource, since progress belongs to one name",
                )
            } else if request.request_id.is_some() {
                (
                    "request_id",
                    "request_id names one call, and these resources are taken one by one",
                )
            } else {
                return Ok(());
            };
        Err(Error::invalid(field, message))
    }

    async fn take_batch(
        &self,
        request: &BatchRequest,
        timing: Timing,
        wait: Wait,
    ) -> Result<Vec<LeaseGuard>> {
        let batch = queue::acquire_batch(&self.client, request, wait).await?;
        let guards = join_all(
            batch
                .leases
                .into_iter()
                .map(|grant| self.guard(grant, timing)),
        )
        .await;
        match guards
            .iter()
            .find_map(|guard| guard.as_ref().err().cloned())
        {
            None => guards.into_iter().collect(),
            Some(error) => {
                give_back(guards.into_iter().flatten()).await;
                Err(error)
            }
        }
    }

    async fn take_one_by_one(&self, timing: Timing, wait: Wait) -> Result<Vec<LeaseGuard>> {
        let resources = &self.names.resources;
        let in_order = Vec::from_iter(BTreeSet::from_iter(resources));
        let mut held: Vec<LeaseGuard> = Vec::new();
        while let Some(&resource) = in_order.get(held.len()) {
            let mut request: AcquireRequest = self.request.clone();
            request.resource.clone_from(resource);
            match self.take(request, timing, wait).await {
                Ok(lease) => held.push(lease),
                Err(error) => {
                    give_back(held).await;
                    return Err(error);
                }
            }
            if let Some(loss) = held.iter().find_map(|lease| lease.watch().loss()) {
                // Start again: queueing for the lost name while holding a later name could
                // deadlock.
                give_back(std::mem::take(&mut held)).await;
                if !wait.has_time_left() {
                    return Err(loss.into());
                }
            }
        }
        held.sort_by_key(|lease| {
            resources
                .iter()
                .position(|name| *name == lease.grant().resource)
        });
        Ok(held)
    }
}

/// Releases leases under which no work has started, and ignores errors.
async fn give_back(leases: impl IntoIterator<Item = LeaseGuard>) {
    join_all(leases.into_iter().map(LeaseGuard::release)).await;
}
