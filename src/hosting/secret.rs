//! The secret of a link or a cookie. Only its hash is stored, and it cannot be printed by accident.

use sha2::{Digest, Sha256};

use crate::domain::{Error, Result};

#[derive(Clone)]
pub struct Secret([u8; 32]);

impl Secret {
    pub fn generate() -> Result<Self> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(Error::internal)?;
        Ok(Self(bytes))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text.trim(), &mut bytes).ok()?;
        Some(Self(bytes))
    }

    pub fn reveal(&self) -> String {
        hex::encode(self.0)
    }

    /// 256 random bits need no slow hash.
    pub fn hash(&self) -> [u8; 32] {
        Sha256::digest(self.0).into()
    }

    /// The CSRF token, which proves that a form came from a page that was served to the holder of
    /// this secret. Neither the secret nor its stored hash can be derived from it.
    pub fn form_token(&self) -> String {
        let hasher = Sha256::new().chain_update("form").chain_update(self.0);
        hex::encode(hasher.finalize())
    }
}
