//! Opens a TLS connection to Postgres, and says what to change if that fails.

use std::io;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::{PrivateKeyDer, ServerName};
use rustls::version::{TLS12, TLS13};
use rustls::{CertificateError, ClientConfig};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::verifier::Verifier;
use super::{Failure, Roots, TlsOptions};

pub type Stream = tokio_rustls::client::TlsStream<TcpStream>;

/// Postgres's `SSLRequest` message: its length, and then its code.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
const PROTOCOL_NAME: &[u8] = b"postgresql";

pub struct Server {
    name: ServerName<'static>,
    address: (String, u16),
    connector: TlsConnector,
    options: TlsOptions,
}

impl Server {
    pub fn new(host: &str, port: u16, options: &TlsOptions) -> Result<Self, String> {
        let host = host.trim_matches(['[', ']']).to_owned();
        let name = ServerName::try_from(host.clone())
            .map_err(|_| "its host is not a name that a certificate can have".to_owned())?;
        Ok(Self {
            name,
            address: (
                options.address.map_or(host, |address| address.to_string()),
                port,
            ),
            connector: Arc::new(configure(options)?).into(),
            options: options.clone(),
        })
    }

    pub async fn connect(&self) -> Result<Stream, Failure> {
        let mut socket = TcpStream::connect(&self.address).await?;
        socket.set_nodelay(true)?;
        if !self.options.direct {
            socket.write_all(&SSL_REQUEST).await?;
            if socket.read_u8().await? != b'S' {
                let reason =
                    "the server does not offer TLS, which the URL demands; turn it on there";
                return Err(Failure::Refused(reason.to_owned()));
            }
        }
        let stream = self.connector.connect(self.name.clone(), socket).await;
        let stream = stream.map_err(|error| self.explain(error))?;
        if self.options.direct && stream.get_ref().1.alpn_protocol() != Some(PROTOCOL_NAME) {
            return Err(no_direct_tls("it did not name its protocol"));
        }
        Ok(stream)
    }

    fn explain(&self, error: io::Error) -> Failure {
        match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(fault)) => {
                Failure::Refused(format!("the server's certificate {}", self.describe(fault)))
            }
            _ if self.options.direct => no_direct_tls(error),
            Some(cause) => Failure::Refused(format!(
                "the TLS handshake failed ({cause}); check that the server takes the URL's \
                 TLS versions and sslcert"
            )),
            None => Failure::Link(error),
        }
    }

    fn describe(&self, fault: &CertificateError) -> String {
        let roots = self.options.roots.as_ref().unwrap_or(&Roots::BuiltIn);
        let lists = self
            .options
            .revocation_lists
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
        match fault {
            CertificateError::UnknownIssuer | CertificateError::BadSignature => format!(
                "is not signed by {roots}; set sslrootcert to the file of the server's authority, \
                 which your provider offers for download"
            ),
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
                format!(
                    "does not list {} among its alternative names; connect by a name that it lists, \
                 or set sslmode=verify-ca with its authority as sslrootcert",
                    self.name.to_str()
                )
            }
            CertificateError::Revoked => {
                format!("is revoked in {lists}; give the server a new one")
            }
            CertificateError::UnknownRevocationStatus
            | CertificateError::ExpiredRevocationList
            | CertificateError::ExpiredRevocationListContext { .. } => {
                format!(
                    "has no current revocation list in {lists}; get one from each of its authorities"
                )
            }
            _ => format!(
                "cannot be used ({fault}); give the server a current X.509 version 3 one from {roots}"
            ),
        }
    }
}

fn no_direct_tls(cause: impl std::fmt::Display) -> Failure {
    Failure::Refused(format!(
        "the direct TLS handshake failed ({cause}); before Postgres 17, remove sslnegotiation"
    ))
}

fn configure(options: &TlsOptions) -> Result<ClientConfig, String> {
    let versions: &[_] = match (options.refuses_tls12, options.refuses_tls13) {
        (false, false) => &[&TLS13, &TLS12],
        (true, false) => &[&TLS13],
        (false, true) => &[&TLS12],
        (true, true) => {
            return Err("ssl_min_protocol_version is above ssl_max_protocol_version".to_owned());
        }
    };
    let provider = CryptoProvider::get_default().ok_or("no TLS provider is installed")?;
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(versions)
        .map_err(|error| error.to_string())?;
    let verifier = Verifier::new(options, provider.clone())?;
    let builder = builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match &options.client_cert {
        Some((certificate, key)) if !options.disables_client_cert => {
            let secret = key
                .read::<PrivateKeyDer<'_>>("unencrypted private key")?
                .remove(0);
            builder
                .with_client_auth_cert(certificate.read("certificate")?, secret)
                .map_err(|error| format!("cannot use {certificate} with {key}: {error}"))?
        }
        _ => builder.with_no_client_auth(),
    };
    config.enable_sni = !options.disables_sni;
    if options.direct {
        config.alpn_protocols = vec![PROTOCOL_NAME.to_vec()];
    }
    // A resumed session would skip the certificate, which channel binding and the revocation check need each time.
    config.resumption = rustls::client::Resumption::disabled();
    Ok(config)
}
