//! Opens connections, to whichever host is the primary now.
//!
//! This does not fence an old primary. It only keeps a node from using the old primary once the node
//! has seen the new one.

mod commit;
mod driver;
mod promotions;
mod session;
mod starting;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgConnection};
use tokio::sync::watch;
use tokio::time::{Instant, interval_at, sleep};
use uuid::Uuid;

pub use commit::{Query, confirm, fetch};
pub use driver::CHECK_IN_TIMEOUT;
pub use session::{Session, Timeline, prepare};

use super::DatabaseUrl;
use super::database_url::Host;
use super::errors::{database_error, has_code};
use super::pool::ConnectFailure;
use super::spending::Spending;
use super::witness::Witness;
use crate::domain::Result;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// How long only the last known primary is tried, before the other hosts are tried as well.
const HEAD_START: Duration = Duration::from_millis(250);
/// A search has this many rounds. While any host is silent, each round tries the hosts again, since an
/// address may have moved or a standby may have been promoted.
const ROUNDS: u32 = 4;
const TOO_MANY_CONNECTIONS: &str = "53300";

/// What a connection is for. It shows in `pg_stat_activity`.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// Statements with a deadline.
    Calls,
    Listens,
    /// Work that may take long: migrations, recovery, backups.
    Upkeep,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Primary {
    host: usize,
    /// `None` until a primary has answered.
    timeline: Option<Timeline>,
}

/// Why a host gave no session.
enum HostFailure {
    /// It answered, but is not the primary.
    NotPrimary(&'static str),
    Failed(sqlx::Error),
}

/// By host. A host that is missing has not answered.
type HostFailures = BTreeMap<usize, HostFailure>;

pub struct Connector {
    hosts: Vec<Host>,
    /// From the URL or the environment. It applies only while the process starts.
    connect_timeout: Option<Duration>,
    starting: AtomicBool,
    /// Whether each connection is known to have its own backend. That is so except behind a pooler in
    /// transaction mode.
    pub owns_sessions: AtomicBool,
    /// Set before a node serves. An `admin` command has none.
    pub witness: OnceLock<Witness>,
    pub spending: Spending,
    primary: watch::Sender<Primary>,
    pub(super) process_id: Uuid,
}

impl Connector {
    pub fn new(url: DatabaseUrl) -> Result<Self> {
        Ok(Self {
            connect_timeout: url.connect_timeout,
            hosts: url.into_hosts()?,
            starting: AtomicBool::new(false),
            owns_sessions: AtomicBool::new(false),
            witness: OnceLock::new(),
            spending: Spending::default(),
            primary: watch::Sender::default(),
            process_id: Uuid::new_v4(),
        })
    }

    pub async fn connect(&self, purpose: Purpose) -> Result<PgConnection> {
        Ok(self.session(purpose).await?.connection)
    }

    pub async fn session(&self, purpose: Purpose) -> Result<Session> {
        self.open(purpose).await.map_err(|failure| failure.error)
    }

    async fn open(&self, purpose: Purpose) -> std::result::Result<Session, ConnectFailure> {
        let is_full = |failure: &HostFailure| matches!(failure, HostFailure::Failed(error) if has_code(error, TOO_MANY_CONNECTIONS));
        let outcome = if self.starting.load(Ordering::Relaxed) {
            let found = self.await_database(purpose).await;
            found.map_err(|cause| (cause, false))
        } else {
            let found = self.search(purpose, CONNECT_TIMEOUT).await;
            found.map_err(|failures| (self.describe(&failures), failures.values().any(is_full)))
        };
        outcome.map_err(|(cause, server_is_full)| ConnectFailure {
            error: database_error(cause),
            server_is_full,
        })
    }

