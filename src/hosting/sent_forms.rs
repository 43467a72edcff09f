//! Remembers recently submitted forms and their answers, so that a repeated form has no second effect.
//!
//! An answer can contain a new API key or a session, so it is stored encrypted. The encryption key
//! is a hash of the form and the browser's cookie, neither of which is stored.

use std::time::Duration;

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep};

use super::Hosting;
use super::secret::Secret;
use crate::domain::{Error, Result};

/// How long a repeat waits for the first answer. A form may call Stripe several times.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub struct SentForm {
    hash: [u8; 32],
    browser_hash: [u8; 32],
    key: [u8; 32],
}

pub enum Claim {
    /// The caller must act on the form, and then call [`Hosting::settle_form`].
    New,
    Answered(Vec<u8>),
    /// The form was sent before, and its answer is too old to show or never came.
    Spent,
}

#[derive(Deserialize)]
#[serde(tag = "state", rename_all = "lowercase")]
enum State {
    New,
    Pending,
    Answered { result: Option<String> },
}

impl SentForm {
    pub fn new(cookie: &Secret, address: &str, body: &[u8]) -> Self {
        let derive = |purpose: &str| -> [u8; 32] {
            let head = format!("{purpose} {} {address} ", cookie.reveal());
            Sha256::new()
                .chain_update(head)
                .chain_update(body)
                .finalize()
                .into()
        };
        Self {
            hash: derive("hash"),
            browser_hash: cookie.hash(),
            key: derive("key"),
        }
    }

    /// Identifies this form without revealing its contents.
    pub fn id(&self) -> String {
        hex::encode(&self.hash[..8])
    }

    fn cipher(&self) -> Result<LessSafeKey> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, &self.key);
        key.map(LessSafeKey::new).map_err(Error::internal)
    }

    /// Returns the nonce, followed by the ciphertext.
    fn encrypt(&self, mut answer: Vec<u8>) -> Result<Vec<u8>> {
        let mut nonce = [0; NONCE_LEN];
        getrandom::fill(&mut nonce).map_err(Error::internal)?;
        self.cipher()?
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::empty(),
                &mut answer,
            )
            .map_err(Error::internal)?;
        Ok([&nonce[..], &answer].concat())
    }

    fn decrypt(&self, stored: &str) -> Result<Vec<u8>> {
        let mut stored = hex::decode(stored).map_err(Error::internal)?;
        let cut_short = || Error::internal("a form's stored answer is cut short");
        let (nonce, answer) = stored.split_first_chunk_mut().ok_or_else(cut_short)?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let answer = self.cipher()?.open_in_place(nonce, Aad::empty(), answer);
        Ok(answer.map_err(Error::internal)?.to_vec())
    }
}

impl Hosting {
    /// Waits while any node is answering the same form. `has_answer` says that the browser has
    /// already received the answer, in which case the database repeats it only briefly, for a
    /// double click.
    pub async fn claim_form(&self, form: &SentForm, has_answer: bool) -> Result<Claim> {
        let deadline = Instant::now() + ANSWER_TIMEOUT;
        loop {
            let claim = self.db.function("claim_form").bind(form.hash);
            match claim
                .bind(form.browser_hash)
                .bind(has_answer)
                .fetch()
                .await?
            {
                State::New => return Ok(Claim::New),
                State::Answered {
                    result: Some(stored),
                } => return form.decrypt(&stored).map(Claim::Answered),
                State::Pending if Instant::now() < deadline => sleep(POLL_INTERVAL).await,
                _ => return Ok(Claim::Spent),
            }
        }
    }

    /// Stores the form's answer. With `None`, the form may be sent again.
    pub async fn settle_form(&self, form: &SentForm, answer: Option<Vec<u8>>) -> Result<()> {
        let stored = answer.map(|answer| form.encrypt(answer)).transpose()?;
        let settle = self.db.function("settle_form").bind(form.hash);
        settle.bind(stored).fetch().await
    }
}
