//! Calls about the project: its usage, its keys, its audit trail and signing up.

use std::fmt;

use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use uuid::Uuid;

use crate::echo::Subject;
use crate::wire::*;
use crate::{Client, Result};

/// A project that a confirmed sign-up made.
#[derive(Clone, Deserialize)]
#[non_exhaustive]
pub struct NewProject {
    pub project_id: Uuid,
    /// An `admin` key. It is shown only in this reply.
    pub api_key: String,
}

impl fmt::Debug for NewProject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("NewProject");
        shown.field("project_id", &self.project_id);
        shown.finish_non_exhaustive()
    }
}

impl Client {
    /// The project's units in one UTC month.
    pub async fn usage(&self, request: UsageRequest) -> Result<Usage> {
        self.call(Method::GET, "usage", &request)?.send().await
    }

    /// Makes a key. An unknown outcome is not retried, since that could make two.
    pub async fn create_key(&self, request: KeyRequest) -> Result<IssuedKey> {
        let call = self.call(Method::POST, "keys", &request)?;
        call.unrepeatable().send().await
    }

    /// Replaces a key. An unknown outcome is not retried, since that could make two.
    pub async fn rotate_key(&self, request: impl Into<RotateRequest>) -> Result<IssuedKey> {
        let call = self.call(Method::POST, "keys/{key_id}/rotate", &request.into())?;
        // The reply is about the new key.
        call.about(Subject::default()).unrepeatable().send().await
    }

    /// Revokes a key. Its leases and the keys that it made stay, unless the request says otherwise.
    pub async fn revoke_key(&self, request: impl Into<RevokeKeyRequest>) -> Result<RevokedKey> {
        let call = self.call(Method::DELETE, "keys/{key_id}", &request.into())?;
        call.send().await
    }

    /// Asks the server to mail a link that confirms a new project. Needs no key.
    pub async fn sign_up(&self, email: &str, project: &str) -> Result<()> {
        let call = self.call_without_key(Method::POST, ["signups"]);
        let call = call.body(&json!({ "email": email, "project": project }));
        let IgnoredAny = call.unrepeatable().send().await?;
        Ok(())
    }

    /// Exchanges the token in the mailed link for a project and its first key. Needs no key.
    pub async fn confirm_sign_up(&self, token: &str) -> Result<NewProject> {
        let call = self.call_without_key(Method::POST, ["signups", "confirm"]);
        let call = call.body(&json!({ "token": token }));
        call.unrepeatable().send().await
    }
}
