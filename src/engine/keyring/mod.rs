//! Recognises API keys. argon2 runs once per key and process; after that a digest is compared.
//!
//! A recognised key may have been revoked or have expired. Each call checks that in its own transaction.

mod hashing;
mod lookup;

use std::sync::Arc;
use std::time::Duration;

use quick_cache::sync::Cache;
use subtle::ConstantTimeEq;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use hashing::with_argon2;
use lookup::StoredKey;

use super::Engine;
use crate::db::Db;
use crate::domain::api_key::{HashedKey, PlainKey};
use crate::domain::caller::{Caller, Rate};
use crate::domain::wire::Status;
use crate::domain::{Error, Result};

const MAX_KNOWN_KEYS: usize = 100_000;
const MAX_CHECKS: usize = 10_000;
const CHECK_KEPT: Duration = Duration::from_secs(1);
/// A call is answered within 5 s.
const CHECK_TIMEOUT: Duration = Duration::from_millis(4_500);
const MAX_CHECKS_PER_KEY_ID: usize = 128;

#[derive(Clone)]
struct KnownKey {
    digest: [u8; 32],
    caller: Caller,
}

impl KnownKey {
    fn caller_if(self, digest: &[u8; 32]) -> Option<Caller> {
        bool::from(self.digest.ct_eq(digest)).then_some(self.caller)
    }
}

pub struct Keyring {
    known: Cache<Uuid, KnownKey>,
    /// Recent checks, by the key's digest. Concurrent checks of a key are merged, and a wrong key that
    /// is sent again does not reach the database.
    checks: Cache<[u8; 32], (Option<Caller>, Instant)>,
    lookup: lookup::Lookup,
    /// Checks of one key id take turns, so that wrong secrets for it hold up no other key.
    turns: Cache<Uuid, Arc<Mutex<()>>>,
}

impl Default for Keyring {
    fn default() -> Self {
        Self {
            known: Cache::new(MAX_KNOWN_KEYS),
            checks: Cache::new(MAX_CHECKS),
            lookup: lookup::Lookup::default(),
            turns: Cache::new(MAX_CHECKS),
        }
    }
}

impl Keyring {
    pub fn forget(&self, key_id: Uuid) {
        if let Some((_, known)) = self.known.remove(&key_id) {
            self.checks.remove(&known.digest);
        }
    }
}

impl Engine {
    /// The caller, if the node has already verified this key. It never waits for the database or for argon2.
    pub fn known_caller(&self, authorization: Option<&str>) -> Option<Caller> {
        let key = bearer_key(authorization).ok()?;
        self.keyring.known.get(&key.id())?.caller_if(&key.digest())
    }

    /// Takes the value of an `Authorization` header.
    pub async fn authenticate(
        &self,
        authorization: Option<&str>,
        received_at: Instant,
    ) -> Result<Caller> {
        let key = bearer_key(authorization)?;
        let digest = key.digest();
        let caller = match self.keyring.known.get(&key.id()) {
            Some(known) => known.caller_if(&digest),
            None => {
                let checks = &self.keyring.checks;
                checks.remove_if(&digest, |(_, checked_at)| checked_at.elapsed() > CHECK_KEPT);
                let check = async { Ok::<_, Error>((self.check_key(key).await?, Instant::now())) };
                let check = Box::pin(checks.get_or_insert_async(&digest, check));
                let late =
                    |_| Error::unavailable("the key could not be checked", "no answer in time");
                timeout_at(received_at + CHECK_TIMEOUT, check)
                    .await
                    .map_err(late)??
                    .0
            }
        };
        let wrong =
            || unauthorized("the API key is unknown, expired or revoked; use a current one");
        caller.ok_or_else(wrong)
    }

    async fn check_key(&self, key: PlainKey) -> Result<Option<Caller>> {
        let Some(stored) = self.keyring.lookup.find(&self.db, key.id()).await? else {
            return Ok(None);
        };
        let turns = self
            .keyring
            .turns
            .get_or_insert_with(&key.id(), || Ok::<_, Error>(Arc::default()))?;
        if Arc::strong_count(&turns) > MAX_CHECKS_PER_KEY_ID {
            return Err(Error::overloaded(
                "too many secrets are being tried for one key",
            ));
        }
        let _turn = turns.lock().await;
        match self.keyring.known.get(&key.id()) {
            Some(known) => Ok(known.caller_if(&key.digest())),
            None => self.verify_secret(key, stored).await,
        }
    }

    async fn verify_secret(&self, key: PlainKey, stored: StoredKey) -> Result<Option<Caller>> {
        let (key_id, digest) = (key.id(), key.digest());
        if !with_argon2(stored.project_id, move || key.matches(&stored.secret_hash)).await? {
            return Ok(None);
        }
        let caller = Caller {
            key_id: Some(key_id),
            key_family: Some(stored.family),
            role: stored.role,
            prefix: stored.prefix.into(),
            ..Caller::owner_of(stored.project_id)
        };
        self.rates.set_rate(
            stored.project_id,
            Rate::from_plan(stored.calls_per_minute, stored.burst),
        );
        self.keyring.known.insert(
            key_id,
            KnownKey {
                digest,
                caller: caller.clone(),
            },
        );
        Ok(Some(caller))
    }
}

/// Makes a key whose id contains the database's cell number. `project_id` is `None` for a new project's first key.
pub async fn new_key(db: &Db, project_id: Option<Uuid>) -> Result<(PlainKey, HashedKey)> {
    let cell = db
        .function("find_cell")
        .on_behalf_of(project_id)
        .fetch()
        .await?;
    let plain = PlainKey::generate(cell)?;
    let hash = move || plain.hash().map(|hash| (plain, hash));
    with_argon2(project_id.unwrap_or_default(), hash).await?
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
