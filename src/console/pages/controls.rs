//! Revoking a lease and clearing progress. Each is confirmed on a page of its own, which does not
//! update, so that the button cannot come to mean another lease.

use askama::Template;

use crate::console::page::{Frame, Page, redirect};
use crate::console::show::{ShowHolder, ShowLease, ShowName, ShowProject, ShowTime};
use crate::console::visit::AsAdmin;
use crate::domain::coverage::Covers;
use crate::domain::wire::{
    ClearRequest, EndReason, GetLeaseRequest, Lease, Mode, RevokeRequest, Status, Timestamp,
};
use crate::hosting::account::OwnProject;
use crate::hosting::dashboard::{Occupant, Progress};

#[derive(Template)]
#[template(path = "revoke.html")]
struct RevokePage<'a> {
    frame: Frame,
    project: &'a OwnProject,
    lease: Lease,
    occupied_until: Option<Timestamp>,
}

#[derive(Template)]
#[template(path = "clear.html")]
struct ClearPage<'a> {
    frame: Frame,
    project: &'a OwnProject,
    resource: &'a str,
    progress: Progress,
}

pub async fn ask_to_revoke(AsAdmin(visit, project): AsAdmin) -> Page {
    let lease_id = visit.form.parse::<GetLeaseRequest>()?.lease_id;
    let Occupant {
        lease,
        occupied_until,
    } = visit.hosting.occupant(&project, lease_id).await?;
    visit.show(&RevokePage {
        frame: visit.frame(),
        project: &project,
        lease,
        occupied_until,
    })
}

pub async fn revoke(AsAdmin(mut visit, project): AsAdmin) -> Page {
    let lease_id = visit.form.parse::<GetLeaseRequest>()?.lease_id;
    let before = visit.hosting.occupant(&project, lease_id).await?;
    let reply = match visit.execute::<RevokeRequest>(&project).await {
        Ok(reply) => reply,
        Err(error) => {
            visit.form.reject(error)?;
            return ask_to_revoke(AsAdmin(visit, project)).await;
        }
    };
    let is_immediate = visit.form.parse::<RevokeRequest>()?.immediate == Some(true);
    let ended_it = before.lease.reason.is_none() && reply.status == Status::Revoked;
    let done = match (ended_it, is_immediate, before.occupied_until) {
        (true, false, _) => "revoked",
        (true, true, _) => "revoked-freed",
        (false, _, None) => "already-free",
        (false, false, Some(_)) => "ended",
        (false, true, Some(_)) => "freed",
    };
    let path = project.resource_path(&before.lease.resource);
    redirect(&format!("{path}&done={done}"))
}

pub async fn ask_to_clear(AsAdmin(visit, project): AsAdmin) -> Page {
    let run: ClearRequest = visit.form.parse()?;
    visit.show(&ClearPage {
        frame: visit.frame(),
        project: &project,
        resource: run.resource.as_str(),
        progress: visit.hosting.progress(&project, &run).await?,
    })
}

pub async fn clear(AsAdmin(visit, project): AsAdmin) -> Page {
    let run: ClearRequest = visit.form.parse()?;
    let before = visit.hosting.progress(&project, &run).await?;
    let cleared = visit.hosting.execute(&project, Ok(run)).await?;
    let done = match before.holder {
        _ if before.is_empty() => "nothing-cleared",
        Some(_) => "cleared-held",
        None => "cleared",
    };
    let path = project.resource_path(&cleared.resource);
    redirect(&format!("{path}&done={done}"))
}
