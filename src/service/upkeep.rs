//! A node's background work: its heartbeat, listening for notifications, sweeps, mail and billing.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{Service, Settings};
use crate::domain::Result;
use crate::store::{Control, Sweep};

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(750);
/// With the rooms' recheck, a dead node's waiters are passed over within 5 s.
const ALIVE_FOR: Duration = Duration::from_secs(3);
const LISTEN_RETRY: Duration = Duration::from_millis(250);
/// Then the other kinds get their turn.
const MAX_SWEEP_BATCHES: usize = 100;
/// A batch that finds less has caught up. Under steady load it would never find nothing.
const SMALL_BATCH: u64 = 100;
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(3);

impl Service {
    pub(super) async fn start_upkeep(&self, settings: Settings) -> Result<()> {
        let mut control = self.store.control();
        control.heartbeat(self.id, ALIVE_FOR).await?;
        self.upkeep.spawn(self.clone().beat(control));
        self.spawn_until_stop(self.clone().listen());
        self.spawn_until_stop(self.clone().sweep(settings));
        self.spawn_until_stop(self.clone().deliver_mail(settings.sweep_interval));
        self.spawn_until_stop(self.clone().watch_quotas(settings.sweep_interval));
        self.spawn_until_stop(self.clone().follow_stripe(settings.sweep_interval));
        Ok(())
    }

    /// Whether the node should be sent calls.
    pub fn is_ready(&self) -> bool {
        self.database_reachable.load(Ordering::Relaxed) && !self.stopping.is_cancelled()
    }

    /// Answers the waiting calls and leaves the cluster. Other calls are still served.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.upkeep.close();
        let _ = timeout(FAREWELL_TIMEOUT, self.upkeep.wait()).await;
    }

    fn spawn_until_stop(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.upkeep
            .spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    async fn beat(self, mut control: Control) {
        while self
            .stopping
            .run_until_cancelled(sleep(HEARTBEAT_INTERVAL))
            .await
            .is_some()
        {
            let outcome = control.heartbeat(self.id, ALIVE_FOR).await;
            metrics::gauge!("fencepost_database_up").set(u8::from(outcome.is_ok()));
            match (
                self.database_reachable
                    .swap(outcome.is_ok(), Ordering::Relaxed),
                outcome,
            ) {
                (true, Err(error)) => tracing::error!("{error}"),
                (false, Ok(())) => tracing::info!("the database is back"),
                _ => {}
            }
        }
        // If this fails, the last heartbeat runs out by itself.
        let _ = control.heartbeat(self.id, Duration::ZERO).await;
    }

    async fn listen(self) {
        loop {
            if let Ok(mut notifications) = self.store.listen().await {
                self.rooms.recheck_all();
                while let Ok(notification) = notifications.next().await {
                    self.rooms.deliver(notification);
                }
            }
            sleep(LISTEN_RETRY).await;
        }
    }

    async fn sweep(self, settings: Settings) {
        loop {
            sleep(settings.sweep_interval).await;
            loop {
                match self.sweep_round(settings).await {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(error) => break tracing::warn!("a sweep failed: {error}"),
                }
            }
        }
    }

    /// Returns whether a backlog is left.
    async fn sweep_round(&self, settings: Settings) -> Result<bool> {
        let mut backlog = false;
        for sweep in Sweep::ALL {
            for batch in 1..=MAX_SWEEP_BATCHES {
                let swept = self.store.sweep(sweep, settings.retention).await?;
                metrics::counter!("fencepost_swept_total", "kind" => sweep.name()).increment(swept);
                if swept < SMALL_BATCH {
                    break;
                }
                backlog |= batch == MAX_SWEEP_BATCHES;
            }
        }
        let swept = self.store.sweep_accounts().await?;
        metrics::counter!("fencepost_swept_total", "kind" => "accounts").increment(swept);
        Ok(backlog || swept > 0)
    }
}
