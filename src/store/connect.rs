//! Opens connections, to whichever host is the primary now.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use sqlx::postgres::{PgConnectOptions, PgConnection};
use sqlx::{ConnectOptions, Row};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::{DatabaseUrl, database_error};
use crate::domain::Result;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// How long the last known primary has to itself before the other hosts are tried as well.
const HEAD_START: Duration = Duration::from_millis(250);

/// Besides asking whether this is a primary:
/// - A node that stops reading cannot keep a backend blocked on a reply, with its locks held.
/// - Backends that this node gave up on are ended. One that waits for a synchronous standby does
///   not notice that its client has gone, and they would use up the server's connections. Ending
///   is safe where cancelling is not: a cancelled commit reports success.
const PREPARE_SESSION: &str = "
    select current_setting('transaction_read_only') = 'on',
           set_config('default_transaction_isolation', 'read committed', false),
           set_config('tcp_user_timeout', '5000', false),
           (select count(pg_terminate_backend(pid)) from pg_stat_activity
            where application_name = current_setting('application_name') and usename = current_user
              and application_name like 'fencepost calls %'
              and state = 'active' and query_start < now() - interval '5 seconds')";

/// What a connection is for. It shows in `pg_stat_activity`.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// Statements with a deadline.
    Calls,
    /// Work that may take long: migrations, recovery, listening.
    Upkeep,
}

pub struct Connector {
    hosts: Vec<PgConnectOptions>,
    primary: AtomicUsize,
    process_id: Uuid,
}

impl Connector {
    pub fn new(url: DatabaseUrl) -> Self {
        Self {
            hosts: url.hosts,
            primary: AtomicUsize::new(0),
            process_id: Uuid::new_v4(),
        }
    }

    pub async fn connect(&self, purpose: Purpose) -> Result<PgConnection> {
        let primary = self.primary.load(Ordering::Relaxed);
        let attempt = |host: usize| async move {
            if host != primary {
                sleep(HEAD_START).await;
            }
            (
                host,
                timeout(CONNECT_TIMEOUT, open(self.options(host, purpose))).await,
            )
        };
        let mut attempts: FuturesUnordered<_> = (0..self.hosts.len()).map(attempt).collect();
        let mut faults = Vec::new();
        while let Some((host, outcome)) = attempts.next().await {
            let fault = match outcome {
                Ok(Ok(Some(connection))) => {
                    self.primary.store(host, Ordering::Relaxed);
                    return Ok(connection);
                }
                Ok(Ok(None)) => "it is a standby, or read-only".to_owned(),
                Ok(Err(error)) => error.to_string(),
                Err(_) => "no answer".to_owned(),
            };
            faults.push(format!("{}: {fault}", address(&self.hosts[host])));
        }
        Err(database_error(faults.join("; ")))
    }

    /// For the host that was the primary at the last connect.
    pub fn primary_options(&self, purpose: Purpose) -> PgConnectOptions {
        self.options(self.primary.load(Ordering::Relaxed), purpose)
    }

    fn options(&self, host: usize, purpose: Purpose) -> PgConnectOptions {
        let purpose = match purpose {
            Purpose::Calls => "calls",
            Purpose::Upkeep => "upkeep",
        };
        self.hosts[host]
            .clone()
            .application_name(&format!("fencepost {purpose} {}", self.process_id))
            // PgBouncer refuses this start-up parameter.
            .extra_float_digits(None)
            .disable_statement_logging()
    }
}

/// `None` if the server cannot be written to.
async fn open(options: PgConnectOptions) -> sqlx::Result<Option<PgConnection>> {
    let mut connection = options.connect().await?;
    let rows = sqlx::raw_sql(PREPARE_SESSION)
        .fetch_all(&mut connection)
        .await?;
    let read_only: bool = rows.first().ok_or(sqlx::Error::RowNotFound)?.try_get(0)?;
    Ok((!read_only).then_some(connection))
}

fn address(options: &PgConnectOptions) -> String {
    match options.get_socket() {
        Some(folder) => folder.display().to_string(),
        None => format!("{}:{}", options.get_host(), options.get_port()),
    }
}
