//! Requesting a sign-up or sign-in link, and using it.

use askama::Template;

use super::keys::show_first_key;
use super::projects;
use crate::console::cookies::{Cookie, Memo};
use crate::console::form::Form;
use crate::console::page::{Frame, Page, redirect};
use crate::console::visit::Visit;
use crate::domain::Result;
use crate::hosting::account::{Link, SignUp};
use crate::hosting::email::Email;
use crate::hosting::mail::span_in_words;
use crate::hosting::return_path::ReturnPath;

#[derive(Template)]
#[template(path = "ask_for_link.html")]
struct AskPage {
    frame: Frame,
    is_sign_up: bool,
    /// Set once a link has been requested.
    sent_to: Option<Email>,
    link_lifetime: String,
}

impl AskPage {
    fn path(&self) -> &'static str {
        if self.is_sign_up { "/signup" } else { "/login" }
    }
}

#[derive(Template)]
#[template(path = "confirm.html")]
struct ConfirmPage {
    frame: Frame,
    /// `None` if the link is unknown, used or expired.
    link: Option<Link>,
}

pub async fn sign_up_form(visit: Visit) -> Page {
    ask(&visit, true)
}

pub async fn sign_up(visit: Visit) -> Page {
    let request = async |sign_up| visit.hosting.request_sign_up(sign_up, &visit.client).await;
    let outcome = visit.form.submit(request).await;
    conclude(visit, true, outcome)
}

pub async fn sign_in_form(visit: Visit) -> Page {
    match visit.account {
        Some(_) => redirect("/console"),
        None => ask(&visit, false),
    }
}

pub async fn sign_in(visit: Visit) -> Page {
    let (hosting, return_path) = (&visit.hosting, visit.return_path.as_ref());
    let request = async |email| {
        hosting
            .request_sign_in(&email, return_path, &visit.client)
            .await
    };
    let outcome = visit.form.submit(request).await;
    conclude(visit, false, outcome)
}

/// Success is a redirect, so that reloading "Check your mail" sends no more.
fn conclude(mut visit: Visit, is_sign_up: bool, outcome: Result<()>) -> Page {
    if let Err(error) = outcome {
        visit.form.reject(error)?;
        if is_sign_up {
            for error in visit.form.wrong_fields::<SignUp>() {
                visit.form.reject(error)?;
            }
        }
        return ask(&visit, is_sign_up);
    }
    let email: Email = visit.form.parse()?;
    let query: String = url::form_urlencoded::byte_serialize(email.as_str().as_bytes()).collect();
    let path = if is_sign_up { "/signup" } else { "/login" };
    redirect(&format!("{path}?sent={query}"))
}

fn ask(visit: &Visit, is_sign_up: bool) -> Page {
    visit.show_to_visitor(&AskPage {
        frame: visit.frame(),
        is_sign_up,
        sent_to: Email::parse(visit.form.value("sent")).ok(),
        link_lifetime: span_in_words(visit.hosting.allowances().link_lifetime),
    })
}

/// Only shows a form, so that a mail scanner that opens the link does not use it up.
pub async fn confirm_form(mut visit: Visit) -> Page {
    let look = async |token| visit.hosting.look_at_link(&token).await;
    let link = match visit.form.submit(look).await {
        Ok(link) => Some(link),
        Err(error) => visit.form.reject(error).map(|()| None)?,
    };
    visit.show_to_visitor(&ConfirmPage {
        frame: visit.frame(),
        link,
    })
}

pub async fn confirm(mut visit: Visit) -> Page {
    let sign_in = async |token| visit.hosting.sign_in(token).await;
    let signed_in = match visit.form.submit(sign_in).await {
        Ok(signed_in) => signed_in,
        Err(error) => {
            visit.form.reject(error)?;
            return visit.show(&ConfirmPage {
                frame: visit.frame(),
                link: None,
            });
        }
    };
    visit.account = Some(signed_in.account.clone());
    visit.secret = signed_in.session;
    visit.form = Form::default();
    // A mailed link stores the return path, which works in any browser. A link from `admin
    // login-link` has none, so fall back to the cookie.
    let return_path = signed_in.return_path.or(visit.return_path.clone());
    // The link is used up, so the session must reach the browser even if the next page fails.
    let page = async {
        match signed_in.project {
            None => redirect(return_path.as_ref().map_or("/console", ReturnPath::as_str)),
            Some(Ok(made)) => show_first_key(&visit, &made),
            Some(Err(error)) => {
                visit.form.reject(error)?;
                projects::show_list(&visit, &signed_in.account).await
            }
        }
    }
    .await;
    let site = visit.hosting.public_url();
    let response = Cookie::Session.write(site, Some(&visit.secret), page);
    Ok(match visit.return_path {
        Some(_) => Memo::ReturnPath.write(site, None, response),
        None => response,
    })
}
