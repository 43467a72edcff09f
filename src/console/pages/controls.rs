//! What an admin does on a resource's page: revoke, clear, dismiss, freeze, unfreeze and cancel.

use serde_json::json;

use crate::console::confirmation::{Confirmation, question_page};
use crate::console::page::Page;
use crate::console::show::{ShowActor, ShowCount, ShowHolder, ShowName, ShowProject, ShowTime};
use crate::console::visit::AsAdmin;
use crate::domain::wire::{
    CancelRequest, ClearRequest, EndReason, FreezeRequest, GetLeaseRequest, Mode, RevokeRequest,
    UnfreezeRequest,
};
use crate::hosting::questions::{
    FailureFacts, FreezeFacts, LeaseFacts, Question, RunFacts, Shown, WaiterFacts,
};
use crate::ops::DismissFailures;

question_page!(Revoke, LeaseFacts, "questions/revoke_lease.html");

impl Confirmation for Revoke {
    type Who = AsAdmin;

    async fn ask(AsAdmin(visit, project): &AsAdmin) -> Page {
        let lease_id = visit.form.parse::<GetLeaseRequest>()?.lease_id;
        Self::show(visit, project, json!({"id": lease_id})).await
    }

    async fn act(AsAdmin(visit, project): &AsAdmin, shown: &Shown) -> Page {
        let request: RevokeRequest = visit.form.parse()?;
        let before: Question<LeaseFacts> = visit
            .hosting
            .ask(project, json!({"id": request.lease_id}))
            .await?;
        let notice = match (before.reason, request.immediate) {
            (None, Some(true)) => "You revoked the lease, and freed its slot.",
            (None, _) => {
                "You revoked the lease. Its slot is freed when its holder releases it or its time is up."
            }
            (Some(_), _) => "You freed the slot.",
        };
        visit
            .hosting
            .execute_as_shown(project, Ok(request), shown)
            .await?;
        visit.done(&project.resource_path(&before.resource), notice)
    }
}

question_page!(Clear, RunFacts, "questions/clear_run.html");

impl Confirmation for Clear {
    type Who = AsAdmin;

    async fn ask(AsAdmin(visit, project): &AsAdmin) -> Page {
        let run: ClearRequest = visit.form.parse()?;
        Self::show(
            visit,
            project,
            json!({"resource": run.resource, "run_id": run.run_id}),
        )
        .await
    }

    async fn act(AsAdmin(visit, project): &AsAdmin, shown: &Shown) -> Page {
        let cleared = visit
            .execute_as_shown::<ClearRequest>(project, shown)
            .await?;
        visit.done(
            &project.resource_path(&cleared.resource),
            "You cleared the run.",
        )
    }
}

question_page!(Dismiss, FailureFacts, "questions/dismiss_failures.html");

impl Confirmation for Dismiss {
    type Who = AsAdmin;

    async fn ask(AsAdmin(visit, project): &AsAdmin) -> Page {
        let job: DismissFailures = visit.form.parse()?;
        Self::show(visit, project, json!({"resource": job.resource})).await
    }

    async fn act(AsAdmin(visit, project): &AsAdmin, shown: &Shown) -> Page {
        let cleared = visit
            .execute_as_shown::<DismissFailures>(project, shown)
            .await?;
        visit.done(
            &project.resource_path(&cleared.resource),
            "You dismissed the failures.",
        )
    }
}

question_page!(Freeze, FreezeFacts, "questions/freeze.html");

impl Confirmation for Freeze {
    type Who = AsAdmin;

    async fn ask(AsAdmin(visit, project): &AsAdmin) -> Page {
        let name = visit.form.parse::<UnfreezeRequest>()?.resource;
        Self::show(visit, project, json!({"resource": name})).await
    }

    async fn act(AsAdmin(visit, project): &AsAdmin, shown: &Shown) -> Page {
        let done = visit
            .execute_as_shown::<FreezeRequest>(project, shown)
            .await?;
        visit.done(
            &project.resource_path(&done.resource),
            "You froze the resource.",
        )
    }
}

question_page!(Unfreeze, FreezeFacts, "questions/unfreeze.html");

impl Confirmation for Unfreeze {
    type Who = AsAdmin;

    async fn ask(AsAdmin(visit, project): &AsAdmin) -> Page {
        let name = visit.form.parse::<UnfreezeRequest>()?.resource;
        Self::show(visit, project, json!({"resource": name})).await
    }

    async fn act(AsAdmin(visit, project): &AsAdmin, shown: &Shown) -> Page {
        let done = visit
            .execute_as_shown::<UnfreezeRequest>(project, shown)
            .await?;
        visit.done(
            &project.resource_path(&done.resource),
            "You unfroze the resource.",
        )
    }
}

question_page!(Cancel, WaiterFacts, "questions/cancel_waiter.html");

impl Confirmation for Cancel {
    type Who = AsAdmin;

    async fn ask(AsAdmin(visit, project): &AsAdmin) -> Page {
        let wait: CancelRequest = visit.form.parse()?;
        Self::show(
            visit,
            project,
            json!({"resource": wait.resource, "id": wait.waiter_id}),
        )
        .await
    }

    async fn act(AsAdmin(visit, project): &AsAdmin, shown: &Shown) -> Page {
        let done = visit
            .execute_as_shown::<CancelRequest>(project, shown)
            .await?;
        visit.done(
            &project.resource_path(&done.resource),
            "You cancelled the wait.",
        )
    }
}
