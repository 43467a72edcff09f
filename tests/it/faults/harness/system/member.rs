//! One of the cluster's nodes with its two links, through any number of restarts.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::Postgres;
use crate::support::{Node, PATIENCE, Proxy, without_settings};

pub const THIS_BUILD: &str = env!("CARGO_BIN_EXE_fencepost");
/// Of history and receipts. It is short, so that sweeps delete rows throughout a run.
pub const RETENTION: Duration = Duration::from_secs(30);

pub struct Member {
    /// From the clients to the node.
    pub client_link: Proxy,
    /// From the node to Postgres.
    pub database_link: Proxy,
    process: Mutex<Node>,
}

impl Member {
    pub async fn start(postgres: &Postgres) -> Self {
        let database_link = postgres.link().await;
        let node = launch(Path::new(THIS_BUILD), &database_link).await;
        Self {
            client_link: Proxy::to_node(&node.url).await,
            database_link,
            process: Mutex::new(node),
        }
    }

    /// Ends the node with a signal, and after `downtime` runs `build` in its place.
    pub async fn restart(&self, signal: Signal, downtime: Duration, build: &Path) {
        let mut node = self.process.lock().await;
        self.client_link.point_at(None);
        let exit = node.stop(signal).await;
        assert!(
            signal == Signal::SIGKILL || exit.success(),
            "a node that was asked to stop ended with {exit}"
        );
        sleep(downtime).await;
        *node = launch(build, &self.database_link).await;
        self.client_link.point_at(Some(&node.url));
    }

    pub async fn pause(&self, length: Duration) {
        let node = self.process.lock().await;
        node.signal(Signal::SIGSTOP);
        sleep(length).await;
        node.signal(Signal::SIGCONT);
    }
}

/// Tries again as a supervisor would: a node does not start while its database is out of reach.
async fn launch(build: &Path, database: &Proxy) -> Node {
    let retention = format!("{}s", RETENTION.as_secs());
    let spawn = || {
        Node::spawn(
            without_settings(Command::new(build))
                .args(["serve", "--listen", "127.0.0.1:0", "--log-level", "warn"])
                .args(["--database-connections", "8", "--sweep-interval", "2s"])
                .args(["--history-retention", &retention])
                .args(["--receipt-retention", &retention])
                .env("DATABASE_URL", &database.url),
        )
    };
    let (mut node, began) = (spawn(), Instant::now());
    loop {
        if let Some(url) = node.printed_after("listening on ") {
            node.url = url;
            return node;
        }
        assert!(began.elapsed() < PATIENCE, "no start: {}", node.log());
        if timeout(Duration::from_millis(25), node.ended())
            .await
            .is_ok()
        {
            sleep(Duration::from_millis(200)).await;
            node = spawn();
        }
    }
}
