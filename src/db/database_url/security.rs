//! Works out a URL's TLS and login options, by libpq's rules or stricter ones. An option that cannot be
//! enforced is refused, never ignored.

use sqlx::postgres::PgSslMode;

use super::parameters::Parameters;
use crate::db::tunnel::{LoginMethods, PemSource, Roots, TlsOptions};

const MODES: &[&str] = &[
    "disable",
    "allow",
    "prefer",
    "require",
    "verify-ca",
    "verify-full",
];
const PREFERENCES: &[&str] = &["disable", "prefer", "require"];
const VERSIONS: &[&str] = &["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

pub enum Security {
    /// The URL asks for encryption at most, which the driver can do by itself.
    Driver(PgSslMode),
    /// The URL asks for more than the driver can enforce.
    Tunnel(Box<TlsOptions>),
}

impl Security {
    pub fn new(parameters: &Parameters, is_socket: bool) -> Result<Self, String> {
        refuse_unsupported(parameters, is_socket)?;
        let mode = mode(parameters, is_socket)?;
        let tls = read_tls_options(parameters, mode)?;
        let driver_mode = match mode {
            // libpq has no TLS on a Unix socket either.
            _ if is_socket => PgSslMode::Disable,
            "disable" => PgSslMode::Disable,
            "allow" => PgSslMode::Allow,
            "prefer" => PgSslMode::Prefer,
            _ if tls == TlsOptions::default() => return Ok(Self::Driver(PgSslMode::Require)),
            _ => {
                let address = parameters
                    .get("hostaddr")
                    .and_then(|text| text.parse().ok());
                return Ok(Self::Tunnel(Box::new(TlsOptions { address, ..tls })));
            }
        };
        for (name, needs_tls) in [
            ("channel_binding", tls.channel_binding),
            ("require_auth", tls.login_methods.is_some()),
            ("sslnegotiation", tls.direct && !is_socket),
        ] {
            if needs_tls {
                let name = parameters.source(name);
                return Err(format!(
                    "this {name} needs TLS over TCP; set sslmode=verify-full, or remove {name}"
                ));
            }
        }
        Ok(Self::Driver(driver_mode))
    }
}

fn refuse_unsupported(parameters: &Parameters, is_socket: bool) -> Result<(), String> {
    let refuse = |name, reason: &str| Err(format!("{} {reason}", parameters.source(name)));
    if parameters.choice("gssencmode", PREFERENCES)? == Some("require") {
        return refuse(
            "gssencmode",
            "demands GSSAPI, which is not supported; use sslmode=verify-full instead",
        );
    }
    if parameters.choice("sslcertmode", &["disable", "allow", "require"])? == Some("require") {
        return refuse(
            "sslcertmode",
            "cannot be require; remove it, and sslcert is sent whenever the server asks",
        );
    }
    if parameters.get("sslcrldir").is_some() {
        return refuse(
            "sslcrldir",
            "is not supported; put the lists in one file, and name it with sslcrl",
        );
    }
    if is_socket && parameters.get("requirepeer").is_some() {
        return refuse(
            "requirepeer",
            "is not supported; remove it, and let only the server's user write to the socket's folder",
        );
    }
    if let Some("TLSv1" | "TLSv1.1") = parameters.choice("ssl_max_protocol_version", VERSIONS)? {
        return refuse(
            "ssl_max_protocol_version",
            "is too low; TLSv1.2 is the oldest supported",
        );
    }
    Ok(())
}

fn mode(parameters: &Parameters, is_socket: bool) -> Result<&'static str, String> {
    let requires = parameters.choice("requiressl", &["0", "1"])? == Some("1");
    let binds = parameters.choice("channel_binding", PREFERENCES)? == Some("require");
    let mode = match parameters.choice("sslmode", MODES)? {
        None | Some("disable" | "allow" | "prefer") if requires => Some("require"),
        None | Some("allow" | "prefer") if binds => Some("require"),
        given => given,
    };
    let trusts_system = roots(parameters) == Some(Roots::System);
    let check = ["sslrootcert", "sslcrl"]
        .into_iter()
        .find(|name| !is_socket && parameters.get(name).is_some());
    Ok(match (mode, check) {
        // Anyone can get a public certificate for some name, so only the name proves anything.
        (None | Some("allow" | "prefer" | "require" | "verify-ca"), _) if trusts_system => {
            "verify-full"
        }
        // An impostor could simply offer no TLS, so a certificate check is useful only if TLS is required.
        (None | Some("allow" | "prefer"), Some(_)) => "require",
        (Some("disable"), Some(name)) => {
            let (name, mode) = (parameters.source(name), parameters.source("sslmode"));
            return Err(format!(
                "{name} cannot be checked with {mode}=disable; remove one of them"
            ));
        }
        (mode, _) => mode.unwrap_or("prefer"),
    })
}

