//! Saving a policy, after a question if it would stop workers.

use askama::Template;
use serde_json::json;

use super::resource;
use crate::console::page::{Frame, Page};
use crate::console::policy_form::{self, FIELDS};
use crate::console::show::{ShowName, ShowProject};
use crate::console::visit::{AsAdmin, InProject, Visit};
use crate::domain::wire::{PolicyUpdate, Status};
use crate::domain::{Error, duration};
use crate::hosting::OpenProject;
use crate::hosting::account::OwnProject;
use crate::hosting::dashboard::Inspect;
use crate::hosting::questions::{PolicyFacts, Question, RefusedByPin};

#[derive(Template)]
#[template(path = "questions/save_policy.html")]
struct SavePage<'a> {
    frame: Frame,
    project: &'a OwnProject,
    question: Question<PolicyFacts>,
    warnings: Vec<String>,
}

pub async fn save(AsAdmin(mut visit, project): AsAdmin) -> Page {
    let name = visit.form.parse::<Inspect>()?.resource;
    let typed = match policy_form::read(&visit.form, &name) {
        Ok(typed) => typed,
        Err(errors) => return show_form(visit, project, errors).await,
    };
    let subject = json!({"resource": name, "capacity": typed.capacity, "max_hold_seconds": typed.max_hold_seconds});
    let question: Question<PolicyFacts> = visit.hosting.ask(&project, subject).await?;
    let conflicts = policy_form::catch_up(&mut visit.form, &question.policy);
    if !conflicts.is_empty() {
        return show_form(visit, project, conflicts).await;
    }
    let path = project.resource_path(&name);
    if !policy_form::is_touched(&visit.form) {
        return visit.done(&path, "Nothing was changed, so the policy is as it was.");
    }
    let warnings = warnings(&question, &typed);
    if !warnings.is_empty() && visit.form.shown().0 != question.shown.0 {
        if visit.form.get("shown").is_some() {
            let message = "this has changed since the page was shown, so nothing was done; here is how it stands now";
            visit.form.reject(Error::refused(Status::Stale, message))?;
        }
        return visit.show(&SavePage {
            frame: visit.frame(),
            project: &project,
            question,
            warnings,
        });
    }
    match visit
        .hosting
        .execute_as_shown(&project, Ok(typed), &question.shown)
        .await
    {
        Ok(_) => visit.done(&path, "The policy is saved."),
        Err(error) => show_form(visit, project, vec![error]).await,
    }
}

async fn show_form(mut visit: Visit, project: OpenProject, errors: Vec<Error>) -> Page {
    for error in errors {
        visit.form.reject(error)?;
    }
    resource::show(InProject(visit, project)).await
}

fn warnings(facts: &PolicyFacts, typed: &PolicyUpdate) -> Vec<String> {
    let mut warnings = Vec::new();
    let longest = typed
        .max_hold_seconds
        .flatten()
        .map(duration::format)
        .unwrap_or_default();
    if let Some(ttl) = facts.longer_ttl_seconds {
        warnings.push(format!(
            "Workers ask for a TTL of {}. They will be granted only {longest}, which cannot be renewed, \
             so work that takes longer loses its lease.",
            duration::format(ttl)
        ));
    } else if facts.cuts_holders_short {
        warnings.push(format!(
            "The longest hold also applies to live leases and to long runs. A lease keeps the time that it has, \
             but cannot be renewed beyond {longest} after its grant. Its holder then loses it."
        ));
    }
    if let Some((refused, capacity)) = facts.pin_refuses.as_ref().zip(typed.capacity.flatten()) {
        let refused = match refused {
            RefusedByPin::Locks => "for an exclusive or a shared lease",
            RefusedByPin::Parts => "for a shared lease or for paths",
        };
        warnings.push(format!(
            "This resource was last used as a lock, not as a semaphore. With the capacity pinned at \
             {capacity}, every request {refused} is refused with CAPACITY_CONFLICT. Nobody is evicted."
        ));
    }
    if facts.unpins_semaphore {
        let warning = "Workers may rely on the pinned capacity. Without it, one that names no capacity is refused \
                       whenever the semaphore is idle, and so are those that name different ones. Nobody is evicted.";
        warnings.push(warning.to_owned());
    }
    warnings
}
