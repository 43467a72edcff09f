//! Confirmation pages, which ask the user before the console makes a change.
//!
//! Each question is a separate page that extends `question.html` and does not update itself. Its
//! form carries a digest of the facts that the page showed. If the facts have changed, the console
//! does nothing and asks again.

use axum::routing::{MethodRouter, get};

use super::page::{Failure, Page};
use super::visit::SignedIn;
use crate::domain::wire::Status;
use crate::hosting::Hosting;
use crate::hosting::questions::Shown;

pub trait Confirmation: 'static {
    type Who: SignedIn;

    fn ask(who: &Self::Who) -> impl Future<Output = Page> + Send;

    fn act(who: &Self::Who, shown: &Shown) -> impl Future<Output = Page> + Send;
}

pub fn confirmed<C: Confirmation>() -> MethodRouter<Hosting> {
    get(ask::<C>).post(act::<C>)
}

async fn ask<C: Confirmation>(who: C::Who) -> Page {
    C::ask(&who).await
}

async fn act<C: Confirmation>(mut who: C::Who) -> Page {
    let shown = who.visit().form.shown();
    match C::act(&who, &shown).await {
        Err(Failure::Error(error)) => {
            let form = &mut who.visit().form;
            // A name that was typed to confirm one question does not confirm another.
            if error.status() == Status::Stale {
                form.set("confirmation", "");
            }
            form.reject(error)?;
        }
        page => return page,
    }
    C::ask(&who).await
}

/// Defines the confirmation page for something in a project. Its `show` looks up the subject and
/// renders the page.
macro_rules! question_page {
    ($name:ident, $facts:ty, $template:literal) => {
        #[derive(askama::Template)]
        #[template(path = $template)]
        pub struct $name {
            frame: crate::console::page::Frame,
            project: crate::hosting::account::OwnProject,
            question: crate::hosting::questions::Question<$facts>,
        }

        impl $name {
            async fn show(
                visit: &crate::console::visit::Visit,
                project: &crate::hosting::OpenProject,
                subject: serde_json::Value,
            ) -> Page {
                visit.show(&Self {
                    frame: visit.frame(),
                    question: visit.hosting.ask(project, subject).await?,
                    project: (**project).clone(),
                })
            }
        }
    };
}

pub(super) use question_page;
