//! Finds the call that a `notifications/cancelled` names, among the open calls on this node.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::domain::caller::Caller;

const MAX_RECENT_GRANTS: usize = 10_000;
/// A cancellation within this time of a reply may have been sent before the reply arrived.
const RECENT: Duration = Duration::from_secs(10);

/// Identifies a call. Different clients use the same JSON-RPC ids, so this also includes the key
/// and the session id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId([u8; 32]);

impl CallId {
    pub fn new(caller: &Caller, session_id: Option<&str>, rpc_id: &Value) -> Self {
        let parts = serde_json::json!([caller.key_id, session_id, rpc_id]);
        Self(Sha256::digest(parts.to_string()).into())
    }
}

/// Clients that send no session id can have several open calls with one id.
type OpenCalls = BTreeMap<(CallId, Uuid), CancellationToken>;

#[derive(Clone)]
pub struct Cancellations {
    open: Arc<Mutex<OpenCalls>>,
    /// The project and the time of each recent grant.
    recent_grants: Arc<Cache<CallId, (Uuid, Instant)>>,
}

/// A call that can be cancelled until this is dropped.
pub struct OpenCall {
    cancellations: Cancellations,
    entry: (CallId, Uuid),
    token: CancellationToken,
}

impl Cancellations {
    pub fn new() -> Self {
        Self {
            open: Arc::default(),
            recent_grants: Arc::new(Cache::new(MAX_RECENT_GRANTS)),
        }
    }

    pub fn open(&self, id: CallId) -> OpenCall {
        let (entry, token) = ((id, Uuid::new_v4()), CancellationToken::new());
        self.open_calls().insert(entry, token.clone());
        OpenCall {
            cancellations: self.clone(),
            entry,
            token,
        }
    }

    pub fn cancel(&self, id: CallId) {
        for (_, token) in self
            .open_calls()
            .range((id, Uuid::nil())..=(id, Uuid::max()))
        {
            token.cancel();
        }
        // The client may have read the grant and be at work, so the lease cannot be taken back.
        if let Some((_, (project_id, granted_at))) = self.recent_grants.remove(&id)
            && granted_at.elapsed() < RECENT
        {
            tracing::warn!(
                %project_id,
                "an MCP acquire was cancelled after its grant was sent; the lease may go unused until it expires"
            );
        }
    }

    fn open_calls(&self) -> MutexGuard<'_, OpenCalls> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl OpenCall {
    pub async fn cancelled(&self) {
        self.token.cancelled().await;
    }

    pub fn note_grant(&self, caller: &Caller) {
        let recent_grants = &self.cancellations.recent_grants;
        recent_grants.insert(self.entry.0, (caller.project_id, Instant::now()));
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.cancellations.open_calls().remove(&self.entry);
    }
}
