//! Signing up, in and out.

use super::Service;
use super::projects::new_project;
use crate::domain::account::{Account, Link, LinkToken, SignUp};
use crate::domain::client_address::ClientAddress;
use crate::domain::email::Email;
use crate::domain::operator::{Label, NewProject};
use crate::domain::secret::Secret;
use crate::domain::wire::Status;
use crate::domain::{Error, Result};

/// What came of using a link in a browser.
pub struct SignedIn {
    pub session: Secret,
    pub account: Account,
    /// For a sign-up link: its project, or why the account could not have it.
    pub project: Option<Result<NewProject>>,
}

impl Service {
    pub async fn request_sign_up(&self, request: SignUp, client: &ClientAddress) -> Result<()> {
        self.request_link(&request.email, Some(&request.project), client)
            .await
    }

    pub async fn request_sign_in(&self, email: Email, client: &ClientAddress) -> Result<()> {
        self.request_link(&email, None, client).await
    }

    async fn request_link(
        &self,
        email: &Email,
        project: Option<&Label>,
        client: &ClientAddress,
    ) -> Result<()> {
        let Some(smtp) = &self.hosting.smtp else {
            let message =
                "sign-up is off, as this service sends no mail; ask its operator for a key";
            return Err(Error::refused(Status::Forbidden, message));
        };
        let client = client.network(&self.hosting.trusted_proxies);
        self.store
            .request_link(email, project, &client, self.allowances())
            .await?;
        smtp.work.notify_one();
        Ok(())
    }

    /// Does not use the link up.
    pub async fn look_at_link(&self, LinkToken(token): &LinkToken) -> Result<Link> {
        self.store
            .find_link(token)
            .await?
            .ok_or_else(LinkToken::not_good)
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
        })
    }

    /// Look at the link first, so that made-up tokens cost no key hash.
    async fn redeem(
        &self,
        LinkToken(token): &LinkToken,
        session: Option<&Secret>,
    ) -> Result<(Account, Result<NewProject>)> {
        let (seed, project) = new_project().await?;
        let redeemed =
            self.store
                .redeem_link(token, session, &seed, self.allowances().free_projects);
        let redeemed = redeemed.await?.ok_or_else(LinkToken::not_good)?;
        let project = redeemed
            .refusal
            .map_or(Ok(project), |refusal| Err(refusal.into()));
        Ok((redeemed.account, project))
    }

    pub async fn account_of(&self, session: &Secret) -> Result<Option<Account>> {
        self.store.find_session(session).await
    }

    pub async fn sign_out(&self, session: &Secret) -> Result<()> {
        self.store.end_sessions(Some(session), None).await
    }

    pub async fn sign_out_everywhere(&self, account: &Account) -> Result<()> {
        self.store.end_sessions(None, Some(account)).await
    }

    pub async fn delete_account(&self, account: &Account) -> Result<()> {
        if account.is_operator() {
            return Err(Error::refused(
                Status::Forbidden,
                "the operator's account cannot be deleted",
            ));
        }
        self.store.delete_account(account).await?;
        self.close_customers_soon();
        Ok(())
    }
}
