//! Runs the sweeps, each kind by itself.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::Engine;
use crate::db::seconds;

const KINDS: [&str; 7] = [
    "expiries", "receipts", "history", "progress", "queues", "projects", "accounts",
];
/// A batch that finds less has caught up. Under steady load it would never find nothing.
const SMALL_BATCH: u64 = 100;

#[derive(Clone, Copy)]
pub struct Sweeping {
    pub interval: Duration,
    /// How long sweeps leave ended leases, receipts and progress alone.
    pub history_retention: Duration,
    pub receipt_retention: Duration,
    pub progress_retention: Duration,
}

impl Engine {
    /// The kinds take turns batch by batch, so one with a backlog or a fault holds up no other.
    pub(super) async fn sweep(self, settings: Sweeping) {
        let turn = Mutex::new(());
        let keep_sweeping = async |kind: &'static str| {
            loop {
                sleep(settings.interval).await;
                loop {
                    let _turn = turn.lock().await;
                    let batch = (self.db.node_function("sweep").bind(kind))
                        .bind(seconds(settings.history_retention))
                        .bind(seconds(settings.receipt_retention))
                        .bind(seconds(settings.progress_retention));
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
        join_all(KINDS.map(keep_sweeping)).await;
    }
}
