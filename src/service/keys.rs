//! A project's keys and usage.

use super::keyring::with_argon2;
use super::{Reply, Service};
use crate::domain::Result;
use crate::domain::api_key::{HashedKey, PlainKey};
use crate::domain::caller::{Admin, Reader};
use crate::domain::key_inputs::{CreateKey, KeyId, ListKeys, RotateKey};
use crate::domain::wire::{IssuedKey, Key, KeyPage, Usage};
use crate::store::Priority::Ordinary;

impl Service {
    pub async fn create_key(&self, caller: &Admin, request: CreateKey) -> Result<Reply<IssuedKey>> {
        self.rates.admit(caller, Ordinary)?;
        let (plain, hash) = new_key().await?;
        let decision = self
            .store
            .create_key(caller, plain.id(), &hash, &request)
            .await?;
        Ok(self
            .conclude(caller, decision)
            .await?
            .map(|key| issued(key, &plain)))
    }

    pub async fn rotate_key(&self, caller: &Admin, request: RotateKey) -> Result<Reply<IssuedKey>> {
        self.rates.admit(caller, Ordinary)?;
        let (plain, hash) = new_key().await?;
        let decision = self
            .store
            .rotate_key(caller, plain.id(), &hash, &request)
            .await?;
        Ok(self
            .conclude(caller, decision)
            .await?
            .map(|key| issued(key, &plain)))
    }

    /// Not rate limited: whoever stole the key could otherwise use up the rate and keep it.
    pub async fn revoke_key(&self, caller: &Admin, KeyId(key_id): KeyId) -> Result<Reply<Key>> {
        self.conclude(caller, self.store.revoke_key(caller, key_id).await?)
            .await
    }

    pub async fn list_keys(&self, caller: &Admin, request: ListKeys) -> Result<Reply<KeyPage>> {
        self.call(caller, Ordinary, self.store.list_keys(caller, &request))
            .await
    }

    pub async fn usage(&self, caller: &Reader) -> Result<Reply<Usage>> {
        self.call(caller, Ordinary, self.store.usage(caller)).await
    }
}

pub async fn new_key() -> Result<(PlainKey, HashedKey)> {
    let plain = PlainKey::generate()?;
    with_argon2(move || plain.hash().map(|hash| (plain, hash))).await?
}

pub fn issued(key: Key, plain: &PlainKey) -> IssuedKey {
    IssuedKey {
        key,
        api_key: plain.reveal(),
    }
}
