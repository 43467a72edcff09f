//! The MCP methods that `fencepost mcp` answers.

use std::sync::{Arc, OnceLock};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CancelledNotificationParam,
    ContentBlock, ListToolsResult, PaginatedRequestParams, ServerConfig,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::backend::Call;
use super::leases::LostLease;
use super::session::Session;
use super::transport::RawMessage;
use crate::domain::wire::{Refusal, Status};
use crate::mcp::dispatch::call_tool;
use crate::mcp::results::ToolReply;
use crate::mcp::tools::{Renewer, Tool, server_config, tool_list};

const LOSS_WARNING: &str = "\
STOP: you no longer hold the leases in lost_leases, and another agent may have them. Write nothing \
more under them, and call claim_release for each. To go on, acquire again and read the shared \
state afresh. The `status` of this result is about this call alone.";

pub struct Server(pub Arc<Session>);

impl Server {
    fn renewer(&self) -> Renewer<'_> {
        let agent_id = &self.0.agent_id;
        Renewer::Background { agent_id }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        server_config(self.renewer())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(tool_list(self.renewer()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = Tool::named(&request.name)?;
        let Some(RawMessage(message)) = context.extensions.get::<RawMessage>() else {
            return Err(ErrorData::internal_error("the call has no message", None));
        };
        let session = &self.0;
        let call = Call {
            session,
            cancelled: &context.ct,
            new_lease_id: OnceLock::new(),
        };
        let reply = match session.open_call() {
            Some(_open) => call_tool(&call, tool, message).await,
            None => ToolReply::error(&Refusal::new(
                Status::RateLimited,
                "too many calls are open; wait for their results",
            )),
        };
        let mut leases = session.leases();
        let losses = leases.note_answer(context.id.clone(), call.new_lease_id.into_inner());
        if context.ct.is_cancelled() {
            leases.note_cancellation(&context.id);
        }
        Ok(with_losses(reply, &losses).into())
    }

    async fn on_cancelled(
        &self,
        notification: CancelledNotificationParam,
        _: NotificationContext<RoleServer>,
    ) {
        if let Some(call_id) = &notification.request_id {
            self.0.leases().note_cancellation(call_id);
        }
    }
}

/// A loss does not set `isError`, or an agent could take a new grant for a failure and never release it.
fn with_losses(reply: ToolReply, losses: &[LostLease]) -> CallToolResult {
    if losses.is_empty() {
        return reply.into_result();
    }
    let mut result = reply.with_member("lost_leases", &losses).into_result();
    result.content.push(ContentBlock::text(LOSS_WARNING));
    result
}
