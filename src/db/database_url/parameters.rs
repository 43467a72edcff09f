//! A URL's parameters, and the variables that libpq falls back on.

use url::Url;

use super::unusable;
use crate::domain::Result;

/// The parameters that are passed to the driver. It gets no others, since it logs an unknown parameter
/// with its value.
const FOR_DRIVER: &[&str] = &[
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "options",
    "statement-cache-capacity",
];

/// The parameters that are read here, each with its environment variable.
const VARIABLES: &[(&str, &str)] = &[
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("gssencmode", "PGGSSENCMODE"),
    ("hostaddr", "PGHOSTADDR"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
];

/// These look like TLS options, but ignoring them weakens nothing.
const HARMLESS: &[&str] = &["sslcompression", "sslkeylogfile", "sslpassword"];

pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    /// Messages never show a value: in a garbled URL it can be part of the password.
    pub fn read(url: &Url) -> Result<Self> {
        let mut known = Vec::new();
        for (name, value) in url.query_pairs().into_owned() {
            match (name.as_str(), value.as_str()) {
                ("ssl", "true" | "1") => known.push(("requiressl".to_owned(), "1".to_owned())),
                ("ssl", "false" | "0") | ("target_session_attrs", _) => {}
                ("service", _) => {
                    let advice =
                        "service files are not read; put the service's settings in the URL";
                    return Err(unusable(advice.to_owned()));
                }
                (found, _) if FOR_DRIVER.contains(&found) || variable(found).is_some() => {
                    known.push((name, value));
                }
                (found, _) if looks_like_a_tls_option(found) => {
                    return Err(unusable(format!(
                        "the parameter {name} is not understood, and ignoring it could weaken TLS; \
                         ask for TLS with sslmode and sslrootcert"
                    )));
                }
                _ => tracing::warn!(?name, "ignoring a parameter of the database URL"),
            }
        }
        if std::env::var_os("PGSERVICE").is_some_and(|service| !service.is_empty()) {
            let advice = "PGSERVICE is set, and service files are not read; \
                unset it, and put the service's settings in the URL";
            return Err(unusable(advice.to_owned()));
        }
        Ok(Self(known))
    }

    pub fn for_driver(&self) -> impl Iterator<Item = &(String, String)> {
        self.0
            .iter()
            .filter(|(name, _)| FOR_DRIVER.contains(&name.as_str()))
    }

    /// The value from the URL, or else from the variable. An empty value counts as absent.
    pub fn get(&self, name: &str) -> Option<String> {
        let value = self
            .in_url(name)
            .or_else(|| std::env::var(variable(name)?).ok());
        value.filter(|value| !value.is_empty())
    }

    /// The value, which must be one of these in any letter case.
    pub fn choice(
        &self,
        name: &'static str,
        choices: &[&'static str],
    ) -> std::result::Result<Option<&'static str>, String> {
        let Some(value) = self.get(name) else {
            return Ok(None);
        };
        match choices
            .iter()
            .find(|choice| choice.eq_ignore_ascii_case(&value))
        {
            Some(choice) => Ok(Some(choice)),
            None => Err(format!(
                "{} must be one of {}",
                self.source(name),
                choices.join(", ")
            )),
        }
    }

    /// The name under which the operator set the value: the parameter's or the variable's.
    pub fn source(&self, name: &'static str) -> &'static str {
        variable(name)
            .filter(|_| self.in_url(name).is_none())
            .unwrap_or(name)
    }

    fn in_url(&self, name: &str) -> Option<String> {
        let last = self.0.iter().rfind(|(found, _)| found == name);
        last.map(|(_, value)| value.clone())
    }
}

fn variable(name: &str) -> Option<&'static str> {
    let found = VARIABLES.iter().find(|(parameter, _)| *parameter == name);
    found.map(|(_, variable)| *variable)
}

/// Whether it may be another driver's name for a TLS option, such as `sslMode`, `ssl-ca` or `channelBinding`.
fn looks_like_a_tls_option(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    name.bytes()
        .all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte))
        && ["ssl", "tls", "binding", "requireauth"]
            .iter()
            .any(|part| lower.contains(part))
        && !HARMLESS.contains(&name)
}
