//! Where the database is. As with libpq, a URL may name several hosts: `postgres://u@a,b:5433/db`.

mod parameters;
mod security;

use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

use parameters::Parameters;
use security::Security;

use super::tunnel::{self, TlsOptions, Tunnel};
use crate::domain::{Error, Result};

/// What a `connect_timeout` of 0 means, which in libpq is no limit.
const LONGEST_CONNECT_TIMEOUT: Duration = Duration::from_secs(86_400);

/// Has no `Debug`: it holds a password.
#[derive(Clone)]
pub struct DatabaseUrl {
    /// Each host, with its TLS options if it needs a tunnel.
    hosts: Vec<(PgConnectOptions, Option<TlsOptions>)>,
    pub(super) connect_timeout: Option<Duration>,
}

/// One server, ready to be connected to.
pub(super) struct Host {
    /// For messages.
    pub address: String,
    pub options: PgConnectOptions,
    tunnel: Option<Tunnel>,
}

impl Host {
    /// The text of an error in connecting.
    pub fn explain(&self, error: &sqlx::Error) -> String {
        let from_tunnel = self
            .tunnel
            .as_ref()
            .and_then(|_| tunnel::error_message(error));
        from_tunnel.map_or_else(|| super::errors::explain(error), str::to_owned)
    }
}

impl FromStr for DatabaseUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        if !matches!(scheme, "postgres" | "postgresql") {
            return Err(malformed("it must start with postgres://"));
        }
        let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        // An unescaped / or ? splits the password, and error messages would then show its parts as names.
        let (path, query) = tail.split_once('?').unwrap_or((tail, ""));
        let mut names = query.split('&').flat_map(|pair| pair.split('=').next());
        if path.contains('@') || names.any(|name| name.contains('@')) {
            return Err(malformed("it has an @ after the host"));
        }
        let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let urls = hosts.split(',').map(|host| {
            // libpq allows a user with no host, for `?host=/socket/folder`. The URL parser does not.
            let host = if host.is_empty() && !login.is_empty() {
                "localhost"
            } else {
                host
            };
            Url::parse(&format!("postgres://{login}{host}{tail}")).map_err(malformed)
        });
        let urls = urls.collect::<Result<Vec<_>>>()?;
        let parameters = Parameters::read(&urls[0])?;
        let hosts = urls.into_iter().map(|url| parse_host(url, &parameters));
        Ok(Self {
            hosts: hosts.collect::<Result<_>>()?,
            connect_timeout: connect_timeout(&parameters)?,
        })
    }
}

impl DatabaseUrl {
    /// A database behind a Unix socket. `PG*` variables meant for another server do not apply.
    pub fn socket(folder: &Path, port: u16, user: &str, database: &str) -> Self {
        let options = PgConnectOptions::new_without_pgpass()
            .socket(folder)
            .port(port)
            .username(user)
            .database(database)
            .ssl_mode(PgSslMode::Disable);
        Self {
            hosts: vec![(options, None)],
            connect_timeout: None,
        }
    }

    /// Such as `leases at db1:5432, db2:5432`. It has no password.
    pub fn name(&self) -> String {
        let addresses: Vec<_> = self.hosts.iter().map(|(host, _)| address(host)).collect();
        let (first, _) = &self.hosts[0];
        let database = first.get_database().unwrap_or(first.get_username());
        format!("{database} at {}", addresses.join(", "))
    }

    /// Reads the certificates, and opens the tunnels that are needed.
    pub(super) fn into_hosts(self) -> Result<Vec<Host>> {
        let host = |(options, tls): (PgConnectOptions, Option<TlsOptions>)| {
            let address = address(&options);
            let tunnel = tls.map(|tls| Tunnel::open(&options, tls));
            let tunnel = tunnel.transpose().map_err(unusable)?;
            let options = match &tunnel {
                Some(tunnel) => options.socket(&tunnel.folder).ssl_mode(PgSslMode::Disable),
                None => options,
            };
            Ok(Host {
                address,
                options,
                tunnel,
            })
        };
        self.hosts.into_iter().map(host).collect()
    }
}

fn address(options: &PgConnectOptions) -> String {
    match options.get_socket() {
        Some(folder) => folder.display().to_string(),
        None => format!("{}:{}", options.get_host(), options.get_port()),
    }
}

fn parse_host(
    mut url: Url,
    parameters: &Parameters,
) -> Result<(PgConnectOptions, Option<TlsOptions>)> {
    url.query_pairs_mut()
        .clear()
        .extend_pairs(parameters.for_driver());
    let options = PgConnectOptions::from_url(&url).map_err(malformed)?;
    let is_socket = options.get_socket().is_some() || options.get_host().starts_with('/');
    Ok(
        match Security::new(parameters, is_socket).map_err(unusable)? {
            Security::Driver(mode) => (options.ssl_mode(mode), None),
            Security::Tunnel(tls) => (options, Some(*tls)),
        },
    )
}

fn connect_timeout(parameters: &Parameters) -> Result<Option<Duration>> {
    let Some(text) = parameters.get("connect_timeout") else {
        return Ok(None);
    };
    match text.trim().parse::<i32>() {
        Ok(..=0) => Ok(Some(LONGEST_CONNECT_TIMEOUT)),
        Ok(seconds) => Ok(Some(Duration::from_secs(seconds.unsigned_abs().into()))),
        Err(_) => Err(unusable(format!(
            "{} must be a whole number of seconds",
            parameters.source("connect_timeout")
        ))),
    }
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    let form = "postgres://USER:PASSWORD@HOST:PORT/DATABASE, with the password percent-encoded";
    Error::invalid(
        "DATABASE_URL",
        format!("DATABASE_URL is not valid ({cause}); its form is {form}"),
    )
}

fn unusable(cause: String) -> Error {
    Error::invalid("DATABASE_URL", format!("cannot use DATABASE_URL: {cause}"))
}
