//! Extractors that identify the caller, check their access and read their form. They refuse a forged form.

use std::net::SocketAddr;

use askama::Template;
use axum::extract::{ConnectInfo, FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::header::RETRY_AFTER;
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Redirect};
use uuid::Uuid;

use super::cookies::{Cookie, Memo};
use super::form::Form;
use super::page::{Failure, Frame, Page};
use crate::domain::Error;
use crate::domain::wire::Status;
use crate::hosting::account::Account;
use crate::hosting::client_address::ClientAddress;
use crate::hosting::questions::Shown;
use crate::hosting::return_path::ReturnPath;
use crate::hosting::secret::Secret;
use crate::hosting::team::Access;
use crate::hosting::{Hosting, OpenProject};
use crate::http::read_body;
use crate::ops::Operation;

/// Anyone's request.
pub struct Visit {
    pub hosting: Hosting,
    pub form: Form,
    pub client: ClientAddress,
    pub account: Option<Account>,
    /// The session's secret, or else the visitor cookie's. Forms are tied to it.
    pub secret: Secret,
    /// The page that this browser asked for when it was sent to sign in.
    pub return_path: Option<ReturnPath>,
    needs_visitor_cookie: bool,
    path: String,
    notice: Option<String>,
}

/// The request of someone who has signed in.
pub struct AsAccount(pub Visit, pub Account);

/// The request of someone who may see the project in the path.
pub struct InProject(pub Visit, pub OpenProject);

/// The request of an admin or the owner of the project in the path.
pub struct AsAdmin(pub Visit, pub OpenProject);

/// The request of the project's owner, or of the operator.
pub struct AsOwner(pub Visit, pub OpenProject);

/// Any of the extractors that require a session.
pub trait SignedIn: FromRequest<Hosting, Rejection = Failure> + Send + Sync + 'static {
    fn visit(&mut self) -> &mut Visit;
}

macro_rules! signed_in {
    ($($who:ty),+) => {$(
        impl SignedIn for $who {
            fn visit(&mut self) -> &mut Visit {
                &mut self.0
            }
        }
    )+};
}

signed_in!(AsAccount, InProject, AsAdmin, AsOwner);

impl Visit {
    pub fn frame(&self) -> Frame {
        Frame {
            account: self.account.clone(),
            signs_up: self.hosting.sends_mail(),
            links: self.hosting.links().clone(),
            form_token: self.secret.form_token(),
            form_id: Uuid::new_v4(),
            form: self.form.clone(),
            path: self.path.clone(),
            notice: self.notice.clone(),
        }
    }

    /// Calls an operation with what was typed.
    pub async fn execute<Op: Operation>(&self, project: &OpenProject) -> Result<Op::Reply, Error> {
        self.hosting.execute(project, self.form.parse::<Op>()).await
    }

    /// Like [`Self::execute`], but refuses the call if the confirmation page's facts have changed.
    pub async fn execute_as_shown<Op: Operation>(
        &self,
        project: &OpenProject,
        shown: &Shown,
    ) -> Result<Op::Reply, Error> {
        let request = self.form.parse::<Op>();
        self.hosting.execute_as_shown(project, request, shown).await
    }

    /// Redirects after a successful form. The next page shows the notice once.
    pub fn done(&self, to: &str, notice: &str) -> Page {
        Ok(Memo::Notice.write(self.hosting.public_url(), Some(notice), Redirect::to(to)))
    }

    /// Renders the page. If the form was refused, the refusal sets the HTTP status.
    pub fn show(&self, page: &impl Template) -> Page {
        let html = Html(page.render().map_err(Error::internal)?);
        let mut response = (self.form.status(), html).into_response();
        if let Some(refusal) = self.form.refusal() {
            response.extensions_mut().insert(refusal.status);
            if let Some(seconds) = refusal.retry_after_seconds {
                response.headers_mut().insert(RETRY_AFTER, seconds.into());
            }
        }
        if self.notice.is_some() {
            response = Memo::Notice.write(self.hosting.public_url(), None, response);
        }
        Ok(response)
    }

    /// For a page with a form that needs no session.
    pub fn show_to_visitor(&self, page: &impl Template) -> Page {
        let response = self.show(page)?;
        if !self.needs_visitor_cookie {
            return Ok(response);
        }
        Ok(Cookie::Visitor.write(self.hosting.public_url(), Some(&self.secret), response))
    }

    fn is_from_own_page(&self, parts: &Parts) -> bool {
        let site = parts.headers.get("sec-fetch-site");
        site.is_none_or(|site| site == "same-origin" || site == "none")
            && self.form.is_tied_to(&self.secret)
    }
}

impl FromRequest<Hosting> for Visit {
    type Rejection = Failure;

