//! Runs a node under plain `cargo test`, against scripted answers or a recorded run, and with no
//! wasm build.
//!
//! ```
//! use packhost_sdk::testing::{FakeHost, text, unavailable};
//! use packhost_sdk::{Context, Result, json};
//!
//! fn search(ctx: &Context, words: &str) -> Result<String> {
//!     Ok(ctx.mcp.call_tool(("tracker", "search", json!({ "text": words })))?.text())
//! }
//!
//! let host = FakeHost::new().on_tool("tracker", "search", [unavailable(), text("two issues")]);
//! assert_eq!(search(&host.context(), "outage").unwrap_err().code(), "upstream_unavailable");
//! assert_eq!(search(&host.context(), "outage").unwrap(), "two issues");
//! assert_eq!(host.calls()[1].arguments, json!({ "text": "outage" }));
//! ```

mod answers;
mod clock;
mod fake_host;
mod fake_run;
mod json;
mod ledger;
mod recording;
mod request;
mod rules;
mod run_file;
mod scripts;
mod state;
mod tools;
mod waits;

pub use answers::{
    Answer, login_required, result, rpc_error, structured, text, tool_error, unavailable,
    unknown_outcome,
};
pub use fake_host::FakeHost;
pub(crate) use fake_run::FakeRun;
pub use tools::Call;
