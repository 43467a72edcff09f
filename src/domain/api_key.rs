//! API keys: `fp_<key id>_<secret>`. Neither a key nor its hash can be printed by accident.

use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use argon2::{Algorithm, Argon2, Params, Version};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{Error, Result};

/// Light on purpose: 256 random bits cannot be guessed at any speed, and heavy hashing would
/// starve renewals when a restarted node meets all its keys at once.
const ARGON2_MEMORY_KIB: u32 = 1024;

pub const MAX_CELL: i64 = 999;

#[derive(Clone)]
pub struct PlainKey {
    id: Uuid,
    secret: [u8; 32],
}

#[derive(Clone, serde::Deserialize)]
pub struct HashedKey(String);

impl PlainKey {
    pub fn generate(cell: Option<u16>) -> Result<Self> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(Error::internal)?;
        let id = Uuid::now_v7();
        let id = cell.map_or(id, |cell| in_cell(id, cell));
        Ok(Self { id, secret })
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (id_hex, secret_hex) = text.strip_prefix("fp_")?.split_once('_')?;
        let (mut id, mut secret) = ([0; 16], [0; 32]);
        hex::decode_to_slice(id_hex, &mut id).ok()?;
        hex::decode_to_slice(secret_hex, &mut secret).ok()?;
        let id = Uuid::from_bytes(id);
        Some(Self { id, secret })
    }

    pub fn id(&self) -> Uuid {
        self.id
    }

    /// The key's full text, secret included. It is shown to its owner once.
    pub fn reveal(&self) -> String {
        format!("fp_{}_{}", self.id.simple(), hex::encode(self.secret))
    }

    /// A fast stand-in for the key, kept in memory once the key has been verified.
    pub fn digest(&self) -> [u8; 32] {
        let hasher = Sha256::new().chain_update(self.id);
        hasher.chain_update(self.secret).finalize().into()
    }

    /// Takes about a millisecond, so call it on a blocking thread.
    pub fn hash(&self) -> Result<HashedKey> {
        let params = Params::new(ARGON2_MEMORY_KIB, 1, 1, None).map_err(Error::internal)?;
        let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, params);
        let hash = argon2
            .hash_password(&self.secret)
            .map_err(Error::internal)?;
        Ok(HashedKey(hash.to_string()))
    }

    /// As slow as [`Self::hash`]. The parameters come from the stored hash.
    pub fn matches(&self, stored: &HashedKey) -> bool {
        PasswordHash::new(&stored.0).is_ok_and(|hash| {
            Argon2::default()
                .verify_password(&self.secret, &hash)
                .is_ok()
        })
    }
}

/// Puts the cell's number into the id, as three decimal digits after the UUID version. The version becomes 8, which
/// keys without a cell never have. So a key of cell 2 starts with `fp_`, twelve digits of its time, and `8002`.
fn in_cell(id: Uuid, cell: u16) -> Uuid {
    let (time_high, time_low, _, random) = id.as_fields();
    let digits = ((cell / 100) << 8) | ((cell / 10 % 10) << 4) | (cell % 10);
    Uuid::from_fields(time_high, time_low, 0x8000 | digits, random)
}

impl HashedKey {
    pub fn for_storage(&self) -> &str {
        &self.0
    }
}
