//! A connection's TLS and login options. The default is encryption with no checks.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use rustls::pki_types::pem::PemObject;

#[derive(Clone, Default, PartialEq)]
pub struct TlsOptions {
    /// Where to connect, if not to the host's name.
    pub address: Option<IpAddr>,
    /// The trusted authorities. With `None`, any certificate is accepted.
    pub roots: Option<Roots>,
    pub verifies_hostname: bool,
    pub revocation_lists: Option<PemSource>,
    /// The node's own certificate and its private key.
    pub client_cert: Option<(PemSource, PemSource)>,
    pub disables_client_cert: bool,
    pub refuses_tls12: bool,
    pub refuses_tls13: bool,
    pub disables_sni: bool,
    /// Whether to begin the TLS handshake without an `SSLRequest`, as `sslnegotiation=direct` asks.
    pub direct: bool,
    pub channel_binding: bool,
    pub login_methods: Option<LoginMethods>,
}

#[derive(Clone, PartialEq)]
pub enum Roots {
    Given(PemSource),
    System,
    /// The public authorities that were compiled in.
    BuiltIn,
}

impl fmt::Display for Roots {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Given(pem) => write!(formatter, "an authority in {pem}"),
            Self::System => formatter.write_str("one of the system's authorities"),
            Self::BuiltIn => formatter.write_str("a public authority"),
        }
    }
}

/// Where PEM data comes from. `source` is the name of the URL parameter or variable, for messages.
#[derive(Clone, PartialEq)]
pub enum PemSource {
    File { source: &'static str, path: PathBuf },
    Text { source: &'static str, text: String },
}

impl PemSource {
    /// Never returns an empty list. `kind` names the contents in an error message.
    pub fn read<T: PemObject>(&self, kind: &str) -> Result<Vec<T>, String> {
        let bytes = match self {
            Self::Text { text, .. } => text.clone().into_bytes(),
            Self::File { path, .. } => std::fs::read(path).map_err(|error| {
                format!("cannot read {self}: {error}; correct the path or its permissions")
            })?,
        };
        let found = T::pem_slice_iter(&bytes)
            .collect::<Result<Vec<_>, _>>()
            .ok();
        found
            .filter(|found| !found.is_empty())
            .ok_or_else(|| format!("{self} has no {kind} in PEM form; convert it with openssl"))
    }
}

impl fmt::Display for PemSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { source, path } => write!(formatter, "{source} {}", path.display()),
            Self::Text { source, .. } => formatter.write_str(source),
        }
    }
}

/// The ways of logging in that `require_auth` lets the server choose.
#[derive(Clone, PartialEq)]
pub struct LoginMethods(Vec<&'static str>);

impl LoginMethods {
    const ALL: [&str; 7] = [
        "password",
        "md5",
        "gss",
        "sspi",
        "scram-sha-256",
        "oauth",
        "none",
    ];

    pub fn parse(list: &str) -> Result<Self, String> {
        let is_negated = list.starts_with('!');
        let prefix = if is_negated { "!" } else { "" };
        let named: Option<Vec<_>> = list
            .split(',')
            .map(|item| {
                item.strip_prefix(prefix)
                    .filter(|name| Self::ALL.contains(name))
            })
            .collect();
        let named = named.ok_or_else(|| {
            format!(
                "must list some of {}, with a ! before all or none",
                Self::ALL.join(", ")
            )
        })?;
        let allowed = Self::ALL
            .into_iter()
            .filter(|method| named.contains(method) != is_negated);
        Ok(Self(allowed.collect()))
    }

    pub fn allows(&self, method: &str) -> bool {
        self.0.contains(&method)
    }
}
