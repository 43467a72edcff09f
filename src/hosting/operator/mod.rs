//! What the operator can do with access to the database alone.

mod accounts;
mod records;

use std::time::Duration;

use serde_json::json;
use uuid::Uuid;

pub use accounts::{AccountRow, Reason};
pub use records::{
    EndedPause, Label, NewProject, Plan, Project, ProjectAccess, ProjectChange, ProjectSeed,
    Recovery,
};

use super::email::Email;
use super::export::Export;
use super::public_url::PublicUrl;
use super::questions::{MadeKey, MemberFacts, Question, Shown};
use super::secret::Secret;
use super::team::{MemberChange, NewMember, Team};
use crate::db::{Db, seconds};
use crate::domain::caller::Caller;
use crate::domain::wire::Status;
use crate::domain::{Error, Result};
use crate::engine::Engine;
use crate::ops::Operation;

const PROJECTS_PER_PAGE: i32 = 1_000;
/// A recovery updates every live lease, and a change to a plan updates every key on that plan.
const LONG_CHANGE_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Operator {
    db: Db,
    /// The account whose access is checked, and which the audit trail names. `None` on the command line.
    account_id: Option<Uuid>,
}

impl Operator {
    pub fn new(db: Db) -> Self {
        Self {
            db,
            account_id: None,
        }
    }

    pub(super) fn acting_for(self, account_id: Uuid) -> Self {
        Self {
            account_id: Some(account_id),
            ..self
        }
    }

    pub async fn create_project(&self, name: &Label, plan: &str) -> Result<NewProject> {
        let seed = ProjectSeed::new(&self.db).await?;
        (self
            .db
            .project_function("create_project", seed.project.project_id))
        .bind(name.as_str())
        .bind(plan)
        .bind(seed.key_id)
        .bind(seed.key_hash.for_storage())
        .decide()
        .await?;
        Ok(seed.project)
    }

    /// The page of projects after this id, oldest first. An empty page is the last.
    pub async fn projects_after(&self, project_id: Uuid) -> Result<Vec<Project>> {
        self.list_projects(None, project_id, PROJECTS_PER_PAGE)
            .await
    }

    /// Names need not be unique, so an ambiguous one is refused.
    pub async fn find_project(&self, id_or_name: &str) -> Result<Project> {
        let mut found = self.list_projects(Some(id_or_name), Uuid::nil(), 2).await?;
        if found.len() > 1 {
            let message =
                format!("several projects are named {id_or_name:?}; use the project's id");
            return Err(Error::invalid("project", message));
        }
        let missing = format!("there is no project {id_or_name:?}");
        found.pop().ok_or(Error::refused(Status::NotFound, missing))
    }

    async fn list_projects(
        &self,
        id_or_name: Option<&str>,
        after: Uuid,
        limit: i32,
    ) -> Result<Vec<Project>> {
        let list = self.db.function("list_projects").bind(id_or_name);
        list.bind(after).bind(limit).fetch().await
    }

    pub async fn change_project(
        &self,
        project_id: Uuid,
        change: ProjectChange<'_>,
        shown: Option<&Shown>,
    ) -> Result<()> {
        let (plan, suspended, delete, reason) = match change {
            ProjectChange::Plan(plan) => (Some(plan), None, false, None),
            ProjectChange::Suspend(reason) => (None, Some(true), false, reason),
            ProjectChange::Resume => (None, Some(false), false, None),
            ProjectChange::Delete => (None, None, true, None),
        };
        let change = self.db.project_function("change_project", project_id);
        change
            .bind(plan)
            .bind(suspended)
            .bind(delete)
            .bind(self.account_id)
            .bind(shown.map(|shown| &shown.0))
            .bind(reason.map(Reason::as_str))
            .decide()
            .await
    }

    /// Calls an operation of the API, with full authority over the project.
    pub async fn execute<Op: Operation>(&self, project_id: Uuid, request: Op) -> Result<Op::Reply> {
        let (engine, owner) = (Engine::new(self.db.clone()), Caller::owner_of(project_id));
        Ok(engine.execute(&owner, Ok(request)).await?.body)
    }

    pub fn export(&self, project_id: Uuid) -> Export {
        Export::new(self.db.clone(), project_id, None)
    }

    /// Sets the database's cell number, and returns the number in force. Nothing changes if
    /// `number` is `None`, or while any active key carries a number.
    pub async fn set_cell(&self, number: Option<u16>) -> Result<records::Cell> {
        let set = self.db.function("set_cell").bind(number.map(i32::from));
        set.fetch_slowly(LONG_CHANGE_TIMEOUT).await
    }

