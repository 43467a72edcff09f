//! The data that every page's layout needs, and how a failed request becomes an error page.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use uuid::Uuid;

use super::assets;
use super::form::Form;
use super::show::{sentence, with_query};
use crate::domain::Error;
use crate::domain::wire::Status;
use crate::hosting::SiteLinks;
use crate::hosting::account::Account;

pub type Page = Result<Response, Failure>;

/// What `layout.html` and the form macros need.
#[derive(Default)]
pub struct Frame {
    pub account: Option<Account>,
    pub signs_up: bool,
    pub links: SiteLinks,
    pub form_token: String,
    /// Unique to each rendered page, so that a form that is sent twice can be told from two separate forms.
    pub form_id: Uuid,
    pub form: Form,
    pub path: String,
    /// A message about what the previous form did.
    pub notice: Option<String>,
}

impl Frame {
    /// The address that a confirmation page's form posts to. It keeps only the parameters that
    /// identify the subject, so that a crafted link cannot fill in the user's answers.
    pub fn subject_address(&self) -> String {
        let subject = [
            "resource",
            "run_id",
            "lease_id",
            "waiter_id",
            "key_id",
            "account_id",
            "role",
        ];
        let pairs = subject.map(|name| Some((name, self.form.get(name)?)));
        match Vec::from_iter(pairs.into_iter().flatten()).as_slice() {
            [] => self.path.clone(),
            pairs => with_query(&self.path, pairs),
        }
    }

    pub fn asset(&self, name: &str) -> String {
        format!("/assets/{name}?{}", *assets::VERSION)
    }
}

pub fn redirect(to: &str) -> Page {
    Ok(Redirect::to(to).into_response())
}

/// Why a request to the console cannot go on.
pub enum Failure {
    /// Holds the redirect to the sign-in form.
    SignedOut(Box<Response>),
    Error(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub fn http_status(refusal: Status) -> StatusCode {
    match refusal {
        Status::Unauthorized | Status::Forbidden => StatusCode::FORBIDDEN,
        Status::NotFound => StatusCode::NOT_FOUND,
        Status::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Status::RequestTimeout => StatusCode::REQUEST_TIMEOUT,
        Status::Stale => StatusCode::CONFLICT,
        Status::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Status::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Status::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::BAD_REQUEST,
    }
}

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage {
    frame: Frame,
    status: StatusCode,
    message: String,
}

/// The error page needs the site's links, which a [`Failure`] does not have. So the response
/// carries only this message until [`render_failure`] renders the page.
#[derive(Clone)]
struct FailureMessage(String);

pub fn render_failure(mut response: Response, links: &SiteLinks) -> Response {
    let Some(FailureMessage(message)) = response.extensions_mut().remove() else {
        return response;
    };
    let frame = Frame {
        links: links.clone(),
        ..Frame::default()
    };
    let page = FailurePage {
        frame,
        status: response.status(),
        message,
    };
    (
        response.into_parts().0,
        Html(page.render().unwrap_or_default()),
    )
        .into_response()
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let error = match self {
            Self::Error(error) => error,
            Self::SignedOut(response) => return *response,
        };
        let summary = match &error {
            Error::Unavailable { summary, .. } => Some(format!("{summary}; try again in a moment")),
            Error::Refused { .. } => None,
        };
        let refusal = error.into_refusal();
        let status = http_status(refusal.status);
        let mut response = status.into_response();
        let message = sentence(&summary.unwrap_or(refusal.message));
        response.extensions_mut().insert(FailureMessage(message));
        response.extensions_mut().insert(refusal.status);
        response
    }
}
