//! Each project's rate cap, as this node applies it.

use std::collections::HashMap;
use std::sync::{PoisonError, RwLock};

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use uuid::Uuid;

use crate::domain::caller::{Caller, Rate};
use crate::domain::{Error, Result};
use crate::store::Priority;

/// Past this all buckets start afresh, which errs on the side of serving.
const MAX_PROJECTS: usize = 100_000;

#[derive(Default)]
pub struct Rates(RwLock<HashMap<Uuid, Buckets>>);

/// Holders have their own, so that a storm of acquires cannot cost one its lease.
struct Buckets {
    rate: Rate,
    holders: DefaultDirectRateLimiter,
    others: DefaultDirectRateLimiter,
}

impl Rates {
    /// Calls without a key, the operator's and the owner's, are not counted.
    pub fn admit(&self, caller: &Caller, priority: Priority) -> Result<()> {
        let projects = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let Some(buckets) = caller.key_id.and(projects.get(&caller.project_id)) else {
            return Ok(());
        };
        let bucket = match priority {
            Priority::Holder => &buckets.holders,
            Priority::Ordinary => &buckets.others,
        };
        bucket
            .check()
            .map_err(|until| Error::rate_limited(until.wait_time_from(bucket.clock().now())))
    }

    pub fn follow_plan(&self, project_id: Uuid, rate: Option<Rate>) {
        let current = |projects: &HashMap<Uuid, Buckets>| {
            projects.get(&project_id).map(|buckets| buckets.rate)
        };
        if current(&self.0.read().unwrap_or_else(PoisonError::into_inner)) == rate {
            return;
        }
        let mut projects = self.0.write().unwrap_or_else(PoisonError::into_inner);
        match rate {
            None => drop(projects.remove(&project_id)),
            Some(_) if current(&projects) == rate => {}
            Some(rate) => {
                if projects.len() >= MAX_PROJECTS {
                    projects.clear();
                }
                let bucket = || {
                    RateLimiter::direct(Quota::per_minute(rate.per_minute).allow_burst(rate.burst))
                };
                projects.insert(
                    project_id,
                    Buckets {
                        rate,
                        holders: bucket(),
                        others: bucket(),
                    },
                );
            }
        }
    }
}
