//! Checks the server's certificate, as far as the URL asks. rustls does the checking.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::{Roots, TlsOptions};

#[derive(Debug)]
pub struct Verifier {
    /// `None` if any certificate will do.
    chain: Option<Arc<WebPkiServerVerifier>>,
    /// The certificates in `sslrootcert`. A server may present one of them as its own.
    self_signed: Vec<CertificateDer<'static>>,
    verifies_hostname: bool,
    provider: Arc<CryptoProvider>,
}

impl Verifier {
    pub fn new(options: &TlsOptions, provider: Arc<CryptoProvider>) -> Result<Self, String> {
        let mut verifier = Self {
            chain: None,
            self_signed: Vec::new(),
            verifies_hostname: options.verifies_hostname,
            provider: provider.clone(),
        };
        let Some(roots) = &options.roots else {
            return Ok(verifier);
        };
        let mut store = RootCertStore::empty();
        match roots {
            Roots::Given(pem) => {
                verifier.self_signed = pem.read("certificate")?;
                store.add_parsable_certificates(verifier.self_signed.clone());
            }
            Roots::System => {
                store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            }
            Roots::BuiltIn => store.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
        }
        if store.is_empty() {
            return Err(format!(
                "cannot find {roots}; set sslrootcert to the file of the server's authority"
            ));
        }
        let mut chain = WebPkiServerVerifier::builder_with_provider(Arc::new(store), provider);
        if let Some(lists) = &options.revocation_lists {
            chain = chain
                .with_crls(lists.read("revocation list")?)
                .enforce_revocation_expiration();
            verifier.self_signed.clear();
        }
        let unusable =
            |error| format!("its revocation list is unusable ({error}); it must be of version 2");
        verifier.chain = Some(chain.build().map_err(unusable)?);
        Ok(verifier)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(chain) = &self.chain else {
            return Ok(ServerCertVerified::assertion());
        };
        match chain.verify_server_cert(certificate, intermediates, name, ocsp_response, now) {
            // The name is checked last, so the chain is good.
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !self.verifies_hostname => Ok(ServerCertVerified::assertion()),
            // `openssl req -x509` marks a self-signed certificate as an authority, and libpq lets a
            // server use such a certificate. rustls has already checked the dates.
            Err(Error::InvalidCertificate(CertificateError::Other(fault)))
                if matches!(
                    fault.0.downcast_ref(),
                    Some(webpki::Error::CaUsedAsEndEntity)
                ) =>
            {
                if !self.self_signed.contains(certificate) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                if self.verifies_hostname {
                    verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                }
                Ok(ServerCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider
            .signature_verification_algorithms
            .supported_schemes()
    }
}
