//! A real server and a real Postgres, which last as long as the demo.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use sqlx::{Connection, PgConnection};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::Result;
use crate::db::{DatabaseUrl, Db, Migrator, Topology};
use crate::embedded::{DATABASE, PORT, USER};
use crate::engine::{Engine, SweepSettings};
use crate::hosting::operator::{Label, Operator};
use crate::http::{self, Listener};
use crate::{api, console};

const DATABASE_CONNECTIONS: usize = 4;
const READ_TIMEOUT: Duration = Duration::from_secs(10);
const LONGER_THAN_THE_DEMO: Duration = Duration::from_secs(86_400);

pub struct Server {
    pub address: SocketAddr,
    pub api_key: String,
    /// The workers' own database. It shares the cluster with the server's, and nothing else.
    pub bank_url: String,
}

impl Server {
    /// The server runs until the runtime is dropped.
    pub async fn start(sockets: &Path) -> Result<Self> {
        let database = DatabaseUrl::socket(sockets, PORT, USER, DATABASE);
        let sweep_settings = SweepSettings {
            interval: LONGER_THAN_THE_DEMO,
            history_retention: LONGER_THAN_THE_DEMO,
            receipt_retention: LONGER_THAN_THE_DEMO,
            progress_retention: LONGER_THAN_THE_DEMO,
            audit_retention: LONGER_THAN_THE_DEMO,
        };
        let db = Db::open(database, DATABASE_CONNECTIONS, Migrator::Node).await?;
        let mut connection = PgConnection::connect(&url_of(sockets, DATABASE)?).await?;
        let create = sqlx::raw_sql("CREATE DATABASE bank");
        create.execute(&mut connection).await?;

        let engine = Engine::new(db.clone());
        let topology = Topology {
            is_only_node: true,
            ..Topology::default()
        };
        engine.start(sweep_settings, topology).await?;
        let name = Label::parse("name", "demo")?;
        let project = Operator::new(db).create_project(&name, "unlimited").await?;

        let listener = Listener::bind((Ipv4Addr::LOCALHOST, 0).into(), None)?;
        let address = listener.url().trim_start_matches("http://").parse()?;
        let no_such_page = || console::no_such_page(&Default::default());
        let router = http::site(api::router(engine), no_such_page);
        let timeouts = http::Timeouts {
            header: READ_TIMEOUT,
            body: READ_TIMEOUT,
        };
        tokio::spawn(listener.serve(router, None, timeouts, CancellationToken::new()));
        Ok(Self {
            address,
            api_key: project.api_key,
            bank_url: url_of(sockets, "bank")?,
        })
    }
}

fn url_of(sockets: &Path, database: &str) -> Result<String> {
    let base = format!("postgres://{USER}@localhost:{PORT}/{database}");
    let query = [
        ("host", &*sockets.to_string_lossy()),
        ("sslmode", "disable"),
    ];
    Ok(Url::parse_with_params(&base, query)?.into())
}
