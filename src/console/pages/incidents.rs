//! The leases that went wrong, across a project's names.

use askama::Template;

use crate::console::page::{Frame, Page};
use crate::console::show::{
    ShowActor, ShowCount, ShowHolder, ShowLease, ShowName, ShowProject, ShowTime, with_query,
};
use crate::console::visit::InProject;
use crate::domain::coverage::Covers;
use crate::domain::wire::{EndReason, IncidentsRequest, Lease};
use crate::hosting::account::OwnProject;

#[derive(Template)]
#[template(path = "incidents.html")]
struct IncidentsPage<'a> {
    frame: Frame,
    project: &'a OwnProject,
    /// This search's first page.
    path: String,
    leases: Vec<Lease>,
    next_cursor: Option<String>,
}

pub async fn list(InProject(mut visit, project): InProject) -> Page {
    let (leases, next_cursor) = match visit.execute::<IncidentsRequest>(&project).await {
        Ok(page) => (page.leases, page.next_cursor),
        Err(error) => visit.form.reject(error).map(|()| Default::default())?,
    };
    visit.show(&IncidentsPage {
        frame: visit.frame(),
        project: &project,
        path: with_query(
            &project.page("/incidents"),
            &[("prefix", visit.form.value("prefix"))],
        ),
        leases,
        next_cursor,
    })
}
