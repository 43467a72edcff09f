//! Handing a project over: its owner offers it, and a member accepts.

use askama::Template;
use serde_json::json;

use super::members::conclude;
use crate::console::confirmation::Confirmation;
use crate::console::page::{Frame, Page, redirect};
use crate::console::show::{ShowProject, ShowTime};
use crate::console::visit::{AsOwner, InProject, require};
use crate::hosting::account::OwnProject;
use crate::hosting::questions::{HandoverFacts, Question, Shown};
use crate::hosting::team::{Access, MemberId};

#[derive(Template)]
#[template(path = "questions/offer_project.html")]
pub struct Offer {
    frame: Frame,
    project: OwnProject,
    question: Question<HandoverFacts>,
}

impl Confirmation for Offer {
    type Who = AsOwner;

    async fn ask(AsOwner(visit, project): &AsOwner) -> Page {
        let MemberId { account_id } = visit.form.parse()?;
        let question = visit
            .hosting
            .ask(project, json!({"id": account_id}))
            .await?;
        let (frame, project) = (visit.frame(), OwnProject::clone(project));
        visit.show(&Self {
            frame,
            project,
            question,
        })
    }

    async fn act(AsOwner(visit, project): &AsOwner, shown: &Shown) -> Page {
        let MemberId { account_id } = visit.form.parse()?;
        visit.hosting.offer(project, account_id, shown).await?;
        let notice = "You offered the project. Its owner changes only if the member accepts.";
        visit.done(&project.page("/members"), notice)
    }
}

#[derive(Template)]
#[template(path = "questions/accept_project.html")]
pub struct Accept {
    frame: Frame,
    project: OwnProject,
    question: Question<HandoverFacts>,
}

impl Confirmation for Accept {
    type Who = InProject;

    async fn ask(InProject(visit, project): &InProject) -> Page {
        if project.is_owner() {
            return redirect(&project.page("/members"));
        }
        let question = visit
            .hosting
            .ask(project, json!({"id": project.account_id}))
            .await?;
        let (frame, project) = (visit.frame(), OwnProject::clone(project));
        visit.show(&Self {
            frame,
            project,
            question,
        })
    }

    async fn act(InProject(visit, project): &InProject, shown: &Shown) -> Page {
        visit.hosting.accept_offer(project, shown).await?;
        visit.done(&project.page("/usage"), "You now own the project.")
    }
}

/// The owner withdraws the offer, or the member declines it.
pub async fn cancel(InProject(visit, project): InProject) -> Page {
    let MemberId { account_id } = visit.form.parse()?;
    if account_id != project.account_id {
        require(&project, Access::Owner, "this project's owner")?;
    }
    let outcome = visit.hosting.cancel_offer(&project, account_id).await;
    conclude(
        visit,
        project,
        outcome,
        "The offer has ended, and the owner is unchanged.",
    )
    .await
}
