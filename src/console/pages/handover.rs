//! Handing a project over: its owner offers it, and a member accepts.

use serde_json::json;

use super::members::conclude;
use crate::console::confirmation::{Confirmation, question_page};
use crate::console::page::{Page, redirect};
use crate::console::show::{ShowProject, ShowTime};
use crate::console::visit::{AsOwner, InProject, require};
use crate::hosting::questions::{HandoverFacts, Shown};
use crate::hosting::team::{Access, MemberId};

question_page!(Offer, HandoverFacts, "questions/offer_project.html");

impl Confirmation for Offer {
    type Who = AsOwner;

    async fn ask(AsOwner(visit, project): &AsOwner) -> Page {
        let MemberId { account_id } = visit.form.parse()?;
        Self::show(visit, project, json!({"id": account_id})).await
    }

    async fn act(AsOwner(visit, project): &AsOwner, shown: &Shown) -> Page {
        let MemberId { account_id } = visit.form.parse()?;
        visit.hosting.offer(project, account_id, shown).await?;
        let notice = "You offered the project. Its owner changes only if the member accepts.";
        visit.done(&project.page("/members"), notice)
    }
}

question_page!(Accept, HandoverFacts, "questions/accept_project.html");

impl Confirmation for Accept {
    type Who = InProject;

    async fn ask(InProject(visit, project): &InProject) -> Page {
        if project.is_owner() {
            return redirect(&project.page("/members"));
        }
        Self::show(visit, project, json!({"id": project.account_id})).await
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
