//! Watches every host for a promotion. The old primary may still answer, and then no failed
//! connection would lead a node to the new one.

use std::time::Duration;

use futures_util::future::join_all;
use sqlx::{ConnectOptions, PgConnection};
use tokio::time::{sleep, timeout};

use super::session::writable_timeline;
use super::{Connector, Purpose, Session, fetch};
use crate::db::statement::query_with_json;
use crate::db::witness::Witness;

const PROBE_INTERVAL: Duration = Duration::from_millis(500);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

impl Connector {
    /// Asks all hosts once, so that the first connection goes to the latest primary.
    pub(super) async fn probe_all_hosts(&self) {
        join_all((0..self.hosts.len()).map(|host| self.probe(host, None))).await;
    }

    /// Probes every host but the primary twice a second, on one connection each, until the future is dropped.
    pub async fn watch_for_promotions(&self) {
        let watch = |host: usize| async move {
            let mut kept = None;
            loop {
                sleep(PROBE_INTERVAL).await;
                let connection = kept.take();
                if host != self.primary_host() {
                    kept = self.probe(host, connection).await;
                }
            }
        };
        if self.hosts.len() > 1 {
            join_all((0..self.hosts.len()).map(watch)).await;
        }
    }

    /// Tells a former primary that it lacks its successor's commits. It could be made the primary again without a
    /// restart, and would otherwise not know. If the report fails, the next attempt to connect repeats it.
    pub(super) async fn report_successor(&self, mut former: Session) {
        if let Some(report) = self
            .witness
            .get()
            .and_then(Witness::report_for_former_primary)
            && let Ok(query) = query_with_json("report_successor", report)
        {
            let report = fetch::<(Option<String>,)>(&mut former.connection, query);
            let _ = timeout(PROBE_TIMEOUT, report).await;
        }
    }

    /// Switches to the host if it is a primary on a later timeline. Returns the connection if it is still usable.
    async fn probe(&self, host: usize, kept: Option<PgConnection>) -> Option<PgConnection> {
        let probe = async {
            let mut connection = match kept {
                Some(connection) => connection,
                None => self.options(host, Purpose::Upkeep).connect().await.ok()?,
            };
            if let Some(timeline) = writable_timeline(&mut connection).await.ok()?
                && Some(timeline) > self.timeline()
            {
                self.accept_primary(host, timeline);
            }
            Some(connection)
        };
        timeout(PROBE_TIMEOUT, probe).await.ok()?
    }
}
