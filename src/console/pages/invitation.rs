//! Accepting an invitation.

use askama::Template;

use crate::console::cookies::Cookie;
use crate::console::page::{Frame, Page};
use crate::console::visit::Visit;
use crate::domain::Error;
use crate::hosting::team::Invitation;

#[derive(Template)]
#[template(path = "invitation.html")]
struct InvitationPage {
    frame: Frame,
    /// `None` if the link is unknown, used or expired.
    invitation: Option<Invitation>,
    is_accepted: bool,
}

/// Only shows a form, so that a mail scanner that opens the link does not use it up.
pub async fn show(visit: Visit) -> Page {
    let look = async |token| visit.hosting.look_at_invitation(&token).await;
    match visit.form.submit(look).await {
        Ok(invitation) => page(&visit, Some(invitation), false),
        Err(error) => show_invalid(visit, error),
    }
}

pub async fn accept(visit: Visit) -> Page {
    let accept = async |token| visit.hosting.accept_invitation(token).await;
    let (invitation, session) = match visit.form.submit(accept).await {
        Ok(accepted) => accepted,
        Err(error) => return show_invalid(visit, error),
    };
    let path = format!("/console/projects/{}", invitation.project_id);
    let dashboard = visit.done(&path, "You have joined the project.");
    let email = visit
        .account
        .as_ref()
        .and_then(|account| account.email.as_ref());
    match session {
        Some(session) => {
            Ok(Cookie::Session.write(visit.hosting.public_url(), Some(&session), dashboard))
        }
        None if email == Some(&invitation.email) => dashboard,
        None => page(&visit, Some(invitation), true),
    }
}

fn show_invalid(mut visit: Visit, error: Error) -> Page {
    visit.form.reject(error)?;
    page(&visit, None, false)
}

fn page(visit: &Visit, invitation: Option<Invitation>, is_accepted: bool) -> Page {
    visit.show_to_visitor(&InvitationPage {
        frame: visit.frame(),
        invitation,
        is_accepted,
    })
}
