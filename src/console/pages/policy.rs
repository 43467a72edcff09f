//! Saving a policy, after a warning if it will cost holders or callers something.

use askama::Template;

use super::resource;
use crate::console::page::{Frame, Page, redirect};
use crate::console::policy_form::{self, FIELDS, SHOWN_FIELDS};
use crate::console::show::{ShowCount, ShowName, ShowProject};
use crate::console::visit::{AsAdmin, InProject};
use crate::domain::coverage::Covers;
use crate::domain::duration;
use crate::domain::wire::{Mode, PolicyUpdate};
use crate::hosting::account::OwnProject;
use crate::hosting::dashboard::{Inspect, Inspection};

#[derive(Template)]
#[template(path = "confirm_policy.html")]
struct ConfirmPage<'a> {
    frame: Frame,
    project: &'a OwnProject,
    resource: &'a str,
    warnings: Vec<String>,
    typed: Vec<(&'static str, &'a str)>,
}

pub async fn save(AsAdmin(mut visit, project): AsAdmin) -> Page {
    let request: Inspect = visit.form.parse()?;
    let name = request.resource.as_str();
    let back = |done: &str| redirect(&format!("{}&done={done}", project.resource_path(name)));
    let changes = match policy_form::changes(&visit.form, name) {
        Ok(Some(changes)) => changes,
        Ok(None) => return back("policy-unchanged"),
        Err(errors) => {
            for error in errors {
                visit.form.reject(error)?;
            }
            return resource::show(InProject(visit, project)).await;
        }
    };
    let before = visit.hosting.inspect(&project, &request).await?;
    let (capped, pinned) = (
        cap_warning(&before, &changes),
        pin_warning(&before, &changes),
    );
    let done = match (&capped, &pinned) {
        (None, None) => "policy",
        (Some(_), None) => "policy-capped",
        (None, Some(_)) => "policy-pinned",
        (Some(_), Some(_)) => "policy-capped-pinned",
    };
    if done != "policy" && visit.form.value("confirmed").is_empty() {
        let fields = FIELDS.into_iter().chain(SHOWN_FIELDS);
        return visit.show(&ConfirmPage {
            frame: visit.frame(),
            project: &project,
            resource: name,
            warnings: capped.into_iter().chain(pinned).collect(),
            typed: fields
                .filter_map(|field| Some((field, visit.form.get(field)?)))
                .collect(),
        });
    }
    match visit.hosting.execute(&project, Ok(changes)).await {
        Ok(_) => back(done),
        Err(error) => {
            visit.form.reject(error)?;
            resource::show(InProject(visit, project)).await
        }
    }
}

fn cap_warning(resource: &Inspection, changes: &PolicyUpdate) -> Option<String> {
    let seconds = changes.max_hold_seconds??;
    let is_tighter = (resource.policy.max_hold_seconds).is_none_or(|before| seconds < before);
    (is_tighter && resource.status.active > 0).then(|| {
        format!(
            "The longest hold also applies to the {}. A lease keeps the time that it has, but \
             cannot be renewed beyond {} after its grant. Its holder then loses it.",
            resource.status.active.of("live lease"),
            duration::format(seconds)
        )
    })
}

fn pin_warning(resource: &Inspection, changes: &PolicyUpdate) -> Option<String> {
    let capacity = changes.capacity??;
    let newest = &resource.runs.first()?.lease;
    let refused = match newest.mode {
        Mode::Exclusive if capacity > 1 => "for an exclusive or a shared lease",
        _ if newest.is_partial() => "for a shared lease or for paths",
        _ => return None,
    };
    Some(format!(
        "This resource was last used as a lock, not as a semaphore. With the capacity pinned at \
         {capacity}, every request {refused} is refused with CAPACITY_CONFLICT. Nobody is evicted."
    ))
}
