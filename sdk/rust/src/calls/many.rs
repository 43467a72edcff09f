//! Calls that renew or release many leases at once.

use reqwest::Method;
use serde_json::json;
use uuid::Uuid;

use crate::call::{Answered, Call};
use crate::wire::{Releases, Renewals};
use crate::{Client, Error, Result};

impl Client {
    /// Extends 1 to 1,000 leases, each by its own TTL unless one is given. Read each entry's `status`:
    /// `UNAVAILABLE` means that its resource was locked, and that it can be sent again.
    pub async fn renew_many(
        &self,
        lease_ids: &[Uuid],
        ttl_seconds: Option<u32>,
    ) -> Result<Renewals> {
        let call = self.renew_many_call(lease_ids, ttl_seconds)?;
        call.send_timed().await?.in_order_of(lease_ids, self)
    }

    /// Ends 1 to 1,000 leases. Read each entry's `status`, as for [`renew_many`](Self::renew_many).
    /// If a reply is lost, the next attempt finds those that it released `NOT_ACTIVE`.
    pub async fn release_many(&self, lease_ids: &[Uuid]) -> Result<Releases> {
        let call = self.call(Method::POST, &["leases", "release"])?;
        let call = call.body(&json!({ "lease_ids": lease_ids }));
        let releases: Releases = call.send().await?;
        let answered_ids = releases.leases.iter().map(|entry| entry.lease_id);
        ensure_same(answered_ids, lease_ids, self)?;
        Ok(releases)
    }

    pub(crate) fn renew_many_call(
        &self,
        lease_ids: &[Uuid],
        ttl_seconds: Option<u32>,
    ) -> Result<Call<'_>> {
        let mut body = json!({ "lease_ids": lease_ids });
        if let Some(seconds) = ttl_seconds {
            body["ttl_seconds"] = seconds.into();
        }
        Ok(self.call(Method::POST, &["leases", "renew"])?.body(&body))
    }
}

impl Answered<Renewals> {
    /// The entries with their deadlines, if they are about exactly these leases.
    pub(crate) fn in_order_of(self, lease_ids: &[Uuid], client: &Client) -> Result<Renewals> {
        let Self { mut reply, sent_at } = self;
        ensure_same(
            reply.leases.iter().map(|entry| entry.lease_id),
            lease_ids,
            client,
        )?;
        for entry in &mut reply.leases {
            entry.sent_at = sent_at;
        }
        Ok(reply)
    }
}

fn ensure_same(
    answered: impl Iterator<Item = Uuid>,
    asked: &[Uuid],
    client: &Client,
) -> Result<()> {
    if answered.eq(asked.iter().copied()) {
        return Ok(());
    }
    Err(Error::UnexpectedReply(format!(
        "{} answered about other leases: a gateway on the way mixes up replies",
        client.current_url()
    )))
}
