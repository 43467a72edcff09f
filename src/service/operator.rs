//! What the operator can do with access to the database alone.

use uuid::Uuid;

use super::keys::{issued, new_key};
use crate::domain::caller::Caller;
use crate::domain::key_inputs::CreateKey;
use crate::domain::operator::{Label, NewProject, Plan, Project, ProjectChange, Recovery};
use crate::domain::wire::{IssuedKey, Status};
use crate::domain::{Error, Result};
use crate::store::Store;

const PROJECTS_PER_PAGE: i32 = 1_000;

pub struct Operator {
    store: Store,
}

impl Operator {
    pub fn new(store: Store) -> Self {
        Self { store }
    }

    pub async fn create_project(&self, name: &Label, plan: &str) -> Result<NewProject> {
        let project_id = Uuid::now_v7();
        let (plain, hash) = new_key().await?;
        self.store
            .create_project(project_id, name, plan, plain.id(), &hash)
            .await?;
        Ok(NewProject {
            project_id,
            api_key: plain.reveal(),
        })
    }

    /// The page of projects after this id, oldest first. An empty page is the last.
    pub async fn projects_after(&self, project_id: Uuid) -> Result<Vec<Project>> {
        self.store
            .list_projects(None, project_id, PROJECTS_PER_PAGE)
            .await
    }

    /// Names need not be unique, so an ambiguous one is refused.
    pub async fn find_project(&self, id_or_name: &str) -> Result<Project> {
        let mut found = self
            .store
            .list_projects(Some(id_or_name), Uuid::nil(), 2)
            .await?;
        if found.len() > 1 {
            let message =
                format!("several projects are named {id_or_name:?}; use the project's id");
            return Err(Error::invalid("project", message));
        }
        let missing = || {
            Error::refused(
                Status::NotFound,
                format!("there is no project {id_or_name:?}"),
            )
        };
        found.pop().ok_or_else(missing)
    }

    pub async fn change_project(&self, project_id: Uuid, change: ProjectChange<'_>) -> Result<()> {
        self.store.change_project(project_id, change).await
    }

    pub async fn issue_key(&self, project_id: Uuid, request: &CreateKey) -> Result<IssuedKey> {
        let (plain, hash) = new_key().await?;
        let decision = self
            .store
            .create_key(&Caller::owner_of(project_id), plain.id(), &hash, request)
            .await?;
        Ok(issued(decision.outcome?, &plain))
    }

    pub async fn set_plan(&self, plan: &Plan) -> Result<()> {
        self.store.set_plan(plan).await
    }

    pub async fn plans(&self) -> Result<Vec<Plan>> {
        self.store.list_plans().await
    }

    pub async fn recover(&self, pause_seconds: i32, floor: Option<i64>) -> Result<Recovery> {
        self.store.recover(pause_seconds, floor).await
    }
}
