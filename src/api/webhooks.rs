//! Where Stripe sends its events.

use axum::extract::{Request, State};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::call::read_body;
use crate::domain::Result;
use crate::service::Service;

pub fn routes() -> Router<Service> {
    Router::new().route("/webhooks/stripe", post(stripe_event))
}

async fn stripe_event(State(service): State<Service>, request: Request) -> Result<Json<Value>> {
    let (parts, body) = request.into_parts();
    let body = read_body(&parts, body).await?;
    let signature = parts
        .headers
        .get("stripe-signature")
        .and_then(|value| value.to_str().ok());
    service
        .receive_stripe_event(&body, signature.unwrap_or_default())
        .await?;
    Ok(Json(json!({"status": "OK"})))
}
