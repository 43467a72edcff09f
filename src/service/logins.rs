//! What the operator can do for accounts, with access to the database alone.

use std::time::Duration;

use uuid::Uuid;

use crate::domain::Result;
use crate::domain::email::Email;
use crate::domain::public_url::PublicUrl;
use crate::domain::secret::Secret;
use crate::store::Store;

pub struct Logins {
    store: Store,
}

impl Logins {
    pub fn new(store: Store) -> Self {
        Self { store }
    }

    /// A link that signs in to this address's account, or with none, as the operator.
    pub async fn link(
        &self,
        site: &PublicUrl,
        email: Option<&Email>,
        lifetime: Duration,
    ) -> Result<String> {
        let token = Secret::generate()?;
        self.store.issue_link(&token, email, lifetime).await?;
        Ok(site.link(&token))
    }

    pub async fn set_owner(&self, project_id: Uuid, email: &Email) -> Result<()> {
        self.store.set_owner(project_id, email).await
    }

    pub async fn has_subscription(&self, project_id: Uuid) -> Result<bool> {
        self.store.has_subscription(project_id).await
    }
}
