//! The MCP methods that this server answers.

use std::sync::Arc;

use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ListToolsResult, PaginatedRequestParams, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::backend::Exchange;
use crate::mcp::dispatch::call_tool;
use crate::mcp::tools::{Renewer, Tool, server_config, tool_list};

pub struct Server;

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        server_config(Renewer::Agent)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(tool_list(Renewer::Agent))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = Tool::named(&request.name)?;
        let parts = context.extensions.get::<Parts>();
        let Some(exchange) = parts.and_then(|parts| parts.extensions.get::<Arc<Exchange>>()) else {
            return Err(ErrorData::internal_error("the call has no caller", None));
        };
        tokio::select! {
            reply = call_tool(&**exchange, tool, &exchange.body) => Ok(reply.into_result().into()),
            // A waiter that has hung up must leave the queue, or it would be granted a lease that
            // nobody uses.
            () = context.ct.cancelled() => Err(ErrorData::internal_error("the caller left", None)),
        }
    }
}
