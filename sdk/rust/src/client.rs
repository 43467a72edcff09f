//! The client and its settings.

use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};

use reqwest::header::HeaderValue;
use tokio::sync::watch;

use crate::addresses::Addresses;
use crate::hold::Schedulers;
use crate::wait_events::WaitCallback;
use crate::{Error, Result};

/// Where `fencepost serve` listens unless it is told otherwise.
pub const DEFAULT_URL: &str = "http://127.0.0.1:8080";

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(86_400);

/// A connection to one project. Clones share their sockets, and renew their holds together.
///
/// Every call is sent again, with the same `request_id`, until it is answered or the timeout has
/// passed, and waits out a `Retry-After`. It needs a Tokio runtime.
///
/// The URL may list several nodes of one service, separated by commas. The client calls the first.
/// It moves to the next when a node cannot be reached, does not answer, or gives a 5xx or a reply
/// that is not Fencepost's.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) addresses: Arc<Addresses>,
    pub(crate) authorization: Option<HeaderValue>,
    pub(crate) timeout: Duration,
    pub(crate) reconnect_for: Duration,
    pub(crate) on_wait: WaitCallback,
    pub(crate) schedulers: Schedulers,
    /// Tracks background releases: each holds a receiver, and `finish_releases` waits until none is
    /// left.
    pub(crate) releases: watch::Sender<()>,
}

impl Client {
    /// A client with the default settings.
    pub fn new(url: impl Into<String>, api_key: impl Into<String>) -> Result<Self> {
        Self::builder(url).api_key(api_key).build()
    }

    /// A client for `FENCEPOST_URL` (or [`DEFAULT_URL`]) and `FENCEPOST_API_KEY`.
    pub fn from_env() -> Result<Self> {
        let url = env::var_os("FENCEPOST_URL").filter(|url| !url.is_empty());
        let url = url.unwrap_or_else(|| DEFAULT_URL.into());
        let api_key = env::var_os("FENCEPOST_API_KEY").unwrap_or_default();
        Self::new(url.to_string_lossy(), api_key.to_string_lossy())
    }

    /// Starts a client with other settings.
    pub fn builder(url: impl Into<String>) -> ClientBuilder {
        ClientBuilder {
            url: url.into(),
            api_key: None,
            timeout: DEFAULT_TIMEOUT,
            reconnect_for: Duration::MAX,
            root_certificates: None,
        }
    }

    /// The server's URL, with no slash at the end. Several URLs are separated by commas.
    pub fn url(&self) -> &str {
        self.addresses.as_str()
    }

    /// Where calls go now, for messages.
    pub(crate) fn current_url(&self) -> &str {
        self.addresses.current().0.url()
    }
}

/// The settings of a [`Client`].
#[must_use]
pub struct ClientBuilder {
    url: String,
    api_key: Option<String>,
    timeout: Duration,
    reconnect_for: Duration,
    root_certificates: Option<Vec<u8>>,
}

impl ClientBuilder {
    /// Sets the API key, which every call except sign-up needs.
    pub fn api_key(mut self, api_key: impl Into<String>) -> Self {
        self.api_key = Some(api_key.into());
        self
    }

    /// How long a call may take, retries included, beyond any wait that it asks for. Default 15 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Limits how long a call keeps trying to make its first connection, so that a wrong URL fails
    /// before the timeout. The limit starts after any wait that the call asks for.
    pub fn reconnect_for(mut self, limit: Duration) -> Self {
        self.reconnect_for = limit;
        self
    }

    /// Trusts only the authorities in this PEM text, in place of the system's.
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.root_certificates = Some(pem.into());
        self
    }

    /// Checks the settings, and reads the environment's proxy variables. It does not contact the server.
    pub fn build(self) -> Result<Client> {
        if self.timeout.is_zero() || self.timeout > LONGEST_TIMEOUT {
            return Err(misconfigured(
                "the timeout must be above 0 and at most a day",
            ));
        }
        let addresses = Addresses::new(&self.url, self.root_certificates.as_deref())?;
        Ok(Client {
            addresses: Arc::new(addresses),
            authorization: self.api_key.as_deref().map(bearer).transpose()?,
            on_wait: WaitCallback::default(),
            schedulers: Schedulers::default(),
            releases: watch::Sender::default(),
            timeout: self.timeout,
            reconnect_for: self.reconnect_for.min(self.timeout),
        })
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").finish_non_exhaustive()
    }
}

// Errors never quote the key.
fn bearer(api_key: &str) -> Result<HeaderValue> {
    let api_key = api_key.trim();
    if api_key.is_empty() {
        return Err(no_key());
    }
    let mut header = HeaderValue::try_from(format!("Bearer {api_key}"))
        .ok()
        .filter(|_| api_key.bytes().all(|byte| byte.is_ascii_graphic()))
        .ok_or_else(|| {
            misconfigured("the API key has characters that no key has: check FENCEPOST_API_KEY")
        })?;
    header.set_sensitive(true);
    Ok(header)
}

pub(crate) fn no_key() -> Error {
    misconfigured("no API key: set FENCEPOST_API_KEY")
}

fn misconfigured(message: &str) -> Error {
    Error::Configuration(message.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_settings_are_named_but_not_echoed() {
        for (url, key, variable) in [
            ("fp_secret", "fp_secret", "FENCEPOST_URL"),
            ("localhost:1", "fp_secret", "FENCEPOST_URL"),
            ("http://me:secret@localhost", "k", "FENCEPOST_URL"),
            ("http://localhost?secret", "k", "FENCEPOST_URL"),
            ("http://localhost", " ", "FENCEPOST_API_KEY"),
            ("http://localhost", "fp_secret\r\nX: y", "FENCEPOST_API_KEY"),
        ] {
            let message = Client::new(url, key).unwrap_err().to_string();
            assert!(message.contains(variable), "{message}");
            assert!(!message.contains("secret"), "{message}");
        }
    }

    #[test]
    fn debug_output_hides_the_key() {
        let builder = Client::builder("http://localhost/").api_key("fp_secret\n");
        assert!(!format!("{builder:?}").contains("secret"));
        assert!(!format!("{:?}", builder.build().unwrap()).contains("secret"));
    }
}
