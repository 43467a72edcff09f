//! All the runs of one job.

use askama::Template;

use crate::console::page::{Frame, Page};
use crate::console::show::{
    ShowActor, ShowHolder, ShowLease, ShowName, ShowProject, ShowRun, ShowTime, with_query,
};
use crate::console::visit::InProject;
use crate::hosting::account::OwnProject;
use crate::hosting::runs::{ListRuns, RunPage};

#[derive(Template)]
#[template(path = "runs.html")]
struct RunsPage<'a> {
    frame: Frame,
    project: &'a OwnProject,
    request: ListRuns,
    page: RunPage,
}

impl RunsPage<'_> {
    fn view(&self) -> &'static str {
        if self.request.only_failed {
            "failed"
        } else {
            "all"
        }
    }

    /// This search's first page, in one of the views.
    fn path(&self, view: &str) -> String {
        let ListRuns {
            resource, search, ..
        } = &self.request;
        let pairs = [
            ("resource", resource.as_str()),
            ("view", view),
            ("search", &search.0),
        ];
        with_query(&self.project.page("/resource/runs"), &pairs)
    }
}

pub async fn list(InProject(visit, project): InProject) -> Page {
    let request = visit.form.parse()?;
    let page = visit.hosting.runs(&project, &request).await?;
    visit.show(&RunsPage {
        frame: visit.frame(),
        project: &project,
        request,
        page,
    })
}
