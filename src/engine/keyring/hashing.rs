//! Runs argon2 off the runtime. Projects take turns, so one with many keys delays no other's.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use quick_cache::sync::Cache;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use uuid::Uuid;

use crate::domain::{Error, Result};

/// One hash runs while the next is handed to a thread. More would take the processor from renewals.
const AT_ONCE: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(4);
const MAX_PROJECTS: usize = 10_000;

static TURNS: Semaphore = Semaphore::const_new(AT_ONCE);
/// Only so many of a project's hashes are in line for a turn.
static LINES: LazyLock<Cache<Uuid, Arc<Semaphore>>> = LazyLock::new(|| Cache::new(MAX_PROJECTS));

pub async fn with_argon2<T: Send + 'static>(
    project_id: Uuid,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let new_line = || Ok::<_, Error>(Arc::new(Semaphore::new(AT_ONCE)));
    let line = LINES.get_or_insert_with(&project_id, new_line)?;
    let turn = async { (line.acquire_owned().await, TURNS.acquire().await) };
    let turn = timeout(LONGEST_WAIT, turn).await;
    let turn = turn.map_err(|_| Error::overloaded("too many keys are being hashed"))?;
    metrics::counter!("fencepost_key_hashes_total").increment(1);
    let hash = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    Ok(hash.await?)
}
