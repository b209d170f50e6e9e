//! Code mode: an MCP server on which an agent finds tools, and runs scripts that call them. It is
//! at `/mcp/agent`, and on stdio.

mod asking;
mod catalog;
mod following;
mod listing;
mod ranking;
mod report;
mod server;

pub(super) use server::handle;
pub(crate) use server::serve_agent_stdio;