    pub async fn set_plan(&self, plan: &Plan) -> Result<()> {
        (self.db.function("set_plan").bind(&plan.name))
            .bind(plan.monthly_units)
            .bind(plan.calls_per_minute)
            .bind(plan.burst)
            .bind(plan.free_renewals)
            .fetch_slowly(LONG_CHANGE_TIMEOUT)
            .await
    }

    pub async fn plans(&self) -> Result<Vec<Plan>> {
        self.db.function("list_plans").fetch().await
    }

    pub async fn recover(&self, pause_seconds: i32, floor: Option<i64>) -> Result<Recovery> {
        let recover = self.db.function("recover").bind(pause_seconds).bind(floor);
        recover.fetch_slowly(LONG_CHANGE_TIMEOUT).await
    }

    /// Ends the pause in grants for one project or, with `None`, for all.
    pub async fn end_pause(&self, project_id: Option<Uuid>) -> Result<EndedPause> {
        self.db.function("end_pause").bind(project_id).fetch().await
    }

    /// Makes a link that signs in to this address's account or, with no address, as the operator.
    pub async fn link(
        &self,
        site: &PublicUrl,
        email: Option<&Email>,
        lifetime: Duration,
    ) -> Result<String> {
        let token = Secret::generate()?;
        let issue = self.db.function("issue_link").bind(token.hash());
        issue
            .bind(email.map(Email::as_str))
            .bind(seconds(lifetime))
            .fetch::<()>()
            .await?;
        Ok(site.link(&token))
    }

    pub async fn set_owner(&self, project_id: Uuid, email: &Email) -> Result<()> {
        let set = self.db.project_function("set_owner", project_id);
        set.bind(email.as_str()).decide().await
    }

    pub async fn rename_project(&self, project_id: Uuid, name: &Label) -> Result<()> {
        let rename = self.db.project_function("rename_project", project_id);
        rename
            .bind(self.account_id)
            .bind(name.as_str())
            .decide()
            .await
    }

    pub async fn team(&self, project_id: Uuid) -> Result<Team> {
        self.db
            .project_function("list_team", project_id)
            .fetch()
            .await
    }

    /// For someone who is a member already, this changes the role.
    pub async fn add_member(&self, project_id: Uuid, member: &NewMember) -> Result<()> {
        let add = self.db.project_function("add_member", project_id);
        add.bind(member.email.as_str())
            .bind(member.role.as_str())
            .decide()
            .await
    }

    /// Returns the keys that the member made, and that were active.
    pub async fn remove_member(
        &self,
        project_id: Uuid,
        email: &Email,
        revokes_keys: bool,
    ) -> Result<Vec<MadeKey>> {
        let (team, email) = (self.team(project_id).await?, email.as_str());
        let Some(member) = team.members.iter().find(|member| member.email == email) else {
            let message = match team.owner {
                Some(owner) if owner == email => {
                    format!("{email} owns this project; use set-owner to change that")
                }
                _ => format!("{email} is not a member of this project"),
            };
            return Err(Error::invalid("email", message));
        };
        let (account_id, role) = (member.account_id, None);
        let ask = self.db.project_function("ask", project_id).bind("member");
        let made: Option<Question<MemberFacts>> =
            ask.bind(json!({"id": account_id})).fetch().await?;
        let change = MemberChange {
            account_id,
            role,
            revokes_keys,
        };
        self.change_member(project_id, change, None).await?;
        Ok(made.map(|made| made.keys.clone()).unwrap_or_default())
    }

    pub(super) async fn change_member(
        &self,
        project_id: Uuid,
        change: MemberChange,
        shown: Option<&Shown>,
    ) -> Result<()> {
        (self.db.project_function("change_member", project_id))
            .bind(self.account_id)
            .bind(change.account_id)
            .bind(change.role.map(|role| role.as_str()))
            .bind(change.revokes_keys)
            .bind(shown.map(|shown| &shown.0))
            .decide()
            .await
    }

    /// Returns whether the customer was known. This changes nothing at Stripe.
    pub async fn forget_customer(&self, customer_id: &str) -> Result<bool> {
        let forget = self.db.node_function("forget_customer");
        forget.bind(customer_id).fetch().await
    }

    pub async fn has_subscription(&self, project_id: Uuid) -> Result<bool> {
        self.db
            .project_function("has_subscription", project_id)
            .fetch()
            .await
    }
}
