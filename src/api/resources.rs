//! Routes under `/v1/resources`.

use axum::extract::State;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::call::Call;
use crate::domain::Result;
use crate::domain::caller::{Admin, Reader};
use crate::domain::names::Resource;
use crate::domain::resource_inputs::{
    History, ListResources, ResourceChange, SetPolicy, Verify, Wait,
};
use crate::domain::wire::{
    Cleared, Current, LeasePage, PageRequest, Policy, PolicyRequest, Refusal, ResourcePage,
    ResourceStatus, VerifyRequest, WaitRequest,
};
use crate::service::{Reply, Service};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(list_resources))
        .routes(routes!(status))
        .routes(routes!(wait))
        .routes(routes!(verify))
        .routes(routes!(history))
        .routes(routes!(get_policy, set_policy, delete_policy))
        .routes(routes!(clear_progress))
}

/// List resources
#[utoipa::path(
    get, path = "/v1/resources", tag = "Resources",
    params(
        ("prefix" = Option<String>, Query, max_length = 512, description = "Only resources whose names start with this"),
        PageRequest,
    ),
    responses((status = 200, description = "By name", body = ResourcePage)),
)]
async fn list_resources(
    State(service): State<Service>,
    Call(caller, request): Call<Reader, ListResources>,
) -> Result<Reply<ResourcePage>> {
    service.list_resources(&caller, request).await
}

/// Show a resource's status
///
/// A snapshot. Costs one unit.
#[utoipa::path(
    get, path = "/v1/resources/{resource}/status", tag = "Resources",
    responses((status = 200, description = "AVAILABLE or BUSY", body = ResourceStatus)),
)]
async fn status(
    State(service): State<Service>,
    Call(caller, request): Call<Reader, Resource>,
) -> Result<Reply<ResourceStatus>> {
    service.status(&caller, request).await
}

/// Wait until a resource is available
///
/// A hint: it grants nothing. To be served in turn, acquire with `wait_seconds`. Costs one unit.
#[utoipa::path(
    post, path = "/v1/resources/{resource}/wait", tag = "Resources",
    request_body = Option<WaitRequest>,
    responses((status = 200, description = "The status, with timed_out", body = ResourceStatus)),
)]
async fn wait(
    State(service): State<Service>,
    Call(caller, request): Call<Reader, Wait>,
) -> Result<Reply<ResourceStatus>> {
    service.wait(&caller, request).await
}

/// Check a fencing token
///
/// Not atomic with whatever the caller does next. Costs one unit.
#[utoipa::path(
    post, path = "/v1/resources/{resource}/verify", tag = "Resources",
    request_body = VerifyRequest,
    responses(
        (status = 200, description = "CURRENT", body = Current),
        (status = 409, description = "STALE", body = Refusal),
    ),
)]
async fn verify(
    State(service): State<Service>,
    Call(caller, request): Call<Reader, Verify>,
) -> Result<Reply<Current>> {
    service.verify(&caller, request).await
}

/// List a resource's leases
#[utoipa::path(
    get, path = "/v1/resources/{resource}/history", tag = "Resources",
    params(PageRequest),
    responses((status = 200, description = "Newest first", body = LeasePage)),
)]
async fn history(
    State(service): State<Service>,
    Call(caller, request): Call<Reader, History>,
) -> Result<Reply<LeasePage>> {
    service.history(&caller, request).await
}

/// Show a policy
///
/// Needs the role `admin`.
#[utoipa::path(
    get, path = "/v1/resources/{resource}/policy", tag = "Resources",
    responses((status = 200, description = "The policy; all null if there is none", body = Policy)),
)]
async fn get_policy(
    State(service): State<Service>,
    Call(caller, request): Call<Admin, Resource>,
) -> Result<Reply<Policy>> {
    service.get_policy(&caller, request).await
}

/// Replace a policy
///
/// Applies at once, and evicts nobody. Needs the role `admin`.
#[utoipa::path(
    put, path = "/v1/resources/{resource}/policy", tag = "Resources",
    request_body = Option<PolicyRequest>,
    responses((status = 200, description = "The new policy", body = Policy)),
)]
async fn set_policy(
    State(service): State<Service>,
    Call(caller, request): Call<Admin, SetPolicy>,
) -> Result<Reply<Policy>> {
    service.set_policy(&caller, request).await
}

/// Delete a policy
///
/// Needs the role `admin`.
#[utoipa::path(
    delete, path = "/v1/resources/{resource}/policy", tag = "Resources",
    responses((status = 200, description = "The policy, now all null", body = Policy)),
)]
async fn delete_policy(
    State(service): State<Service>,
    Call(caller, request): Call<Admin, ResourceChange>,
) -> Result<Reply<Policy>> {
    service
        .set_policy(&caller, SetPolicy::none(request.0))
        .await
}

/// Clear the checkpoint and the terminal receipt
///
/// Lets completed work run again. Needs the role `admin`.
#[utoipa::path(
    delete, path = "/v1/resources/{resource}/checkpoint", tag = "Resources",
    responses((status = 200, description = "CLEARED", body = Cleared)),
)]
async fn clear_progress(
    State(service): State<Service>,
    Call(caller, request): Call<Admin, ResourceChange>,
) -> Result<Reply<Cleared>> {
    service.clear_progress(&caller, request).await
}
