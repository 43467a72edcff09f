//! Reads keys from the database, many in one statement and one statement at a time. So a restarted
//! node learns thousands in a few round trips, and a flood of wrong keys takes one connection.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;
use uuid::Uuid;

use crate::db::{Db, Priority};
use crate::domain::api_key::HashedKey;
use crate::domain::wire::Role;
use crate::domain::{Error, Result};

const MAX_BATCH: usize = 10_000;

#[derive(Clone, serde::Deserialize)]
pub struct StoredKey {
    pub project_id: Uuid,
    pub family: Uuid,
    pub role: Role,
    pub prefix: String,
    pub secret_hash: HashedKey,
    pub calls_per_minute: Option<i32>,
    pub burst: Option<i32>,
}

#[derive(Clone, Default)]
pub struct Lookup(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    pending: Vec<(Uuid, oneshot::Sender<Result<Option<StoredKey>>>)>,
    is_running: bool,
}

impl Lookup {
    /// `None` if the key is unknown or has ended.
    pub async fn find(&self, db: &Db, key_id: Uuid) -> Result<Option<StoredKey>> {
        let (answer, answered) = oneshot::channel();
        {
            let mut state = self.state();
            if state.pending.len() >= MAX_BATCH {
                return Err(Error::overloaded("too many keys are being looked up"));
            }
            state.pending.push((key_id, answer));
            if !std::mem::replace(&mut state.is_running, true) {
                tokio::spawn(self.clone().run_batches(db.clone()));
            }
        }
        answered.await.map_err(Error::internal)?
    }

    async fn run_batches(self, db: Db) {
        loop {
            let batch = {
                let mut state = self.state();
                state.is_running = !state.pending.is_empty();
                std::mem::take(&mut state.pending)
            };
            if batch.is_empty() {
                return;
            }
            let key_ids: Vec<Uuid> = batch.iter().map(|(key_id, _)| *key_id).collect();
            // A renewal may be waiting for the answer.
            let find = db.node_function("find_keys").bind(key_ids);
            let found: Result<HashMap<Uuid, StoredKey>> =
                find.priority(Priority::Holder).fetch().await;
            for (key_id, answer) in batch {
                let stored = found.as_ref().map(|found| found.get(&key_id).cloned());
                let _ = answer.send(stored.map_err(Error::clone));
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
