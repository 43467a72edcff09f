//! The web front end: the front page, sign-up and the console, rendered on the server.
//!
//! The type of a handler's argument decides who may call it. [`visit::Visit`] admits anyone, and
//! [`visit::AsAccount`] anyone who has signed in. [`visit::InProject`], [`visit::AsAdmin`] and
//! [`visit::AsOwner`] admit those who may see, manage or own the project in the path.

mod assets;
mod confirmation;
mod cookies;
mod form;
mod headers;
mod once;
mod page;
mod pages;
mod policy_form;
mod routes;
mod show;
mod summary;
mod timeline;
mod visit;

use axum::extract::State;
use axum::http::{Method, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Router, middleware};

pub use routes::routes;

use crate::domain::Error;
use crate::domain::wire::Status;
use crate::hosting::{Hosting, SiteLinks};
use page::{Failure, Page, redirect, render_failure};

pub fn router(hosting: Hosting) -> Router {
    routes()
        .into_iter()
        .fold(Router::new(), |router, (path, methods)| {
            router.route(&path, methods)
        })
        .method_not_allowed_fallback(wrong_method)
        .route(
            "/console/{*rest}",
            any(async |State::<Hosting>(hosting)| no_such_page(hosting.links())),
        )
        .route_layer(middleware::from_fn_with_state(
            hosting.clone(),
            once::act_once,
        ))
        .route_layer(middleware::map_response_with_state(
            hosting.clone(),
            headers::protect,
        ))
        .with_state(hosting)
}

/// For a browser at an address that no front end knows.
pub fn no_such_page(links: &SiteLinks) -> Response {
    let error = Error::refused(Status::NotFound, "there is no such page");
    let mut response = render_failure(Failure::from(error).into_response(), links);
    headers::add_protections(response.headers_mut());
    response
}

/// After a form is refused, the browser shows the address that it was posted to. A GET of that
/// address redirects to the form's page.
async fn wrong_method(method: Method, uri: Uri) -> Page {
    if method != Method::GET {
        let message = "this address cannot be opened that way";
        return Err(Error::refused(Status::MethodNotAllowed, message).into());
    }
    let (parent, _) = uri.path().rsplit_once('/').unwrap_or_default();
    match parent.strip_suffix("/billing") {
        _ if parent.is_empty() => redirect("/console/account"),
        Some(project) => redirect(&format!("{project}/usage")),
        None => redirect(parent),
    }
}
