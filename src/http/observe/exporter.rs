//! Serves the node's metrics to Prometheus.

use std::time::Duration;

use axum::Router;
use axum::routing::get;
use metrics_exporter_prometheus::{BuildError, PrometheusBuilder};

const SECONDS_BUCKETS: [f64; 13] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 15.0, 60.0,
];

#[rustfmt::skip]
const COUNTERS: &[(&str, &str)] = &[
    ("fencepost_requests_total", "Requests answered, by route, HTTP code and the reply's status."),
    ("fencepost_leases_ended_total", "Leases that ended, by reason."),
    ("fencepost_unavailable_total", "Calls answered with UNAVAILABLE, by cause."),
    ("fencepost_connect_failures_total", "Connections that the database refused."),
    ("fencepost_listen_failures_total", "Failures of the connection that listens for notifications."),
    ("fencepost_losses_total", "Times that the node found commits lost."),
    ("fencepost_clock_steps_total", "Steps of the database's clock that the node reported."),
    ("fencepost_connections_shed_total", "Clients' connections closed at the node's limit."),
    ("fencepost_groups_total", "Round trips to the database that carried a group of calls."),
    ("fencepost_group_calls_total", "Calls sent in those groups."),
    ("fencepost_key_hashes_total", "Runs of argon2."),
    ("fencepost_swept_total", "Rows that the clean-up dealt with, by kind."),
    ("fencepost_sweep_failures_total", "Batches of the clean-up that failed, by kind."),
    ("fencepost_mails_total", "Attempts to send a mail, by outcome."),
];

#[rustfmt::skip]
const GAUGES: &[(&str, &str)] = &[
    ("fencepost_database_up", "1 if the last heartbeat succeeded."),
    ("fencepost_database_connections", "Open connections for calls."),
    ("fencepost_abandoned_backends", "Backends that the node gave up on, and that may still run."),
    ("fencepost_stuck_commits", "Commits that have waited 5 seconds for a synchronous standby."),
    ("fencepost_oldest_snapshot_age", "Transactions since the oldest snapshot that keeps Postgres from clearing old rows."),
    ("fencepost_notify_queue_usage", "The part of Postgres's queue of notifications that is in use, from 0 to 1."),
    ("fencepost_pause_seconds", "Time until the pause in grants is over, by cause."),
    ("fencepost_waiting_calls", "Calls that wait on this node."),
];

/// Starts recording metrics, and serves them at `/metrics`.
pub fn metrics_router() -> Result<Router, BuildError> {
    let recorder = PrometheusBuilder::new()
        .set_buckets(&SECONDS_BUCKETS)?
        .install_recorder()?;
    describe_metrics();
    let upkeep = recorder.clone();
    // Samples pile up until they are folded into buckets, scraped or not.
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            upkeep.run_upkeep();
        }
    });
    Ok(Router::new().route("/metrics", get(async move || recorder.render())))
}

fn describe_metrics() {
    for &(name, help) in COUNTERS {
        metrics::describe_counter!(name, help);
    }
    for &(name, help) in GAUGES {
        metrics::describe_gauge!(name, help);
    }
    metrics::describe_histogram!(
        "fencepost_request_seconds",
        "Time to answer a request, with any wait in a queue."
    );
}
