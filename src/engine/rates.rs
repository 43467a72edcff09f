//! Each project's rate limit, as this node applies it.
//!
//! A library's limiter would not do: a large page is charged after it is read, and so can leave a bucket in debt.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;
use uuid::Uuid;

use crate::domain::caller::{Caller, Rate};
use crate::domain::{Error, Result};
use crate::ops::Work;

/// Beyond this many projects, all buckets are cleared. That can only admit extra calls, and never refuse any.
const MAX_PROJECTS: usize = 100_000;
/// A page counts as one call for every 100 rows, rounded up.
const ROWS_PER_CALL: usize = 100;

#[derive(Default)]
pub struct Rates(Mutex<HashMap<Uuid, Buckets>>);

/// Each kind of call has its own bucket with the plan's full rate, so a flood of one kind cannot block
/// another kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Bucket {
    Holders,
    Others,
    /// MCP's own messages. A client must be able to connect in order to renew.
    Protocol,
    /// Key revocations, by the calling key and by whether that key revokes itself. With a shared
    /// bucket, the thief of a key could use up the rate and so prevent the key's revocation.
    Revocations(Uuid, bool),
}

impl Bucket {
    pub fn of(work: Work) -> Self {
        match work {
            Work::Holder | Work::ManyHolders => Self::Holders,
            _ => Self::Others,
        }
    }
}

struct Buckets {
    rate: Rate,
    /// When each bucket will be full again.
    full_at: HashMap<Bucket, Instant>,
}

impl Buckets {
    /// The time in which a bucket regains one call.
    fn interval(&self) -> Duration {
        Duration::from_secs(60) / self.rate.per_minute.get()
    }

    fn full_at(&mut self, bucket: Bucket) -> &mut Instant {
        let now = Instant::now();
        if !self.full_at.contains_key(&bucket) {
            self.full_at.retain(|_, full_at| *full_at > now);
        }
        self.full_at.entry(bucket).or_insert(now)
    }
}

impl Rates {
    /// Takes one call from the bucket. Calls without a key, which are the operator's and the console's,
    /// are not limited.
    pub fn admit(&self, caller: &Caller, bucket: Bucket) -> Result<()> {
        let mut projects = self.projects();
        let Some(buckets) = caller.key_id.and(projects.get_mut(&caller.project_id)) else {
            return Ok(());
        };
        let interval = buckets.interval();
        let burst = interval * buckets.rate.burst.get();
        let full_at = buckets.full_at(bucket);
        let now = Instant::now();
        let with_this_call = now.max(*full_at) + interval;
        if with_this_call - now > burst {
            return Err(Error::rate_limited(with_this_call - now - burst));
        }
        *full_at = with_this_call;
        Ok(())
    }

    /// Charges for the rest of a large reply, whose call was admitted as a single call.
    pub fn count_rows(&self, caller: &Caller, bucket: Bucket, rows: usize) {
        let further_calls = rows.saturating_sub(1) / ROWS_PER_CALL;
        if further_calls > 0
            && let Some(buckets) = caller
                .key_id
                .and(self.projects().get_mut(&caller.project_id))
        {
            let debt = buckets.interval() * further_calls as u32;
            let full_at = buckets.full_at(bucket);
            *full_at = Instant::now().max(*full_at) + debt;
        }
    }

    pub fn set_rate(&self, project_id: Uuid, rate: Option<Rate>) {
        let mut projects = self.projects();
        if projects.get(&project_id).map(|buckets| buckets.rate) == rate {
            return;
        }
        let Some(rate) = rate else {
            projects.remove(&project_id);
            return;
        };
        if projects.len() >= MAX_PROJECTS {
            projects.clear();
        }
        let full_at = HashMap::new();
        projects.insert(project_id, Buckets { rate, full_at });
    }

    fn projects(&self) -> MutexGuard<'_, HashMap<Uuid, Buckets>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    /// A limit of one call a second, with a burst of five.
    fn limited() -> (Rates, Caller) {
        let caller = Caller {
            key_id: Some(Uuid::new_v4()),
            ..Caller::owner_of(Uuid::new_v4())
        };
        let rates = Rates::default();
        rates.set_rate(caller.project_id, Rate::from_plan(Some(60), Some(5)));
        (rates, caller)
    }

    fn admitted(rates: &Rates, caller: &Caller, bucket: Bucket) -> usize {
        (0..100)
            .filter(|_| rates.admit(caller, bucket).is_ok())
            .count()
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_followed_by_the_rate() {
        let (rates, caller) = limited();
        assert_eq!(admitted(&rates, &caller, Bucket::Others), 5);
        assert_eq!(admitted(&rates, &caller, Bucket::Holders), 5);
        advance(Duration::from_secs(2)).await;
        assert_eq!(admitted(&rates, &caller, Bucket::Others), 2);
        advance(Duration::from_secs(3_600)).await;
        assert_eq!(admitted(&rates, &caller, Bucket::Others), 5);
    }

    #[tokio::test(start_paused = true)]
    async fn a_large_page_leaves_a_debt_that_spares_holders() {
        let (rates, caller) = limited();
        rates.count_rows(&caller, Bucket::Others, 100);
        assert_eq!(admitted(&rates, &caller, Bucket::Others), 5);
        rates.count_rows(&caller, Bucket::Others, 1_000);
        advance(Duration::from_secs(9)).await;
        assert_eq!(admitted(&rates, &caller, Bucket::Others), 0);
        assert_eq!(admitted(&rates, &caller, Bucket::Holders), 5);
        advance(Duration::from_secs(1)).await;
        assert_eq!(admitted(&rates, &caller, Bucket::Others), 1);
    }
}
