//! The settings of `fencepost serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use tracing_subscriber::filter::LevelFilter;

use super::hosting::HostingArgs;
use crate::cli::database::DatabaseArgs;
use crate::cli::logging::Format;
use crate::cli::parsing::duration;
use crate::engine::SweepSettings;

const PROMISED_RECEIPT_RETENTION: Duration = Duration::from_secs(86_400);
/// Longer than a year, so that a yearly job still finds its last run.
const PROGRESS_RETENTION: Duration = Duration::from_secs(400 * 86_400);

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
pub enum Failover {
    /// A promoted standby may lack commits
    Asynchronous,
    /// Only a standby that has every acknowledged commit is ever promoted
    Synchronous,
}

#[derive(clap::Args)]
pub struct Serve {
    /// Address of the API. Port 0 takes any free one
    #[arg(
        long, env = "FENCEPOST_LISTEN", default_value = "127.0.0.1:8080",
        default_value_if("temporary", "true", "127.0.0.1:0"), value_parser = address, value_name = "HOST:PORT",
    )]
    pub listen: SocketAddr,
    /// For tests: take a free port, print the URL, a key and the data folder as JSON, stop when the parent
    /// process ends, and delete all data
    // It has no variable: one that was left set would make a real server forget its leases.
    #[arg(long, conflicts_with_all = ["database_url", "data_dir"])]
    pub temporary: bool,
    /// Address for Prometheus metrics, at /metrics [default: none]
    #[arg(long, env = "FENCEPOST_METRICS_LISTEN", value_parser = address, value_name = "HOST:PORT")]
    pub metrics_listen: Option<SocketAddr>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(
        long,
        env = "FENCEPOST_TLS_CERT",
        requires = "tls_key",
        value_name = "FILE"
    )]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(
        long,
        env = "FENCEPOST_TLS_KEY",
        requires = "tls_cert",
        value_name = "FILE"
    )]
    pub tls_key: Option<PathBuf>,
    /// Time for a request's headers to arrive. Also closes idle connections
    #[arg(long, env = "FENCEPOST_HEADER_TIMEOUT", default_value = "10s", value_parser = duration, value_name = "TIME")]
    pub header_timeout: Duration,
    /// Time for a request's body to arrive
    #[arg(long, env = "FENCEPOST_BODY_TIMEOUT", default_value = "10s", value_parser = duration, value_name = "TIME")]
    pub body_timeout: Duration,
    /// Format of the log on standard error
    #[arg(
        long,
        env = "FENCEPOST_LOG_FORMAT",
        default_value = "text",
        ignore_case = true,
        value_name = "FORMAT"
    )]
    pub log_format: Format,
    /// off, error, warn, info or debug. From info on, each request gets a line
    #[arg(
        long,
        env = "FENCEPOST_LOG_LEVEL",
        default_value = "info",
        value_name = "LEVEL"
    )]
    pub log_level: LevelFilter,

    #[command(flatten)]
    pub database: DatabaseArgs,
    /// Most connections for calls. The node has at most two more for itself
    #[arg(
        long, env = "FENCEPOST_DATABASE_CONNECTIONS", default_value_t = 20, value_name = "COUNT",
        value_parser = clap::value_parser!(u16).range(4..=1000),
    )]
    pub database_connections: u16,
    /// With synchronous, a node that dies with the primary causes no pause in grants
    #[arg(
        long,
        env = "FENCEPOST_FAILOVER",
        default_value = "asynchronous",
        ignore_case = true,
        value_name = "KIND"
    )]
    pub failover: Failover,
    /// Serve from a Postgres with fsync off, where a power cut can lose leases that were granted
    #[arg(long, env = "FENCEPOST_ALLOW_FSYNC_OFF")]
    pub allow_fsync_off: bool,
    /// How long ended leases are kept
    #[arg(long, env = "FENCEPOST_HISTORY_RETENTION", default_value = "30d", value_parser = duration, value_name = "TIME")]
    history_retention: Duration,
    /// How long a checkpoint or a completion is kept after it was last written, resumed from or refused a caller
    /// [default: 400d, or --history-retention if that is longer]
    #[arg(long, env = "FENCEPOST_PROGRESS_RETENTION", value_parser = duration, value_name = "TIME")]
    progress_retention: Option<Duration>,
    /// How long a request_id is remembered. Clients count on at least 24h
    #[arg(long, env = "FENCEPOST_RECEIPT_RETENTION", default_value = "24h", value_parser = duration, value_name = "TIME")]
    receipt_retention: Duration,
    /// How long the audit trail's entries are kept
    #[arg(long, env = "FENCEPOST_AUDIT_RETENTION", default_value = "90d", value_parser = duration, value_name = "TIME")]
    audit_retention: Duration,
    /// Pause between sweeps
    #[arg(long, env = "FENCEPOST_SWEEP_INTERVAL", default_value = "10s", value_parser = duration, value_name = "TIME")]
    sweep_interval: Duration,

    #[command(flatten)]
    pub hosting: HostingArgs,
}

impl Serve {
    pub fn sweep_settings(&self) -> SweepSettings {
        if self.receipt_retention < PROMISED_RECEIPT_RETENTION {
            tracing::warn!(
                "--receipt-retention is below 24h: a late retry can have a second effect"
            );
        }
        SweepSettings {
            interval: self.sweep_interval,
            history_retention: self.history_retention,
            receipt_retention: self.receipt_retention,
            audit_retention: self.audit_retention,
            progress_retention: (self.progress_retention)
                .unwrap_or(PROGRESS_RETENTION.max(self.history_retention)),
        }
    }
}

/// Of a name's addresses, IPv4 is preferred: that is what `localhost` means to most clients.
fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text
        .trim()
        .to_socket_addrs()
        .ok()
        .and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "give a host and a port, such as 127.0.0.1:8080 or 0.0.0.0:8080".to_owned())
}
