//! The list calls. The server may end a page early to limit its size or cost, so each call follows
//! the cursor until it has `limit` rows or the list ends.

use reqwest::Method;

use crate::wire::fields::common::DEFAULT_LIMIT;
use crate::wire::*;
use crate::{Client, Result};

macro_rules! full_page {
    ($client:ident, $route:literal, $request:expr, $page:ident.$rows:ident) => {{
        let (mut request, mut found) = ($request, Vec::new());
        let limit = request.limit.unwrap_or(DEFAULT_LIMIT);
        loop {
            let mut page: $page = $client.call(Method::GET, $route, &request)?.send().await?;
            found.append(&mut page.$rows);
            let missing = limit.saturating_sub(found.len() as u32);
            if missing == 0 || page.next_cursor.is_none() {
                page.$rows = found;
                break Ok(page);
            }
            (request.cursor, request.limit) = (page.next_cursor, Some(missing));
        }
    }};
}

impl Client {
    /// A resource's leases, newest first.
    pub async fn history(&self, request: impl Into<HistoryRequest>) -> Result<LeasePage> {
        full_page!(
            self,
            "resources/{resource}/history",
            request.into(),
            LeasePage.leases
        )
    }

    /// Lists the leases that expired, were revoked, failed or had a stale attempt, newest first.
    pub async fn incidents(&self, request: IncidentsRequest) -> Result<LeasePage> {
        full_page!(self, "incidents", request, LeasePage.leases)
    }

    /// Lists which key spent a month's units on what. Needs an `admin` key with no prefix.
    pub async fn usage_breakdown(&self, request: UsageBreakdownRequest) -> Result<UsageBreakdown> {
        full_page!(self, "usage/breakdown", request, UsageBreakdown.rows)
    }

    /// Lists live leases, by resource and slot.
    pub async fn list_leases(&self, request: ListLeasesRequest) -> Result<LeasePage> {
        full_page!(self, "leases", request, LeasePage.leases)
    }

    /// Lists resources, by name.
    pub async fn list_resources(&self, request: ListResourcesRequest) -> Result<ResourcePage> {
        full_page!(self, "resources", request, ResourcePage.resources)
    }

    /// Lists who changed what, newest first. Needs an `admin` key with no prefix.
    pub async fn audit(&self, request: AuditRequest) -> Result<AuditPage> {
        full_page!(self, "audit", request, AuditPage.entries)
    }

    /// Lists the project's keys. Needs an `admin` key, as all calls about keys do.
    pub async fn list_keys(&self, request: ListKeysRequest) -> Result<KeyPage> {
        full_page!(self, "keys", request, KeyPage.keys)
    }

    /// Lists all the holders that would conflict with a lease on these paths. It grants nothing.
    pub async fn conflicts(&self, request: impl Into<ConflictsRequest>) -> Result<Conflicts> {
        let (mut request, route) = (request.into(), "resources/{resource}/conflicts");
        let mut found: Conflicts = self.call(Method::POST, route, &request)?.send().await?;
        while found.next_cursor.is_some() {
            request.cursor = found.next_cursor;
            let more: Conflicts = self.call(Method::POST, route, &request)?.send().await?;
            found.holders.extend(more.holders);
            found.blocked.extend(more.blocked);
            found.next_cursor = more.next_cursor;
        }
        Ok(found)
    }
}
