//! Runs untrusted WebAssembly **packs** that call MCP servers.
//!
//! A pack gets each server's own JSON, byte for byte. Every run is a fresh sandbox with
//! limits, and never sees a credential. A write is sent at most once for each idempotency
//! key, across crashes and across hosts.
//!
//! # Embedding
//!
//! ```no_run
//! use packhost::{Config, Host, ToolCall};
//! use serde_json::json;
//!
//! # #[tokio::main]
//! # async fn main() -> packhost::Result<()> {
//! let host = Host::new(Config::load("packhost.toml")?).await?;
//! let tenant = host.tenant("local").await?;
//!
//! // Load a pack once, and run it as often as you like.
//! let pack = host.load_pack_file("triage.wasm").await?;
//! let run = tenant.run(&pack, "digest", json!({ "project": "api" })).await?;
//! match (run.output, run.error) {
//!     (Some(output), _) => println!("{output}"),
//!     (_, error) => eprintln!("run {} failed: {error:?}", run.run_id),
//! }
//!
//! // A direct call takes the same path as a pack's, ledger included.
//! let call = ToolCall::new("chat", "post_message")
//!     .arguments(json!({ "channel": "#ops", "text": "Triage is done." }))
//!     .idempotency_key("triage-done-2026-12-25");
//! match tenant.call(call).await? {
//!     Ok(result) => println!("{result}"),
//!     Err(rejection) => eprintln!("{}: {rejection}", rejection.code()),
//! }
//!
//! host.shutdown().await;
//! # Ok(())
//! # }
//! ```
//!
//! The host logs through [`tracing`]. Implement [`Vault`], [`Observer`] or [`Elicitor`] with
//! [`async_trait`](macro@async_trait) where needed, and pass it to [`Host::builder`].

#![deny(missing_docs)]

mod api;
mod author;
mod broker;
mod calls;
#[doc(hidden)]
pub mod cli;
mod config;
mod effects;
mod error;
#[cfg(test)]
mod fuzz;
mod hash;
mod host;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod json;
mod mcp;
mod packs;
mod runs;
mod sandbox;
mod schema;
mod store;
mod sync;
mod tenants;
mod text;
mod time;
mod tls;
mod tools;
mod waits;

pub use api::Service;
pub use async_trait::async_trait;
pub use broker::{AnswerSource, Elicitor, Event, Observer};
pub use calls::{
    Answer, CallError, Effect, Failure, Level, LogLine, Request, Retry, RunError, ToolCall, Writes,
};
pub use config::{
    Approval, Config, Egress, ReplayPolicy, SafetyTier, Scope, Secret, SkippedServer,
};
pub use effects::{EffectRecord, Reconciliation, Verdict};
pub use error::{Error, ErrorKind, Result};
pub use host::{Finding, Host, HostBuilder, Severity, TenantHost};
pub use json::Json;
pub use mcp::{Progress, Question, QuestionAnswer, Vault};
pub use packs::{Node, Pack};
pub use runs::{CallRecord, Decision, Interrupt, Run, RunDetails, RunSummary};
pub use store::{AuditEvent, AuditKind, EffectState, InterruptState, RunStatus, StoredPack};
pub use tenants::{Tenant, TenantKey, Tenants};
pub use tools::{Annotations, CompactToolDescriptor, PinReport, ToolDescriptor, ToolSource};
pub use waits::InterruptKind;
