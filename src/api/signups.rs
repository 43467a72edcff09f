//! Routes for signing up without a browser. They need no key.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::post;
use serde::Serialize;
use tokio::time::{Instant, timeout_at};
use utoipa::ToSchema;
use uuid::Uuid;

use super::call::read_fields;
use super::openapi::{Document, required_body};
use crate::db::CALL_DEADLINE;
use crate::domain::fields::Input;
use crate::domain::{Error, Result};
use crate::hosting::Hosting;
use crate::hosting::client_address::ClientAddress;
use crate::http::{json, read_body, received_at};
use crate::ops::Route;

#[derive(ToSchema)]
#[expect(dead_code, reason = "only describes the body")]
struct SignupRequest {
    #[schema(format = Email, max_length = 254, example = "you@example.com")]
    email: String,
    /// The name of the project to make.
    #[schema(min_length = 1, max_length = 128, example = "nightly-jobs")]
    project: String,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only describes the body")]
struct ConfirmationRequest {
    /// What follows `token=` in the mailed link.
    #[schema(pattern = "^[0-9a-f]{64}$")]
    token: String,
}

#[derive(Serialize, ToSchema)]
struct SignupAccepted {
    /// `ACCEPTED`.
    status: &'static str,
    message: &'static str,
}

#[derive(Serialize, ToSchema)]
struct SignupConfirmed {
    project_id: Uuid,
    /// An `admin` key. It is shown this once.
    api_key: String,
}

pub fn routes() -> Router<Hosting> {
    Router::new()
        .route("/v1/signups", post(sign_up))
        .route("/v1/signups/confirm", post(confirm_sign_up))
}

pub fn describe(document: &mut Document) {
    let (request, reply) = (
        document.schema::<SignupRequest>(),
        document.schema::<SignupAccepted>(),
    );
    let route = Route {
        line: "POST /v1/signups",
        id: "sign_up",
        summary: "Sign up",
        description: "Mails a link. The reply is the same whether or not the address has an account.",
        success: "ACCEPTED",
        ..Route::BLANK
    };
    document.add_route(&route, "202", &reply)["requestBody"] = required_body(&request);

    let (request, reply) = (
        document.schema::<ConfirmationRequest>(),
        document.schema::<SignupConfirmed>(),
    );
    let route = Route {
        line: "POST /v1/signups/confirm",
        id: "confirm_sign_up",
        summary: "Confirm a sign-up",
        description: "Makes the project, on the free plan. A token works once.",
        success: "The project and its first key",
        ..Route::BLANK
    };
    document.add_route(&route, "200", &reply)["requestBody"] = required_body(&request);
}

async fn sign_up(
    State(hosting): State<Hosting>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Result<(StatusCode, Response)> {
    let forwarded = request.headers().get_all("x-forwarded-for").iter();
    let client = ClientAddress::new(peer.ip(), forwarded.map(|value| value.as_bytes()));
    let (sign_up, received_at) = input(request).await?;
    in_time(received_at, hosting.request_sign_up(sign_up, &client)).await?;
    let accepted = SignupAccepted {
        status: "ACCEPTED",
        message: "a link is on its way; open it, or post its token to /v1/signups/confirm",
    };
    Ok((StatusCode::ACCEPTED, json(&accepted, None)))
}

async fn confirm_sign_up(State(hosting): State<Hosting>, request: Request) -> Result<Response> {
    let (token, received_at) = input(request).await?;
    let made = in_time(received_at, hosting.confirm_sign_up(token)).await?;
    let confirmed = SignupConfirmed {
        project_id: made.project_id,
        api_key: made.api_key,
    };
    Ok(json(&confirmed, None))
}

async fn input<What: Input>(request: Request) -> Result<(What, Instant)> {
    let (mut parts, body) = request.into_parts();
    let body = read_body(&parts, body).await?;
    let fields = read_fields(&mut parts, &body, What::FIELDS).await?;
    Ok((fields.parse()?, received_at(&parts)))
}

/// Gives all the steps of a sign-up call one deadline together.
async fn in_time<T>(received_at: Instant, steps: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = timeout_at(received_at + CALL_DEADLINE, steps).await;
    outcome.map_err(|_| Error::unavailable("the database is unavailable", "no answer in time"))?
}
