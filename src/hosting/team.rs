//! The people who share a project: inviting them, changing their roles and handing the project
//! over. The database checks the account's access again, under the project's lock.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::account::{LinkToken, SESSION_LIFETIME};
use super::email::Email;
use super::questions::Shown;
use super::secret::Secret;
use super::{Hosting, OpenProject};
use crate::db::{Statement, seconds};
use crate::domain::fields::{Field, Fields, Input, Kind, request};
use crate::domain::wire::{Role, Status, Timestamp};
use crate::domain::{Error, Result};

pub const INVITATION_LIFETIME: Duration = Duration::from_secs(7 * 86_400);

const ID: Field = Field::new(Kind::Uuid);
const ROLE: Field = Field::word("Role", &["reader", "worker", "admin"]).required();

/// An account's access to a project. Each level includes the levels before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Reader,
    Worker,
    Admin,
    Owner,
}

impl Access {
    /// The role of a key that may do the same.
    pub fn role(self) -> Role {
        match self {
            Self::Reader => Role::Reader,
            Self::Worker => Role::Worker,
            Self::Admin | Self::Owner => Role::Admin,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Team {
    /// `None` for a project that only the operator has.
    pub owner: Option<String>,
    pub members: Vec<TeamMember>,
    pub invitations: Vec<PendingInvitation>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TeamMember {
    pub account_id: Uuid,
    pub email: String,
    pub role: Role,
    pub added_at: Timestamp,
    /// Set while the member may accept the project.
    pub offered_until: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PendingInvitation {
    pub invitation_id: Uuid,
    pub email: String,
    pub role: Role,
    pub expires_at: Timestamp,
}

/// What the holder of an invitation's link is told.
#[derive(Debug, Deserialize)]
pub struct Invitation {
    pub project_id: Uuid,
    pub project_name: String,
    pub email: String,
    pub role: Role,
    /// `None` for the operator.
    pub inviter: Option<String>,
}

pub struct NewMember {
    pub email: Email,
    pub role: Role,
}

impl Input for NewMember {
    const FIELDS: &[Field] = &[Email::FIELDS[0], ROLE.named("role")];

    fn read(fields: &Fields) -> Result<Self> {
        Ok(Self {
            email: Email::read(fields)?,
            role: fields.read(&Self::FIELDS[1])?,
        })
    }
}

request! {
    pub struct MemberId {
        account_id: Uuid = ID,
    }
}

request! {
    pub struct RoleChange {
        account_id: Uuid = ID,
        role: Role = ROLE,
    }
}

/// A change of a member's role. With no role, the member is removed.
pub struct MemberChange {
    pub account_id: Uuid,
    pub role: Option<Role>,
    /// Whether the keys that the member made are revoked too.
    pub revokes_keys: bool,
}

request! {
    pub struct InvitationId {
        invitation_id: Uuid = ID,
    }
}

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
