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
//! | To | Use |
//! |---|---|
//! | run JavaScript or TypeScript source | [`TenantHost::run_script`] |
//! | continue a failed run without writing twice | [`TenantHost::retry`] |
//! | take packs from an OCI registry, or put them there | [`Host::pull`], [`Host::push`] |
//! | offer packs your own functions as tools | [`ToolProvider`] |
//! | start a run and follow it | [`TenantHost::start`] and [`TenantHost::events`] |
//! | act for an end user, and log them in to servers | [`TenantHost::for_user`] and [`TenantHost::logins`] |
//! | serve the HTTP API from your own axum router | `Service::router` |
//! | add and remove tenants and keys, or change the config, while it runs | [`Host::stored_tenants`], [`Host::reload`] |
//! | keep tenants in your own database | [`Tenants`] and [`Tenant::from_untrusted_toml`] |
//! | hold secrets, watch calls or answer servers' questions | [`Vault`], [`Observer`], [`Elicitor`] |
//!
//! Implement the traits with [`async_trait`](macro@async_trait), and pass them to [`Host::builder`].
//! The crate's `examples/embed.rs` offers a tool, follows a run and serves the HTTP API.
//!
//! The host logs through [`tracing`], with a span for each `run`, `call` and `commit`.
//! [`HostBuilder::export_traces`] sends runs and calls to an OpenTelemetry collector.
//!
//! # Features
//!
//! All three are on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `service` | `Service`: the HTTP API, the console and the MCP endpoint |
//! | `postgres` | PostgreSQL as the store, beside SQLite |
//! | `cli` | the `packhost` binary, which needs `service` |

#![deny(missing_docs)]
#![cfg_attr(
    not(all(feature = "cli", feature = "postgres")),
    expect(dead_code, reason = "the lower modules serve every feature")
)]
#![cfg_attr(not(feature = "cli"), expect(unused_imports, reason = "as for dead code"))]

#[cfg(feature = "service")]
mod api;
#[cfg(feature = "cli")]
mod author;
mod broker;
mod calls;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod config;
mod declarations;
mod directory;
mod error;
#[cfg(test)]
mod fuzz;
mod hash;
mod host;
mod http;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod journal;
mod json;
mod ledger;
mod logins;
mod mcp;
mod oci;
mod packs;
mod reconcile;
mod rules;
mod run_handle;
mod run_state;
mod runs;
mod sandbox;
mod schedules;
mod schema;
mod scripts;
mod share;
mod shared_work;
mod shutdown;
mod store;
mod sync;
mod task;
mod telemetry;
mod tenants;
mod text;
mod time;
mod tls;
mod tools;
mod waits;

pub use async_trait::async_trait;
pub use broker::{AnswerSource, Elicitor, Event, Explanation, Observer};
pub use calls::{
    Answer, Awaited, CallError, Effect, Failure, InterruptRequest, Level, LogLine, Request, Retry,
    RunError, StateEntry, StateRequest, ToolCall, Writes,
};
pub use config::{
    Approval, Config, Egress, ReplayPolicy, SafetyTier, Scope, Secret, SkippedServer,
};
pub use declarations::TypeLanguage;
pub use error::{Error, ErrorKind, Result};
pub use host::{
    Attention, AttentionQuery, Finding, Host, HostBuilder, IssuedKey, Listed, NewKey, Reloaded,
    Schedule, Severity, StartedRun, StoredTenants, TenantHistory, TenantHost, TenantLogins,
    TenantRecord, TenantSchedules, TenantServer, TenantState, TenantSummary,
};
pub use json::Json;
pub use ledger::{AuditEvent, AuditKind, EffectRecord, EffectState, Settlement};
pub use logins::{Login, LoginLink, LoginState, Rekeyed, Revocation};
pub use mcp::{
    Progress, ProvidedCall, ProviderError, Question, QuestionAnswer, Resources, ToolProvider, Vault,
};
pub use packs::{Node, Pack, PullPolicy, Pulled};
pub use reconcile::{Reconciliation, Verdict};
pub use rules::RuleAction;
pub use run_state::{DrainPolicy, RunStatus};
pub use runs::{
    CallRecord, Decision, Interrupt, PlannedWrite, RetryPlan, Reuse, Run, RunDetails, RunEvent,
    RunEvents, RunSummary,
};
pub use schedules::{Firing, FiringOutcome, Overlap, ScheduleDefinition};
pub use scripts::Script;
pub use store::{
    DayUsage, IfUnsettled, KeyRecord, RunSearch, StateSummary, StoredPack, TenantAction,
    TenantChange, TenantStatus, Usage,
};
pub use tenants::{Tenant, TenantKey, Tenants};
pub use tools::{
    Annotations, CompactToolDescriptor, PinReport, TierSuggestion, ToolDescriptor, ToolSource,
};
pub use waits::{InterruptKind, InterruptState};

#[cfg(feature = "service")]
pub use api::Service;
