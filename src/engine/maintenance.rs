//! A node's periodic work in the database: it runs the sweeps, watches Postgres's backends, and counts
//! ended leases.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::Engine;
use crate::db::seconds;

/// A sweep stops after a batch with fewer rows than this. Under steady load a batch is never empty.
const SMALL_BATCH: u64 = 100;
const LEASES_ENDED: &str = "fencepost_leases_ended_total";

#[derive(Clone, Copy)]
pub struct SweepSettings {
    pub interval: Duration,
    /// How long ended leases, receipts, progress and the audit trail are kept.
    pub history_retention: Duration,
    pub receipt_retention: Duration,
    pub progress_retention: Duration,
    pub audit_retention: Duration,
}

#[derive(serde::Deserialize)]
struct Backlog {
    oldest_snapshot_age: f64,
    notify_queue_usage: f64,
}

impl Engine {
    /// Ends the backends of frozen nodes, and reports what keeps Postgres from clearing old rows and notifications.
    pub(super) async fn watch_backends(self, interval: Duration) {
        loop {
            sleep(interval).await;
            let watch = self.db.node_function("watch_backends");
            match watch.fetch::<Backlog>().await {
                Ok(backlog) => {
                    metrics::gauge!("fencepost_oldest_snapshot_age")
                        .set(backlog.oldest_snapshot_age);
                    metrics::gauge!("fencepost_notify_queue_usage").set(backlog.notify_queue_usage);
                }
                Err(error) => tracing::warn!("cannot look at the database's sessions: {error}"),
            }
        }
    }

    /// Runs every kind of sweep. The kinds take turns batch by batch, so a kind that has a backlog or
    /// fails does not hold up the others.
    pub(super) async fn sweep(self, settings: SweepSettings) {
        let turn = Mutex::new(());
        // A receipt's replay needs its lease, so leases are kept at least as long.
        let history_retention = settings.history_retention.max(settings.receipt_retention);
        let kinds = [
            ("expiries", Duration::ZERO),
            ("receipts", settings.receipt_retention),
            ("history", history_retention),
            ("progress", settings.progress_retention),
            ("audit", settings.audit_retention),
            ("queues", Duration::ZERO),
            ("recovery", Duration::ZERO),
            ("projects", Duration::ZERO),
            ("accounts", Duration::ZERO),
        ];
        let keep_sweeping = async |(kind, retention): (&'static str, Duration)| {
            loop {
                sleep(settings.interval).await;
                loop {
                    let _turn = turn.lock().await;
                    let sweep = self.db.node_function("sweep");
                    let batch = sweep.bind(kind).bind(seconds(retention));
                    match batch.fetch::<u64>().await {
                        Ok(swept) => {
                            metrics::counter!("fencepost_swept_total", "kind" => kind)
                                .increment(swept);
                            if swept < SMALL_BATCH {
                                break;
                            }
                        }
                        Err(error) => {
                            metrics::counter!("fencepost_sweep_failures_total", "kind" => kind)
                                .increment(1);
                            break tracing::warn!(kind, "a sweep failed: {error}");
                        }
                    }
                }
            }
        };
        join_all(kinds.map(keep_sweeping)).await;
    }

    /// Moves the database's counts of expiries and revocations into this node's metrics. The database
    /// keeps those counts because any call or sweep may record an expiry.
    pub(super) async fn collect_lease_ends(self, interval: Duration) {
        loop {
            sleep(interval).await;
            let collect = self.db.node_function("collect_lease_ends");
            match collect.fetch::<HashMap<String, u64>>().await {
                Ok(counts) => {
                    for (reason, leases) in counts {
                        metrics::counter!(LEASES_ENDED, "reason" => reason).increment(leases);
                    }
                }
                Err(error) => tracing::warn!("cannot collect the counts of ended leases: {error}"),
            }
        }
    }
}

/// Counts leases that a call on this node ended, as a release does.
pub fn count_ended_leases(reason: &'static str, leases: u64) {
    if leases > 0 {
        metrics::counter!(LEASES_ENDED, "reason" => reason).increment(leases);
    }
}
