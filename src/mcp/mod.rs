//! The MCP tools. `endpoint` serves them at `/mcp`, and `fencepost mcp` over stdio.

mod arguments;
mod descriptions;
pub mod dispatch;
#[cfg(feature = "server")]
mod endpoint;
pub mod results;
pub mod tools;

#[cfg(feature = "server")]
pub use endpoint::router;
