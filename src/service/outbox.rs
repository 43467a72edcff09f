//! Background work for mail: emptying the outbox, and warning of quotas.
//!
//! A mail is sent at least once. If a node dies just after sending, it is sent again.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Service;
use super::smtp::Smtp;
use crate::domain::Result;
use crate::domain::secret::Secret;

/// Spares a server that is down, without letting one deferred mail hold up the rest.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

impl Service {
    pub(super) async fn deliver_mail(self, interval: Duration) {
        let Some(smtp) = &self.hosting.smtp else {
            return;
        };
        loop {
            match self.deliver_next(smtp).await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => tracing::warn!("cannot read the outbox: {error}"),
            }
            let _ = timeout(interval, smtp.work.notified()).await;
        }
    }

    /// Returns whether a mail was due.
    async fn deliver_next(&self, smtp: &Smtp) -> Result<bool> {
        let (token, lifetime) = (Secret::generate()?, self.allowances().link_lifetime);
        let Some(mail) = self.store.claim_mail(&token, lifetime).await? else {
            return Ok(false);
        };
        let body = mail.body(self.public_url(), &token, lifetime);
        let (outcome, retry) = match smtp.send(&mail, &body).await {
            Ok(()) => ("sent", false),
            Err(failure) => {
                let retry = failure.worth_retrying;
                tracing::warn!(cause = ?failure.cause, retry, "a mail was not sent");
                (if retry { "postponed" } else { "rejected" }, retry)
            }
        };
        metrics::counter!("fencepost_mails_total", "outcome" => outcome).increment(1);
        self.store.settle_mail(&mail, retry).await?;
        if retry {
            sleep(PAUSE_AFTER_FAILURE).await;
        }
        Ok(true)
    }

    /// Goes round the projects, one batch at a time, so that charging a unit has nothing to check.
    pub(super) async fn watch_quotas(self, interval: Duration) {
        let mut after = None;
        while self.sends_mail() {
            sleep(interval).await;
            match self.store.warn_of_quotas(after).await {
                Ok(last) => after = last,
                Err(error) => tracing::warn!("cannot check the quotas: {error}"),
            }
        }
    }
}
