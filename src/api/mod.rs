//! The HTTP API: a route for each operation, sign-up, the probes and the OpenAPI document.

mod call;
mod metrics;
mod openapi;
mod probes;
mod signups;

use axum::extract::{Request, State};
use axum::http::Method;
use axum::routing::{MethodFilter, get, on, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use utoipa_swagger_ui::{Config, SwaggerUi};

use crate::domain::Result;
use crate::domain::wire::{self, Status};
use crate::engine::Engine;
use crate::hosting::Hosting;
use crate::http::{read_body, refuse};
use crate::ops::Operation;
use openapi::Document;

struct Api {
    router: Router<Engine>,
    document: Document,
}

impl Api {
    fn with<Op: Operation<Reply: utoipa::ToSchema>>(mut self) -> Self {
        let reply = self.document.schema::<Op::Reply>();
        for route in Op::ROUTES {
            self.document.add_operation::<Op>(route, &reply);
            let (method, path) = route.method_and_path();
            let method = method
                .parse::<Method>()
                .ok()
                .and_then(|method| MethodFilter::try_from(method).ok());
            self.router = (self.router).route(
                path,
                on(method.expect("a known method"), call::handle::<Op>),
            );
        }
        self
    }
}

pub fn router(engine: Engine) -> Router {
    let api = Api {
        router: probes::routes().route("/v1/metrics", get(metrics::handle)),
        document: Document::new(),
    };
    let Api {
        router,
        mut document,
    } = api
        .with::<wire::AcquireRequest>()
        .with::<wire::BatchRequest>()
        .with::<wire::RenewRequest>()
        .with::<wire::RenewManyRequest>()
        .with::<wire::ReleaseManyRequest>()
        .with::<wire::GetLeaseRequest>()
        .with::<wire::ReleaseRequest>()
        .with::<wire::CheckpointRequest>()
        .with::<wire::DropCheckpointRequest>()
        .with::<wire::ListLeasesRequest>()
        .with::<wire::RevokeRequest>()
        .with::<wire::ListResourcesRequest>()
        .with::<wire::StatusRequest>()
        .with::<wire::WaitRequest>()
        .with::<wire::VerifyRequest>()
        .with::<wire::ConflictsRequest>()
        .with::<wire::HistoryRequest>()
        .with::<wire::IncidentsRequest>()
        .with::<wire::ProgressRequest>()
        .with::<wire::GetPolicyRequest>()
        .with::<wire::PolicyRequest>()
        .with::<wire::PolicyUpdate>()
        .with::<wire::DeletePolicyRequest>()
        .with::<wire::ClearRequest>()
        .with::<wire::FreezeRequest>()
        .with::<wire::UnfreezeRequest>()
        .with::<wire::CancelRequest>()
        .with::<wire::ListKeysRequest>()
        .with::<wire::KeyRequest>()
        .with::<wire::RevokeKeyRequest>()
        .with::<wire::RotateRequest>()
        .with::<wire::AuditRequest>()
        .with::<wire::UsageRequest>()
        .with::<wire::UsageBreakdownRequest>();
    metrics::describe(&mut document);
    probes::describe(&mut document);
    signups::describe(&mut document);
    let docs = SwaggerUi::new("/docs")
        .external_url_unchecked("/openapi.json", document.finish())
        // Swagger UI would otherwise send the document's address to an outside validator.
        .config(Config::default().validator_url("none"));
    refuse_other_methods(router.with_state(engine)).merge(docs)
}

/// Sign-up, and Stripe's events.
pub fn hosting_router(hosting: Hosting) -> Router {
    refuse_other_methods(
        signups::routes()
            .route("/webhooks/stripe", post(stripe_event))
            .with_state(hosting),
    )
}

async fn stripe_event(State(hosting): State<Hosting>, request: Request) -> Result<Json<Value>> {
    let (parts, body) = request.into_parts();
    let body = read_body(&parts, body).await?;
    let signature = parts
        .headers
        .get("stripe-signature")
        .and_then(|value| value.to_str().ok());
    hosting
        .receive_stripe_event(&body, signature.unwrap_or_default())
        .await?;
    Ok(Json(json!({"status": "OK"})))
}

fn refuse_other_methods(router: Router) -> Router {
    router.method_not_allowed_fallback(async |request: Request| {
        let message = "this route takes other methods; see the Allow header";
        refuse(request, Status::MethodNotAllowed, message).await
    })
}
