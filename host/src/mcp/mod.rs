//! Speaks MCP to one server over one transport.
//!
//! Replies stay raw JSON, and every failure says whether the request can have been
//! executed. A request is sent again only after a refusal that proves it was not.

mod attempt;
mod client;
mod connection;
mod elicitation;
mod fault;
#[cfg(test)]
mod fuzz;
mod health;
mod http;
mod inbox;
mod listing;
mod negotiate;
mod param_headers;
mod secrets;
mod stdio;
mod wire;

use std::sync::Arc;

pub use attempt::Progress;
pub(crate) use attempt::{Attempt, Listener};
pub(crate) use client::{Client, Reply};
pub(crate) use connection::ServerInfo;
pub use elicitation::{Question, QuestionAnswer};
pub(crate) use elicitation::{continue_from, questions};
pub(crate) use fault::{Delivery, Fault, McpError};
pub(crate) use listing::{ListedTool, Listing};
pub(crate) use param_headers::HeaderPlan;
pub use secrets::Vault;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
pub(crate) use wire::{Continuation, Operation};

/// What all the clients of one host share.
pub(crate) struct Shared {
    vault: Option<Arc<dyn Vault>>,
    processes: stdio::Pool,
    /// The tasks that keep sessions and child processes.
    keepers: TaskTracker,
    stop: CancellationToken,
}

impl Shared {
    pub(crate) fn new(max_processes: usize, vault: Option<Arc<dyn Vault>>) -> Self {
        let processes = stdio::Pool::new(max_processes);
        Self { vault, processes, keepers: TaskTracker::new(), stop: CancellationToken::new() }
    }

    /// Ends every session and child process.
    pub(crate) async fn shutdown(&self) {
        self.stop.cancel();
        self.keepers.close();
        self.keepers.wait().await;
    }
}
