//! A project's list of resources.

use askama::Template;

use crate::console::page::{Frame, Page};
use crate::console::show::{
    ShowCount, ShowHolder, ShowLease, ShowName, ShowProject, ShowRun, ShowTime, with_query,
};
use crate::console::summary::is_recent;
use crate::console::visit::InProject;
use crate::domain::wire::Status;
use crate::hosting::account::OwnProject;
use crate::hosting::dashboard::{Browse, Listing, ResourceRow, View};
use crate::hosting::public_url::PublicUrl;
use crate::hosting::runs::{Failures, RunState};

#[derive(Template)]
#[template(path = "resources.html")]
struct ResourcesPage<'a> {
    frame: Frame,
    project: &'a OwnProject,
    site: &'a PublicUrl,
    request: Browse,
    listing: Listing,
}

impl ResourcesPage<'_> {
    /// This search's first page, in one of the views.
    fn path(&self, view: &str) -> String {
        with_query(
            &self.project.path(),
            &[("view", view), ("search", &self.request.search.0)],
        )
    }

    /// The word is also used as a CSS class.
    fn state(&self, row: &ResourceRow) -> &'static str {
        match &row.status {
            status if status.active > 0 => "held",
            status if status.status == Status::Busy => "blocked",
            _ => "free",
        }
    }

    fn has_stale_attempts(&self, row: &ResourceRow) -> bool {
        row.last_stale_at
            .is_some_and(|at| is_recent(&at, &self.listing.now))
    }
}

pub async fn list(InProject(mut visit, project): InProject) -> Page {
    let request = match visit.form.parse() {
        Ok(request) => request,
        Err(error) => {
            visit.form.reject(error)?;
            Browse::default()
        }
    };
    visit.show(&ResourcesPage {
        frame: visit.frame(),
        project: &project,
        site: visit.hosting.public_url(),
        listing: visit.hosting.browse(&project, &request).await?,
        request,
    })
}
