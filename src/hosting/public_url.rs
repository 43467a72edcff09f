//! The address at which people reach the service. Every link starts with it. Links never use a
//! request's `Host` header, which the client can forge.

use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

use super::secret::Secret;

/// An origin, with no trailing slash.
#[derive(Clone, Debug)]
pub struct PublicUrl {
    origin: String,
    host: Host,
}

impl PublicUrl {
    pub fn is_https(&self) -> bool {
        self.origin.starts_with("https:")
    }

    pub fn host(&self) -> Host {
        self.host.clone()
    }

    pub fn link(&self, token: &Secret) -> String {
        format!("{self}/confirm?token={}", token.reveal())
    }
}

impl FromStr for PublicUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text.trim()).ok();
        let origin = url.and_then(|url| {
            let origin = url.origin().ascii_serialization();
            let is_bare = url.as_str().strip_suffix('/') == Some(&origin);
            let host = url.host()?.to_owned();
            (is_bare && matches!(url.scheme(), "http" | "https")).then_some(Self { origin, host })
        });
        origin.ok_or("give a scheme and a host with no path, such as https://leases.example.com")
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)
    }
}
