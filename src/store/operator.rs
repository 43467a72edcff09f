//! The operator's calls, which need no key.

use std::time::Duration;

use tokio::time::timeout;
use uuid::Uuid;

use super::connect::Purpose;
use super::{Store, database_error};
use crate::domain::Result;
use crate::domain::api_key::HashedKey;
use crate::domain::operator::{Label, Plan, Project, ProjectChange, Recovery};
use crate::domain::wire::Key;

const RECOVERY_TIMEOUT: Duration = Duration::from_secs(600);

impl Store {
    pub async fn create_project(
        &self,
        project_id: Uuid,
        name: &Label,
        plan: &str,
        key_id: Uuid,
        hash: &HashedKey,
    ) -> Result<Key> {
        let statement = self
            .project_function("create_project", project_id)
            .bind(name.as_str())
            .bind(plan)
            .bind(key_id)
            .bind(hash.for_storage());
        statement.decide().await?.outcome
    }

    pub async fn list_projects(
        &self,
        id_or_name: Option<&str>,
        after: Uuid,
        limit: i32,
    ) -> Result<Vec<Project>> {
        self.function("list_projects")
            .bind(id_or_name)
            .bind(after)
            .bind(limit)
            .fetch()
            .await
    }

    pub async fn change_project(&self, project_id: Uuid, change: ProjectChange<'_>) -> Result<()> {
        let (plan, suspended, delete) = match change {
            ProjectChange::Plan(plan) => (Some(plan), None, false),
            ProjectChange::Suspend => (None, Some(true), false),
            ProjectChange::Resume => (None, Some(false), false),
            ProjectChange::Delete => (None, None, true),
        };
        let statement = self.project_function("change_project", project_id);
        statement
            .bind(plan)
            .bind(suspended)
            .bind(delete)
            .decide()
            .await?
            .outcome
    }

    pub async fn set_plan(&self, plan: &Plan) -> Result<()> {
        self.function("set_plan")
            .bind(&plan.name)
            .bind(plan.monthly_units)
            .bind(plan.calls_per_minute)
            .bind(plan.burst)
            .bind(plan.free_renewals)
            .fetch()
            .await
    }

    pub async fn list_plans(&self) -> Result<Vec<Plan>> {
        self.function("list_plans").fetch().await
    }

    /// Touches every live lease, so it has longer than a call.
    pub async fn recover(&self, pause_seconds: i32, floor: Option<i64>) -> Result<Recovery> {
        let mut connection = self.pool.connector.connect(Purpose::Upkeep).await?;
        let statement = self.function("recover").bind(pause_seconds).bind(floor);
        let outcome = timeout(RECOVERY_TIMEOUT, statement.fetch_on(&mut connection)).await;
        outcome.map_err(|_| database_error("no answer in 10 minutes; run it again"))?
    }
}
