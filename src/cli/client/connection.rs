//! Finds the server and the key.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use fencepost_client::{Client, ClientBuilder, DEFAULT_URL, Error};

use super::Failure;
use crate::cli::data_dir::DataDir;
use crate::domain::duration;

/// Short, so that a user at a prompt learns quickly that the server is down.
const INTERACTIVE_RECONNECT_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub struct Connection {
    /// The server, or several of its nodes with commas between
    /// [default: the one last started in the data folder, else http://127.0.0.1:8080]
    #[arg(long, env = "FENCEPOST_URL", hide_env_values = true)]
    url: Option<String>,
    /// The API key. Prefer the variable: other users can read a command line
    /// [default: the key saved in the data folder, for that folder's server only]
    #[arg(long, env = "FENCEPOST_API_KEY", hide_env_values = true)]
    api_key: Option<String>,
    /// How long to keep retrying a call that gets no answer [default: 15]
    #[arg(long, env = "FENCEPOST_TIMEOUT", value_name = "SECONDS", value_parser = duration::parse)]
    timeout: Option<Duration>,
    /// Trust the authorities in this PEM file, in place of the system's
    #[arg(long, env = "FENCEPOST_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    #[command(flatten)]
    data_dir: DataDir,
}

/// The connection settings, with all defaults filled in.
pub struct Resolved {
    pub url: String,
    pub api_key: String,
    pub ca_cert: Option<PathBuf>,
    timeout: Option<Duration>,
}

impl Connection {
    pub fn resolve(&self) -> Result<Resolved, Failure> {
        let saved_url = non_empty(self.data_dir.saved_url());
        let url = non_empty(self.url.clone()).or(saved_url.clone());
        let url = url.unwrap_or_else(|| DEFAULT_URL.to_owned());
        let is_saved_server =
            saved_url.is_some_and(|saved| saved.trim_end_matches('/') == url.trim_end_matches('/'));
        let saved_key = || non_empty(self.data_dir.saved_key()).filter(|_| is_saved_server);
        let api_key = non_empty(self.api_key.clone())
            .or_else(saved_key)
            .ok_or_else(|| {
                Error::Configuration(
                    "no API key: set FENCEPOST_API_KEY and FENCEPOST_URL, \
                 or leave both unset to use a `fencepost serve` on this machine"
                        .to_owned(),
                )
            })?;
        Ok(Resolved {
            url,
            api_key,
            ca_cert: self.ca_cert.clone(),
            timeout: self.timeout,
        })
    }
}

impl Resolved {
    /// A client that keeps retrying while the server restarts.
    pub fn client(&self) -> Result<Client, Failure> {
        Ok(self.builder()?.build()?)
    }

    pub(super) fn interactive_client(&self) -> Result<Client, Failure> {
        let limit = self.timeout.unwrap_or(INTERACTIVE_RECONNECT_TIMEOUT);
        Ok(self.builder()?.reconnect_for(limit).build()?)
    }

    fn builder(&self) -> Result<ClientBuilder, Error> {
        let mut builder = Client::builder(&self.url).api_key(&self.api_key);
        if let Some(timeout) = self.timeout {
            builder = builder.timeout(timeout);
        }
        if let Some(path) = &self.ca_cert {
            let pem = fs::read(path).map_err(|cause| {
                Error::Configuration(format!("cannot read --ca-cert {}: {cause}", path.display()))
            })?;
            builder = builder.root_certificates(pem);
        }
        Ok(builder)
    }
}

/// A variable that is set but empty counts as unset.
fn non_empty(value: Option<String>) -> Option<String> {
    let value = value.map(|text| text.trim().to_owned());
    value.filter(|text| !text.is_empty())
}