    async fn from_request(request: Request, hosting: &Hosting) -> Result<Self, Failure> {
        let (parts, body) = request.into_parts();
        let body = read_body(&parts, body).await?;
        let Some(ConnectInfo::<SocketAddr>(peer)) = parts.extensions.get() else {
            return Err(Error::internal("the client's address is unknown").into());
        };
        let cookie = |cookie: Cookie| cookie.read(hosting.public_url(), &parts.headers);
        let session = cookie(Cookie::Session);
        let account = match &session {
            Some(session) => hosting.account_of(session).await?,
            None => None,
        };
        let secret = session
            .filter(|_| account.is_some())
            .or_else(|| cookie(Cookie::Visitor));
        let forwarded = parts.headers.get_all("x-forwarded-for").iter();
        let memo = |memo: Memo| memo.read(hosting.public_url(), &parts.headers);
        // A background refresh from another tab must not consume the notice.
        let is_opened = parts.method.is_safe() && !parts.headers.contains_key("x-live-refresh");
        let visit = Self {
            path: parts.uri.path().to_owned(),
            notice: memo(Memo::Notice).filter(|_| is_opened),
            form: Form::decode(parts.uri.query().unwrap_or_default(), &body),
            client: ClientAddress::new(peer.ip(), forwarded.map(|value| value.as_bytes())),
            account,
            return_path: memo(Memo::ReturnPath).and_then(|path| ReturnPath::parse(&path)),
            needs_visitor_cookie: secret.is_none(),
            secret: secret.map_or_else(Secret::generate, Ok)?,
            hosting: hosting.clone(),
        };
        if parts.method.is_safe() || visit.is_from_own_page(&parts) {
            return Ok(visit);
        }
        let message = "this form is out of date or came from another site, so nothing was done; \
                       allow cookies, reload the form and send it again";
        Err(Error::refused(Status::Forbidden, message).into())
    }
}

impl FromRequest<Hosting> for AsAccount {
    type Rejection = Failure;

    async fn from_request(request: Request, hosting: &Hosting) -> Result<Self, Failure> {
        let address = request
            .uri()
            .path_and_query()
            .filter(|_| request.method().is_safe());
        let return_path = address.and_then(|address| ReturnPath::parse(address.as_str()));
        let visit = Visit::from_request(request, hosting).await?;
        if let Some(account) = visit.account.clone() {
            if let Some(reason) = &account.suspension_reason {
                // End the session here, because a suspended account cannot reach the sign-out button.
                hosting.sign_out(&visit.secret).await?;
                let message = format!(
                    "the operator has suspended this account: {}",
                    reason.trim_end_matches('.')
                );
                return Err(Error::refused(Status::Forbidden, message).into());
            }
            return Ok(Self(visit, account));
        }
        let mut response = Redirect::to("/login").into_response();
        response.extensions_mut().insert(Status::Unauthorized);
        if let Some(path) = &return_path {
            response = Memo::ReturnPath.write(hosting.public_url(), Some(path.as_str()), response);
        }
        Err(Failure::SignedOut(response.into()))
    }
}

impl FromRequest<Hosting> for InProject {
    type Rejection = Failure;

    async fn from_request(request: Request, hosting: &Hosting) -> Result<Self, Failure> {
        let (mut parts, body) = request.into_parts();
        let path = RawPathParams::from_request_parts(&mut parts, &())
            .await
            .ok();
        // A malformed id becomes the nil id, which no project has, so it gives "not found".
        let project_id = path
            .and_then(|path| path.iter().next()?.1.parse().ok())
            .unwrap_or_default();
        let AsAccount(visit, account) =
            AsAccount::from_request(Request::from_parts(parts, body), hosting).await?;
        let project = visit.hosting.open_project(&account, project_id).await?;
        Ok(Self(visit, project))
    }
}

impl FromRequest<Hosting> for AsAdmin {
    type Rejection = Failure;

    async fn from_request(request: Request, hosting: &Hosting) -> Result<Self, Failure> {
        let InProject(visit, project) = InProject::from_request(request, hosting).await?;
        require(&project, Access::Admin, "an admin of this project")?;
        Ok(Self(visit, project))
    }
}

impl FromRequest<Hosting> for AsOwner {
    type Rejection = Failure;

    async fn from_request(request: Request, hosting: &Hosting) -> Result<Self, Failure> {
        let InProject(visit, project) = InProject::from_request(request, hosting).await?;
        require(&project, Access::Owner, "this project's owner")?;
        Ok(Self(visit, project))
    }
}

pub fn require(project: &OpenProject, needed: Access, who: &str) -> Result<(), Error> {
    if project.access >= needed {
        return Ok(());
    }
    let role = project.access.role();
    let message = format!("only {who} can do that, and your role is {role}");
    Err(Error::refused(Status::Forbidden, message))
}
