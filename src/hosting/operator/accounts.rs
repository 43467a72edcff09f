//! What the operator can do to an account.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Operator;
use crate::domain::wire::{Status, Timestamp};
use crate::domain::{Error, Result};
use crate::hosting::email::Email;

const ACCOUNTS_PER_PAGE: i32 = 1_000;

#[derive(Debug, Serialize, Deserialize)]
pub struct AccountRow {
    pub account_id: Uuid,
    pub email: String,
    pub created_at: Timestamp,
    pub suspension_reason: Option<String>,
    /// The number of projects that the account owns. `units_used` is the sum for those projects.
    pub projects: u64,
    pub units_used: u64,
    /// The names of the account's projects that have a subscription.
    pub subscribed_projects: Vec<String>,
}

/// Why a project or an account is suspended. The text is mailed to the owner.
#[derive(Clone, Debug)]
pub struct Reason(String);

impl Reason {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if (1..=1_000).contains(&text.chars().count()) {
            return Ok(Self(text.to_owned()));
        }
        Err(Error::invalid(
            "reason",
            "the reason must have 1 to 1,000 characters",
        ))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Operator {
    /// In order of address.
    pub async fn accounts(&self) -> Result<Vec<AccountRow>> {
        let mut accounts: Vec<AccountRow> = Vec::new();
        loop {
            // Each page starts with the last account of the previous page, so pop it to avoid a duplicate.
            let from = accounts.pop().map(|last| last.email).unwrap_or_default();
            let page = self.accounts_from(&from, ACCOUNTS_PER_PAGE).await?;
            let is_last = page.len() < ACCOUNTS_PER_PAGE as usize;
            accounts.extend(page);
            if is_last {
                return Ok(accounts);
            }
        }
    }

    pub async fn find_account(&self, email: &Email) -> Result<AccountRow> {
        let first = self.accounts_from(email.as_str(), 1).await?.pop();
        let missing = format!("there is no account {}", email.as_str());
        (first.filter(|account| account.email == email.as_str()))
            .ok_or(Error::refused(Status::NotFound, missing))
    }

    async fn accounts_from(&self, email: &str, limit: i32) -> Result<Vec<AccountRow>> {
        self.db
            .function("list_accounts")
            .bind(email)
            .bind(limit)
            .fetch()
            .await
    }

    /// With no reason, this resumes the account instead.
    pub async fn suspend_account(&self, account_id: Uuid, reason: Option<&Reason>) -> Result<()> {
        let suspend = self.db.function("suspend_account").bind(account_id);
        suspend.bind(reason.map(Reason::as_str)).fetch().await
    }

    pub async fn delete_account(&self, account_id: Uuid) -> Result<()> {
        let delete = self.db.function("delete_account").bind(account_id);
        delete.bind(None::<&str>).decide().await
    }
}
