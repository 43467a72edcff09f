//! The call for the audit trail.

use reqwest::Method;

use crate::wire::{AuditPage, PageRequest};
use crate::{Client, Result};

impl Client {
    /// Lists who changed what, newest first. Needs an `admin` key with no prefix.
    pub async fn audit(&self, page: PageRequest) -> Result<AuditPage> {
        self.call(Method::GET, &["audit"])?
            .query(&page)
            .send()
            .await
    }
}
