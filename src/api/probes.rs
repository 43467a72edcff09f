//! Health and readiness, for load balancers and supervisors. They need no key.

use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use serde::Serialize;
use utoipa::ToSchema;

use super::openapi::{Document, refusal};
use crate::domain::wire::Status;
use crate::domain::{Error, Result};
use crate::engine::Engine;
use crate::ops::Route;

#[derive(Serialize, ToSchema)]
struct Probe {
    /// `OK`.
    status: &'static str,
}

const OK: Json<Probe> = Json(Probe { status: "OK" });

pub fn routes() -> Router<Engine> {
    Router::new()
        .route("/healthz", get(async || OK))
        .route("/readyz", get(readiness))
}

pub fn describe(document: &mut Document) {
    let probe = document.schema::<Probe>();
    let route = |line, id, summary| Route {
        line,
        id,
        summary,
        success: "OK",
        ..Route::BLANK
    };
    document.add_route(
        &route("GET /healthz", "health", "Is the process alive?"),
        "200",
        &probe,
    );
    let readiness = route("GET /readyz", "readiness", "Should the node be sent calls?");
    document.add_route(&readiness, "200", &probe)["responses"]["503"] =
        refusal("It is stopping, cannot reach or use the database, or its commits are stuck");
}

async fn readiness(State(engine): State<Engine>) -> Result<Json<Probe>> {
    match engine.why_not_ready() {
        Some(reason) => Err(Error::refused(Status::Unavailable, reason)),
        None => Ok(OK),
    }
}
