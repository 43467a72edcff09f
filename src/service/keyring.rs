//! Recognises API keys. argon2 runs once per key and process; after that a digest is compared.
//!
//! This does not say that a key is still good. Each call checks that in its own transaction.

use std::sync::Arc;
use std::time::Duration;

use moka::future::Cache;
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use uuid::Uuid;

use super::Service;
use crate::domain::api_key::PlainKey;
use crate::domain::caller::{Caller, Rate};
use crate::domain::wire::Status;
use crate::domain::{Error, Result};

const MAX_KNOWN_KEYS: u64 = 100_000;
const MAX_CHECKS: u64 = 10_000;
const CHECK_KEPT: Duration = Duration::from_secs(1);
const HASH_WAIT: Duration = Duration::from_secs(2);

/// One hash at a time, so that a flood of wrong keys leaves the other cores to the right ones.
static HASHING: Semaphore = Semaphore::const_new(1);

#[derive(Clone)]
struct KnownKey {
    digest: [u8; 32],
    caller: Caller,
}

pub struct Keyring {
    known: Cache<Uuid, KnownKey>,
    /// By digest. Merges concurrent checks of one key, and spares the database a repeated wrong one.
    checks: Cache<[u8; 32], Option<Caller>>,
}

impl Default for Keyring {
    fn default() -> Self {
        Self {
            known: Cache::new(MAX_KNOWN_KEYS),
            checks: Cache::builder()
                .max_capacity(MAX_CHECKS)
                .time_to_live(CHECK_KEPT)
                .build(),
        }
    }
}

impl Keyring {
    pub async fn forget(&self, key_id: Uuid) {
        if let Some(known) = self.known.remove(&key_id).await {
            self.checks.invalidate(&known.digest).await;
        }
    }
}

impl Service {
    /// Takes the value of an `Authorization` header. The call's clock starts here.
    pub async fn authenticate(&self, authorization: Option<&str>) -> Result<Caller> {
        let received_at = Instant::now();
        let key = bearer_key(authorization)?;
        let digest = key.digest();
        let caller = match self.keyring.known.get(&key.id()).await {
            Some(known) => bool::from(known.digest.ct_eq(&digest)).then_some(known.caller),
            None => {
                let check = self
                    .keyring
                    .checks
                    .try_get_with(digest, Box::pin(self.check_key(key)));
                check.await.map_err(Arc::unwrap_or_clone)?
            }
        };
        let wrong =
            || unauthorized("the API key is unknown, expired or revoked; use a current one");
        Ok(Caller {
            received_at,
            ..caller.ok_or_else(wrong)?
        })
    }

    async fn check_key(&self, key: PlainKey) -> Result<Option<Caller>> {
        let (key_id, digest) = (key.id(), key.digest());
        let Some(stored) = self.store.find_key(key_id).await? else {
            return Ok(None);
        };
        if !with_argon2(move || key.matches(&stored.secret_hash)).await? {
            return Ok(None);
        }
        let caller = Caller {
            key_id: Some(key_id),
            role: stored.role,
            prefix: stored.prefix.into(),
            ..Caller::owner_of(stored.project_id)
        };
        self.rates.follow_plan(
            stored.project_id,
            Rate::from_plan(stored.calls_per_minute, stored.burst),
        );
        self.keyring
            .known
            .insert(
                key_id,
                KnownKey {
                    digest,
                    caller: caller.clone(),
                },
            )
            .await;
        Ok(Some(caller))
    }
}

/// Runs hashing off the runtime.
pub async fn with_argon2<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let turn = timeout(HASH_WAIT, HASHING.acquire()).await;
    let turn = turn.map_err(|_| Error::overloaded("too many keys are being hashed"))?;
    metrics::counter!("fencepost_key_hashes_total").increment(1);
    let hash = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    Ok(hash.await?)
}

fn bearer_key(authorization: Option<&str>) -> Result<PlainKey> {
    let token = authorization
        .and_then(|header| header.trim().split_once([' ', '\t']))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or_else(|| unauthorized("no API key; send the header Authorization: Bearer fp_..."))?
        .1;
    PlainKey::parse(token.trim()).ok_or_else(|| {
        unauthorized("the API key is malformed; it starts with fp_ and has 100 characters")
    })
}

fn unauthorized(message: &str) -> Error {
    Error::refused(Status::Unauthorized, message)
}
