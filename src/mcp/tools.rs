//! The tools and their definitions, for `/mcp` and for `fencepost mcp`.

use rmcp::ErrorData;
use rmcp::model::{
    self, Implementation, ListToolsResult, ServerCapabilities, ServerConfig, ToolAnnotations,
};

use super::arguments::schema;
use super::descriptions::*;
use crate::domain::fields::Input;
use crate::domain::wire::*;

/// Who keeps a lease alive. It changes what the agent is told, and nothing else about a tool.
#[derive(Clone, Copy)]
pub enum Renewer<'a> {
    Agent,
    /// `fencepost mcp`, which also supplies the agent's name.
    Background {
        agent_id: &'a str,
    },
}

impl Renewer<'_> {
    fn advice(self) -> &'static str {
        match self {
            Self::Agent => AGENT_RENEWS,
            Self::Background { .. } => BACKGROUND_RENEWS,
        }
    }
}

pub fn server_config(renewer: Renewer<'_>) -> ServerConfig {
    ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
        .with_server_info(Implementation::new("fencepost", env!("CARGO_PKG_VERSION")))
        .with_instructions(format!("{INSTRUCTIONS}\n{}", renewer.advice()))
}

pub fn tool_list(renewer: Renewer<'_>) -> ListToolsResult {
    ListToolsResult::with_all_items(Tool::ALL.map(|tool| tool.definition(renewer)).into())
}

#[derive(Clone, Copy)]
pub enum Tool {
    Acquire,
    AcquireAny,
    Renew,
    Release,
    Status,
    Wait,
    Checkpoint,
    DropCheckpoint,
    Verify,
    List,
    Conflicts,
    Progress,
}

impl Tool {
    const ALL: [Self; 12] = [
        Self::Acquire,
        Self::AcquireAny,
        Self::Renew,
        Self::Release,
        Self::Status,
        Self::Wait,
        Self::Checkpoint,
        Self::DropCheckpoint,
        Self::Verify,
        Self::List,
        Self::Conflicts,
        Self::Progress,
    ];

    pub fn named(name: &str) -> Result<Self, ErrorData> {
        let found = Self::ALL.into_iter().find(|tool| tool.name() == name);
        found.ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            let message = format!("there is no such tool; the tools are {names}");
            ErrorData::invalid_params(message, None)
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Acquire => "claim_acquire",
            Self::AcquireAny => "claim_acquire_any",
            Self::Renew => "claim_renew",
            Self::Release => "claim_release",
            Self::Status => "claim_status",
            Self::Wait => "claim_wait",
            Self::Checkpoint => "claim_checkpoint",
            Self::DropCheckpoint => "claim_drop_checkpoint",
            Self::Verify => "claim_verify",
            Self::List => "claim_list",
            Self::Conflicts => "claim_conflicts",
            Self::Progress => "claim_progress",
        }
    }

    fn definition(self, renewer: Renewer<'_>) -> model::Tool {
        let (title, description, fields) = match self {
            Self::Acquire => ("Acquire a lease", ACQUIRE, AcquireRequest::FIELDS),
            Self::AcquireAny => (
                "Acquire any one of several resources",
                ACQUIRE_ANY,
                BatchRequest::FIELDS,
            ),
            Self::Renew => ("Renew a lease", RENEW, RenewRequest::FIELDS),
            Self::Release => ("Release a lease", RELEASE, ReleaseRequest::FIELDS),
            Self::Status => ("Show a resource", STATUS, StatusRequest::FIELDS),
            Self::Wait => ("Wait for a resource", WAIT, WaitRequest::FIELDS),
            Self::Checkpoint => ("Save a checkpoint", CHECKPOINT, CheckpointRequest::FIELDS),
            Self::DropCheckpoint => (
                "Drop a checkpoint",
                DROP_CHECKPOINT,
                DropCheckpointRequest::FIELDS,
            ),
            Self::Verify => ("Verify a fencing token", VERIFY, VerifyRequest::FIELDS),
            Self::List => ("List live leases", LIST, ListLeasesRequest::FIELDS),
            Self::Conflicts => (
                "List the holders in the way",
                CONFLICTS,
                ConflictsRequest::FIELDS,
            ),
            Self::Progress => ("Show a task's progress", PROGRESS, ProgressRequest::FIELDS),
        };
        // Not every client shows its agent the server's instructions.
        let description = match self {
            Self::Acquire | Self::AcquireAny | Self::Renew => {
                format!("{description}\n{}", renewer.advice())
            }
            _ => description.to_owned(),
        };
        let mut schema = schema(fields);
        if let (Self::AcquireAny, Some(properties)) = (self, schema["properties"].as_object_mut()) {
            properties.remove("count");
        }
        if let (Self::Acquire | Self::AcquireAny, Renewer::Background { agent_id }) =
            (self, renewer)
        {
            let properties = &mut schema["properties"];
            properties["agent_id"]["description"] =
                format!("Leave it out: others know you as {agent_id:?}.").into();
            properties["ttl_seconds"]["description"] =
                "How long the lease blocks others if you crash. The default, 60, suits work of any length."
                    .into();
        }
        if let (Self::Acquire | Self::AcquireAny, Renewer::Agent) = (self, renewer) {
            schema["properties"]["agent_id"]["description"] =
                "Your name, which others see and no other agent may have. Required with a request_id.".into();
        }
        let is_read_only = matches!(
            self,
            Self::Status
                | Self::Wait
                | Self::Verify
                | Self::List
                | Self::Conflicts
                | Self::Progress
        );
        let hints = ToolAnnotations::new()
            .read_only(is_read_only)
            .destructive(matches!(self, Self::DropCheckpoint))
            .open_world(false);
        model::Tool::new(self.name(), description, schema)
            .with_title(title)
            .with_annotations(hints)
    }
}
