//! The node's certificate. It is reloaded when its files change, so a renewal needs no restart.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum_server::tls_rustls::RustlsConfig;
use rustls::ServerConfig;
use tokio::fs;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

const READ_INTERVAL: Duration = Duration::from_secs(1);

pub struct Tls {
    pub(super) config: RustlsConfig,
    _reloader: AbortOnDropHandle<()>,
}

/// The certificate chain and its key.
type Pair<T> = (T, T);

impl Tls {
    pub async fn load(certificate: &Path, key: &Path) -> io::Result<Self> {
        let files = (certificate.to_owned(), key.to_owned());
        let contents = read(&files).await?;
        let config = RustlsConfig::from_config(parse(contents.clone()).await?);
        let reloader = tokio::spawn(reload_on_change(files, contents, config.clone()));
        Ok(Self {
            config,
            _reloader: AbortOnDropHandle::new(reloader),
        })
    }
}

async fn reload_on_change(files: Pair<PathBuf>, contents: Pair<Vec<u8>>, config: RustlsConfig) {
    let mut seen = Some(contents);
    loop {
        sleep(READ_INTERVAL).await;
        let found = read(&files).await;
        if found.as_ref().ok() == seen.as_ref() {
            continue;
        }
        seen = found.as_ref().ok().cloned();
        match async { parse(found?).await }.await {
            Ok(renewed) => {
                config.reload_from_config(renewed);
                tracing::info!("serving the new certificate in --tls-cert");
            }
            Err(error) => tracing::warn!(
                "cannot use the changed --tls-cert and --tls-key ({error}), so the earlier ones stay in use"
            ),
        }
    }
}

async fn read((certificate, key): &Pair<PathBuf>) -> io::Result<Pair<Vec<u8>>> {
    Ok((fs::read(certificate).await?, fs::read(key).await?))
}

async fn parse((certificate, key): Pair<Vec<u8>>) -> io::Result<Arc<ServerConfig>> {
    let loaded = RustlsConfig::from_pem(certificate, key).await?;
    let mut config = (*loaded.get_inner()).clone();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config))
}
