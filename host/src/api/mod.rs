//! The HTTP API: turns requests into calls on [`Host`](crate::Host), and shows the answer.

mod agent;
mod body;
mod console;
mod discovery;
mod effects;
mod events;
mod extract;
mod guard;
mod head_watch;
mod health;
mod held;
mod interrupts;
mod listener;
mod mcp;
mod mcp_schema;
mod mcp_transport;
mod metrics;
mod openapi;
mod overview;
mod packs;
mod pages;
mod reply;
mod route;
mod routes;
mod runs;
mod scripts;
mod service;
mod stall;
mod state;
mod tools;

pub(crate) use agent::serve_agent_stdio;
pub(crate) use mcp::serve_stdio;
pub use service::Service;
