//! Signing up, in and out, and deleting an account.

use super::Hosting;
use super::account::{Account, Link, LinkToken, SESSION_LIFETIME, SignUp};
use super::client_address::ClientAddress;
use super::email::Email;
use super::operator::{Label, NewProject, ProjectSeed};
use super::questions::Shown;
use super::return_path::ReturnPath;
use super::secret::Secret;
use crate::db::seconds;
use crate::domain::wire::{Refusal, Status};
use crate::domain::{Error, Result};

/// What came of using a link in a browser.
pub struct SignedIn {
    pub session: Secret,
    pub account: Account,
    /// For a sign-up link: its project, or why the account could not have it.
    pub project: Option<Result<NewProject>>,
    pub return_path: Option<ReturnPath>,
}

#[derive(serde::Deserialize)]
struct Redeemed {
    account: Account,
    /// Why the link's project was not made.
    refusal: Option<Refusal>,
}

impl Hosting {
    pub async fn request_sign_up(&self, request: SignUp, client: &ClientAddress) -> Result<()> {
        self.request_link(&request.email, Some(&request.project), None, client)
            .await
    }

    pub async fn request_sign_in(
        &self,
        email: &Email,
        return_path: Option<&ReturnPath>,
        client: &ClientAddress,
    ) -> Result<()> {
        self.request_link(email, None, return_path, client).await
    }

    async fn request_link(
        &self,
        email: &Email,
        project: Option<&Label>,
        return_path: Option<&ReturnPath>,
        client: &ClientAddress,
    ) -> Result<()> {
        let Some(smtp) = &self.settings.smtp else {
            let message =
                "sign-up is off, as this service sends no mail; ask its operator for a key";
            return Err(Error::refused(Status::Forbidden, message));
        };
        let client = client.network(&self.settings.trusted_proxies);
        self.db
            .function("request_link")
            .bind(email.as_str())
            .bind(project.map(Label::as_str))
            .bind(client)
            .bind(self.allowances().links_per_address)
            .bind(self.allowances().links_per_client)
            .bind(return_path.map(ReturnPath::as_str))
            .decide()
            .await?;
        smtp.work.notify_one();
        Ok(())
    }

    /// Does not use the link up.
    pub async fn look_at_link(&self, LinkToken(token): &LinkToken) -> Result<Link> {
        let found = self.db.function("find_link").bind(token.hash());
        found
            .fetch::<Option<Link>>()
            .await?
            .ok_or_else(LinkToken::invalid)
    }

    /// Uses a sign-up link without signing in.
    pub async fn confirm_sign_up(&self, token: LinkToken) -> Result<NewProject> {
        if self.look_at_link(&token).await?.project_name.is_none() {
            return Err(Error::invalid(
                "token",
                "this is a sign-in link; open it in a browser",
            ));
        }
        self.redeem(&token, None).await?.1
    }

    pub async fn sign_in(&self, token: LinkToken) -> Result<SignedIn> {
        let link = self.look_at_link(&token).await?;
        let session = Secret::generate()?;
        let (account, project) = self.redeem(&token, Some(&session)).await?;
        Ok(SignedIn {
            session,
            account,
            project: link.project_name.map(|_| project),
            return_path: link.return_path,
        })
    }

    /// Callers look the link up first, so that a made-up token does not cost the hashing of a new key.
    async fn redeem(
        &self,
        LinkToken(token): &LinkToken,
        session: Option<&Secret>,
    ) -> Result<(Account, Result<NewProject>)> {
        let seed = ProjectSeed::new(&self.db).await?;
        let redeemed = (self.db.function("redeem_link").bind(token.hash()))
            .bind(session.map(Secret::hash))
            .bind(seconds(SESSION_LIFETIME))
            .bind(seed.project.project_id)
            .bind(seed.key_id)
            .bind(seed.key_hash.for_storage())
            .bind(self.allowances().free_projects)
            .fetch::<Option<Redeemed>>();
        let redeemed = redeemed.await?.ok_or_else(LinkToken::invalid)?;
        let project = redeemed
            .refusal
            .map_or(Ok(seed.project), |refusal| Err(refusal.into()));
        Ok((redeemed.account, project))
    }

    pub async fn account_of(&self, session: &Secret) -> Result<Option<Account>> {
        let find = self.db.function("find_session");
        find.bind(session.hash()).fetch().await
    }

    pub async fn sign_out(&self, session: &Secret) -> Result<()> {
        let end = self.db.function("end_sessions").bind(session.hash());
        end.bind(None::<uuid::Uuid>).fetch().await
    }

    pub async fn sign_out_everywhere(&self, account: &Account) -> Result<()> {
        let end = self.db.function("end_sessions").bind(None::<&[u8]>);
        end.bind(account.id).fetch().await
    }

    pub async fn delete_account(&self, account: &Account, shown: &Shown) -> Result<()> {
        if account.is_operator() {
            return Err(Error::refused(
                Status::Forbidden,
                "the operator's account cannot be deleted",
            ));
        }
        let delete = self.db.function("delete_account").bind(account.id);
        delete.bind(&shown.0).decide().await?;
        self.wake_background_work();
        Ok(())
    }
}
