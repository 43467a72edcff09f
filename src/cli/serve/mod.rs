//! `fencepost serve`: runs one node until it is told to stop.

mod hosting;
mod settings;
pub mod temporary;
mod welcome;

use std::net::SocketAddr;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use settings::Failover;
pub use settings::Serve;
use temporary::TemporaryFolder;

use super::data_dir::DataDir;
use super::database::{Database, MayMake};
use super::interruption::exit_on_signal;
use super::{Failure, logging};
use crate::db::{Db, Migrator, Topology};
use crate::embedded::blame_full_disk;
use crate::engine::Engine;
use crate::hosting::{Hosting, Settings};
use crate::http::{self, Listener, Timeouts, Tls};
use crate::{api, console, mcp};

/// Room for every connection that the server accepts.
const OPEN_FILES: u64 = 65_536;

impl Serve {
    pub fn run(mut self) -> Result<(), Failure> {
        let folder = self.temporary.then(TemporaryFolder::create).transpose()?;
        if let Some(folder) = &folder {
            temporary::stop_with_parent();
            self.database.data_dir = DataDir::at(folder.path.clone());
        }
        let _log = logging::start(self.log_format, self.log_level);
        if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
            let _ = setrlimit(
                Resource::RLIMIT_NOFILE,
                soft.max(OPEN_FILES).min(hard),
                hard,
            );
        }
        let runtime = tokio::runtime::Runtime::new()?;
        let starting = exit_on_signal(&runtime)?;
        // The quick checks come first, so that a taken port does not wait for the database.
        let listeners = runtime.block_on(self.bind())?;
        let hosting = self.hosting.build(&listeners.0.url())?;
        let database = self.database.start()?;
        let outcome = runtime.block_on(self.serve(listeners, hosting, &database, starting));
        // Close the connections before the embedded database stops.
        drop(runtime);
        outcome.map_err(|failure| {
            let folder = self.database.data_dir.path();
            let full = blame_full_disk(&folder, &failure.to_string());
            (full.filter(|_| !database.is_external())).map_or(failure, Failure::from)
        })
    }

    async fn bind(&self) -> Result<(Listener, Option<Listener>), Failure> {
        let tls = match self.tls_cert.as_ref().zip(self.tls_key.as_ref()) {
            Some((certificate, key)) => {
                Some(Tls::load(certificate, key).await.map_err(|error| {
                    let (certificate, key) = (certificate.display(), key.display());
                    format!("cannot use --tls-cert {certificate} with --tls-key {key}: {error}")
                })?)
            }
            None => None,
        };
        let bind = |flag: &str, address: SocketAddr, tls| {
            Listener::bind(address, tls).map_err(|error| {
                format!("cannot listen on {address}: {error}; choose another {flag}")
            })
        };
        let metrics = self
            .metrics_listen
            .map(|address| bind("--metrics-listen", address, None));
        Ok((bind("--listen", self.listen, tls)?, metrics.transpose()?))
    }

    async fn open(&self, database: &Database) -> Result<Db, Failure> {
        let survey = self.database.check(database, MayMake::Database).await?;
        if !survey.is_durable && !self.allow_fsync_off {
            return Err(format!(
                "{} runs with fsync off, so a power cut can lose leases that were granted; \
                 turn fsync on, or accept that with --allow-fsync-off",
                database.name
            )
            .into());
        }
        let connections = self.database_connections.into();
        let db = Db::open(database.url.clone(), connections, Migrator::Node).await?;
        database.log_name();
        Ok(db)
    }

    async fn serve(
        &self,
        (site, metrics): (Listener, Option<Listener>),
        hosting: Settings,
        database: &Database,
        starting: AbortOnDropHandle<()>,
    ) -> Result<(), Failure> {
        let stop = CancellationToken::new();
        let timeouts = Timeouts {
            header: self.header_timeout,
            body: self.body_timeout,
        };
        let metrics_url = metrics.as_ref().map(Listener::url);
        if let Some(metrics) = metrics {
            tokio::spawn(metrics.serve(http::metrics_router()?, None, timeouts, stop.clone()));
        }
        let db = self.open(database).await?;
        let (engine, sweep_settings) = (Engine::new(db.clone()), self.sweep_settings());
        let topology = Topology {
            is_only_node: database.embedded.is_some(),
            failover_is_synchronous: self.failover == Failover::Synchronous,
        };
        engine.start(sweep_settings, topology).await?;
        let hosting = Hosting::start(db, engine.clone(), hosting, sweep_settings.interval);
        let front_ends = api::router(engine.clone())
            .merge(api::hosting_router(hosting.clone()))
            .merge(mcp::router(engine.clone()))
            .merge(console::router(hosting.clone()));
        let links = hosting.links().clone();
        let no_such_page = move || console::no_such_page(&links);
        let router = http::site(front_ends, no_such_page);

        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        drop(starting);
        let data_dir = database.embedded.as_ref().map(|_| &self.database.data_dir);
        if self.temporary {
            welcome::print_json(&hosting, &site.url(), &self.database.data_dir).await?;
        } else {
            welcome::print(&hosting, &site.url(), metrics_url.as_deref(), data_dir).await?;
        }
        let mut serving =
            tokio::spawn(site.serve(router, Some(engine.clone()), timeouts, stop.clone()));

        let database_died = async {
            match &database.embedded {
                Some(embedded) => embedded.died().await,
                None => std::future::pending().await,
            }
        };
        let outcome = tokio::select! {
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
            error = database_died => Err(error.into()),
            ended = &mut serving => return Ok(ended??),
        };
        tracing::info!("stopping");
        stop.cancel();
        engine.stop().await;
        serving.await??;
        engine.check_out().await;
        outcome
    }
}