fn read_tls_options(parameters: &Parameters, mode: &str) -> Result<TlsOptions, String> {
    let is =
        |name, choices, value| Ok::<_, String>(parameters.choice(name, choices)? == Some(value));
    let roots = match (roots(parameters), mode) {
        (None, "verify-full") => Some(Roots::BuiltIn),
        (None, "verify-ca") => {
            let advice = "sslmode=verify-ca needs sslrootcert, the file of the server's authority; \
                for a public authority, set sslmode=verify-full";
            return Err(advice.to_owned());
        }
        (roots, _) => roots,
    };
    let revocation_lists = match (&roots, PemSource::of(parameters, "sslcrl")) {
        (Some(Roots::Given(_)), None) => PemSource::in_home_folder("root.crl"),
        (None, Some(_)) if mode == "require" => {
            let name = parameters.source("sslcrl");
            return Err(format!(
                "{name} needs sslrootcert, the file of the server's authority"
            ));
        }
        (_, given) => given,
    };
    let client_cert = match (
        PemSource::of(parameters, "sslcert"),
        PemSource::of(parameters, "sslkey"),
    ) {
        (Some(certificate), Some(key)) => Some((certificate, key)),
        (Some(_), None) | (None, Some(_)) if !matches!(mode, "disable" | "allow" | "prefer") => {
            return Err("sslcert and sslkey must be given together".to_owned());
        }
        _ => None,
    };
    let login_methods = parameters.get("require_auth").map(|list| {
        LoginMethods::parse(&list)
            .map_err(|rule| format!("{} {rule}", parameters.source("require_auth")))
    });
    Ok(TlsOptions {
        address: None,
        roots,
        verifies_hostname: mode == "verify-full",
        revocation_lists,
        client_cert,
        disables_client_cert: is("sslcertmode", &["disable", "allow"], "disable")?,
        refuses_tls12: is("ssl_min_protocol_version", VERSIONS, "TLSv1.3")?,
        refuses_tls13: is("ssl_max_protocol_version", VERSIONS, "TLSv1.2")?,
        disables_sni: is("sslsni", &["0", "1"], "0")?,
        direct: is("sslnegotiation", &["postgres", "direct"], "direct")?,
        channel_binding: is("channel_binding", PREFERENCES, "require")?,
        login_methods: login_methods.transpose()?,
    })
}

/// The trusted authorities. As in libpq, if there are any, `sslmode=require` checks the certificate.
fn roots(parameters: &Parameters) -> Option<Roots> {
    if parameters.get("sslrootcert").as_deref() == Some("system") {
        return Some(Roots::System);
    }
    let given = PemSource::of(parameters, "sslrootcert");
    given
        .or_else(|| PemSource::in_home_folder("root.crt"))
        .map(Roots::Given)
}

impl PemSource {
    /// As with the driver, a variable may hold the PEM text itself.
    fn of(parameters: &Parameters, name: &'static str) -> Option<Self> {
        let (source, value) = (parameters.source(name), parameters.get(name)?);
        Some(if value.trim_start().starts_with("-----BEGIN") {
            Self::Text {
                source,
                text: value,
            }
        } else {
            Self::File {
                source,
                path: value.into(),
            }
        })
    }

    fn in_home_folder(name: &str) -> Option<Self> {
        let path = std::env::home_dir()?.join(".postgresql").join(name);
        path.exists().then_some(Self::File {
            source: "the default file",
            path,
        })
    }
}
