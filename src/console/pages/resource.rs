//! One resource: its runs, holders, timeline, progress and policy.

use askama::Template;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::console::page::{Frame, Page, redirect};
use crate::console::policy_form;
use crate::console::show::{
    ShowActor, ShowCount, ShowHolder, ShowLease, ShowName, ShowProject, ShowRun, ShowTime,
};
use crate::console::summary::{self, Answer};
use crate::console::timeline::Timeline;
use crate::console::visit::InProject;
use crate::domain::coverage::Covers;
use crate::domain::wire::Mode;
use crate::hosting::account::OwnProject;
use crate::hosting::dashboard::{Inspect, Inspection};
use crate::hosting::runs::Failures;
use crate::hosting::trees::Waiter;

#[derive(Template)]
#[template(path = "resource.html")]
struct ResourcePage<'a> {
    frame: Frame,
    project: &'a OwnProject,
    resource: &'a Inspection,
    path: String,
    /// The address that `live.js` polls. It is empty, meaning the page's own address, unless a form
    /// was refused.
    live_source: String,
    is_newest_page: bool,
    is_first_holders_page: bool,
    /// Whether any lease or waiter on the page is shared or has paths.
    is_tree: bool,
    /// The heading of the column that tells leases apart.
    place: &'static str,
    last_run: Answer,
    holder: Answer,
    stale_attempts: Answer,
    repeated_work: Answer,
    timeline: Option<Timeline>,
}

impl ResourcePage<'_> {
    /// Changes with anything that a notice on this page can be about.
    fn version(&self) -> String {
        let Inspection {
            status,
            blocked,
            policy,
            failures,
            progress,
            ..
        } = self.resource;
        let state = json!([
            status.version,
            status.supersede,
            blocked.count,
            policy,
            failures.count,
            progress.has_progress()
        ]);
        hex::encode(&Sha256::digest(state.to_string())[..8])
    }
}

pub async fn show(InProject(mut visit, project): InProject) -> Page {
    let request: Inspect = visit.form.parse()?;
    let resource = visit.hosting.inspect(&project, &request).await?;
    if visit.form.refusal().is_none() {
        policy_form::fill(&mut visit.form, &resource.policy);
    }
    let path = project.resource_path(request.resource.as_str());
    let (is_newest_page, is_tree) = (request.cursor.is_none(), is_tree(&resource));
    visit.show(&ResourcePage {
        frame: visit.frame(),
        project: &project,
        resource: &resource,
        live_source: visit
            .form
            .refusal()
            .map(|_| path.clone())
            .unwrap_or_default(),
        path,
        is_newest_page,
        is_first_holders_page: request.holders_cursor.is_none(),
        is_tree,
        place: if is_tree { "Covers" } else { "Slot" },
        last_run: summary::last_run(&resource),
        holder: summary::holder(&resource),
        stale_attempts: summary::stale_attempts(&resource),
        repeated_work: summary::repeated_work(&resource),
        timeline: Timeline::new(&resource, is_newest_page),
    })
}

/// For someone who opens the address that a refused form left in the browser.
pub async fn come_back(InProject(visit, project): InProject) -> Page {
    let request: Inspect = visit.form.parse()?;
    redirect(&project.resource_path(request.resource.as_str()))
}

fn is_tree(resource: &Inspection) -> bool {
    let mut leases = (resource.holders.entries.iter())
        .chain(&resource.blocked.first)
        .chain(&resource.history.entries);
    let mut waiters = resource.queue.waiters.iter();
    leases.any(|entry| entry.lease.is_partial()) || waiters.any(|waiter| waiter.is_partial())
}
