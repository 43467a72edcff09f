//! Routes for a project's keys and usage.

use axum::extract::State;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::call::Call;
use crate::domain::Result;
use crate::domain::caller::{Admin, Reader};
use crate::domain::key_inputs::{CreateKey, KeyId, ListKeys, RotateKey};
use crate::domain::wire::{IssuedKey, Key, KeyPage, KeyRequest, PageRequest, RotateRequest, Usage};
use crate::service::{Reply, Service};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(list_keys, create_key))
        .routes(routes!(revoke_key))
        .routes(routes!(rotate_key))
        .routes(routes!(usage))
}

/// List keys
///
/// Those within the caller's prefix. Needs the role `admin`.
#[utoipa::path(
    get, path = "/v1/keys", tag = "Project",
    params(PageRequest),
    responses((status = 200, description = "Oldest first", body = KeyPage)),
)]
async fn list_keys(
    State(service): State<Service>,
    Call(caller, request): Call<Admin, ListKeys>,
) -> Result<Reply<KeyPage>> {
    service.list_keys(&caller, request).await
}

/// Make a key
///
/// It cannot have more reach than the caller's. Needs the role `admin`.
#[utoipa::path(
    post, path = "/v1/keys", tag = "Project",
    request_body = Option<KeyRequest>,
    responses((status = 200, description = "The key, with its secret", body = IssuedKey)),
)]
async fn create_key(
    State(service): State<Service>,
    Call(caller, request): Call<Admin, CreateKey>,
) -> Result<Reply<IssuedKey>> {
    service.create_key(&caller, request).await
}

/// Revoke a key
///
/// Every node refuses it from now on. Its leases live on. Needs the role `admin`.
#[utoipa::path(
    delete, path = "/v1/keys/{key_id}", tag = "Project",
    responses((status = 200, description = "REVOKED", body = Key)),
)]
async fn revoke_key(
    State(service): State<Service>,
    Call(caller, request): Call<Admin, KeyId>,
) -> Result<Reply<Key>> {
    service.revoke_key(&caller, request).await
}

/// Rotate a key
///
/// Makes a key with the same name and reach, and ends the old one. Needs the role `admin`.
#[utoipa::path(
    post, path = "/v1/keys/{key_id}/rotate", tag = "Project",
    request_body = Option<RotateRequest>,
    responses((status = 200, description = "The new key, with its secret", body = IssuedKey)),
)]
async fn rotate_key(
    State(service): State<Service>,
    Call(caller, request): Call<Admin, RotateKey>,
) -> Result<Reply<IssuedKey>> {
    service.rotate_key(&caller, request).await
}

/// Show this month's usage
#[utoipa::path(
    get, path = "/v1/usage", tag = "Project",
    responses((status = 200, description = "Units used and allowed", body = Usage)),
)]
async fn usage(
    State(service): State<Service>,
    Call(caller, ()): Call<Reader, ()>,
) -> Result<Reply<Usage>> {
    service.usage(&caller).await
}
