//! What an account can see and do in its projects.

use std::ops::Deref;

use uuid::Uuid;

use super::Service;
use super::keys::new_key;
use crate::domain::account::{
    Account, DailyUsage, ListProjects, OwnProject, OwnProjects, ProjectName,
};
use crate::domain::caller::{Caller, Permit};
use crate::domain::dashboard::{Browse, Inspection, Listing};
use crate::domain::operator::{NewProject, ProjectChange};
use crate::domain::resource_inputs::History;
use crate::domain::wire::Status;
use crate::domain::{Error, Result};
use crate::store::ProjectSeed;

/// A project that the signed-in account may manage. Only [`Service::open_project`] makes one.
pub struct OpenProject(OwnProject);

impl OpenProject {
    pub fn permit<const RANK: u8>(&self) -> Result<Permit<RANK>> {
        Caller::owner_of(self.project_id).permit()
    }
}

impl Deref for OpenProject {
    type Target = OwnProject;

    fn deref(&self) -> &OwnProject {
        &self.0
    }
}

impl Service {
    /// Another account's project looks like none.
    pub async fn open_project(&self, account: &Account, project_id: Uuid) -> Result<OpenProject> {
        let project = self.store.find_own_project(account, project_id).await?;
        project
            .map(OpenProject)
            .ok_or_else(|| Error::refused(Status::NotFound, "this account has no such project"))
    }

    pub async fn own_projects(
        &self,
        account: &Account,
        request: ListProjects,
    ) -> Result<OwnProjects> {
        self.store.list_own_projects(account, &request).await
    }

    pub async fn create_project(
        &self,
        account: &Account,
        ProjectName(name): ProjectName,
    ) -> Result<NewProject> {
        let (seed, project) = new_project().await?;
        self.store
            .create_own_project(account, &name, &seed, self.allowances().free_projects)
            .await?;
        Ok(project)
    }

    pub async fn delete_project(&self, project: &OpenProject) -> Result<()> {
        self.store
            .change_project(project.project_id, ProjectChange::Delete)
            .await?;
        self.close_customers_soon();
        Ok(())
    }

    pub async fn browse(&self, project: &OpenProject, request: &Browse) -> Result<Listing> {
        self.store
            .browse_resources(project.project_id, request)
            .await
    }

    pub async fn inspect(&self, project: &OpenProject, request: &History) -> Result<Inspection> {
        self.store
            .inspect_resource(project.project_id, request)
            .await
    }

    pub async fn usage_by_day(&self, project: &OpenProject) -> Result<DailyUsage> {
        self.store.usage_by_day(project.project_id).await
    }
}

/// What the database is given, and what the owner is shown if it agrees.
pub async fn new_project() -> Result<(ProjectSeed, NewProject)> {
    let project_id = Uuid::now_v7();
    let (plain, key_hash) = new_key().await?;
    let seed = ProjectSeed {
        project_id,
        key_id: plain.id(),
        key_hash,
    };
    Ok((
        seed,
        NewProject {
            project_id,
            api_key: plain.reveal(),
        },
    ))
}
