//! The project's metrics, which only Prometheus reads. So neither the request nor the reply is in `wire`.

use serde::{Deserialize, Serialize};

use super::{Operation, Route, Scope, Work};
use crate::domain::fields::common::PREFIX;
use crate::domain::fields::request;
use crate::domain::wire::{LastLease, Role, Timestamp};

request! {
    pub struct MetricsRequest {} optional {
        /// Only resources whose names start with this
        prefix: String = PREFIX,
    }
}

#[derive(Serialize, Deserialize)]
pub struct ProjectMetrics {
    pub units_used: u64,
    pub units_limit: Option<u64>,
    pub takeovers: u64,
    pub stale_attempts: u64,
    /// Whether more names have a policy or a freeze than are listed.
    pub is_truncated: bool,
    pub resources: Vec<ResourceMetrics>,
}

#[derive(Serialize, Deserialize)]
pub struct ResourceMetrics {
    pub resource: String,
    pub holders: u32,
    pub waiters: u32,
    pub oldest_wait_ms: u64,
    pub last: Option<LastLease>,
    pub last_completed_at: Option<Timestamp>,
    pub overdue: bool,
    pub frozen: bool,
}

impl Operation for MetricsRequest {
    type Reply = ProjectMetrics;

    const FUNCTION: &str = "project_metrics";
    const ROLE: Role = Role::Reader;
    const WORK: Work = Work::List;
    const ROUTES: &[Route] = &[Route {
        line: "GET /v1/metrics",
        id: "metrics",
        summary: "Show the project's metrics",
        description: "Its units, takeovers and stale attempts, and the state of each resource that has a policy or a freeze.",
        success: "Prometheus text",
        ..Route::BLANK
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Prefix(self.prefix.as_deref())
    }

    fn count_rows(metrics: &ProjectMetrics) -> usize {
        metrics.resources.len()
    }
}
