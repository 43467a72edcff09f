//! Runs the sweeps, each kind by itself.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::Engine;
use crate::db::seconds;

/// A batch that finds less has caught up. Under steady load it would never find nothing.
const SMALL_BATCH: u64 = 100;

#[derive(Clone, Copy)]
pub struct Sweeping {
    pub interval: Duration,
    /// How long sweeps leave ended leases, receipts, progress and the audit trail alone.
    pub history_retention: Duration,
    pub receipt_retention: Duration,
    pub progress_retention: Duration,
    pub audit_retention: Duration,
}

impl Engine {
    /// The kinds take turns batch by batch, so one with a backlog or a fault holds up no other.
    pub(super) async fn sweep(self, settings: Sweeping) {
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
}
