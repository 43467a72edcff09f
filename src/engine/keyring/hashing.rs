//! Runs argon2 on blocking threads. Projects take turns, so a project with many keys does not delay the others.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use quick_cache::sync::Cache;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use uuid::Uuid;

use crate::domain::{Error, Result};

/// One hash runs while the next is handed to a thread. More would take the processor from renewals.
const CONCURRENCY: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(4);
const MAX_PROJECTS: usize = 10_000;

static NODE_PERMITS: Semaphore = Semaphore::const_new(CONCURRENCY);
/// Each project may have only `CONCURRENCY` hashes that run or wait for a node permit.
static PROJECT_PERMITS: LazyLock<Cache<Uuid, Arc<Semaphore>>> =
    LazyLock::new(|| Cache::new(MAX_PROJECTS));

pub async fn with_argon2<T: Send + 'static>(
    project_id: Uuid,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let new_semaphore = || Ok::<_, Error>(Arc::new(Semaphore::new(CONCURRENCY)));
    let project_permits = PROJECT_PERMITS.get_or_insert_with(&project_id, new_semaphore)?;
    let turn = async {
        (
            project_permits.acquire_owned().await,
            NODE_PERMITS.acquire().await,
        )
    };
    let turn = timeout(LONGEST_WAIT, turn).await;
    let turn = turn.map_err(|_| Error::overloaded("too many keys are being hashed"))?;
    metrics::counter!("fencepost_key_hashes_total").increment(1);
    let hash = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    Ok(hash.await?)
}