    /// Tries the hosts until one gives a session, all have refused, or the time is up.
    ///
    /// Each attempt can create a backend, so a serving node has only one attempt at a time at each host. Its first
    /// attempt gets one round, and its second gets the remaining rounds. While a node starts, attempts may overlap.
    async fn search(
        &self,
        purpose: Purpose,
        limit: Duration,
    ) -> std::result::Result<Session, HostFailures> {
        if self.hosts.len() > 1 && self.timeline().is_none() {
            self.probe_all_hosts().await;
        }
        let (began, may_overlap) = (Instant::now(), self.starting.load(Ordering::Relaxed));
        let mut rounds = interval_at(began + limit / ROUNDS, limit / ROUNDS);
        let (mut attempts, mut pending) = (FuturesUnordered::new(), BTreeSet::new());
        let mut failures = HostFailures::new();
        for round in 1..=ROUNDS {
            if round == 2 && !may_overlap {
                attempts.clear();
                pending.clear();
            }
            let hosts = (0..self.hosts.len()).filter(|host| pending.insert(*host) || may_overlap);
            attempts.extend(hosts.map(|host| self.attempt(host, purpose)));
            loop {
                tokio::select! {
                    biased;
                    attempt = attempts.next() => match attempt {
                        Some(Ok(session)) => return Ok(session),
                        Some(Err((host, failure))) => {
                            pending.remove(&host);
                            failures.insert(host, failure);
                        }
                        None => return Err(failures),
                    },
                    _ = rounds.tick() => break,
                }
            }
        }
        Err(failures)
    }

    fn describe(&self, failures: &HostFailures) -> String {
        let report = self.hosts.iter().enumerate().map(|(index, host)| {
            let failure = match failures.get(&index) {
                None => "no answer".to_owned(),
                Some(HostFailure::NotPrimary(reason)) => (*reason).to_owned(),
                Some(HostFailure::Failed(error)) => host.explain(error),
            };
            format!("{}: {failure}", host.address)
        });
        report.collect::<Vec<_>>().join("; ")
    }

    /// The primary's timeline, as last seen.
    pub fn timeline(&self) -> Option<Timeline> {
        self.primary.borrow().timeline
    }

    /// Resolves once a server on another timeline has taken over.
    pub async fn superseded(&self, timeline: Option<Timeline>) {
        let mut primary = self.primary.subscribe();
        let _ = primary.wait_for(|now| now.timeline != timeline).await;
    }

    /// The options for the host that was last known to be the primary.
    pub fn primary_options(&self, purpose: Purpose) -> PgConnectOptions {
        self.options(self.primary_host(), purpose)
    }

    fn primary_host(&self) -> usize {
        self.primary.borrow().host
    }

    async fn attempt(
        &self,
        host: usize,
        purpose: Purpose,
    ) -> std::result::Result<Session, (usize, HostFailure)> {
        if host != self.primary_host() {
            sleep(HEAD_START).await;
        }
        let failure = match Session::open(self.options(host, purpose)).await {
            Ok(Some(session)) if self.accept_primary(host, session.timeline) => return Ok(session),
            Ok(Some(former)) => {
                self.report_successor(former).await;
                HostFailure::NotPrimary("it is a former primary, on an earlier timeline")
            }
            Ok(None) => HostFailure::NotPrimary("it is a standby, or read-only"),
            Err(error) => HostFailure::Failed(error),
        };
        Err((host, failure))
    }

    /// Accepts a writable host as the primary, unless it is on an earlier timeline and so is a former primary. The
    /// current host is accepted on any timeline, since a restore from a backup can lower its timeline.
    fn accept_primary(&self, host: usize, timeline: Timeline) -> bool {
        let found = Primary {
            host,
            timeline: Some(timeline),
        };
        let mut is_accepted = false;
        self.primary.send_if_modified(|known| {
            is_accepted = host == known.host || found.timeline >= known.timeline;
            if !is_accepted || found == *known {
                return false;
            }
            if known.timeline.is_some() && known.timeline != found.timeline {
                let address = &self.hosts[host].address;
                tracing::warn!(address, timeline, "the database has a new primary");
            }
            *known = found;
            true
        });
        is_accepted
    }

    fn options(&self, host: usize, purpose: Purpose) -> PgConnectOptions {
        let purpose = match purpose {
            Purpose::Calls => "calls",
            Purpose::Listens => "listens",
            Purpose::Upkeep => "upkeep",
        };
        self.hosts[host]
            .options
            .clone()
            .application_name(&format!("fencepost {purpose} {}", self.process_id))
            // PgBouncer refuses this start-up parameter.
            .extra_float_digits(None)
            .disable_statement_logging()
    }
}
