//! Revoking a lease, clearing a run and dismissing a job's failures.

use serde_json::json;

use crate::console::confirmation::{Confirmation, question_page};
use crate::console::page::Page;
use crate::console::show::{ShowCount, ShowHolder, ShowName, ShowProject, ShowTime};
use crate::console::visit::AsAdmin;
use crate::domain::wire::{ClearRequest, EndReason, GetLeaseRequest, Mode, RevokeRequest};
use crate::hosting::questions::{FailureFacts, LeaseFacts, Question, RunFacts, Shown};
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
        let run = visit.form.parse::<ClearRequest>();
        let cleared = visit.hosting.execute_as_shown(project, run, shown).await?;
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
        let job = visit.form.parse::<DismissFailures>();
        let cleared = visit.hosting.execute_as_shown(project, job, shown).await?;
        visit.done(
            &project.resource_path(&cleared.resource),
            "You dismissed the failures.",
        )
    }
}
