//! The MCP front end.

use axum::Router;

use crate::service::Service;

pub fn router(_service: Service) -> Router {
    Router::new()
}
