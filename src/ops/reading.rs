//! The operations that show leases and resources.

use std::time::Duration;

use super::{Operation, Route, Scope, Waiting, Work};
use crate::domain::wire::*;

impl Operation for GetLeaseRequest {
    type Reply = Lease;

    const FUNCTION: &str = "get_lease";
    const ROLE: Role = Role::Reader;
    const WORK: Work = Work::Short;
    const ROUTES: &[Route] = &[Route {
        line: "GET /v1/leases/{lease_id}",
        id: "get_lease",
        summary: "Show a lease",
        success: "The lease, live or ended",
        ..Route::BLANK
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Lease(self.lease_id)
    }
}

impl Operation for StatusRequest {
    type Reply = ResourceStatus;

    const FUNCTION: &str = "status";
    const ROLE: Role = Role::Reader;
    const WORK: Work = Work::Short;
    const ROUTES: &[Route] = &[Route {
        line: "GET /v1/resources/{resource}/status",
        id: "status",
        summary: "Show a resource's status",
        description: "A snapshot. Costs one unit.",
        success: "AVAILABLE or BUSY",
        ..Route::BLANK
    }];

    fn units(&self) -> u32 {
        1
    }

    fn scope(&self) -> Scope<'_> {
        Scope::Reads(&self.resource)
    }
}

impl Operation for WaitRequest {
    type Reply = ResourceStatus;

    const FUNCTION: &str = "wait";
    const ROLE: Role = Role::Reader;
    const WORK: Work = Work::Short;
    const ROUTES: &[Route] = &[Route {
        line: "POST /v1/resources/{resource}/wait",
        id: "wait",
        summary: "Wait until a resource is available, or changes",
        description: "A hint: it grants nothing. To be served in turn, acquire with `wait_seconds`. Costs one unit.",
        has_body: true,
        success: "The status, with timed_out",
        ..Route::BLANK
    }];

    fn units(&self) -> u32 {
        1
    }

    fn scope(&self) -> Scope<'_> {
        Scope::Locks(&self.resource)
    }

    fn waiting(&self) -> Option<Waiting> {
        let timeout = Duration::from_secs(self.timeout_seconds?.into());
        Some(match &self.changed_since {
            Some(version) => Waiting::UntilChanged(timeout, version.clone()),
            None => Waiting::UntilAvailable(timeout),
        })
    }
}

impl Operation for VerifyRequest {
    type Reply = Current;

    const FUNCTION: &str = "verify";
    const ROLE: Role = Role::Reader;
    const WORK: Work = Work::Short;
    const ROUTES: &[Route] = &[Route {
        line: "POST /v1/resources/{resource}/verify",
        id: "verify",
        summary: "Check a fencing token",
        description: "Not atomic with whatever the caller does next. Costs one unit.",
        has_body: true,
        success: "CURRENT",
        conflict: "STALE",
    }];

    fn units(&self) -> u32 {
        1
    }

    fn scope(&self) -> Scope<'_> {
        Scope::Locks(&self.resource)
    }

    fn add_wait(current: &mut Current, waited_ms: u64) {
        current.valid_for_ms += waited_ms;
    }
}

impl Operation for ConflictsRequest {
    type Reply = Conflicts;

    const FUNCTION: &str = "conflicts";
    const ROLE: Role = Role::Reader;
    const WORK: Work = Work::List;
    const ROUTES: &[Route] = &[Route {
        line: "POST /v1/resources/{resource}/conflicts",
        id: "conflicts",
        summary: "List the holders in the way of some paths",
        description: "A snapshot: it grants nothing. A large answer comes in pages. Costs one unit.",
        has_body: true,
        success: "The holders, which may be none",
        ..Route::BLANK
    }];

    fn units(&self) -> u32 {
        1
    }

    fn scope(&self) -> Scope<'_> {
        Scope::Reads(&self.resource)
    }

    fn count_rows(conflicts: &Conflicts) -> usize {
        conflicts.holders.len() + conflicts.blocked.len()
    }
}

impl Operation for ListLeasesRequest {
    type Reply = LeasePage;

    const FUNCTION: &str = "list_leases";
    const ROLE: Role = Role::Reader;
    const WORK: Work = Work::List;
    const ROUTES: &[Route] = &[Route {
        line: "GET /v1/leases",
        id: "list_leases",
        summary: "List live leases",
        success: "By resource and slot",
        ..Route::BLANK
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Prefix(self.prefix.as_deref())
    }

    fn count_rows(page: &LeasePage) -> usize {
        page.leases.len()
    }
}

impl Operation for ListResourcesRequest {
    type Reply = ResourcePage;

    const FUNCTION: &str = "list_resources";
    const ROLE: Role = Role::Reader;
    const WORK: Work = Work::List;
    const ROUTES: &[Route] = &[Route {
        line: "GET /v1/resources",
        id: "list_resources",
        summary: "List resources",
        success: "By name",
        ..Route::BLANK
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Prefix(self.prefix.as_deref())
    }

    fn count_rows(page: &ResourcePage) -> usize {
        page.resources.len()
    }
}

impl Operation for HistoryRequest {
    type Reply = LeasePage;

    const FUNCTION: &str = "history";
    const ROLE: Role = Role::Reader;
    const WORK: Work = Work::List;
    const ROUTES: &[Route] = &[Route {
        line: "GET /v1/resources/{resource}/history",
        id: "history",
        summary: "List a resource's leases",
        success: "Newest first",
        ..Route::BLANK
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Reads(&self.resource)
    }

    fn count_rows(page: &LeasePage) -> usize {
        page.leases.len()
    }
}

impl Operation for IncidentsRequest {
    type Reply = LeasePage;

    const FUNCTION: &str = "list_incidents";
    const ROLE: Role = Role::Reader;
    const WORK: Work = Work::List;
    const ROUTES: &[Route] = &[Route {
        line: "GET /v1/incidents",
        id: "list_incidents",
        summary: "List the leases that went wrong",
        description: "Those that expired, were revoked, failed or had a stale attempt, across all names.",
        success: "Newest first, by their end",
        ..Route::BLANK
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Prefix(self.prefix.as_deref())
    }

    fn count_rows(page: &LeasePage) -> usize {
        page.leases.len()
    }
}

impl Operation for ProgressRequest {
    type Reply = Progress;

    const FUNCTION: &str = "progress";
    const ROLE: Role = Role::Worker;
    const WORK: Work = Work::Short;
    const ROUTES: &[Route] = &[Route {
        line: "GET /v1/resources/{resource}/progress",
        id: "progress",
        summary: "Show a run's attempts, checkpoint and result",
        description: "A snapshot: it takes no lease. Needs the role `worker`. Costs one unit.",
        success: "The progress, which may be none",
        ..Route::BLANK
    }];

    fn units(&self) -> u32 {
        1
    }

    fn scope(&self) -> Scope<'_> {
        Scope::Reads(&self.resource)
    }
}
