//! Listing, making, exporting and deleting projects.

use askama::Template;
use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use serde_json::json;

use super::keys::show_first_key;
use crate::console::confirmation::{Confirmation, question_page};
use crate::console::page::{Frame, Page};
use crate::console::show::{ShowCount, ShowProject};
use crate::console::visit::{AsAccount, AsAdmin, AsOwner, InProject, Visit};
use crate::domain::Error;
use crate::hosting::account::{Account, OwnProject, OwnProjects};
use crate::hosting::questions::{ProjectFacts, Shown};

#[derive(Template)]
#[template(path = "projects.html")]
struct ProjectsPage<'a> {
    frame: Frame,
    account: &'a Account,
    page: OwnProjects,
}

#[derive(Template)]
#[template(path = "settings.html")]
struct SettingsPage<'a> {
    frame: Frame,
    project: &'a OwnProject,
}

pub async fn list(AsAccount(visit, account): AsAccount) -> Page {
    show_list(&visit, &account).await
}

pub async fn show_list(visit: &Visit, account: &Account) -> Page {
    let page = visit
        .hosting
        .own_projects(account, visit.form.parse()?)
        .await?;
    visit.show(&ProjectsPage {
        frame: visit.frame(),
        account,
        page,
    })
}

pub async fn create(AsAccount(mut visit, account): AsAccount) -> Page {
    let create = async |name| visit.hosting.create_project(&account, name).await;
    match visit.form.submit(create).await {
        Ok(made) => show_first_key(&visit, &made),
        Err(error) => {
            visit.form.reject(error)?;
            show_list(&visit, &account).await
        }
    }
}

pub async fn settings(InProject(mut visit, project): InProject) -> Page {
    if visit.form.problem("project").is_none() {
        visit.form.set("project", &project.name);
    }
    visit.show(&SettingsPage {
        frame: visit.frame(),
        project: &project,
    })
}

pub async fn rename(AsAdmin(mut visit, project): AsAdmin) -> Page {
    let rename = async |name| visit.hosting.rename_project(&project, name).await;
    if let Err(error) = visit.form.submit(rename).await {
        visit.form.reject(error)?;
        return settings(InProject(visit, project)).await;
    }
    visit.done(&project.page("/settings"), "The name is saved.")
}

/// A download that fails part of the way breaks off, so the browser does not take it for whole.
pub async fn export(AsOwner(visit, project): AsOwner) -> Page {
    let lines = visit.hosting.export(&project).await?;
    let name = format!(
        "attachment; filename=\"fencepost-{}.jsonl\"",
        project.project_id
    );
    let headers = [
        (CONTENT_TYPE, "application/jsonl"),
        (CONTENT_DISPOSITION, &name),
    ];
    Ok((headers, Body::from_stream(lines)).into_response())
}

question_page!(Delete, ProjectFacts, "questions/delete_project.html");

impl Delete {
    /// The owner, if it is the operator who deletes the project.
    fn other_owner(&self) -> Option<&String> {
        let is_operator = self
            .frame
            .account
            .as_ref()
            .is_some_and(Account::is_operator);
        self.question.owner.as_ref().filter(|_| is_operator)
    }
}

impl Confirmation for Delete {
    type Who = AsOwner;

    async fn ask(AsOwner(visit, project): &AsOwner) -> Page {
        Self::show(visit, project, json!({})).await
    }

    async fn act(AsOwner(visit, project): &AsOwner, shown: &Shown) -> Page {
        if visit.form.value("confirmation").trim() != project.name {
            let message = "that is not this project's name, so nothing was deleted";
            return Err(Error::invalid("confirmation", message).into());
        }
        visit.hosting.delete_project(project, shown).await?;
        visit.done("/console", "The project is deleted.")
    }
}
