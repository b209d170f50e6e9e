//! Speaks MCP to one server over one transport.
//!
//! Replies stay raw JSON, and every failure says whether the request can have been
//! executed. A request is sent again only after a refusal that proves it was not.

mod asking;
mod client;
mod connection;
mod context;
mod elicitation;
mod fault;
#[cfg(test)]
mod fuzz;
mod header_plans;
mod health;
mod http;
mod inbox;
mod intake;
mod link;
mod listing;
mod login;
mod message;
mod negotiate;
mod on_abandon;
mod outgoing;
mod param_headers;
mod process_group;
mod provider;
mod question;
mod resource_listing;
mod resources;
mod secrets;
mod stdio;
mod symptom;
mod tasks;
mod transport;
mod wire;

pub(crate) use client::{Client, RoundResult};
pub(crate) use connection::ServerInfo;
pub use context::Progress;
pub(crate) use context::{CallContext, Listener, TraceContext};
pub(crate) use elicitation::{answers_to, continue_from, questions};
pub(crate) use fault::{
    CREDENTIAL_UNAVAILABLE, Delivery, Fault, LoginNeed, MAX_NEWER_TOKENS, McpError, RpcError,
    TOKEN_EXPIRED,
};
pub(crate) use health::health_of;
pub(crate) use http::oauth;
pub(crate) use listing::{ListedTool, Listing};
pub(crate) use login::{Account, LoginSource, LoginToken, Refresh, Remedy};
pub(crate) use param_headers::HeaderPlan;
pub use provider::{ProvidedCall, ProviderError, ToolProvider};
pub use question::{Question, QuestionAnswer};
pub use resource_listing::Resources;
pub(crate) use resource_listing::list_resources;
pub(crate) use resources::ClientResources;
pub(crate) use secrets::Secrets;
pub use secrets::Vault;
pub(crate) use tasks::{TaskEnd, TaskState, announced_task, answer_task, cancel_task, poll_task};
pub(crate) use wire::{Continuation, Operation};
