//! HTTP and TLS.

use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;
use std::{io, iter};

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Url, redirect};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::{Error, Result};

/// The server closes a connection that has been idle for 10 s.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Shorter, so that a dead host leaves time to try the next address.
const CONNECT_TIMEOUT_WITH_OTHERS: Duration = Duration::from_secs(2);

type Cause<'a> = &'a (dyn StdError + 'static);

pub(crate) fn connect(
    url: &Url,
    is_loopback: bool,
    root_certificates: Option<&[u8]>,
    has_other_addresses: bool,
) -> Result<reqwest::Client> {
    let uses_tls = url.scheme() == "https" || (!is_loopback && has_https_proxy(url));
    let tls = tls(uses_tls, root_certificates)
        .map_err(|cause| Error::Configuration(format!("cannot set up TLS: {cause}")))?;
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("fencepost-rust/", env!("CARGO_PKG_VERSION")))
        .tls_backend_preconfigured(tls)
        .redirect(redirect::Policy::none())
        .connect_timeout(match has_other_addresses {
            true => CONNECT_TIMEOUT_WITH_OTHERS,
            false => CONNECT_TIMEOUT,
        })
        .pool_idle_timeout(IDLE_TIMEOUT);
    if is_loopback {
        builder = builder.no_proxy();
    }
    builder
        .build()
        .map_err(|cause| Error::Configuration(format!("cannot set up HTTP: {cause}")))
}

/// Whether the proxy for this URL uses HTTPS, by the same rules that reqwest follows.
fn has_https_proxy(url: &Url) -> bool {
    let proxy = (url.as_str().parse().ok()).and_then(|uri| Matcher::from_system().intercept(&uri));
    proxy.is_some_and(|proxy| proxy.uri().scheme_str() == Some("https"))
}

/// Builds the TLS settings without installing a process-wide provider, which is the application's
/// choice. Plain HTTP loads no certificates, so it works on a machine that has none.
fn tls(is_used: bool, root_certificates: Option<&[u8]>) -> Result<ClientConfig, Box<dyn StdError>> {
    let provider = CryptoProvider::get_default().cloned();
    #[allow(
        deprecated,
        reason = "ring is much lighter to build; an application may install another"
    )]
    let provider = provider.unwrap_or_else(|| Arc::new(ring::default_provider()));
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut roots = RootCertStore::empty();
    if let Some(pem) = root_certificates {
        for certificate in CertificateDer::pem_slice_iter(pem) {
            roots.add(certificate?)?;
        }
        if roots.is_empty() {
            return Err("the root certificates hold no certificate in PEM form".into());
        }
    } else if is_used {
        return Ok(config.with_platform_verifier()?.with_no_client_auth());
    }
    Ok(config.with_root_certificates(roots).with_no_client_auth())
}

/// Says what a failure to get a reply means for the call.
pub(crate) fn explain(
    url: &str,
    is_loopback: bool,
    failure: &reqwest::Error,
    request_id: Option<&str>,
) -> Error {
    let cause = causes(failure).last().unwrap_or(failure);
    if !failure.is_connect() {
        let cause = match failure.is_timeout() {
            true => "timed out".to_owned(),
            false => cause.to_string(),
        };
        no_answer(url, &cause, request_id)
    } else if cause.is::<rustls::Error>() {
        Error::Configuration(format!(
            "no secure connection to {url} ({cause}): check FENCEPOST_URL and the server's certificate"
        ))
    } else if !is_loopback {
        Error::Unreachable(format!(
            "cannot reach {url} ({cause}): check FENCEPOST_URL, that the server is running, and any proxy variables"
        ))
    } else {
        Error::Unreachable(format!(
            "cannot reach {url} ({cause}): check FENCEPOST_URL and that the server is running"
        ))
    }
}

pub(crate) fn no_answer(url: &str, cause: &str, request_id: Option<&str>) -> Error {
    Error::OutcomeUnknown {
        message: format!(
            "no answer from {url} ({cause}): check FENCEPOST_URL, the network and the server"
        ),
        request_id: request_id.map(str::to_owned),
    }
}

fn causes(error: Cause<'_>) -> impl Iterator<Item = Cause<'_>> {
    // An I/O error's `source` skips the error that it wraps.
    iter::successors(Some(error), |&error| {
        match error.downcast_ref().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped as Cause<'_>),
            None => error.source(),
        }
    })
}
