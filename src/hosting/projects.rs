//! What an account can see and do in its projects.

use std::ops::Deref;

use uuid::Uuid;

use super::Hosting;
use super::account::{Account, DailyUsage, ListProjects, OwnProject, OwnProjects, ProjectName};
use super::dashboard::{Browse, Inspect, Inspection, KeyRemains, Listing};
use super::operator::{NewProject, ProjectChange, ProjectSeed};
use super::questions::Shown;
use crate::domain::caller::Caller;
use crate::domain::wire::Status;
use crate::domain::{Error, Result};
use crate::engine::Checked;
use crate::ops::Operation;

const LARGEST_SHOWN: i32 = 20;
const RESOURCES_PER_PAGE: i32 = 50;
/// As many as a row of the timeline has room for.
const LEASES_PER_PAGE: i32 = 10;

/// A project that the signed-in account has access to. Only [`Hosting::open_project`] makes one.
pub struct OpenProject {
    project: OwnProject,
    pub account_id: Uuid,
}

impl Deref for OpenProject {
    type Target = OwnProject;

    fn deref(&self) -> &OwnProject {
        &self.project
    }
}

impl OpenProject {
    fn caller(&self) -> Caller {
        Caller {
            account_id: Some(self.account_id),
            role: self.access.role(),
            ..Caller::owner_of(self.project_id)
        }
    }
}

impl Hosting {
    /// A project that the account may not see is reported as not found. The look-up does not use
    /// the project's share of the database connections, so that an outsider cannot use that share
    /// up.
    pub async fn open_project(&self, account: &Account, project_id: Uuid) -> Result<OpenProject> {
        let find = self.db.function("find_own_project").bind(project_id);
        let project: Option<OwnProject> = find.bind(account.id).fetch().await?;
        let missing = || Error::refused(Status::NotFound, "this account has no such project");
        Ok(OpenProject {
            project: project.ok_or_else(missing)?,
            account_id: account.id,
        })
    }

    /// Calls an operation as the account, with its role.
    pub async fn execute<Op: Operation>(
        &self,
        project: &OpenProject,
        input: Result<Op>,
    ) -> Result<Op::Reply> {
        Ok(self.engine.execute(&project.caller(), input).await?.body)
    }

    /// Like [`Self::execute`], but refuses the call if the facts on its confirmation page have changed.
    pub async fn execute_as_shown<Op: Operation>(
        &self,
        project: &OpenProject,
        input: Result<Op>,
        shown: &Shown,
    ) -> Result<Op::Reply> {
        let caller = project.caller();
        let checked = Checked::new(&caller, input).map(|checked| checked.with_shown(&shown.0));
        Ok(self.engine.execute_checked(&caller, checked).await?.body)
    }

    pub async fn own_projects(&self, account: &Account, page: ListProjects) -> Result<OwnProjects> {
        let after = page.cursor.and_then(|id| id.parse::<Uuid>().ok());
        let list = self.db.function("list_own_projects").bind(account.id);
        list.bind(after.unwrap_or_default())
            .bind(page.limit.map(u32::cast_signed))
            .fetch()
            .await
    }

    pub async fn create_project(
        &self,
        account: &Account,
        ProjectName(name): ProjectName,
    ) -> Result<NewProject> {
        let seed = ProjectSeed::new(&self.db).await?;
        (self.db.function("create_own_project").bind(account.id))
            .bind(seed.project.project_id)
            .bind(name.as_str())
            .bind(seed.key_id)
            .bind(seed.key_hash.for_storage())
            .bind(self.allowances().free_projects)
            .decide()
            .await?;
        Ok(seed.project)
    }

    pub async fn rename_project(
        &self,
        project: &OpenProject,
        ProjectName(name): ProjectName,
    ) -> Result<()> {
        let operator = self.operator().acting_for(project.account_id);
        operator.rename_project(project.project_id, &name).await
    }

    pub async fn delete_project(&self, project: &OpenProject, shown: &Shown) -> Result<()> {
        let operator = self.operator().acting_for(project.account_id);
        operator
            .change_project(project.project_id, ProjectChange::Delete, Some(shown))
            .await?;
        self.wake_background_work();
        Ok(())
    }

    /// Like the other reads of the dashboard, it takes no lock and costs no units.
    pub async fn browse(&self, project: &OpenProject, request: &Browse) -> Result<Listing> {
        (self
            .db
            .project_function("browse_resources", project.project_id))
        .bind(request.search.lowercase())
        .bind(request.search.pattern())
        .bind(request.view.sets())
        .bind(request.after.as_deref().unwrap_or_default())
        .bind(RESOURCES_PER_PAGE)
        .listing()
        .fetch()
        .await
    }

    pub async fn inspect(&self, project: &OpenProject, request: &Inspect) -> Result<Inspection> {
        let below_token = request.cursor.as_ref().and_then(|token| token.parse().ok());
        let after_slot = request.holders_cursor.as_ref();
        (self
            .db
            .project_function("inspect_resource", project.project_id))
        .bind(request.resource.as_str())
        .bind(below_token.unwrap_or(i64::MAX))
        .bind(LEASES_PER_PAGE)
        .bind(after_slot.and_then(|slot| slot.parse::<i32>().ok()))
        .fetch()
        .await
    }

    pub async fn inspect_key(&self, project: &OpenProject, key_id: Uuid) -> Result<KeyRemains> {
        let inspect = self.db.project_function("inspect_key", project.project_id);
        inspect.bind(key_id).listing().fetch().await
    }

    /// `month` is one that the API has accepted.
    pub async fn usage_by_day(&self, project: &OpenProject, month: &str) -> Result<DailyUsage> {
        self.engine.flush_spending(project.project_id).await;
        let largest = if project.is_admin() { LARGEST_SHOWN } else { 0 };
        let usage = self.db.project_function("usage_by_day", project.project_id);
        let usage = usage.bind(month).bind(largest).listing();
        usage.fetch().await
    }
}
