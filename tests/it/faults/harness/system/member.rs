//! One of the cluster's nodes with its two links, through any number of restarts.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::{sleep, timeout};

use super::Postgres;
use super::postgres::ROLE;
use crate::faults::own_postgres::as_role;
use crate::support::{Node, PATIENCE, Proxy};

/// Of history and receipts. It is short, so that sweeps delete rows throughout a run.
pub const RETENTION: Duration = Duration::from_secs(30);
const CONNECTIONS: usize = 8;
/// A node has one more for its heartbeat, and one to listen on.
pub const MOST_BACKENDS: usize = CONNECTIONS + 2;

pub struct Member {
    /// From the clients to the node.
    pub client_link: Proxy,
    /// From the node to Postgres.
    pub database_link: Option<Proxy>,
    database_url: String,
    failover: &'static str,
    node: Mutex<Node>,
}

impl Member {
    pub async fn start(postgres: &Postgres) -> Self {
        let database_link = postgres.link().await;
        let (database_url, failover) = match &database_link {
            Some(link) => (as_role(&link.url, ROLE), "asynchronous"),
            // As the guide to Patroni says.
            None => (postgres.node_url(), "synchronous"),
        };
        let node = launch(&database_url, failover).await;
        Self {
            client_link: Proxy::to_node(&node.url).await,
            database_link,
            database_url,
            failover,
            node: Mutex::new(node),
        }
    }

    /// Ends the node with a signal, and starts it again after `downtime`.
    pub async fn restart(&self, signal: Signal, downtime: impl Future<Output = ()>) {
        let node = &mut *self.node.lock().await;
        self.client_link.point_at(None);
        let exit = node.stop(signal).await;
        assert!(
            signal == Signal::SIGKILL || exit.success(),
            "a node that was asked to stop ended with {exit}"
        );
        downtime.await;
        *node = launch(&self.database_url, self.failover).await;
        self.client_link.point_at(Some(&node.url));
    }

    /// The node is neither stopped nor paused while this lives.
    pub async fn keep_running(&self) -> MutexGuard<'_, Node> {
        self.node.lock().await
    }

    pub async fn pause(&self, length: Duration) {
        let node = self.node.lock().await;
        node.signal(Signal::SIGSTOP);
        sleep(length).await;
        node.signal(Signal::SIGCONT);
    }
}

/// Tries again as a supervisor would: a node does not start while its database is out of reach.
async fn launch(database_url: &str, failover: &str) -> Node {
    let retention = format!("{}s", RETENTION.as_secs());
    let spawn = || {
        Node::spawn(
            Node::command(database_url)
                .args(["--log-level", "warn"])
                .args(["--database-connections", &CONNECTIONS.to_string()])
                .args(["--sweep-interval", "2s"])
                .args(["--failover", failover])
                .args(["--history-retention", &retention])
                .args(["--receipt-retention", &retention]),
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
