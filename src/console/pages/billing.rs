//! Sends the user to Stripe's pages, and handles their return.

use askama::Template;

use crate::console::page::{Frame, Page, redirect};
use crate::console::show::ShowProject;
use crate::console::visit::{AsOwner, Visit};

/// Not a redirect: the content security policy lets no form lead to another site, and Stripe's
/// pages can be on a domain of the operator's choosing.
#[derive(Template)]
#[template(path = "to_stripe.html")]
struct ToStripePage {
    frame: Frame,
    url: String,
}

pub async fn checkout(AsOwner(visit, project): AsOwner) -> Page {
    let url = visit.hosting.begin_checkout(&project).await?;
    to_stripe(&visit, url)
}

pub async fn portal(AsOwner(visit, project): AsOwner) -> Page {
    let url = visit.hosting.begin_portal(&project).await?;
    to_stripe(&visit, url)
}

fn to_stripe(visit: &Visit, url: String) -> Page {
    let frame = visit.frame();
    visit.show(&ToStripePage { frame, url })
}

/// A visit to this address is no proof of payment. It only makes the node ask Stripe at once.
pub async fn come_back(AsOwner(visit, project): AsOwner) -> Page {
    let usage = project.page("/usage");
    match visit.hosting.refresh_billing(&project).await {
        Ok(()) => redirect(&usage),
        Err(error) => {
            tracing::warn!("cannot bring a subscription up to date: {error}");
            visit.done(
                &usage,
                "Stripe has not answered yet. Reload this page in a minute.",
            )
        }
    }
}
