//! Background work for mail: emptying the outbox, and warning of quotas and overdue jobs.
//!
//! A mail is sent at least once. If a node dies just after sending, it is sent again.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Hosting;
use super::mail::Mail;
use super::secret::Secret;
use super::smtp::Smtp;
use crate::db::seconds;
use crate::domain::Result;

/// Long enough not to flood an SMTP server that is down, and short enough that one failed mail does
/// not hold up the rest.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

impl Hosting {
    pub(super) async fn deliver_mail(self, interval: Duration) {
        let Some(smtp) = &self.settings.smtp else {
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
        // If the mail needs a link, the database stores this token's hash for that link.
        let claim = self.db.node_function("claim_mail").bind(token.hash());
        let Some::<Mail>(mail) = claim.bind(seconds(lifetime)).fetch().await? else {
            return Ok(false);
        };
        let body = mail.body(self.public_url(), self.links(), &token, lifetime);
        let (outcome, retry_within) = match smtp.send(&mail, &body).await {
            Ok(()) => ("sent", None),
            Err(failure) => {
                let retry = failure.retry_within.is_some();
                tracing::warn!(cause = ?failure.cause, retry, "a mail was not sent");
                (
                    if retry { "postponed" } else { "rejected" },
                    failure.retry_within,
                )
            }
        };
        metrics::counter!("fencepost_mails_total", "outcome" => outcome).increment(1);
        let settle = self.db.node_function("settle_mail").bind(mail.id);
        settle.bind(retry_within.map(seconds)).fetch::<()>().await?;
        if retry_within.is_some() {
            sleep(PAUSE_AFTER_FAILURE).await;
        }
        Ok(true)
    }

    pub(super) async fn watch_jobs(self, interval: Duration) {
        let Some(smtp) = &self.settings.smtp else {
            return;
        };
        let mails_per_day = self.allowances().job_mails_per_day;
        loop {
            sleep(interval).await;
            loop {
                let batch = self.db.node_function("report_overdue_jobs");
                match batch.bind(mails_per_day).fetch::<u32>().await {
                    Ok(0) => break,
                    Ok(_) => smtp.work.notify_one(),
                    Err(error) => break tracing::warn!("cannot check for overdue jobs: {error}"),
                }
            }
        }
    }

    /// Checks the projects' quotas in the background, one batch at a time, so that calls need not
    /// check when they charge a unit.
    pub(super) async fn watch_quotas(self, interval: Duration) {
        let mut after: Option<uuid::Uuid> = None;
        while self.sends_mail() {
            sleep(interval).await;
            let batch = self.db.node_function("warn_of_quotas");
            match batch.bind(after.unwrap_or_default()).fetch().await {
                Ok(last) => after = last,
                Err(error) => tracing::warn!("cannot check the quotas: {error}"),
            }
        }
    }
}
