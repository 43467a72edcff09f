//! What `deploy/patroni/configure` makes for three hosts on loopback.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use reqwest::{Certificate, ClientBuilder, Identity};
use tempfile::TempDir;

use super::host::HOSTS;
use crate::faults::own_postgres::succeed;
use crate::support::api::http_client;

const CONFIGURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/patroni/configure");

pub struct Configured {
    pub ips: [String; HOSTS],
    folder: TempDir,
}

/// Those of a file for systemd's `EnvironmentFile`.
pub fn variables(text: &str) -> BTreeMap<String, String> {
    (text.lines().filter(|line| !line.starts_with('#')))
        .filter_map(|line| line.split_once('='))
        .map(|(variable, value)| (variable.to_owned(), value.to_owned()))
        .collect()
}

impl Configured {
    pub fn new() -> Self {
        let network = format!("127.{}.{}", fastrand::u8(1..), fastrand::u8(..));
        let ips = std::array::from_fn(|index| format!("{network}.{}", 11 + index));
        let folder = TempDir::with_prefix("fencepost-patroni-").unwrap();
        succeed(Command::new(CONFIGURE).arg(folder.path()).args(&ips));
        Self { ips, folder }
    }

    pub fn install(&self, host: &str, root: &Path) {
        let install = self.folder.path().join(host).join("install");
        succeed(Command::new(install).env("DESTDIR", root));
    }

    pub fn superuser_password(&self) -> String {
        let passwords = fs::read_to_string(self.folder.path().join("passwords")).unwrap();
        variables(&passwords)["PATRONI_SUPERUSER_PASSWORD"].clone()
    }

    /// The certificate of the hosts' authority.
    pub fn authority(&self) -> PathBuf {
        self.folder.path().join("ca.crt")
    }

    /// A host's key and certificate.
    pub fn host_pem(&self) -> PathBuf {
        self.folder.path().join("db1/host.pem")
    }

    pub fn identity(&self) -> Identity {
        Identity::from_pem(&fs::read(self.host_pem()).unwrap()).unwrap()
    }

    /// Trusts the hosts, and has no certificate yet.
    pub fn client(&self) -> ClientBuilder {
        let authority = Certificate::from_pem(&fs::read(self.authority()).unwrap());
        http_client()
            .tls_certs_only([authority.unwrap()])
            .timeout(Duration::from_secs(5))
    }
}
