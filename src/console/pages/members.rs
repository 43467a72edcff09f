//! A project's owner, members and invitations.

use askama::Template;
use serde_json::json;
use uuid::Uuid;

use crate::console::confirmation::Confirmation;
use crate::console::page::{Frame, Page};
use crate::console::show::{ShowCount, ShowProject, ShowTime};
use crate::console::visit::{AsAdmin, InProject, Visit};
use crate::domain::wire::{Role, Status};
use crate::domain::{Error, Result};
use crate::hosting::OpenProject;
use crate::hosting::account::OwnProject;
use crate::hosting::questions::{MemberFacts, Question, Shown};
use crate::hosting::team::{InvitationId, MemberChange, MemberId, RoleChange, Team, TeamMember};

#[derive(Template)]
#[template(path = "members.html")]
struct MembersPage<'a> {
    frame: Frame,
    project: &'a OwnProject,
    team: Team,
}

impl MembersPage<'_> {
    fn is_me(&self, member: &TeamMember) -> bool {
        (self.frame.account.as_ref()).is_some_and(|account| account.id == member.account_id)
    }
}

pub async fn list(InProject(visit, project): InProject) -> Page {
    let team = visit.hosting.team(&project).await?;
    visit.show(&MembersPage {
        frame: visit.frame(),
        project: &project,
        team,
    })
}

pub async fn invite(AsAdmin(visit, project): AsAdmin) -> Page {
    let invite = async |member| visit.hosting.invite(&project, member).await;
    let outcome = visit.form.submit(invite).await;
    conclude(visit, project, outcome, "The invitation is on its way.").await
}

pub async fn revoke_invitation(AsAdmin(visit, project): AsAdmin) -> Page {
    let InvitationId { invitation_id } = visit.form.parse()?;
    let outcome = visit
        .hosting
        .revoke_invitation(&project, invitation_id)
        .await;
    conclude(
        visit,
        project,
        outcome,
        "The invitation is withdrawn, and its link does not work.",
    )
    .await
}

/// Finishes a form on the members page: shows the page again with the error, or redirects to it
/// with the notice.
pub async fn conclude(
    mut visit: Visit,
    project: OpenProject,
    outcome: Result<()>,
    notice: &str,
) -> Page {
    if let Err(error) = outcome {
        visit.form.reject(error)?;
        return list(InProject(visit, project)).await;
    }
    visit.done(&project.page("/members"), notice)
}

#[derive(Template)]
#[template(path = "questions/change_member.html")]
struct ChangePage<'a> {
    frame: Frame,
    project: &'a OpenProject,
    question: Question<MemberFacts>,
    change: MemberChange,
}

async fn ask(visit: &Visit, project: &OpenProject, change: MemberChange) -> Page {
    let subject = json!({"id": change.account_id, "role": change.role});
    let question = visit.hosting.ask(project, subject).await?;
    visit.show(&ChangePage {
        frame: visit.frame(),
        project,
        question,
        change,
    })
}

async fn act(visit: &Visit, project: &OpenProject, change: MemberChange, shown: &Shown) -> Page {
    let members = project.page("/members");
    let (to, notice) = match change.role {
        Some(_) => (members.as_str(), "The role is saved."),
        None if change.account_id == project.account_id => {
            ("/console", "You have left the project.")
        }
        None => (members.as_str(), "The member is removed."),
    };
    let keys = if change.revokes_keys {
        " The keys that were listed are revoked."
    } else {
        ""
    };
    visit.hosting.change_member(project, change, shown).await?;
    visit.done(to, &format!("{notice}{keys}"))
}

fn change(visit: &Visit, account_id: Uuid, role: Option<Role>) -> MemberChange {
    let revokes_keys = !visit.form.value("revoke_keys").is_empty();
    MemberChange {
        account_id,
        role,
        revokes_keys,
    }
}

pub struct ChangeRole;

impl Confirmation for ChangeRole {
    type Who = AsAdmin;

    async fn ask(AsAdmin(visit, project): &AsAdmin) -> Page {
        let RoleChange { account_id, role } = visit.form.parse()?;
        ask(visit, project, change(visit, account_id, Some(role))).await
    }

    async fn act(AsAdmin(visit, project): &AsAdmin, shown: &Shown) -> Page {
        let RoleChange { account_id, role } = visit.form.parse()?;
        act(visit, project, change(visit, account_id, Some(role)), shown).await
    }
}

pub struct Remove;

impl Confirmation for Remove {
    type Who = AsAdmin;

    async fn ask(AsAdmin(visit, project): &AsAdmin) -> Page {
        let MemberId { account_id } = visit.form.parse()?;
        ask(visit, project, change(visit, account_id, None)).await
    }

    async fn act(AsAdmin(visit, project): &AsAdmin, shown: &Shown) -> Page {
        let MemberId { account_id } = visit.form.parse()?;
        act(visit, project, change(visit, account_id, None), shown).await
    }
}

pub struct Leave;

impl Confirmation for Leave {
    type Who = InProject;

    async fn ask(InProject(visit, project): &InProject) -> Page {
        if project.is_owner() {
            let message = "the owner cannot leave; hand the project over first";
            return Err(Error::refused(Status::Forbidden, message).into());
        }
        ask(visit, project, change(visit, project.account_id, None)).await
    }

    async fn act(InProject(visit, project): &InProject, shown: &Shown) -> Page {
        act(
            visit,
            project,
            change(visit, project.account_id, None),
            shown,
        )
        .await
    }
}
