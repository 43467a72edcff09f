//! The one way in which the console asks before it acts.
//!
//! The question is a page of its own, which extends `question.html` and does not update. Its form
//! carries the digest of what it showed. If that has changed, nothing is done and it is asked again.

use axum::routing::{MethodRouter, get};

use super::failure::Failure;
use super::page::Page;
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
