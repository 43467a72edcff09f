//! Inviting people, changing their roles and handing a project over. The database checks the
//! account's access again, under the project's lock.

use uuid::Uuid;

use super::account::{LinkToken, SESSION_LIFETIME};
use super::questions::Shown;
use super::secret::Secret;
use super::team::{INVITATION_LIFETIME, Invitation, MemberChange, NewMember, Team};
use super::{Hosting, OpenProject};
use crate::db::{Statement, seconds};
use crate::domain::wire::Status;
use crate::domain::{Error, Result};

impl Hosting {
    pub async fn team(&self, project: &OpenProject) -> Result<Team> {
        self.operator().team(project.project_id).await
    }

    pub async fn invite(&self, project: &OpenProject, member: NewMember) -> Result<()> {
        if !self.sends_mail() {
            let message = "this service sends no mail; ask its operator to add the member";
            return Err(Error::refused(Status::Forbidden, message));
        }
        let invite = (self
            .team_function("invite", project)
            .bind(member.email.as_str()))
        .bind(member.role.as_str())
        .bind(self.allowances().invitations_per_day)
        .bind(seconds(INVITATION_LIFETIME));
        self.change_team(invite).await
    }

    pub async fn revoke_invitation(&self, project: &OpenProject, id: Uuid) -> Result<()> {
        let revoke = self.team_function("revoke_invitation", project);
        revoke.bind(id).decide().await
    }

    /// Does not use the invitation up.
    pub async fn look_at_invitation(&self, LinkToken(token): &LinkToken) -> Result<Invitation> {
        let find = self.db.function("find_invitation").bind(token.hash());
        let found: Option<Invitation> = find.fetch().await?;
        found.ok_or_else(LinkToken::invalid)
    }

    /// Also returns a session, if the address had no account until now.
    pub async fn accept_invitation(
        &self,
        token: LinkToken,
    ) -> Result<(Invitation, Option<Secret>)> {
        let invitation = self.look_at_invitation(&token).await?;
        let session = Secret::generate()?;
        let accept = self.db.function("accept_invitation").bind(token.0.hash());
        let accept = accept.bind(session.hash()).bind(seconds(SESSION_LIFETIME));
        let signed_in: Option<bool> = accept.fetch().await?;
        let signed_in = signed_in.ok_or_else(LinkToken::invalid)?;
        Ok((invitation, signed_in.then_some(session)))
    }

    pub async fn change_member(
        &self,
        project: &OpenProject,
        change: MemberChange,
        shown: &Shown,
    ) -> Result<()> {
        let operator = self.operator().acting_for(project.account_id);
        (operator.change_member(project.project_id, change, Some(shown))).await?;
        self.wake_background_work();
        Ok(())
    }

    pub async fn offer(&self, project: &OpenProject, member: Uuid, shown: &Shown) -> Result<()> {
        let offer = self.team_function("offer_project", project).bind(member);
        let offer = offer.bind(self.allowances().free_projects).bind(&shown.0);
        self.change_team(offer).await
    }

    pub async fn accept_offer(&self, project: &OpenProject, shown: &Shown) -> Result<()> {
        let accept = self.team_function("accept_project", project);
        let accept = accept.bind(self.allowances().free_projects).bind(&shown.0);
        self.change_team(accept).await
    }

    /// The owner withdraws the offer to this member, or the member declines it.
    pub async fn cancel_offer(&self, project: &OpenProject, member: Uuid) -> Result<()> {
        let cancel = self.team_function("cancel_offer", project).bind(member);
        self.change_team(cancel).await
    }

    /// A function whose first arguments are the project and the account.
    fn team_function(&self, name: &'static str, project: &OpenProject) -> Statement<'_> {
        let function = self.db.project_function(name, project.project_id);
        function.bind(project.account_id)
    }

    async fn change_team(&self, change: Statement<'_>) -> Result<()> {
        change.decide().await?;
        self.wake_background_work();
        Ok(())
    }
}
